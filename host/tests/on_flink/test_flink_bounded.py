"""A bounded job on Flink commits once, at its end, as a local one does."""

import os
import signal

from on_flink.flink_jobs import FlinkTest, job_id
from spark.comparing import error_of
from support.running import until
from support.watching import EVENT, brake, lines, numbered, sink, step


class Bounded(FlinkTest):
    def test_a_lost_worker_makes_the_job_start_again(self) -> None:
        self.write("in/1.json", numbered(range(2000)))
        read = step("ReadFromJson", "Read", path="in/*.json", schema=EVENT)
        slow = brake(is_on=True) | {"input": "Spread"}
        job = self.submit([read, step("Reshuffle", "Spread", "Read"), slow, sink("Brake")], "--batch-rows=2")
        self.until_read(job, 1, "Brake")
        os.kill(self.cluster.workers()[-1], signal.SIGKILL)
        job.wait()
        self.assertGreaterEqual(self.restarts(job_id(job)), 1)
        self.assertEqual(self.values(), list(range(2000)))
        self.assertEqual({each["rows_out"] for each in self.report()["transforms"]}, {2000})

    def test_a_record_that_outgrows_the_inferred_types_widens_them(self) -> None:
        self.write("in/1.json", lines({"n": n} for n in range(200_000)) + lines([{"n": 0.5}]))
        total = step("Combine", "Sum", "Read", group_by=[], combine={"n": "sum"})
        job = self.submit([step("ReadFromJson", "Read", path="in/*.json"), total, sink("Sum")]).wait()
        self.assertIn("the job starts again with wider ones", job.stderr)
        self.assertEqual(self.values(), [sum(range(200_000)) + 0.5])

    def test_a_failure_is_the_local_one_and_is_not_tried_again(self) -> None:
        function = {"path": "misbehaving.wasm", "name": "do_fn"}
        create = step("Create", "Read", elements=[{"id": 1, "act": ""}, {"id": 2, "act": "panic"}])
        pipeline = [create, step("ParDo", "Check", "Read", fn=function), sink("Check")]
        local = self.start(pipeline).wait(1)
        remote = self.submit(pipeline).wait(1)
        self.assertEqual(error_of(remote), error_of(local))
        self.assertNotIn("restarting", remote.stderr)
        self.assertEqual(self.names("out*") + self.names(".cofferdam-*"), [])

    def test_the_job_ends_with_its_command(self) -> None:
        self.write("in/1.json", numbered(range(100_000)))
        read = step("ReadFromJson", "Read", path="in/*.json", schema=EVENT)
        job = self.submit([read, brake(is_on=True), sink("Brake")], "--batch-rows=2")
        self.until_read(job, 1, "Brake")
        job.kill()
        until(lambda: self.details(job_id(job))["state"] == "FAILED", "the job had ended")

    def test_a_second_job_adds_no_copy_of_the_program(self) -> None:
        # With three of the four slots, each TaskManager has a part of the job.
        pipeline = [step("Create", "Read", elements=[{"n": 1}]), step("Reshuffle", "Spread", "Read"), sink("Spread")]
        self.submit(pipeline, parallelism=3).wait()
        kept = {file: file.stat().st_mtime_ns for file in self.cluster.kept_files()}
        self.assertGreaterEqual(len(kept), 2)
        self.cancel_jobs()
        self.submit(pipeline, parallelism=3).wait()
        self.assertEqual({file: file.stat().st_mtime_ns for file in self.cluster.kept_files()}, kept)
        self.assertEqual(self.names(".cofferdam-*"), [])

    def test_too_few_slots_are_refused(self) -> None:
        job = self.submit([step("Create", "Read", elements=[1]), sink("Read")], parallelism=5).wait(2)
        self.assertIn("the cluster has 4 free slots, and the job needs 5", job.stderr)
