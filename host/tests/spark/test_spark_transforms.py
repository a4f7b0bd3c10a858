"""Each kind of transform, on input that several tasks share. A job has many branches, as it is slow to start."""

from spark.comparing import SparkTest, splits_of
from support.watching import Transform, fixed, fixture, lines, sink, step, total

ROWS = 20_000


def udf(name: str, **args: object) -> dict[str, object]:
    return {"path": "udfs.wasm", "name": name, "args": args}


def written(*transforms: Transform) -> list[Transform]:
    return [*transforms, sink(transforms[-1]["name"], f"out/{transforms[-1]['name']}")]


class Transforms(SparkTest):
    def setUp(self) -> None:
        super().setUp()
        self.write("in/rows.json", lines({"k": f"k{n % 101}", "n": n, "ts": n * 7 % 9973} for n in range(ROWS)))
        self.read = [
            step("ReadFromJson", "Read", path="in/rows.json"),
            step("AssignTimestamps", "Timed", "Read", timestamp="ts"),
        ]

    def test_groups_joins_side_inputs_state_and_splittable_functions(self) -> None:
        payments = {"id": "k", "user": "k", "amount": "1.5"}
        pipeline = [
            *self.read,
            total("Timed", "Sessions", {"type": "sessions", "gap": 60}, fixture("checked_sum")),
            *written(step("ExtractWindowingInfo", "Visits", "Sessions", fields=["window_start", "window_end"])),
            # The side input comes from the main input's own source.
            step("Combine", "Largest", "Read", group_by=[], combine={"n": "max"}),
            *written(step("Map", "Offset", "Read", fn=fixture("plus_offset"), side_inputs={"offset": "Largest"})),
            step("Create", "Names", elements=[{"k": f"k{n}", "name": f"name {n}"} for n in range(90, 120)]),
            *written(
                step("Join", "Joined", type="outer", equalities="k", fields={"a": ["n"], "b": ["name"]})
                | {"input": {"a": "Read", "b": "Names"}}
            ),
            step("MapToFields", "Payments", "Timed", fields=payments),
            *written(step("ParDo", "First", "Payments", fn=udf("deduplicate", ttl_seconds=10**6), key="id")),
            step("Create", "Some", elements=[{"n": n} for n in range(0, ROWS, 50)]),
            *written(
                step("ParDo", "Counted", "Read", fn=fixture("count_allowed"), key="k", side_inputs={"allowed": "Some"})
            ),
            step("Create", "Range", elements=[{"start": 0, "stop": 50_000}]),
            *written(step("ParDo", "Numbers", "Range", fn=udf("generate_range", split_size=7000))),
        ]
        self.compare(pipeline, *splits_of("200k"))
        self.assertEqual(len(self.rows("out/Counted")), ROWS // 50)
        self.assertGreaterEqual(len(self.names("out/Numbers-*")), 3)
        self.assertGreater(self.report()["bytes_shuffled"], 16 * ROWS)
        self.assertEqual(self.report()["bytes_read"], self.report()["bytes_total"])

    def test_flatten_chained_side_inputs_fanout_and_repartitioning_on_two_threads(self) -> None:
        allowed = {"fn": fixture("in_list"), "side_inputs": {"allowed": "Few"}}
        pipeline = [
            *self.read,
            step("Create", "Few", elements=[{"n": n} for n in (3, 5, 19_999)]),
            step("Create", "Other", elements=[{"n": 5, "k": "other"}]),
            step("Flatten", "Both") | {"input": ["Read", "Other"]},
            *written(step("Filter", "Listed", "Both", keep=allowed["fn"], side_inputs=allowed["side_inputs"])),
            step("Combine", "Offset", "Listed", group_by=[], combine={"n": "sum"}),
            *written(step("Map", "Moved", "Few", fn=fixture("plus_offset"), side_inputs={"offset": "Offset"})),
            *written(total("Timed", "Fanned", fixed(1000), hot_key_fanout=3)),
            *written(step("Repartition", "Keyed", "Read", type="keyed", key="k", num_partitions=5)),
            step("Filter", "None", "Read", keep="n < 0"),
            *written(step("Combine", "Default", "None", group_by=[], combine={"n": "count"})),
            sink("None", "out/empty.csv", "Csv"),
            step("AssertEqual", "Check", "Offset", elements=[{"n": 20_012}]),
        ]
        flags = ("--runner=spark", "--master=local[2]", "--threads=2", "--memory=1MiB", "--report=report.json")
        self.compare(pipeline, *splits_of("200k"))
        self.finish(self.start(pipeline, *flags, environment=self.cluster.environment))
        self.assert_same(self.folder / "out", self.folder / "local")

    def test_inline_code_data_files_secrets_logs_and_stdout(self) -> None:
        self.write("twice.js", "function twice(row) { return 2 * row.n; }")
        talk = fixture("talk") | {"args": {"token": {"secret": "TOKEN"}}, "files": {"data": "twice.js"}}
        pipeline = [
            *self.read,
            step("Filter", "Few", "Read", language="python", keep="n % 5000 == 0"),
            *written(step("MapToFields", "Python", "Few", language="python", fields={"square": "n ** 2"})),
            *written(
                step(
                    "MapToFields",
                    "Js",
                    "Few",
                    language="javascript",
                    fields={"m": {"path": "twice.js", "name": "twice"}},
                )
            ),
            step("Map", "Talk", "Few", fn=talk, error_handling={"output": "bad"}),
            step("LogForTesting", "Log", "Talk", prefix="logged "),
            sink("Talk.bad", "out/dead"),
            sink("Few", "-", "Csv"),
        ]
        local, remote = self.compare(pipeline, *splits_of("200k"))
        self.assertEqual(sorted(remote.stdout.splitlines()), sorted(local.stdout.splitlines()))
        self.assertEqual(len(remote.stdout.splitlines()), 8)
        said = [
            sorted(line for line in job.stderr.splitlines() if line.startswith("[Talk]")) for job in (local, remote)
        ]
        self.assertEqual(said[1], said[0])
        self.assertIn("[Talk] info: token is ***", said[1])
        self.assertNotIn("s3cr3t", remote.stderr + self.spark_log() + str(self.rows("out/dead")))

    def test_open_rows_are_judged_over_all_tasks(self) -> None:
        rows = [{"k": n % 7, "amount": n} for n in range(ROWS)]
        self.write("open/rows.json", lines([*rows, {"k": "x", "rare": 1}]))
        pipeline = [
            step("ReadFromJson", "Open", path="open/rows.json", schema="any"),
            step("Filter", "Named", "Open", keep="k == 'x'"),
            sink("Named", "out/named"),
            *written(step("Combine", "Sums", "Open", group_by="k", combine={"rare": "sum", "amont": "max"})),
        ]
        for job in self.compare(pipeline, *splits_of("200k")):
            warnings = [line for line in job.stderr.splitlines() if "warn:" in line]
            self.assertEqual(warnings, ["[Sums] warn: no row had a field `amont`; did you mean `amount`?"])

    def test_sorted_rows_reach_shards_and_stdout_in_order(self) -> None:
        pipeline = [
            *self.read,
            step("Sort", "Sorted", "Read", by="n", reverse=True),
            step("Top", "Best", "Sorted", n=5, by="n"),
            step("LogForTesting", "Print", "Best"),
            step("Combine", "Largest", "Sorted", group_by=[], combine={"n": "max"}),
            step("Map", "Offset", "Sorted", fn=fixture("plus_offset"), side_inputs={"offset": "Largest"}),
            sink("Offset", "out/Offset", num_shards=3),
        ]
        local, remote = self.compare(pipeline, *splits_of("200k"))
        self.assertEqual([row["n"] for row in self.rows("out/Offset")], [n + ROWS - 1 for n in reversed(range(ROWS))])
        self.assertEqual(remote.stdout, local.stdout)
