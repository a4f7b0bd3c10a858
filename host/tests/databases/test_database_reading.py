"""Reading tables and queries from one snapshot, and looking rows up."""

from typing import Any

from databases.base import CATCH, DatabaseTest, OnMySql, create, numbers
from databases.relay import Trap
from support import mysql
from support.watching import CHECKPOINTS, numbered, sink, step, watch
from support.web_service import WebService


class Reading(DatabaseTest):
    def test_a_query_is_read(self) -> None:
        self.fill(10)
        query = "select n * 2 as twice from t where n < 2 -- a comment\n;"
        self.assertEqual(self.read(query=query), [{"twice": 0}, {"twice": 2}])

    def test_parts_by_a_column_have_each_row_once(self) -> None:
        self.fill(100, ", m bigint, day date")
        self.db.run("update t set m = (n - 50) * 100000000000000000, day = '2026-01-01' where n > 2")
        for column in ("n", "m", "day"):
            rows = self.read(table="t", partition_column=column, num_partitions=5)
            self.assertEqual([row["n"] for row in rows], list(range(100)))

    def test_only_the_columns_that_are_used_are_fetched(self) -> None:
        self.fill(3, ", unused int")
        relay = self.relay(Trap(b"unused"))
        pick = step("MapToFields", "Pick", "Read", fields={"n": "n"})
        self.run_job([self.reader(table="t", url=relay.url), pick, sink("Pick")])
        self.assertEqual((self.values(), len(relay.traps)), ([0, 1, 2], 1))

    def lose_the_last_part(self, change: str) -> Any:
        self.fill(100)
        relay = self.relay(Trap(b">= E'50'" if self.is_postgres else b">= 50", then=lambda: self.db.run(change)))
        read = self.reader(table="t", url=relay.url, partition_column="n", num_partitions=2)
        return self.start([read, sink("Read")], "--threads=1")

    def test_a_read_goes_on_after_an_outage_in_a_new_snapshot(self) -> None:
        job = self.lose_the_last_part("delete from t where n = 99").wait()
        self.assertEqual(self.values(), list(range(99)))
        self.assertIn("will keep trying", job.stderr)

    def test_it_does_not_go_on_if_what_it_read_has_changed(self) -> None:
        job = self.lose_the_last_part("update t set n = 100 where n = 0").wait(1)
        self.assertIn("the rows that were read have changed", job.stderr)
        self.assertEqual(self.values(), [])

    def test_parts_do_not_see_what_is_committed_meanwhile(self) -> None:
        self.fill(100)
        relay = self.relay(Trap(b'n" < ' if self.is_postgres else b"n` < ", is_harmless=True))
        relay.traps[0].then = lambda: self.db.run("update t set n = n + 1000")
        rows = self.read(table="t", url=relay.url, partition_column="n", num_partitions=4)
        self.assertEqual((rows, relay.traps), (numbers(range(100)), []))

    def test_a_restart_reads_a_snapshot_from_its_start(self) -> None:
        self.fill(10_000)
        relay = self.relay(Trap(b">= E'9500'" if self.is_postgres else b">= 9500"))
        read = self.reader(table="t", url=relay.url, partition_column="n", num_partitions=20)
        job = self.start([read, sink("Read")], "--checkpoint-dir=state", "--checkpoint-interval=1ms", "--threads=1")
        relay.traps[0].then = job.process.kill
        job.wait(-9)
        self.db.run("delete from t where n = 0")
        self.run_job([read, sink("Read")], *CHECKPOINTS)
        self.assertEqual(self.values(), list(range(1, 10_000)))

    def test_mistakes_are_named(self) -> None:
        self.fill(1, ", s text")
        mistakes: list[tuple[dict[str, Any], str]] = [
            ({"table": "u"}, "there is no table `u`"),
            ({"query": "select m from t"}, "cannot run the query"),
            ({"query": "select n, n from t"}, "two columns called `n`"),
            ({"query": "delete from t"}, "must be a SELECT"),
            ({"query": "select 1; delete from t"}, "cannot run the query"),
            ({"query": "select 1 as a) b, (select 2 as c"}, "cannot run the query"),
            ({"table": "t", "partition_column": "s"}, "not an integer"),
            ({}, "needs either `table` or `query`"),
        ]
        for config, message in mistakes:
            self.assert_fails([self.reader(**config), sink("Read")], 2, message)
        self.assertEqual(self.stored(), [0])

    def test_rows_are_looked_up_by_key(self) -> None:
        self.db.run(
            "create table t (k varchar(5), n int, price numeric(4, 1));"
            "insert into t values ('a', 1, 1.5), ('it''s', 1, 2), ('two', 1, 3), ('two', 1, 4), ('a', 2, 9)"
        )
        keys = ["a", "it's", "' or '1'='1", None, "two", "a\\"] * 100
        config = {"table": "t", "key": {"k": "name", "n": "n"}, "fields": "price"}
        relay = self.relay(Trap(b"UNION ALL"))
        settings = self.db.settings | {"url": relay.url}
        look = step(f"LookupIn{self.server.name}", "Look", "Read", **settings, **config, **CATCH)
        self.run_job([create({"name": key, "n": 1} for key in keys), look, sink("Look"), sink("Look.bad", "dead")])
        found = {row["name"]: row["match"] for row in self.rows("out")}
        self.assertEqual(found, {"a": {"price": 1.5}, "it's": {"price": 2}, keys[2]: None, None: None, "a\\": None})
        self.assertEqual((len(self.rows("out")), relay.traps), (500, []))
        self.assertEqual([letter["msg"] for letter in self.rows("dead")], ["`t` has several rows with this key"] * 100)


