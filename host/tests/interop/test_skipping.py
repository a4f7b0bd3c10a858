"""Readers of Parquet skip the row groups and folders that a Filter or a Join has no use for, and change no result."""

import json
import operator
import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from interop.jobs import PipelineTest, Row, Transform, step

pytestmark = pytest.mark.quick

READER = step("ReadFromParquet", path="in")
SIGNS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
GROUP_ROWS = 10


def named(name: str, transform: Transform, source: Any = None) -> Transform:
    return {**transform, "name": name} | ({"input": source} if source else {})


class Skipping(PipelineTest):
    def write(self, rows: list[Row] | pa.Table, name: str = "in", **options: Any) -> None:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        table = pa.Table.from_pylist(rows) if isinstance(rows, list) else rows
        pq.write_table(table, self.folder / name, row_group_size=GROUP_ROWS, **options)

    def skipped(self, reader: str = "ReadFromParquet") -> int:
        transforms = json.loads((self.folder / "report.json").read_text())["transforms"]
        counters = next(transform["counters"] for transform in transforms if transform["name"] == reader)
        return int(counters.get("row groups or files skipped", 0))

    def ids(self, *transforms: Transform) -> list[int]:
        return [row["id"] for row in self.rows(*transforms)]

    def test_each_type_and_sign_gives_the_rows_of_a_full_scan(self) -> None:
        columns: dict[str, tuple[pa.DataType, Any]] = {
            "small": (pa.int16(), lambda n: n - 20),
            "unsigned": (pa.uint32(), lambda n: 2**31 - 20 + n),
            "price": (pa.decimal128(20, 2), lambda n: Decimal(n - 20)),
            "day": (pa.date32(), lambda n: date(1969, 12, 20) + timedelta(n)),
            "time": (pa.timestamp("ms", "UTC"), lambda n: datetime(1969, 12, 20, tzinfo=UTC) + timedelta(n)),
            "text": (pa.string(), lambda n: "x" * 80 * (n % 2) if n < 4 else chr(0x79 + n * 8)),
        }
        values = {name: [make(n) for n in range(40)] for name, (_, make) in columns.items()}
        self.write(pa.table({"id": range(40)} | {name: pa.array(values[name], columns[name][0]) for name in columns}))
        picker = random.Random(1)
        for name, column in values.items():
            for sign in picker.sample(sorted(SIGNS), 3):
                bound = column[picker.choice([9, 10, 19, 20, 29])]
                spelled = bound.isoformat() if isinstance(bound, date) else bound
                literal = spelled if isinstance(bound, int | Decimal) else f"'{spelled}'"
                with self.subTest(f"{name} {sign} {literal}"):
                    wanted = [n for n, value in enumerate(column) if SIGNS[sign](value, bound)]
                    self.assertEqual(self.ids(READER, step("Filter", keep=f"{name} {sign} {literal}")), wanted)
                    self.assertEqual(self.skipped(), 4 - len({n // GROUP_ROWS for n in wanted}))

    def test_a_file_with_no_statistics_and_a_float_are_read_whole(self) -> None:
        self.write([{"id": n, "x": float("nan") if n == 0 else 1.0} for n in range(30)])
        self.assertEqual(self.ids(READER, step("Filter", keep="x != 1"), step("Select", fields=["id"])), [0])
        self.write([{"id": n} for n in range(30)], write_statistics=False)
        self.assertEqual(self.ids(READER, step("Filter", keep="id == 25")), [25])
        self.assertEqual(self.skipped(), 0)

    def test_a_row_that_would_fail_is_still_read(self) -> None:
        self.write([{"id": n, "x": None if n == 3 else n} for n in range(30)])
        self.fail_with(["cannot compare"], READER, step("Filter", keep="x > 25"))
        self.assertEqual(self.ids(READER, step("Filter", keep="x != 7"))[:4], [0, 1, 2, 3])
        ratio = step("MapToFields", fields={"id": "id", "ratio": "1 / (id - 3)"})
        self.fail_with(["zero"], READER, ratio, step("Filter", keep="id > 25"))
        strict = step(
            "ReadFromParquet",
            path="in",
            schema={
                "type": "object",
                "properties": {"id": {"type": "integer"}, "x": {"type": "integer"}},
                "required": ["x"],
            },
        )
        self.fail_with(["`x`"], strict, step("Filter", keep="id > 25"))

    def test_rows_that_fan_out_are_read_for_any_branch(self) -> None:
        self.write([{"id": n} for n in range(40)])
        branches = [
            READER,
            named("Low", step("Filter", keep="id < 1"), "ReadFromParquet"),
            named("Renamed", step("Select", fields={"id": "id", "other": "id"}), "ReadFromParquet"),
            named("High", step("Filter", keep="other > 38"), "Renamed"),
        ]
        self.succeed(*branches, named("Write", step("WriteToJson", path="rows"), ["Low", "High"]))
        self.assertEqual(len(self.output("rows").read_text().splitlines()), 2)
        self.assertEqual(self.skipped(), 2)
        self.succeed(*branches, named("Write", step("WriteToJson", path="rows"), ["Low", "High", "Renamed"]))
        self.assertEqual(self.skipped(), 0)

    def test_folders_are_skipped_unless_a_file_has_its_own_values(self) -> None:
        self.write([{"id": 0}], "in/day=1/part")
        self.write([{"id": 1}], "in/day=2/part")
        self.write([{"id": 2}], "in/day=__HIVE_DEFAULT_PARTITION__/part")
        self.write([{"id": 3, "day": 2}, {"id": 4, "day": None}], "in/day=3/part")
        for day, wanted in [(2, [1, 3]), (3, [4])]:
            self.assertEqual(self.ids(READER, step("Filter", keep=f"day == {day}")), wanted)
        self.assertEqual(self.skipped(), 3)

    def test_the_keys_of_a_join_reach_the_larger_side_unless_its_rows_are_kept(self) -> None:
        self.write([{"id": n} for n in range(3000)])
        self.write([{"id": 5}, {"id": None}, {"id": 2995}], "few")
        self.write([{"id": n} for n in range(1000, 2500)], "many")
        for table, kind, rows, skipped in [
            ("few", "inner", 2, 298),
            ("few", "right", 3, 298),
            ("few", "left", 3000, 0),
            ("many", "inner", 1500, 150),
        ]:
            with self.subTest(f"{kind} join with {table}"):
                join = step("Join", type=kind, equalities="id")
                self.succeed(
                    READER,
                    named("Table", step("ReadFromParquet", path=table)),
                    named("Join", join, {"large": "ReadFromParquet", "small": "Table"}),
                    named("Write", step("WriteToJson", path="rows"), "Join"),
                )
                self.assertEqual(len(self.output("rows").read_text().splitlines()), rows)
                self.assertEqual(self.skipped(), skipped)
