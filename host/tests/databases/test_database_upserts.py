"""Which of several rows with one `upsert_on` key stands."""

from typing import Any

from databases.base import CATCH, DEAD, DatabaseTest, OnMySql, create
from support.watching import CHECKPOINTS, Transform, lines, sink, step, watch
from support.web_service import Reply, WebService

KEYS = 7
SMALL_SLICES = ("--threads=4", "--batch-rows=16")
SCHEMA = {"k": "int64", "n": "int64"}


def versions(count: int) -> list[dict[str, int]]:
    """A key's last row has neither its least nor its greatest `n`."""
    return [{"k": row % KEYS, "n": row * 7919 % 10_007} for row in range(count)]


def slow_on(action: str, source: str = "Read") -> Transform:
    """Passes on the rows, which need `k` and the field `action`, and takes as long over each as that says."""
    function = {"path": "misbehaving.wasm", "name": "do_fn", "inputs": {"id": "k", "act": action}}
    return step("ParDo", "Slow", source, fn=function, append=True, limits={"timeout": "1m"})


class UpsertTest(DatabaseTest):
    def assert_last_stand(self, rows: list[dict[str, Any]]) -> None:
        stored = {row["k"]: row["n"] for row in self.db.rows("select k, n from t")}
        self.assertEqual(stored, {row["k"]: row["n"] for row in rows})


class Upserts(UpsertTest):
    def test_the_last_row_of_several_files_stands(self) -> None:
        rows = versions(6000)
        for file in range(3):
            self.write(f"in/{file}.json", lines(rows[file * 2000 :][:2000]))
        read = step("ReadFromJson", "Read", path="in", **CATCH)
        self.run_job([read, sink("Read.bad", "dead"), self.writer(upsert_on="k")], *SMALL_SLICES)
        self.assert_last_stand(rows)

    def test_of_rows_with_no_order_each_that_differs_from_the_least_is_rejected(self) -> None:
        rows = [{"k": 1, "n": 5}, {"k": 2, "n": 7}, {"k": 1, "n": 3}, {"k": 2, "n": 7}, {"k": 1, "n": 4}]
        shuffled = [create(rows), step("Reshuffle", "Shuffle", "Read")]
        self.assert_fails([*shuffled, self.writer("Shuffle", upsert_on="k")], 1, "put a Sort before the writer")
        self.assertEqual(self.stored(), [])
        self.run_job([*shuffled, self.writer("Shuffle", upsert_on="k", **CATCH), DEAD], "--threads=4", "--batch-rows=1")
        self.assertEqual((self.stored(), sorted(self.rejected())), ([3, 7], [4, 5]))


class UpsertsInMySql(OnMySql, Upserts):
    pass


class OrderOnTheWay(UpsertTest):
    def with_a_slow_row(self) -> list[dict[str, Any]]:
        return [row | {"act": "work 400000" if place == 900 else ""} for place, row in enumerate(versions(1000))]

    def after_slow(self) -> list[Transform]:
        return [
            slow_on("act"),
            step("MapToFields", "Pick", "Slow", fields={"k": "k", "n": "n"}),
            self.writer("Pick", upsert_on="k"),
        ]

    def test_a_slow_row_is_not_overtaken(self) -> None:
        rows = self.with_a_slow_row()
        self.run_job([create(rows), *self.after_slow()], *SMALL_SLICES)
        self.assert_last_stand(rows)

    def test_nor_is_it_in_a_stream(self) -> None:
        rows = self.with_a_slow_row()
        self.write("in/1.json", lines(rows))
        self.start([watch(schema=SCHEMA | {"act": "string"}), *self.after_slow()], *CHECKPOINTS, *SMALL_SLICES).drain()
        self.assert_last_stand(rows)

    def test_nor_is_a_row_whose_call_is_repeated(self) -> None:
        service = self.enterContext(WebService(lambda _: Reply(1, 500 if len(service.requests) == 1 else 200)))
        rows = versions(50)
        call = step("CallHttp", "Call", "Read", url=service.url + "/{n}", schema="int64")
        self.run_job([create(rows), call, self.writer("Call", upsert_on="k")], *SMALL_SLICES)
        self.assert_last_stand(rows)

    def test_a_sort_or_a_query_gives_the_order(self) -> None:
        rows = versions(500)
        descending = sorted(rows, key=lambda row: -row["n"])
        sort = step("Sort", "Sort", "Read", by=[{"field": "n", "descending": True}])
        self.run_job(
            [create(rows), sort, self.writer("Sort", upsert_on="k"), self.writer(name="All", table="u")], *SMALL_SLICES
        )
        self.assert_last_stand(descending)
        self.run_job([self.reader(query="select * from u order by n"), self.writer(upsert_on="k")], *SMALL_SLICES)
        self.assert_last_stand(descending[::-1])

    def test_the_latest_window_stands(self) -> None:
        rows = [{"k": 1, "n": n, "ts": ts} for n, ts in [(5, 25), (9, 1), (1, 26), (2, 11)]]
        timed = step("AssignTimestamps", "Timed", "Read", timestamp="ts")
        total = step("Combine", "Sum", "Timed", {"type": "fixed", "size": 10}, group_by="k", combine={"n": "sum"})
        self.run_job([create(rows), timed, total, self.writer("Sum", upsert_on="k")])
        self.assertEqual(self.stored(), [6])
