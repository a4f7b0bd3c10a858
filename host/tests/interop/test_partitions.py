"""Partitioned tables: what DuckDB and our own readers find in them, and what a run replaces."""

import datetime
import json
import os
import random
import subprocess
from pathlib import Path
from typing import Any

import duckdb
import pyarrow.parquet as pq
import pytest
from pyarrow.fs import FileSelector

from support import seaweed
from support.kills import SEED, kill_each_life
from support.running import Job
from support.tools import REPOSITORY
from support.watching import CHECKPOINTS, SMALL_ROUNDS, WatchTest, brake, events, lines, sink, step, watch

TEXTS = [
    *(None, "", " ", ".", "..", "../../up", "/etc", "a/b", "a\\b", "a=b", "a b+c", "100%", "%2F", "*?[a]", "a\nb\0"),
    *("é😀", "NULL", "null", "__HIVE_DEFAULT_PARTITION__", "_hidden", "007", "x" * 253),
]


def query(sql: str) -> list[Any]:
    with duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1}) as database:
        return database.sql(sql).fetchall()


class PartitionTest(WatchTest):
    maxDiff = 4000

    def save(self, rows: list[Any], *flags: str, kind: str = "Parquet", fields: Any = None, **config: Any) -> Job:
        self.write("rows.json", lines(rows))
        read = step("ReadFromJson", "Read", path="rows.json", schema=fields)
        write = step(f"WriteTo{kind}", "Write", "Read", **{"path": "table", "partition_by": "k"} | config)
        dead = [sink("Write.bad", "dead")] if "error_handling" in config else []
        return self.start([read, write, *dead], "--threads=2", *flags)

    def load(self, kind: str = "Parquet", **config: Any) -> list[Any]:
        self.start([step(f"ReadFrom{kind}", "Read", **{"path": "table"} | config), sink("Read", "back")]).wait()
        return sorted(self.rows("back"), key=lambda row: row["n"])

    def files(self) -> list[str]:
        table = self.folder / "table"
        return sorted(str(file.relative_to(table)) for file in table.rglob("*") if file.is_file())

    def pairs(self) -> list[Any]:
        return query(f"select k, n from read_parquet('{self.folder}/table/*/*.parquet') order by n")


class Values(PartitionTest):
    @pytest.mark.quick
    def test_any_text_comes_back_and_stays_in_the_table(self) -> None:
        rows = [{"n": n, "k": text} for n, text in enumerate(TEXTS)]
        for kind in ("Parquet", "Csv", "Json", "Avro"):
            with self.subTest(kind):
                self.save(rows, kind=kind, path=f"tables/{kind}").wait()
                self.assertEqual(self.load(kind, path=f"tables/{kind}"), rows)
                files = f"{self.folder}/tables/{kind}/*/*.{kind.lower()}"
                if kind != "Avro":
                    found = query(f"select k from read_{kind.lower()}('{files}', hive_partitioning = true) order by n")
                    self.assertEqual([text for (text,) in found], TEXTS)
        depths = [len(file.relative_to(self.folder).parts) for file in self.folder.rglob("part-*")]
        self.assertEqual(depths, [4] * 4 * len(TEXTS))

    def test_other_types_come_back(self) -> None:
        fields = {"n": "int64", "day": "date", "hour": "timestamp", "i": "int64", "is": "bool", "price": "decimal(2)"}
        row = {"n": 1, "day": "2026-01-31", "hour": "2026-01-31T12:00:00Z", "i": -5, "is": True, "price": 1.5}
        rows = [row, dict.fromkeys(row) | {"n": 2}]
        self.save(rows, fields=fields, partition_by=list(fields)[1:]).wait()
        self.assertEqual(self.load(schema=fields), rows)
        found = query(f"select day, i from read_parquet('{self.folder}/table/**/*.parquet') order by n")
        self.assertEqual(found, [(datetime.date(2026, 1, 31), -5), (None, None)])

    def test_a_value_that_is_too_long_is_rejected(self) -> None:
        rows = [{"k": "a", "n": 0}, {"k": "x" * 254, "n": 1}, {"k": "/" * 100, "n": 2}]
        self.assertIn("255 is the most", self.save(rows).wait(1).stderr)
        self.assertEqual(self.files(), [])
        self.save(rows, error_handling={"output": "bad"}).wait()
        self.assertEqual(self.pairs(), [("a", 0)])
        self.assertEqual(
            [(each["kind"], each["element"]["n"]) for each in self.rows("dead")], [("rejected", 1), ("rejected", 2)]
        )


