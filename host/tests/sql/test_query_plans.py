"""What the planner makes of a query, and how a query meets the limits of its job."""

import os
import subprocess
import time
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from support.running import JobTest
from support.watching import sink, step

ROWS = 200_000


class Plans(JobTest):
    def setUp(self) -> None:
        super().setUp()
        facts = {"id": range(ROWS), "shop": [n % 1000 for n in range(ROWS)], "note": ["unread"] * ROWS}
        pq.write_table(pa.table(facts), self.folder / "facts.parquet")
        pq.write_table(
            pa.table({"shop": range(1000), "town": [n % 50 for n in range(1000)]}), self.folder / "shops.parquet"
        )
        pq.write_table(
            pa.table({"town": range(50), "name": [f"t{n}" for n in range(50)]}), self.folder / "towns.parquet"
        )

    def pipeline(self, query: str) -> list[Any]:
        tables = [name for name in ("facts", "shops", "towns") if name in query]
        sql = {"type": "Sql", "input": {name: name for name in tables}, "config": {"query": query}}
        return [*(step("ReadFromParquet", name, path=f"{name}.parquet") for name in tables), sql, sink("Sql")]

    def plan(self) -> list[str]:
        """The lines of the plan that `check` shows for the last pipeline."""
        command = [os.environ["COFFERDAM"], "check", "pipeline.yaml"]
        shown = subprocess.run(command, cwd=self.folder, stdout=subprocess.PIPE, text=True, check=True).stdout
        return [line.removeprefix("    | ").strip() for line in shown.splitlines() if line.startswith("    | ")]

    def test_the_small_tables_are_joined_first_and_only_used_columns_are_read(self) -> None:
        joins = "facts f join shops s on f.shop = s.shop join towns t on s.town = t.town"
        self.start(self.pipeline(f"select count(*) as n, min(t.name) as name from {joins} where t.name = 't7'")).wait()
        self.assertEqual(self.rows("out"), [{"n": ROWS // 50, "name": "t7"}])
        plan = self.plan()
        joined = [line.split(": ")[1] for line in plan if " Join: " in line]
        self.assertEqual(joined, ["f.shop = s.shop", "s.town = t.town"])
        self.assertIn("TableScan: facts projection=[shop]", plan)

    def test_a_correlated_subquery_groups_only_the_keys_that_are_wanted(self) -> None:
        query = "select (select count(*) from facts f where f.shop = s.shop) as n from shops s where town = 7"
        self.start(self.pipeline(query)).wait()
        self.assertEqual(self.rows("out"), [{"n": ROWS // 1000}] * 20)
        kinds = [line.split(":")[0] for line in self.plan()]
        self.assertIn("LeftSemi Join", kinds[kinds.index("Aggregate") :])

    def test_a_condition_that_can_fail_stays_and_sends_a_copy_below_the_join(self) -> None:
        query = "select count(*) as n from facts f join shops s on f.shop = s.shop where 100 / (s.town + 1) > 50"
        self.start(self.pipeline(query)).wait()
        self.assertEqual(self.rows("out"), [{"n": ROWS // 50}])
        parts = [line.split("(")[0] for line in self.plan() if line.startswith("Filter") or " Join: " in line]
        self.assertEqual(parts, ["Filter: Int64", "Inner Join: f.shop = s.shop", "Filter: may_hold"])

    def test_nested_subqueries_may_not_hold_more_than_memory_together(self) -> None:
        query = "select repeat('x', 9000000 + town) as s from towns where town = 0"
        for _ in range(10):
            query = f"select s || 'x' as s from ({query}) as t"
        job = self.start(self.pipeline(f"select length(s) from ({query})"), "--memory=64MiB").wait(1)
        self.assertIn("one from another, need more than the job's 64 MiB of memory", job.stderr)

    def test_over_needs_memory_only_for_one_partition(self) -> None:
        query = "select sum(place) as total from (select row_number() over ({} order by id) as place from facts)"
        self.start(self.pipeline(query.format("partition by shop")), "--memory=2MiB").wait()
        self.assertEqual(self.rows("out"), [{"total": 1000 * sum(range(ROWS // 1000 + 1))}])
        job = self.start(self.pipeline(query.format("")), "--memory=2MiB").wait(1)
        self.assertIn("the rows of one partition of the query need more than the job's 2 MiB of memory", job.stderr)

    def test_over_may_not_give_each_row_more_than_memory_holds(self) -> None:
        calls = [
            "array_agg(id) over ()",
            "array_agg(distinct id) over ()",
            "array_agg(id) over (order by id range 5000 preceding)",
            "max(repeat('x', case when id = 0 then 100000 end)) over ()",
        ]
        for call in calls:
            with self.subTest(call):
                query = f"select count(x) from (select {call} x from facts where id < 6000)"
                job = self.start(self.pipeline(query), "--memory=16MiB").wait(1)
                self.assertIn("one partition of the query need more than the job's 16 MiB of memory", job.stderr)

    def test_a_query_that_would_run_for_days_can_be_stopped(self) -> None:
        pairs = "select count(*) from facts a, facts b, facts c where a.id + b.id + c.id < 0"
        frames = "select median(id) over (order by id rows 100000 preceding) from facts"
        for query in (pairs, frames):
            with self.subTest(query):
                job = self.start(self.pipeline(query))
                job.until_metric("rows_in_total", ROWS, transform="Sql")
                # The rows must get to where the work is.
                time.sleep(2)
                self.assertIn("the job was cancelled", job.stop(1).stderr)
