"""What ReadFromIceberg reads of tables that PyIceberg wrote."""

import datetime as dt
import json
import math
import time
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg import types as t
from pyiceberg.manifest import FileFormat
from pyiceberg.partitioning import PartitionField, PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.table import Table
from pyiceberg.transforms import DayTransform, IdentityTransform, TruncateTransform

from iceberg.deleting import delete_equal, delete_positions
from iceberg.lakes import LakeTest, append, numbers
from support.watching import sink, step

NUMBER = Schema(t.NestedField(1, "n", t.LongType()))
PAIR = Schema(t.NestedField(1, "n", t.IntegerType()), t.NestedField(2, "k", t.StringType()))
BY_KEY = PartitionSpec(PartitionField(2, 1000, IdentityTransform(), "k"))
SMALL_GROUPS = {"write.parquet.row-group-limit": "10"}


def only_file(table: Table) -> str:
    (task,) = table.scan().plan_files()
    return str(task.file.file_path)


class Snapshots(LakeTest):
    def test_an_id_a_tag_a_branch_and_a_time(self) -> None:
        table = self.lake.create(self.name, NUMBER)
        append(table, numbers([1]))
        first = table.snapshots()[0]
        table.manage_snapshots().create_tag(first.snapshot_id, "v1").create_branch(first.snapshot_id, "audit").commit()
        time.sleep(0.01)
        table.update_schema().rename_column("n", "m").commit()
        append(table, [{"m": 2}])
        then = dt.datetime.fromtimestamp((first.timestamp_ms + 1) / 1000, dt.UTC).isoformat()
        self.assertEqual(self.read(), [{"m": 1}, {"m": 2}])
        self.assertEqual(self.read(snapshot="audit", filter="m = 1"), [{"m": 1}])
        for config in ({"snapshot": first.snapshot_id}, {"snapshot": "v1"}, {"as_of": then}):
            self.assertEqual(self.read(**config), numbers([1]))

    def test_a_restart_reads_on_in_the_same_snapshot(self) -> None:
        table = self.lake.create(self.name, NUMBER, **{"write.parquet.row-group-limit": "7000"})
        append(table, numbers(range(150_000)))
        delete_positions(table, only_file(table), list(range(0, 150_000, 3)))
        slow = {"path": "misbehaving.wasm", "name": "do_fn", "inputs": {"id": "n", "act": "act"}}
        pipeline = [
            self.reader(),
            step("MapToFields", "Acts", "Read", fields={"n": "n", "act": "''"}),
            step("ParDo", "Slow", "Acts", fn=slow),
            self.writer(table="db.copy", partition_fields=["bucket(n, 2)"]),
        ]
        flags = ("--checkpoint-dir=state", "--checkpoint-interval=10ms", "--threads=1", "--batch-rows=100")
        job = self.until_read(self.start(pipeline, *flags), 1)
        self.until_checkpoints(job)
        job.kill()
        self.assertFalse(self.lake.has("db.copy"))
        append(table, numbers([-1]))
        # The second restart finds that the job has ended.
        for _ in range(2):
            self.start(pipeline, *flags[:1]).wait()
        self.name = "db.copy"
        self.assertEqual(self.stored(), numbers(n for n in range(150_000) if n % 3))


