"""What WriteToIceberg writes, as PyIceberg reads it."""

import datetime as dt
import uuid
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg import types as t
from pyiceberg.partitioning import PartitionField, PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.transforms import BucketTransform, IdentityTransform

from iceberg.lakes import FolderLake, LakeTest, RestLake, numbers, s3_properties, shared_rest
from support import seaweed
from support.watching import sink, step

UTC = dt.UTC
ID = "0123abcd-0000-4000-8000-00000000ffff"
# A row of each of our types.
FULL = {
    "n": 1,
    "flag": True,
    "small": -7,
    "single": 1.5,
    "double": 0.1,
    "text": "naïve " * 20,
    "bytes": b"\x00\xff",
    "at": dt.datetime(1969, 12, 30, 23, 59, 59, 500_000, UTC),
    "day": dt.date(2024, 2, 29),
    "price": Decimal("-12.34"),
    "list": [1, None],
    "map": [("a", 1.0), ("b", None)],
    "struct": {"inner": [{"x": "y"}, None]},
}
FULL_TYPES = {"small": pa.int32(), "single": pa.float32(), "map": pa.map_(pa.string(), pa.float64())}
NARROW = Schema(
    t.NestedField(1, "n", t.IntegerType(), required=True),
    t.NestedField(2, "id", t.UUIDType()),
    t.NestedField(3, "time", t.TimeType()),
    t.NestedField(4, "price", t.DecimalType(4, 2)),
    t.NestedField(5, "code", t.FixedType(2)),
    t.NestedField(6, "local", t.TimestampType()),
    t.NestedField(7, "tags", t.ListType(9, t.StringType(), element_required=True)),
    t.NestedField(8, "place", t.StructType(t.NestedField(10, "city", t.StringType(), required=True))),
)


class WritingTest(LakeTest):
    def full_rows(self, rows: list[dict[str, Any]]) -> Any:
        types = pa.schema([(name, FULL_TYPES.get(name) or pa.array([value]).type) for name, value in FULL.items()])
        pq.write_table(pa.Table.from_pylist(rows, schema=types), self.folder / "rows.parquet")
        return step("ReadFromParquet", "Read", path="rows.parquet")


class InFolder(WritingTest):
    def test_a_partitioned_table_is_created_and_appended_to(self) -> None:
        write = self.writer(partition_fields=["bucket(n, 4)"], snapshot_properties={"run": "7"})
        for rows in (range(50), range(50, 60)):
            self.start([self.source(numbers(rows)), write]).wait()
        self.assertEqual(self.stored(), numbers(range(60)))
        self.assertEqual(self.stored(row_filter="n = 55"), numbers([55]))
        summaries = [snapshot.summary for snapshot in self.lake.table(self.name).snapshots()]
        self.assertEqual(
            sorted((each["total-records"], each["run"]) for each in summaries if each), [("50", "7"), ("60", "7")]
        )
        self.assertEqual(self.read(filter="n >= 58"), numbers([58, 59]))

    def test_each_type_makes_the_round_trip(self) -> None:
        rows = [FULL, dict.fromkeys(FULL) | {"n": 2}]
        self.start([self.full_rows(rows), self.writer()]).wait()
        self.assertEqual(self.stored(), rows)
        self.start([self.reader(), sink("Read", kind="Parquet")]).wait()
        self.assertEqual(pq.read_table(next(self.folder.glob("out-*"))).to_pylist(), rows)


class InBucket(InFolder):
    def new_lake(self) -> FolderLake:
        return FolderLake(f"s3://{seaweed.BUCKET}/lake", **s3_properties(seaweed.shared()))


class InRestCatalog(InFolder):
    def new_lake(self) -> RestLake:
        return shared_rest()


