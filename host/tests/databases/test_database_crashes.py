"""Streams through random kills of the job, and a crash of the database. `KILLS` and `SEED` say how often and when."""

import random
from collections.abc import Callable
from contextlib import AbstractContextManager

from databases.base import CATCH, DEAD, DatabaseTest, numbers
from support import mysql, postgres
from support.databases import Server
from support.kills import KILLS, SEED, after_checkpoints, kill_at
from support.running import Job, until
from support.watching import Transform, lines, sink, watch

ROWS_IN_LIFE = 40


class CrashTest(DatabaseTest):
    own_server: Callable[[], AbstractContextManager[Server]] = staticmethod(postgres.serve)

    def setUp(self) -> None:
        self.serve = lambda: self.enterContext(self.own_server())
        super().setUp()

    def live(self, pipeline: list[Transform], feed: Callable[[range], None]) -> Job:
        """Feeds each life more numbers, and returns the last, which is not killed. The database crashes under one."""
        rng = random.Random(SEED)
        for life in range(KILLS + 1):
            flags = ["--checkpoint-dir=state", "--checkpoint-interval=20ms", f"--threads={rng.randint(1, 3)}"]
            moment = after_checkpoints(self.folder / "state", rng.randint(0, 3) if life else 1)
            job = self.start(pipeline, *flags)
            if life == KILLS // 2:
                self.until_checkpoints(job)
                self.crash_under(job)
            feed(range(life * ROWS_IN_LIFE, (life + 1) * ROWS_IN_LIFE))
            if life < KILLS:
                kill_at(job, moment, rng.choice([0, 0, 0.002, 0.02, 0.2]) * rng.random())
        return job

    def crash_under(self, job: Job) -> None:
        self.server.crash()
        self.write("in/during.json", lines(numbers([-1])))
        job.until_it_says("will keep trying")
        self.server.start()
        job.until_it_says("again, after")


class Writing(CrashTest):
    def test_each_row_is_written_or_rejected_once(self) -> None:
        self.db.run("create table t (n int check (n % 50 <> 7))")
        pipeline = [watch(schema={"n": "int64"}), self.writer(**CATCH), DEAD]
        job = self.live(pipeline, lambda values: self.write(f"in/{values.start}.json", lines(numbers(values))))
        fed = range(-1, (KILLS + 1) * ROWS_IN_LIFE)
        job.until(lambda: len(self.stored()) + len(self.rows("dead")) >= len(fed), "all rows were committed")
        job.stop()
        self.assertEqual(self.stored(), [n for n in fed if n % 50 != 7])
        self.assertEqual(sorted(self.rejected()), [n for n in fed if n % 50 == 7])


class WritingToMySql(Writing):
    own_server = staticmethod(mysql.serve)


class Following(CrashTest):
    def test_no_change_is_missed_or_repeated(self) -> None:
        """A trigger keeps the database's own account of the changes."""
        self.db.run(
            "create table t (n int primary key, v int); alter table t replica identity full;"
            "insert into t select -generate_series(1, 5000), 0;"
            "create table history as select 'insert' as change, n, v from t;"
            "create function note() returns trigger language plpgsql as $$ begin insert into history values"
            " (lower(tg_op), coalesce(new.n, old.n), coalesce(new.v, old.v)); return null; end $$;"
            "create trigger note after insert or update or delete on t for each row execute function note()"
        )

        def change(values: range) -> None:
            # The first life takes the snapshot, which would have none of the history before it.
            if values.start == 0:
                until(lambda: self.rows("out"), "the snapshot")
            self.db.run(
                f"insert into t select generate_series({values.start}, {values.stop - 1}), 0;"
                f"update t set v = v + 1 where n % 97 = {values.start % 97};"
                f"delete from t where n = {values.start - 3}"
            )

        job = self.live([self.changes(), sink("Read")], change)
        history = sorted(tuple(row.values()) for row in self.db.rows("select * from history"))
        self.until_rows(job, len(history))
        job.stop()
        rows = sorted(self.rows("out"), key=lambda row: (row["_lsn"], row["_ordinal"]))
        self.assertEqual(
            sorted((row["_change"].replace("snapshot", "insert"), row["n"], row["v"]) for row in rows), history
        )
        table = {row["n"]: None if row["_change"] == "delete" else row["v"] for row in rows}
        kept = {n: v for n, v in table.items() if v is not None}
        self.assertEqual(kept, {row["n"]: row["v"] for row in self.db.rows("select * from t")})