class ReadingMySql(OnMySql, Reading):
    pass


class LookingUpInMySql(OnMySql):
    def test_a_key_outside_the_column_s_character_set_costs_one_row(self) -> None:
        self.db.run("create table t (k varchar(9) character set latin1, n int); insert into t values ('a', 1)")
        look = step("LookupInMySql", "Look", "Read", **self.db.settings, table="t", key="k", **CATCH)
        self.run_job([create([{"k": "a"}, {"k": "\N{SNOWMAN}"}]), look, sink("Look"), sink("Look.bad", "dead")])
        self.assertEqual([row["match"]["n"] for row in self.rows("out")], [1])
        self.assertEqual([letter["kind"] for letter in self.rows("dead")], ["invalid"])


class LookingUpInMariaDb(LookingUpInMySql):
    serve = staticmethod(lambda: mysql.shared(mysql.MariaDb))


class ReadingPostgres(DatabaseTest):
    def test_calls_that_wait_for_a_checkpoint_let_the_snapshot_be_read_to_its_end(self) -> None:
        self.fill(60_000)
        service = self.enterContext(WebService())
        send = step("WriteToHttp", "Send", "Read", url=service.url, batch=1000, concurrency=1)
        self.run_job([self.reader(table="t"), send], *CHECKPOINTS, "--batch-rows=100", "--threads=1")
        sent = sorted(row["n"] for request in service.requests for row in request.json)
        self.assertEqual(sent, list(range(60_000)))

    def test_parts_by_pages_have_each_row_once(self) -> None:
        self.db.run(
            "create table t (n int) partition by range (n);"
            "create table low partition of t for values from (0) to (500);"
            "create table high partition of t default; insert into t select generate_series(0, 4999);"
            "create view v as select * from t"
        )
        for table in ("t", "high", "v"):
            self.assertEqual(self.read(table=table, num_partitions=7), numbers(self.stored(table)))

    def test_a_query_cannot_write(self) -> None:
        self.db.run("create sequence s")
        for parts in ({}, {"partition_column": "n"}):
            read = self.reader(query="select nextval('s') as n", **parts)
            self.assert_fails([read, sink("Read")], 1, "read-only transaction")
        self.assertEqual(self.db.column("select is_called from s"), [False])

    def test_a_stream_finds_a_row_that_was_missing_a_moment_ago(self) -> None:
        self.db.run("create table t (n bigint)")
        look = step("LookupInPostgres", "Look", "Read", **self.db.settings, table="t", key="n")
        job = self.start([watch(), look, sink("Look")], *CHECKPOINTS)
        self.write("in/1", numbered([7]))
        self.until_rows(job, 1)
        self.db.run("insert into t values (7)")
        self.write("in/2", numbered([7]))
        self.until_rows(job, 2)
        self.assertCountEqual([row["match"] for row in self.rows("out")], [None, {"n": 7}])

    def test_a_key_that_the_database_cannot_read_costs_one_row(self) -> None:
        known = "00000000-0000-0000-0000-000000000001"
        self.db.run(f"create table t (id uuid, n int); insert into t values ('{known}', 1)")
        look = step("LookupInPostgres", "Look", "Read", **self.db.settings, query="select * from t", key="id", **CATCH)
        self.run_job([create([{"id": known}, {"id": "x"}]), look, sink("Look"), sink("Look.bad", "dead")])
        self.assertEqual([row["match"]["n"] for row in self.rows("out")], [1])
        self.assertEqual([letter["kind"] for letter in self.rows("dead")], ["invalid"])