class Partitions(WritingTest):
    def test_each_transform_agrees_with_pyiceberg(self) -> None:
        later = {
            "n": 2,
            "small": 123,
            "text": "b",
            "at": dt.datetime(2024, 5, 1, 1, tzinfo=UTC),
            "price": Decimal("99.99"),
        }
        # PyIceberg reads a manifest's doubles with a float's precision.
        first = FULL | {"double": 0.25}
        rows = [first, first | later, dict.fromkeys(FULL) | {"n": 3}]
        identities = ["flag", "small", "double", "text", "bytes", "at", "day", "price"]
        buckets = [f"bucket({name}, 1000)" for name in ("n", "small", "text", "bytes", "at", "day", "price")]
        truncated = [f"truncate({name}, 10)" for name in ("n", "small", "text", "price", "bytes")]
        periods = [
            ["year(at)", "month(day)"],
            ["month(at)", "year(day)"],
            ["day(at)", "day(day)"],
            ["hour(at)", "void(n)"],
        ]
        for number, fields in enumerate([identities, buckets, truncated, *periods]):
            with self.subTest(fields):
                self.name = f"db.t{number}"
                self.start([self.full_rows(rows), self.writer(partition_fields=fields)]).wait()
                self.assertEqual(self.stored(), rows)
                table = self.lake.table(self.name)
                for task in table.scan().plan_files():
                    for row in pq.read_table(task.file.file_path).to_pylist():
                        for place, field in enumerate(table.spec().fields):
                            column = table.schema().find_field(field.source_id)
                            expected = field.transform.transform(column.field_type)(as_stored(row[column.name]))
                            self.assertEqual(as_stored(task.file.partition[place]), expected, field)

    def test_a_partition_of_an_odd_name(self) -> None:
        schema = Schema(t.NestedField(1, "my id", t.UUIDType()), t.NestedField(2, "1st-é", t.StringType()))
        spec = PartitionSpec(
            PartitionField(1, 1000, BucketTransform(100), "my id_bucket"),
            PartitionField(2, 1001, IdentityTransform(), "1st-é"),
        )
        self.lake.create(self.name, schema, spec)
        rows = [{"my id": ID, "1st-é": "../../x"}]
        self.start([self.source(rows), self.writer()]).wait()
        (task,) = self.lake.table(self.name).scan().plan_files()
        bucket = BucketTransform(100).transform(t.UUIDType())(uuid.UUID(ID))
        self.assertEqual((task.file.partition[0], task.file.partition[1]), (bucket, "../../x"))
        self.assertEqual(self.read(filter="\"1st-é\" = '../../x'"), rows)

    def test_a_number_too_small_to_truncate_is_a_dead_letter(self) -> None:
        for ty, least in (("int32", -(2**31)), ("int64", -(2**63))):
            self.name += ty
            write = self.writer(partition_fields=["truncate(n, 10)"], error_handling={"output": "bad"})
            source = self.source(numbers([least, least + 8, -1]), schema={"n": ty})
            self.start([source, write, sink("Write.bad", "bad")]).wait()
            self.assertEqual([letter["element"] for letter in self.rows("bad")], numbers([least]))
            self.assertEqual(self.read(filter="n < 0"), numbers([least + 8, -1]))

    def test_a_partition_by_a_uuid_itself_is_refused(self) -> None:
        self.lake.create(self.name, NARROW, PartitionSpec(PartitionField(2, 1000, IdentityTransform(), "id")))
        self.assertIn(
            "partitioned by the UUID `id`", self.start([self.source(numbers([1])), self.writer()]).wait(1).stderr
        )

    def test_many_partitions_in_little_memory_get_one_file_each(self) -> None:
        rows = [{"n": n, "k": n % 300, "pad": f"{n:0200}"} for n in range(30_000)]
        flags = ("--memory=2MiB", "--threads=2", "--report=report.json")
        self.start([self.source(rows), self.writer(partition_fields=["k"])], *flags).wait()
        self.assertGreater(self.report()["bytes_spilled"], 0)
        self.assertEqual(len(self.data_files()), 300)
        self.assertEqual(self.stored(), rows)

    def test_bounds_hold_for_every_row_group_and_file(self) -> None:
        rows = [{"n": n, "text": "a" if n < 5000 else "z" * 100 + str(n)} for n in range(10_000)]
        self.start(
            [self.source(rows), self.writer(table_properties={"write.parquet.row-group-size-bytes": "1"})]
        ).wait()
        self.assertGreater(pq.ParquetFile(self.data_files()[0]).num_row_groups, 1)
        self.assertEqual(self.stored(row_filter=f"text = '{rows[-1]['text']}'"), rows[-1:])
        self.assertEqual(list(self.lake.table(self.name).scan("n > 9999").plan_files()), [])


def as_stored(value: Any) -> Any:
    if isinstance(value, dt.datetime):
        return (value - dt.datetime(1970, 1, 1, tzinfo=UTC)) // dt.timedelta(microseconds=1)
    return (value - dt.date(1970, 1, 1)).days if isinstance(value, dt.date) else value


