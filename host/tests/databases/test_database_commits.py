"""Each row is written once, whichever request or reply is lost."""

import shutil
from collections.abc import Iterable

from databases.base import CATCH, DEAD, DatabaseTest, OnMySql, create, numbers
from databases.relay import Trap
from support.running import Job
from support.watching import CHECKPOINTS, Transform, lines, watch

STREAM = watch(schema={"n": "int64"})


class Commits(DatabaseTest):
    def setUp(self) -> None:
        super().setUp()
        self.commit = b"COMMIT\0" if self.is_postgres else b"\x03COMMIT"
        self.db.run("create table t (n int)")

    def feed(self, job: Job, values: Iterable[int], expected: Iterable[int]) -> None:
        rows = numbers(values)
        self.write(f"in/{rows[0]['n']}.json", lines(rows))
        wanted = list(expected)
        job.until(lambda: self.stored() == wanted, f"the table had {wanted}")

    def stream(self, *traps: Trap) -> list[Transform]:
        relay = self.relay(*traps)
        self.addCleanup(lambda: self.assertEqual(relay.traps, []))
        return [STREAM, self.writer(url=relay.url, **CATCH), DEAD]

    def test_a_bounded_job_writes_all_again_after_an_outage(self) -> None:
        self.db.run("insert into t values (9)")
        write = self.writer(url=self.relay(Trap(b"SAVEPOINT cofferdam_due")).url, write_disposition="WRITE_TRUNCATE")
        job = self.run_job([create(numbers([1, 2])), write])
        self.assertEqual(self.stored(), [1, 2])
        self.assertIn("will keep trying", job.stderr)

    def test_only_a_job_with_checkpoints_can_tell_what_became_of_its_commit(self) -> None:
        def lossy() -> list[Transform]:
            return [create(numbers([1])), self.writer(url=self.relay(Trap(self.commit, is_delivered=True)).url)]

        self.assert_fails(lossy(), 1, "either all rows are written or none")
        self.run_job(lossy(), *CHECKPOINTS)
        self.run_job(lossy(), *CHECKPOINTS)
        self.assertEqual(self.stored(), [1, 1])

    def test_a_streams_commit_or_its_reply_is_lost(self) -> None:
        job = self.start(
            self.stream(Trap(self.commit), Trap(self.commit, is_delivered=True)), "--checkpoint-interval=50ms"
        )
        self.feed(job, [1], [1])
        self.feed(job, [2], [1, 2])
        job.stop()
        self.assertEqual(self.stored(), [1, 2])

    def test_a_kill_on_either_side_of_the_commit(self) -> None:
        for n, is_delivered in ((1, False), (2, True)):
            trap = Trap(self.commit, is_delivered)
            job = self.start(self.stream(trap), *CHECKPOINTS)
            trap.then = job.process.kill
            self.write(f"in/{n}.json", lines(numbers([n])))
            job.wait(-9)
            job = self.start(self.stream(), *CHECKPOINTS)
            self.until_checkpoints(job)
            job.stop()
            self.assertEqual(self.stored(), list(range(1, n + 1)))

    def test_a_row_that_is_refused_the_second_time_is_a_dead_letter(self) -> None:
        self.db.run("alter table t add primary key (n)")
        job = self.start(
            self.stream(Trap(self.commit, then=lambda: self.db.run("insert into t values (2)"))), *CHECKPOINTS
        )
        self.feed(job, [1, 2, 3], [1, 2, 3])
        job.stop()
        self.assertEqual(list(self.rejected()), [2])

    def test_an_old_copy_of_the_checkpoint_is_refused(self) -> None:
        pipeline = [STREAM, self.writer()]
        job = self.start(pipeline, *CHECKPOINTS)
        self.feed(job, [1], [1])
        job.stop()
        shutil.copytree(self.folder / "state", self.folder / "old")
        job = self.start(pipeline, *CHECKPOINTS)
        self.feed(job, [2], [1, 2])
        job.stop()
        self.assert_fails(pipeline, 1, "that its checkpoint does not know", "--checkpoint-dir=old")
        self.assertEqual(self.stored(), [1, 2])


class CommitsToMySql(OnMySql, Commits):
    pass
