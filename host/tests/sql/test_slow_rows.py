"""A call that spins does not stop a query's stream, in a join's condition or after a sort."""

from typing import Any

from support.watching import CHECKPOINTS, EXACT, WatchTest, fixed, lines, sink, step, watch

READ = watch(schema={"ts": "int64", "n": "int64", "act": "string"}, watermark=EXACT)
TABLE = step("Create", "Table", elements=[{"id": n, "part": part} for n in (1, 2, 3) for part in (1, 2)])


class SlowRows(WatchTest):
    def pipeline(self, query: str, timeout: str, windowing: Any = None) -> list[Any]:
        config = {
            "query": query,
            "functions": {"f": {"path": "misbehaving.wasm", "name": "map_fn"}},
            "limits": {"timeout": timeout},
            "error_handling": {"output": "bad"},
        }
        sql: dict[str, Any] = {"type": "Sql", "input": {"s": "Read", "t": "Table"}, "config": config}
        if windowing:
            sql |= {"input": {"s": "Read"}, "windowing": windowing}
        return [READ, *([] if windowing else [TABLE]), sql, sink("Sql"), sink("Sql.bad", "dead"), sink("Read", "all")]

    def write_acts(self, *acts: tuple[int, str]) -> None:
        self.write("in/1", lines({"ts": n, "n": n, "act": act} for n, act in acts))

    def check_join(self, kind: str, unmatched: list[int]) -> None:
        query = f"select n from s {kind} join t on n = id and f(part, act) = 1"
        self.write_acts((1, ""), (2, "spin"), (3, ""))
        job = self.start(self.pipeline(query, "1h"), *CHECKPOINTS)
        self.until_rows(job, 2)
        job.stop()
        self.assertEqual(self.values(), [1, 3])
        self.start(self.pipeline(query, "200ms"), *CHECKPOINTS, "--threads=3").drain()
        self.assertEqual(self.values(), sorted([1, 3, *unmatched]))
        self.assertEqual(self.values("kind", "dead"), ["timeout"] * 2)

    def test_in_an_inner_join(self) -> None:
        self.check_join("inner", [])

    def test_in_a_left_join(self) -> None:
        self.check_join("left", [2])

    def test_after_a_sort_commits_go_on_and_the_order_is_kept(self) -> None:
        query = "select f(n, act) as n from (select * from s order by n desc limit 5)"
        self.write_acts((1, ""), (2, "spin"), (3, "work 500000"), (4, ""), (50, ""))
        job = self.start(self.pipeline(query, "1h", fixed(10)), *CHECKPOINTS)
        job.until_metric("quarantined_rows", 1, transform="Sql")
        self.write("in/2", lines([{"ts": 51, "n": 51, "act": ""}]))
        self.until_rows(job, 6, "all")
        job.stop()
        self.start(self.pipeline(query, "2s", fixed(10)), *CHECKPOINTS).drain()
        self.assertEqual([row["n"] for row in self.rows("out")], [4, 3, 1, 51, 50])
        self.assertEqual(self.values("kind", "dead"), ["timeout"])