class Deletes(LakeTest):
    @pytest.mark.quick
    def test_positions_and_equal_values_leave_only_older_rows(self) -> None:
        table = self.lake.create(self.name, PAIR, **SMALL_GROUPS)
        append(table, [{"n": n, "k": None if n == 30 else f"k{n}"} for n in range(40)])
        delete_positions(table, only_file(table), [0, 9, 10, 39])
        delete_equal(table, [{"n": 5}, {"n": 25}])
        delete_equal(table, [{"n": 30, "k": None}, {"n": 31, "k": None}, {"n": 32, "k": "k32"}])
        append(table, [{"n": 5, "k": "again"}])
        left = sorted([5, *(set(range(40)) - {0, 9, 10, 39, 5, 25, 30, 32})])
        self.assertEqual([row["n"] for row in self.read()], left)
        self.assertEqual(self.read(filter="n BETWEEN 24 AND 26", keep=["k"]), [{"k": "k24"}, {"k": "k26"}])
        self.start([self.reader(), self.writer(table="db.copy", partition_fields=["bucket(n, 3)"])]).wait()
        self.name = "db.copy"
        self.assertEqual([row["n"] for row in self.stored()], left)

    def test_equal_values_in_one_partition_by_a_column_that_was_widened_and_dropped(self) -> None:
        table = self.lake.create(self.name, PAIR, BY_KEY)
        append(table, [{"n": 1, "k": "a"}, {"n": 1, "k": "b"}, {"n": 2, "k": "c"}])
        delete_equal(table, [{"n": 1}], ("a",))
        table.update_schema().update_column("n", t.LongType()).commit()
        delete_equal(table, [{"n": 2}], ("c",))
        table.update_schema().delete_column("n").commit()
        self.assertEqual(self.read(), [{"k": "b"}])

    def test_a_partition_whose_name_avro_forbids_keeps_its_deletes_to_itself(self) -> None:
        table = self.lake.create(
            self.name, PAIR, PartitionSpec(PartitionField(2, 1000, TruncateTransform(1), "1st letter"))
        )
        append(table, [{"n": 1, "k": "a"}, {"n": 1, "k": "b"}])
        delete_equal(table, [{"n": 1}], ("a",))
        self.assertEqual((self.read(), self.read(filter="k = 'b'")), ([{"n": 1, "k": "b"}],) * 2)

    def test_what_cannot_be_read_is_refused(self) -> None:
        table = self.lake.create(self.name, NUMBER)
        append(table, numbers([1]))
        path = only_file(table)
        first = table.snapshots()[0].snapshot_id
        delete_equal(table, numbers([1]), file_format=FileFormat.AVRO)
        self.assertIn("only Parquet can be read", self.failure())
        pq.write_table(pa.table({"n": [1]}), path)
        self.assertIn("its columns have no ids", self.failure(snapshot=first))
        self.write(path, "not Parquet")
        self.assertIn("it is not a whole Parquet file", self.failure(snapshot=first))
        (self.folder / path).unlink()
        self.assertIn("which is missing", self.failure(snapshot=first))
        self.write(table.snapshots()[0].manifest_list, "not Avro")
        self.assertIn("cannot use the metadata of", self.failure(snapshot=first))
        self.assertEqual(self.rows("out"), [])

    def failure(self, **config: Any) -> str:
        job = self.start([self.reader(**config), sink("Read")])
        self.assertIn(job.process.wait(), (1, 2))
        return job.stderr


class SchemaChanges(LakeTest):
    def test_columns_are_found_by_id_at_every_depth(self) -> None:
        point = t.StructType(t.NestedField(6, "x", t.IntegerType()), t.NestedField(7, "y", t.IntegerType()))
        fields = [
            ("n", t.IntegerType()),
            ("a", t.StringType()),
            ("b", t.StringType()),
            ("points", t.ListType(5, point)),
        ]
        table = self.lake.create(self.name, Schema(*(t.NestedField(i, *field) for i, field in enumerate(fields, 1))))
        append(table, [{"n": 1, "a": "A", "b": "B", "points": [{"x": 1, "y": 2}]}])
        table.update_schema().delete_column("a").update_column("n", t.LongType()).commit()
        table.update_schema().rename_column("b", "a").commit()
        with table.update_schema() as update:
            update.add_column("b", t.StringType()).move_first(("points", "element", "y"))
            update.add_column(("points", "element", "z"), t.IntegerType())
        expected = {"n": 1, "a": "B", "points": [{"y": 2, "x": 1, "z": None}], "b": None}
        self.assertEqual(json.dumps(self.read()), json.dumps([expected]))
        self.assertEqual(self.read(filter="a = 'B' AND b IS NULL AND n < 5000000000"), [expected])
        self.assertEqual(self.read(filter="b < 'z'"), [])

    def test_a_new_column_s_default(self) -> None:
        table = self.lake.create(self.name, NUMBER)
        append(table, numbers([1]))
        table.update_schema().add_column("k", t.StringType(), default_value="none").commit()
        # A default needs version 3, which PyIceberg does not write.
        metadata = json.loads((self.folder / table.metadata_location).read_text())
        self.write(table.metadata_location, json.dumps(metadata | {"format-version": 3, "next-row-id": 0}))
        self.start([self.source(numbers([2])), self.writer()]).wait()
        self.assertEqual(self.read(filter="k = 'none'"), [{"n": 1, "k": "none"}, {"n": 2, "k": "none"}])

    def test_an_imported_file_gets_its_ids_by_name_and_its_partition_s_value(self) -> None:
        table = self.lake.create(self.name, PAIR, BY_KEY)
        path = self.folder / "imported.parquet"
        pq.write_table(pa.table({"k": ["a"], "n": pa.array([1], pa.int32())}), path)
        table.add_files([str(path)])
        # As in Hive, the file does not hold its partition's column.
        pq.write_table(pa.table({"n": pa.array([1], pa.int32())}), path)
        table.update_schema().rename_column("n", "m").commit()
        self.assertEqual(self.read(filter="k = 'a'"), [{"m": 1, "k": "a"}])