class Rows(WritingTest):
    def test_a_value_that_a_column_cannot_hold_is_a_dead_letter(self) -> None:
        good = {"n": 1, "id": ID, "time": "13:45:00.500", "price": 99.99, "code": "ab", "local": "2024-05-01T01:02:03Z"}
        good |= {"tags": ["a"], "place": {"city": "Oslo"}}
        bad: list[tuple[dict[str, Any], str]] = [
            ({"n": None}, "field `n`: it is null, and the table requires a value"),
            ({"n": 2**31}, "field `n`"),
            ({"id": "nope"}, 'field `id`: "nope" does not fit uuid'),
            ({"time": "25:00:00"}, "does not fit time"),
            ({"price": 100}, "does not fit decimal(4"),
            ({"price": 0.001}, "field `price`"),
            ({"code": "a"}, "does not fit fixed(2)"),
            ({"tags": [None]}, "field `tags`: it is null"),
            ({"place": {"city": None}}, "field `place`: field `city`: it is null"),
            ({"place": {"city": "Oslo", "zip": 1}}, "`zip`, which has no column"),
            ({"extra": 1}, "`extra`, which has no column"),
        ]
        self.lake.create(self.name, NARROW)
        source = self.source([good, *(good | change for change, _ in bad), {"n": 2}], schema="any")
        self.start(
            [source, self.writer(error_handling={"output": "bad"}), sink("Write.bad", "bad")], "--threads=1"
        ).wait()
        for letter, (_, message) in zip(self.rows("bad"), bad, strict=True):
            self.assertEqual(letter["kind"], "rejected")
            self.assertIn(message, letter["msg"])
        typed = {"id": uuid.UUID(ID), "time": dt.time(13, 45, 0, 500_000), "price": Decimal("99.99"), "code": b"ab"}
        empty = dict.fromkeys(good) | {"n": 2}
        self.assertEqual(
            self.stored(), [good | typed | {"local": dt.datetime.fromisoformat("2024-05-01T01:02:03")}, empty]
        )
        self.assertEqual(self.stored(row_filter="price = 99.99")[0]["n"], 1)
        self.assertEqual(self.read(filter=f"id = '{ID.upper()}' AND time = '13:45:00.5'"), [good | {"code": "YWI="}])

    def test_a_number_that_a_float_column_would_round_is_a_dead_letter(self) -> None:
        good = [{"x": 0.1, "xs": [0.5]}]
        bad = [{"x": 0.123456789012, "xs": []}, {"x": 1.0, "xs": [16777217.0]}]
        self.start([self.source(good, schema={"x": "float32", "xs": "list<float32>"}), self.writer()]).wait()
        write = self.writer(error_handling={"output": "bad"})
        self.start([self.source(good + bad), write, sink("Write.bad", "bad")], "--threads=1").wait()
        self.assertEqual([letter["element"] for letter in self.rows("bad")], bad)
        self.assertIn("0.123456789012 does not fit float32", self.rows("bad")[0]["msg"])
        self.assertEqual(self.read(), good * 2)

    def test_a_job_that_fails_commits_nothing_and_leaves_no_file(self) -> None:
        self.lake.create(self.name, NARROW)
        job = self.start([self.source(numbers([*range(10_000), None])), self.writer()]).wait(1)
        self.assertIn("the table requires a value", job.stderr)
        self.assertEqual((self.lake.table(self.name).snapshots(), self.data_files()), ([], []))

    def test_a_new_table_has_the_types_of_all_the_input(self) -> None:
        self.write("rows.csv", "n\n" + "1234567\n" * 300_000 + "x\n")
        self.start([step("ReadFromCsv", "Read", path="rows.csv"), self.writer()]).wait()
        self.assertEqual(self.stored(row_filter="n = 'x'"), numbers(["x"]))

    def test_keep_drop_only_and_each_format_version(self) -> None:
        source = self.source([{"n": 1, "inner": {"n": 1}}])
        ways: list[dict[str, Any]] = [{"keep": ["n"]}, {"drop": ["inner"]}, {"only": "inner"}]
        for version, picks in enumerate(ways, 1):
            self.name = f"a.b.t{version}"
            for _ in range(2):
                self.start([source, self.writer(table_properties={"format-version": version}, **picks)]).wait()
            self.assertEqual((self.stored(), self.lake.table(self.name).format_version), (numbers([1, 1]), version))

    def test_no_rows_make_an_empty_table(self) -> None:
        self.start([self.source([], schema={"n": "int64"}), self.writer()]).wait()
        self.assertEqual((self.stored(), self.read()), ([], []))

    def test_mistakes_are_named(self) -> None:
        self.lake.create("db.narrow", NARROW)
        (self.folder / "lake/db/hive/metadata").mkdir(parents=True)
        self.write("lake/db/hive/metadata/00001-a.metadata.json", "{}")
        mistakes: list[tuple[dict[str, Any], str]] = [
            ({"table": "t"}, "a name such as `namespace.table`"),
            ({"table": "db./t"}, "a name such as `namespace.table`"),
            ({"table": "db.t_{n}"}, "cannot come from the rows"),
            ({"table": "db.narrow"}, "the rows have a field `word`, which the table lacks"),
            ({"table": "db.narrow", "keep": ["id"]}, "the table requires `n`"),
            ({"table": "db.hive"}, "belongs to another kind of catalog"),
            ({"partition_fields": ["wrd"]}, "there is no field `wrd`"),
            ({"partition_fields": ["bucket(n, 0)"]}, "expected a partition field"),
            ({"partition_fields": ["day(word)"]}, "`word` is string, which cannot be partitioned"),
            ({"mode": "merge-on-read", "upsert": True}, "expected `append`"),
            ({"snapshot_properties": {"operation": "load"}}, "`operation` is Iceberg's own"),
            ({"schema": {"n": "any"}}, "field `n`: its type is not known"),
            ({"catalog_properties": {"type": "hive"}}, "`rest` or `hadoop`"),
            ({"catalog_properties": {"type": "hadoop", "warehose": "x"}}, "did you mean `warehouse`"),
        ]
        for config, message in mistakes:
            with self.subTest(message):
                job = self.start([self.source([{"n": 1, "word": "a", "id": ID}]), self.writer(**config)])
                self.assertIn(job.process.wait(), (1, 2))
                self.assertIn(message, job.stderr)
