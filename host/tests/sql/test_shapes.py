"""Each kind of plan gives what DuckDB gives, on small tables that are full of nulls and ties."""

import random
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.running import JobTest
from support.watching import sink, step

QUERIES = [line for line in Path(__file__).with_name("shapes.sql").read_text().splitlines() if line[:2] != "--"]


def table(seed: int, rows: int) -> Any:
    chance = random.Random(seed)

    def column(values: list[Any], kind: Any) -> Any:
        return pa.array([chance.choice([*values, None]) for _ in range(rows)], kind)

    columns = {
        "id": pa.array(range(rows), pa.int64()),
        "k": column([1, 2, 3, 4 + seed], pa.int32()),
        "n": column([0, 1, 2, 3, 5, 8], pa.int64()),
        "d": column([Decimal("0.10"), Decimal("-2.25"), Decimal("300.07")], pa.decimal128(10, 2)),
        "f": column([0.5, 1.25, -3.0, 7.0, 11.5], pa.float64()),
        "s": column(["a", "b", "", "é"], pa.string()),
        "xs": column([[], [1], [2, None, 9]], pa.list_(pa.int64())),
    }
    return pa.table(columns)


def comparable(result: Any) -> list[str]:
    """Numbers are compared by value, whatever their types. A correlation that is not defined may be null or NaN."""

    def cell(value: Any) -> Any:
        if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
            return value
        # The nudge keeps a value that lies just between two roundings from going either way.
        return round(float(value) + 1e-11, 9) if value == value else None

    return sorted(
        repr(list(map(cell, row))) for row in zip(*(each.to_pylist() for each in result.columns), strict=True)
    )


class Shapes(JobTest):
    def setUp(self) -> None:
        super().setUp()
        self.db = duckdb.connect()
        for name, rows in {"t": table(0, 40), "u": table(1, 25)}.items():
            pq.write_table(rows, self.folder / f"{name}.parquet", row_group_size=8)
            self.db.from_arrow(rows).create(name)

    def check(self, queries: list[str], *flags: str) -> None:
        """Runs the queries in one pipeline."""
        transforms = [step("ReadFromParquet", name, path=f"{name}.parquet") for name in ("t", "u")]
        names = {query: f"Q{QUERIES.index(query)}" for query in queries}
        for query, name in names.items():
            transforms.append({"type": "Sql", "name": name, "input": {"t": "t", "u": "u"}, "config": {"query": query}})
            transforms.append(sink(name, f"{name}/rows.parquet", "Parquet"))
        self.start(transforms, *flags).wait()
        for query, name in names.items():
            with self.subTest(query):
                found = pq.read_table(self.folder / name)
                self.assertEqual(comparable(found), comparable(self.db.sql(query).to_arrow_table()))

    @pytest.mark.quick
    def test_in_memory(self) -> None:
        self.check(QUERIES)

    def test_on_a_cluster_of_threads(self) -> None:
        # Every task plans its whole pipeline, so one query at a time is far less work.
        for query in QUERIES:
            self.check([query], "--runner=threads")