class Runs(PartitionTest):
    @pytest.mark.quick
    def test_a_run_replaces_only_the_partitions_that_it_writes(self) -> None:
        self.save([{"k": k, "n": n} for n, k in enumerate("aabbcc")], num_shards=2).wait()
        query(f"copy (select 9 as n) to '{self.folder}/table/k=b/data_0.parquet'")
        self.write("table/k=b/README", "stays")
        self.save([{"k": "b", "n": 7}, {"k": "d", "n": 8}]).wait()
        self.save([], fields={"k": "string", "n": "int64"}).wait()
        self.assertEqual(self.pairs(), [("a", 0), ("a", 1), ("c", 4), ("c", 5), ("b", 7), ("d", 8)])
        self.assertEqual(
            [name for name in self.files() if "k=b" in name], ["k=b/README", "k=b/part-00000-of-00001.parquet"]
        )

    def test_a_table_that_is_partitioned_in_another_way_is_refused(self) -> None:
        rows = [{"k": "a", "j": "b", "n": 1}]
        self.save(rows).wait()
        for fields in ("j", ["k", "j"]):
            self.assertIn(
                "is in the table, but not in a partition by", self.save(rows, partition_by=fields).wait(1).stderr
            )
        self.assertEqual(self.files(), ["k=a/part-00000-of-00001.parquet"])

    def test_many_scattered_partitions_need_little_memory_and_few_open_files(self) -> None:
        rows = [{"k": n * 7919 % 3000 if n % 2 else 1, "n": n, "text": f"{n:050}"} for n in range(120_000)]
        self.save(rows[:1]).wait()
        self.write("rows.json", lines(rows))
        command = 'ulimit -n 40 && exec "$COFFERDAM" run pipeline.yaml --threads=2 --memory=2MiB'
        subprocess.run(["sh", "-c", command], cwd=self.folder, check=True, capture_output=True)
        self.assertEqual(self.pairs(), [(row["k"], row["n"]) for row in rows])
        self.assertEqual(len(self.files()), len({row["k"] for row in rows}))
        self.assertEqual(pq.read_metadata(self.folder / "table" / self.files()[-1]).num_row_groups, 1)

    def test_sorted_rows_stay_in_order_in_each_partition(self) -> None:
        self.write("rows.json", lines({"k": n % 40, "n": n * 7919 % 9001} for n in range(9001)))
        ordered = [step("ReadFromJson", "Read", path="rows.json"), step("Sort", "Sort", "Read", by="n")]
        self.start([*ordered, sink("Sort", "table", partition_by="k", num_shards=3)], "--memory=1MiB").wait()
        for k in range(40):
            numbers = [row["n"] for row in self.rows(f"table/k={k}/part")]
            self.assertEqual((numbers, len(numbers) >= 225), (sorted(numbers), True))

    def test_a_bounded_job_goes_on_from_its_checkpoint(self) -> None:
        self.write("in/1", lines({"k": "", "n": n, "part": n % 50} for n in range(20_000)))
        pipeline = [
            step("ReadFromJson", "Read", path="in/1"),
            brake(True),
            sink("Brake", "table", "Parquet", partition_by="part"),
        ]
        job = self.start(pipeline, *CHECKPOINTS, *SMALL_ROUNDS)
        self.until_read(job, 100)
        self.until_checkpoints(job)
        job.kill()
        pipeline[1] = brake(False)
        self.assertIn("resuming", self.start(pipeline, *CHECKPOINTS).wait().stderr)
        found = query(f"select part, n from '{self.folder}/table/*/*.parquet' order by n")
        self.assertEqual(found, [(n % 50, n) for n in range(20_000)])

    def kill_stream(self, **config: Any) -> list[tuple[str, int]]:
        """Returns the rows that it was given."""
        rng = random.Random(SEED)
        pipeline = [watch(), step("WriteToParquet", "Write", "Read", partition_by="k", **config)]
        written: list[tuple[str, int]] = []

        def begin(life: int) -> Job:
            rows = [(f"k/{rng.randrange(12)}", len(written) + n) for n in range(50)]
            self.write(f"in/{life}", events(*((k, 0, n) for k, n in rows)))
            written.extend(rows)
            return self.start(pipeline, *CHECKPOINTS, f"--threads={rng.randint(1, 3)}")

        kill_each_life(self.folder / "state", rng, begin)
        self.write("in/last", events(("last", 0, len(written))))
        job = self.start(pipeline, *CHECKPOINTS)
        self.until_read(job, 1)
        self.until_checkpoints(job, 3)
        job.drain()
        return [*written, ("last", len(written))]

    def test_a_stream_that_is_killed_writes_each_row_once(self) -> None:
        written = self.kill_stream(path="table")
        self.assertEqual(self.pairs(), written)
        self.assertIn("is a stream's output", self.save([{"k": "last", "n": 0}]).wait(1).stderr)
        self.save([{"k": "earlier", "n": 0}]).wait()

    def in_bucket(self) -> dict[str, Any]:
        return {
            "path": f"s3://{seaweed.BUCKET}/{self.folder.name}/table",
            "storage_options": seaweed.shared().storage_options,
        }

    def download(self) -> None:
        client, root = seaweed.shared().client, f"{seaweed.BUCKET}/{self.folder.name}"
        for found in client.get_file_info(FileSelector(root, recursive=True)):
            if found.is_file:
                self.write(found.path.removeprefix(f"{root}/"), client.open_input_file(found.path).read())

    def test_so_does_one_into_a_bucket(self) -> None:
        written = self.kill_stream(**self.in_bucket())
        self.download()
        self.assertEqual(self.pairs(), written)

    def test_a_run_replaces_only_its_partitions_in_a_bucket(self) -> None:
        rows = [{"n": n, "k": text} for n, text in enumerate(TEXTS)]
        self.save(rows, num_shards=2, **self.in_bucket()).wait()
        rows[0] = {"n": -1, "k": None}
        self.save(rows[:8], **self.in_bucket()).wait()
        self.assertEqual(self.load(**self.in_bucket()), rows)
        self.download()
        self.assertEqual(self.pairs(), [(row["k"], row["n"]) for row in rows])


