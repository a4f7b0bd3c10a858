"""PostgreSQL's changes as a stream."""

import subprocess
from typing import Any

import pytest

from databases.base import DatabaseTest
from databases.relay import Trap
from support.postgres import Postgres
from support.running import Job, until
from support.watching import CHECKPOINTS, OFTEN, sink


class Changes(DatabaseTest):
    def setUp(self) -> None:
        super().setUp()
        self.db.run("create table t (n int primary key, s text); alter table t replica identity full")

    def follow(self, *flags: str, **config: Any) -> Job:
        return self.start([self.changes(**config), sink("Read")], *(flags or CHECKPOINTS))

    def seen(self, job: Job, count: int) -> list[tuple[Any, ...]]:
        self.until_rows(job, count)
        rows = sorted(self.rows("out"), key=lambda row: (row["_lsn"], row["_ordinal"], row["_change"], row["n"]))
        return [(row["_change"], row["n"], row["s"]) for row in rows]

    def slot(self, column: str) -> Any:
        return self.db.column(f"select {column} from pg_replication_slots where slot_name = '{self.db.name}'")[0]

    @pytest.mark.quick
    def test_each_kind_of_change_follows_the_snapshot(self) -> None:
        self.db.run("insert into t values (1, 'a')")
        job = self.follow()
        self.until_rows(job, 1)
        self.db.run(
            "begin; insert into t values (2, 'b'); update t set s = 'c' where n = 2; commit;"
            "begin; insert into t values (9, 'undone'); rollback; create table other as select 1;"
            "update t set n = 3 where n = 1; delete from t where n = 2; truncate t"
        )
        changes = [("snapshot", 1, "a"), ("insert", 2, "b"), ("update", 2, "c"), ("delete", 1, "a"), ("insert", 3, "a")]
        self.assertEqual(self.seen(job, 7), [*changes, ("delete", 2, "c"), ("truncate", None, None)])
        job.stop()

    def test_an_update_has_the_large_value_that_it_did_not_change(self) -> None:
        self.db.run(
            "alter table t add x int;"
            "insert into t select 1, string_agg(md5(i::text), '') from generate_series(1, 999) i"
        )
        job = self.follow()
        self.until_rows(job, 1)
        self.db.run("update t set x = 1")
        [large] = self.db.column("select s from t")
        self.assertEqual(self.seen(job, 2), [("snapshot", 1, large), ("update", 1, large)])

    def test_each_transaction_around_the_snapshot_comes_once(self) -> None:
        assert isinstance(self.server, Postgres)
        slow = self.enterContext(
            subprocess.Popen(self.server.psql(self.db.name), stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        )
        assert slow.stdin

        def between_slot_and_snapshot() -> None:
            assert slow.stdin and slow.stdout
            slow.stdin.write(b"begin; insert into t values (2, 'open') returning n;\n")
            slow.stdin.flush()
            slow.stdout.readline()
            self.db.run("insert into t values (1, 'committed')")

        job = self.follow(url=self.relay(Trap(b"LOCK TABLE", is_harmless=True, then=between_slot_and_snapshot)).url)
        self.until_rows(job, 1)
        slow.communicate(b"commit;\n")
        self.assertEqual(self.seen(job, 2), [("snapshot", 1, "committed"), ("insert", 2, "open")])

    def test_the_slot_moves_only_after_a_checkpoint(self) -> None:
        job = self.follow("--checkpoint-dir=state", "--checkpoint-interval=1h", snapshot=False)
        job.until_it_says("created the replication slot")
        start = self.slot("confirmed_flush_lsn")
        self.db.run("insert into t values (1, 'a')")
        self.until_read(job, 1)
        self.assertEqual(self.slot("confirmed_flush_lsn"), start)
        job.kill()
        job = self.follow(snapshot=False)
        self.assertEqual(self.seen(job, 1), [("insert", 1, "a")])
        # It also passes the changes of other tables.
        end = self.db.run("create table other as select 1; select pg_current_wal_lsn()")
        job.until(lambda: self.slot(f"confirmed_flush_lsn >= '{end}'"), "the slot moved on")

    def test_a_stream_that_has_missed_changes_says_so(self) -> None:
        pipeline = [self.changes(), sink("Read")]
        job = self.follow()
        job.until_it_says("now follows the changes")
        job.stop()
        until(lambda: not self.slot("active"), "the slot to be free")
        self.db.run(
            f"insert into t values (1, 'a'); select pg_replication_slot_advance('{self.db.name}', pg_current_wal_lsn())"
        )
        self.assert_fails(pipeline, 1, "has been moved past what this job has read", *CHECKPOINTS)
        self.db.run(f"select pg_drop_replication_slot('{self.db.name}')")
        self.assert_fails(pipeline, 1, "is gone, so changes have been missed", *CHECKPOINTS)

    def has_slot(self) -> bool:
        return bool(self.db.column(f"select 1 from pg_replication_slots where slot_name = '{self.db.name}'"))

    def following(self, *flags: str, **config: Any) -> Job:
        job = self.follow(*flags, **config)
        job.until(self.has_slot, "it had a slot")
        return job

    def test_the_slot_outlives_a_stop_and_not_a_drain(self) -> None:
        self.assertIn(f"pg_drop_replication_slot('{self.db.name}')", self.following().stop().stderr.split(" stays;")[1])
        self.assertTrue(self.has_slot())
        self.following().drain()
        self.assertFalse(self.has_slot())

    def test_a_job_with_no_checkpoints_leaves_no_slot_even_if_it_fails(self) -> None:
        self.following(OFTEN).stop()
        self.assertFalse(self.has_slot())
        job = self.follow(OFTEN)
        job.until_it_says("now follows the changes")
        self.db.run("drop table t")
        job.wait(1)
        self.assertFalse(self.has_slot())

    def test_a_slot_that_is_kept_lets_a_new_job_go_on(self) -> None:
        self.following(keep_slot=True).drain()
        self.db.run("insert into t values (1, 'a')")
        job = self.follow(OFTEN, snapshot=False, keep_slot=False)
        self.assertEqual(self.seen(job, 1), [("insert", 1, "a")])
        # It did not make the slot.
        job.stop()
        self.assertTrue(self.has_slot())

    def test_a_table_that_is_dropped_ends_the_job(self) -> None:
        job = self.follow()
        job.until_it_says("now follows the changes")
        self.db.run("drop table t")
        self.assertIn("does not publish all changes of `t`", job.wait(1).stderr)

    def test_partitions_generated_columns_and_new_columns(self) -> None:
        self.db.run(
            "drop table t;"
            "create table t (n int, s text, g int generated always as (n + 1) stored) partition by list (n);"
            "create table rest partition of t default; alter table t replica identity full"
        )
        self.assert_fails([self.changes(), sink("Read")], 2, "ALTER TABLE rest REPLICA IDENTITY FULL")
        self.db.run("alter table rest replica identity full")
        job = self.follow()
        job.until_it_says("now follows the changes")
        self.db.run("insert into t values (1, 'a'); alter table t add x int; update t set s = 'b'")
        self.assertEqual(self.seen(job, 3), [("insert", 1, "a"), ("delete", 1, "a"), ("insert", 1, "b")])
        self.assertIn("new ones are left out", job.stderr)

    def test_changes_keep_their_order_on_the_way_to_an_upsert(self) -> None:
        job = self.start([self.changes(), self.writer(table="u", upsert_on="n")], *CHECKPOINTS, "--threads=4")
        job.until_it_says("now follows the changes")
        self.db.run(
            "begin; insert into t select generate_series(1, 3000);"
            + "".join(f"update t set s = {i};" for i in range(5))
            + "commit"
        )
        self.until_read(job, 18_000).stop()
        self.assertEqual(self.db.rows("select s, count(*) from u group by s"), [{"s": "4", "count": 3000}])
