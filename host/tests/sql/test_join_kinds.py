"""Each kind of join gives what DuckDB gives, whichever side is built, and however the join is run."""

from typing import Any

import duckdb
import pyarrow.parquet as pq

from sql.test_shapes import comparable, table
from support.running import JobTest

CONDITIONS = [
    "a.k = b.k",
    "a.k = b.n and a.id < b.id",
    "a.s = b.s and a.d = b.d and a.f = b.f",
    "a.id = b.id + 30 and a.n > b.n",
    "a.k is not distinct from b.k and a.s is not distinct from b.s",
    "a.id > b.id + 50",
]
FORMS = [
    *(
        f"select a.id as x, b.id as y, a.s, b.xs from a {kind} join b on ON"
        for kind in ["inner", "left", "right", "full"]
    ),
    "select id, s from a where exists (select 1 from b where ON)",
    "select id, s from a where not exists (select 1 from b where ON)",
    "select id, s from a where n = 0 or exists (select 1 from b where ON)",
]
QUERIES = [
    *(form.replace("ON", condition) for form in FORMS for condition in CONDITIONS),
    *(f"select id from a where n not in (select k from b where {rows})" for rows in ["true", "k > 1", "k > 99"]),
]


class JoinKinds(JobTest):
    def check(self, *flags: str, **settings: Any) -> None:
        tables = {"large": table(0, 120), "small": table(1, 60)}
        transforms: list[dict[str, Any]] = []
        for name, rows in tables.items():
            pq.write_table(rows, self.folder / f"{name}.parquet", row_group_size=16)
            transforms.append({"type": "ReadFromParquet", "name": name, "config": {"path": f"{name}.parquet"}})
        cases = [(query, inputs) for query in QUERIES for inputs in [("large", "small"), ("small", "large")]]
        for number, (query, (a, b)) in enumerate(cases):
            name = f"Q{number}"
            sink = {"path": f"{name}/rows.parquet"}
            transforms.append(
                {"type": "Sql", "name": name, "input": {"a": a, "b": b}, "config": {"query": query}} | settings
            )
            transforms.append({"type": "WriteToParquet", "name": f"Write{name}", "input": name, "config": sink})
        self.start(transforms, *flags).wait()
        db = duckdb.connect()
        for number, (query, inputs) in enumerate(cases):
            with self.subTest(query, inputs=inputs):
                for alias, name in zip("ab", inputs, strict=True):
                    db.register(alias, tables[name])
                found = pq.read_table(self.folder / f"Q{number}")
                self.assertEqual(comparable(found), comparable(db.sql(query).to_arrow_table()))

    def test_in_memory(self) -> None:
        self.check("--threads=3", "--batch-rows=7")

    def test_from_disk(self) -> None:
        self.check("--threads=2", "--memory=4KiB")

    def test_as_groupings(self) -> None:
        self.check(windowing={"type": "global", "timestamp_combiner": "earliest"})