class Filters(LakeTest):
    def setUp(self) -> None:
        super().setUp()
        fields = [("n", t.LongType()), ("k", t.StringType()), ("at", t.TimestamptzType()), ("x", t.DoubleType())]
        fields += [("price", t.DecimalType(5, 2)), ("ok", t.BooleanType())]
        schema = Schema(*(t.NestedField(i, *field) for i, field in enumerate(fields, 1)))
        table = self.lake.create(self.name, schema, PartitionSpec(PartitionField(3, 1000, DayTransform(), "day")))
        keys, floats = ["a", "b", None, "it's"], [-0.0, math.nan, None, 2.5]
        rows = [
            {"n": n, "k": keys[n], "at": dt.datetime(2024, 5, n + 1, 12, tzinfo=dt.UTC), "x": floats[n]}
            | {"price": Decimal(n) - Decimal("1.50"), "ok": [True, False, None, True][n]}
            for n in range(4)
        ]
        append(table, rows)

    def test_it_keeps_what_sql_would_and_opens_only_those_files(self) -> None:
        cases = [
            ("n > 1", [2, 3], 2),
            ("1 >= N", [0, 1], 2),
            ("k <> 'a'", [1, 3], 4),
            ("NOT (k = 'a' OR n = 3)", [1], 4),
            ("k IN ('it''s', 'b')", [1, 3], 2),
            ("k NOT IN ('b')", [0, 3], 4),
            ("k IS NULL OR n = 0", [0, 2], 2),
            ("n NOT BETWEEN 1 AND 2", [0, 3], 2),
            ("\"at\" >= '2024-05-03' AND \"at\" < TIMESTAMP '2024-05-04 12:00:00'", [2], 1),
            ("x = 0", [0], 4),
            ("x > 1", [1, 3], 4),
            ("price <= -0.5", [0, 1], 2),
            ("NOT ok", [1], 4),
        ]
        for condition, kept, most_files in cases:
            with self.subTest(condition):
                self.assertEqual(self.read(filter=condition, keep=["n"]), numbers(kept))
                self.assertIn(self.counter("data files read"), range(1, most_files + 1))

    def test_a_later_filter_skips_files_too(self) -> None:
        pipeline = [self.reader(), step("Filter", "Late", "Read", keep="n >= 3"), sink("Late")]
        self.start(pipeline, "--report=report.json").wait()
        self.assertEqual((self.values(), self.counter("data files read")), ([3], 1))

    def test_so_does_a_query_beside_a_filter_on_a_column_that_is_dropped(self) -> None:
        query = step("Sql", "Query", "Read", query="select n from PCOLLECTION where k < 'c'")
        self.start(
            [self.reader(filter="price > -1", keep=["n", "k"]), query, sink("Query")], "--report=report.json"
        ).wait()
        self.assertEqual((self.values(), self.counter("data files read")), ([1], 1))

    def test_mistakes_are_named(self) -> None:
        mistakes: list[tuple[dict[str, Any], str]] = [
            ({"table": "db.none"}, "the catalog has no table db.none"),
            ({"keep": ["prize"]}, "did you mean `price`"),
            ({"snapshot": "v9"}, "no branch or tag `v9`"),
            ({"snapshot": 1}, "no snapshot 1"),
            ({"as_of": "2001-01-01"}, "no snapshot from that time"),
            ({"filter": "n >"}, "cannot read the filter"),
            ({"filter": "n = 1 n"}, "cannot read the filter"),
            ({"filter": "upper(k) = 'A'"}, "a filter cannot have `upper(k)`"),
            ({"filter": "n = 1.5"}, "1.5 is not a value of the column `n`"),
            ({"filter": "k = NULL"}, "IS NULL"),
            ({"filter": " OR ".join(["n = 1"] * 5000)}, "at most 100 deep"),
        ]
        for config, message in mistakes:
            with self.subTest(message):
                self.assertIn(message, self.start([self.reader(**config), sink("Read")]).wait(2).stderr)
