"""How input is divided among tasks, and how their files become a sink's."""

import gzip
import json
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow.fs import FileSelector

from spark.comparing import SparkTest, splits_of
from support import seaweed
from support.watching import Transform, fixed, lines, sink, step

ROWS = 6000


def copied(kind: str, path: str, **config: Any) -> list[Transform]:
    name = path.replace(".", " ")
    read = step(f"ReadFrom{kind}", name, path=f"in/{path}", error_handling={"output": "bad"}, **config)
    return [read, sink(name, f"out/{name}"), sink(f"{name}.bad", f"out/dead {name}")]


def csv() -> str:
    """Its quoted cells hold lines that look like records, and every thousandth record is ragged."""
    rows = (f'{n},"a\n{n},""b"",c",é{",more" * (n % 1000 == 999)}\r\n' for n in range(ROWS))
    return "id,text,mark\r\n" + "".join(rows)


class Files(SparkTest):
    def test_each_format_is_divided_with_no_record_lost_and_dead_letters_name_the_same_lines(self) -> None:
        records = [{"id": n, "text": f"}},{{\n{n}"} for n in range(ROWS)]
        self.write("in/quoted.csv", "\ufeff" + csv())
        self.write("in/wide.csv", csv().encode("utf-16"))
        self.write("in/zipped.csv", gzip.compress(csv().encode(), 0))
        self.write("in/lines.json", lines(records[:4000]) + "{broken\n" + lines(records[4000:]).rstrip())
        self.write("in/array.json", json.dumps(records, indent=1))
        self.write("in/plain.txt", "".join(f"line {n}\n" for n in range(3 * ROWS)))
        pq.write_table(pa.Table.from_pylist(records), self.folder / "in/groups.parquet", row_group_size=2000)
        pipeline = [
            *(each for name in ("quoted", "wide", "zipped") for each in copied("Csv", f"{name}.csv")),
            *copied("Json", "lines.json"),
            *copied("Json", "array.json"),
            *copied("Text", "plain.txt"),
            *copied("Parquet", "groups.parquet"),
        ]
        self.compare(pipeline, *splits_of("40k"))
        files = {name: len(self.names(f"out/{name.replace('.', ' ')}-*")) for name in self.names("in/*")}
        self.assertEqual([name for name, count in files.items() if count == 1], ["wide.csv", "zipped.csv"], files)
        self.assertEqual(len(self.rows("out/dead quoted csv")), ROWS // 1000)
        self.assertEqual([letter["element"]["line"] for letter in self.rows("out/dead lines json")], [4001])

    def test_a_late_record_widens_the_types_for_all_tasks(self) -> None:
        rows: list[dict[str, Any]] = [{"id": n, "amount": n, "padding": "x" * 40} for n in range(40_000)]
        rows[25_000]["amount"], rows[39_000]["note"] = 0.5, "new"
        self.write("in/rows.json", lines(rows))
        read = step("ReadFromJson", "Read", path="in/rows.json")
        _, remote = self.compare([read, sink("Read", "out/rows.parquet", "Parquet")], *splits_of("700k"))
        self.assertIn("the job starts again with wider ones", remote.stderr)
        schemas = {str(pq.read_schema(file).types) for file in self.folder.glob("out/*")}
        self.assertEqual(schemas, {str([pa.int64(), pa.float64(), pa.string(), pa.string()])})

    def test_shards_windows_and_schemas_that_only_the_rows_can_tell(self) -> None:
        self.write("in/rows.json", lines({"n": n, "any": n if n < ROWS - 1 else 0.5} for n in range(ROWS)))
        pipeline = [
            step("ReadFromJson", "Read", path="in/rows.json", schema={"n": "int64", "any": "any"}),
            step("AssignTimestamps", "Timed", "Read", timestamp="n"),
            step("WindowInto", "Windows", "Timed", fixed(ROWS // 2)),
            step("Filter", "One", "Read", keep="n == 1"),
            sink("Read", "out/three", num_shards=3),
            sink("One", "out/sparse.csv", "Csv", num_shards=3),
            sink("Windows", "out/windowed", num_shards=2, windowed_writes=True),
            sink("Read", "out/settled.parquet", "Parquet"),
            sink("Read", "out/free"),
        ]
        self.compare(pipeline, *splits_of("40k"), flags=("--spark-staging=elsewhere",))
        fixed_names = [[name for name in self.names(f"{run}/*") if "free" not in name] for run in ("out", "local")]
        self.assertEqual(*fixed_names)
        self.assertTrue(all(file.stat().st_size for file in self.folder.glob("out/three-*")))
        # A later run replaces all the files of this one.
        self.assertGreater(len(self.names("out/free-*")), 1)
        self.finish(self.submit([pipeline[0], pipeline[-1]]))
        self.assertEqual((self.names("out/free-*"), len(self.rows("out/free"))), (["free-00000-of-00001"], ROWS))

    def test_only_the_written_windows_are_replaced_and_no_file_lacks_columns(self) -> None:
        kept = "out/windowed-1970-01-01T00:00:00-1970-01-01T00:00:10-00000-of-00001"
        self.write(kept, lines([{"n": 1}]))
        self.write("out/windowed-1970-01-01T00:00:10-1970-01-01T00:00:20-00001-of-00002", lines([{"n": 11}]))
        self.write("in/rows.json", lines([{"n": 12}]))
        pipeline = [
            step("ReadFromJson", "Read", path="in/rows.json", schema="any"),
            step("AssignTimestamps", "Timed", "Read", timestamp="n"),
            step("WindowInto", "Windows", "Timed", fixed(10)),
            step("Filter", "None", "Read", keep="n == 0"),
            sink("Windows", "out/windowed", windowed_writes=True),
            sink("None", "out/empty", "Parquet"),
        ]
        self.finish(self.submit(pipeline))
        self.assertEqual((self.values(path="out/windowed"), self.names("out/empty*")), ([1, 12], []))

    def test_a_bucket_is_read_in_ranges_and_written_once(self) -> None:
        server, root = seaweed.shared(), f"{seaweed.BUCKET}/{self.folder.name}"
        for key, text in [("in.json", lines({"n": n} for n in range(ROWS))), ("out/rows-00000-of-00001", "stale")]:
            with server.client.open_output_stream(f"{root}/{key}") as file:
                file.write(text.encode())
        read = step("ReadFromJson", "Read", path=f"s3://{root}/in.json", storage_options=server.storage_options)
        write = sink("Read", f"s3://{root}/out/rows", storage_options=server.storage_options)
        self.finish(self.submit([read, write], *splits_of("20k")))
        found = server.client.get_file_info(FileSelector(f"{root}/out", recursive=True))
        paths = sorted(entry.path for entry in found if entry.is_file)
        self.assertGreater(len(paths), 1)
        self.assertEqual(paths, [f"{root}/out/rows-{n:05}-of-{len(paths):05}" for n in range(len(paths))])
        written = b"".join(server.client.open_input_stream(path).read() for path in paths)
        self.assertEqual([json.loads(line)["n"] for line in written.splitlines()], list(range(ROWS)))

    def test_a_run_replaces_only_its_partitions_on_a_disk_and_in_a_bucket(self) -> None:
        server, root = seaweed.shared(), f"{seaweed.BUCKET}/{self.folder.name}"
        read = step("ReadFromJson", "Read", path="in/rows.json")
        in_bucket = {"path": f"s3://{root}/table", "storage_options": server.storage_options}
        pipeline = [
            read,
            sink("Read", "table", "Parquet", partition_by="k"),
            step("WriteToParquet", "Upload", "Read", partition_by="k", num_shards=2, **in_bucket),
        ]
        kept = {"n": -1, "k": "kept"}
        self.write("in/rows.json", lines([kept, {"n": -2, "k": "a/0"}]))
        self.start(pipeline).wait()
        rows = [{"n": n, "k": f"a/{n % 5}"} for n in range(ROWS)]
        self.write("in/rows.json", lines(rows))
        self.finish(self.submit(pipeline, *splits_of("50k")))
        for table in (pq.read_table(self.folder / "table"), pq.read_table(f"{root}/table", filesystem=server.client)):
            self.assertEqual(table.sort_by("n").to_pylist(), [kept, *rows])
        self.assertGreater(len(self.names("table/k=a%2F0/*")), 1)