class DailyEtl(PartitionTest):
    EXAMPLE = REPOSITORY / "examples/daily-etl"

    def run_day(self, day: str, *variables: str) -> None:
        flags = [f"--var={each}" for each in (f"day={day}", f"out={self.folder}", *variables)]
        subprocess.run([os.environ["COFFERDAM"], "run", self.EXAMPLE / "pipeline.yaml", *flags], check=True)

    def totals_by_day(self) -> list[Any]:
        return query(
            f"select day::text, count(*), sum(total)::text from '{self.folder}/sales/*/*.parquet' group by 1 order by 1"
        )

    def rejects(self) -> dict[str, int]:
        return {Path(file).parent.name: len(file.read_text().splitlines()) for file in self.folder.glob("rejects/*/*")}

    @pytest.mark.quick
    def test_one_day_is_run_again(self) -> None:
        self.assertLess(len((self.EXAMPLE / "pipeline.yaml").read_text().splitlines()), 40)
        self.run_day("2026-05-01")
        self.run_day("2026-05-02")
        self.assertEqual(self.totals_by_day(), [("2026-05-01", 3, "1277.48"), ("2026-05-02", 2, "43.50")])
        self.assertEqual(self.rejects(), {"2026-05-01": 1, "2026-05-02": 2})
        [letter] = self.rows("rejects/2026-05-01/rows")
        self.assertIn("quantity", json.dumps(letter))
        first = next(self.folder.glob("sales/day=2026-05-01/*")).stat()

        self.run_day("2026-05-02", "exports=corrected")
        self.assertEqual(self.totals_by_day(), [("2026-05-01", 3, "1277.48"), ("2026-05-02", 4, "85.50")])
        self.assertEqual(self.rejects(), {"2026-05-01": 1, "2026-05-02": 0})
        self.assertEqual(next(self.folder.glob("sales/day=2026-05-01/*")).stat().st_mtime_ns, first.st_mtime_ns)
