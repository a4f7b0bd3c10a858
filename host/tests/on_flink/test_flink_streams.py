"""A stream's life on Flink: stops, changes, savepoints, detaching, and what Flink shows of it."""

import json
import os
import signal
from typing import Any
from urllib.parse import quote

from on_flink.flink_jobs import CHECKPOINTS, OFTEN, SECRET, FlinkTest, job_id
from support.running import until
from support.watching import EXACT, Transform, events, fixed, sink, step, total, watch
from support.web_service import WebService

KEYS = [f"k{number}" for number in range(50)]


def sums(size: int = 100) -> list[Transform]:
    return [watch(watermark=EXACT), total(windowing=fixed(size)), sink("Sum")]


class Streams(FlinkTest):
    def give(self, name: str, time: int, n: int) -> None:
        self.write(f"in/{name}.json", events(*((key, time, n) for key in KEYS)))

    def stop_at_flink(self, job: str, **body: Any) -> str:
        """As `flink stop` does. Returns the savepoint."""
        request = self.cluster.ask(f"/jobs/{job}/stop", body)["request-id"]
        done = until(lambda: self.cluster.ask(f"/jobs/{job}/savepoints/{request}").get("operation"), "the savepoint")
        until(lambda: self.details(job)["state"] == "FINISHED", "the job had ended")
        return str(done["location"])

    def test_the_same_command_goes_on_after_a_stop_and_does_nothing_after_a_drain(self) -> None:
        self.give("1", 1, 1)
        first = self.until_read(self.submit(sums(), *CHECKPOINTS), 50).stop()
        self.assertIn("the same command goes on from there", first.stderr)
        self.assertEqual((self.report()["status"], self.rows("out")), ("stopped", []))

        refused = self.submit(sums(size=7), *CHECKPOINTS).wait(2)
        self.assertIn("add `--drop-state Sum`", refused.stderr)
        self.assertNotIn("running as", refused.stderr)
        self.assertIn("has the checkpoints of a job on Flink", self.start(sums(), *CHECKPOINTS).wait(2).stderr)

        self.give("2", 2, 10)
        changed = [*sums(), sink("Read", "copy")]
        rocksdb = ("--", "-Dstate.backend.type=rocksdb")
        second = self.until_read(self.submit(changed, *CHECKPOINTS, *rocksdb, parallelism=3), 50)
        self.until_checkpoint(job_id(second))
        os.kill(self.cluster.workers()[-1], signal.SIGKILL)
        second.until(lambda: self.restarts(job_id(second)), "it had restarted")
        second.drain()
        self.assertEqual((self.totals(), self.values(path="copy")), (sorted((key, 11) for key in KEYS), [10] * 50))
        self.assertIn("the job has already finished", self.submit(changed, *CHECKPOINTS).wait().stderr)

    def test_a_detached_job_goes_on_and_its_savepoint_may_be_anywhere(self) -> None:
        detached = job_id(self.submit(sums(), *CHECKPOINTS, "--detach").wait())
        self.give("1", 1, 1)
        self.give("2", 150, 2)
        until(lambda: len(self.rows("out")) == 50, "the first window")
        self.assertIn(f"the job {detached} is still running", self.submit(sums(), *CHECKPOINTS).wait(2).stderr)

        savepoint = self.stop_at_flink(detached, targetDirectory=f"file://{self.folder}/elsewhere")
        self.assertIn("lacks the job's last checkpoint", self.submit(sums(), *CHECKPOINTS).wait(2).stderr)
        self.give("3", 160, 4)
        resumed = self.submit(sums(), *CHECKPOINTS, f"--from-savepoint={savepoint}", parallelism=1)
        self.until_read(resumed, 50).drain()
        self.assertEqual(self.values(), [1] * 50 + [6] * 50)

    def test_a_task_manager_does_not_run_a_program_that_was_changed_in_the_shared_folder(self) -> None:
        job = self.submit(sums(), *CHECKPOINTS, parallelism=3)
        self.until_running(job)
        (program,) = self.folder.glob("state/shipped-*/*")
        program.unlink()
        program.write_text("another program")
        self.cluster.replace_task_manager(0)
        self.assertIn("have been changed", job.wait(1).stderr)
        self.assertEqual(self.names("state/shipped-*"), [])

    def test_flink_s_own_drain_makes_the_calls_that_wait_for_a_checkpoint(self) -> None:
        service = self.enterContext(WebService())
        self.give("1", 1, 1)
        job = self.submit([*sums()[:2], step("WriteToHttp", "Send", "Sum", url=service.url)], *CHECKPOINTS)
        self.until_checkpoint(job_id(self.until_read(job, 50)))
        self.cluster.ask(
            f"/jobs/{job_id(job)}/stop", {"drain": True, "targetDirectory": f"file://{self.folder}/state/savepoints"}
        )
        job.wait()
        sent = {request.key: request.json["k"] for request in service.requests}
        self.assertEqual(sorted(sent.values()), sorted(KEYS))

    def test_a_cancelled_job_goes_on_from_its_last_checkpoint(self) -> None:
        self.give("1", 1, 1)
        first = self.until_read(self.submit(sums(), *CHECKPOINTS), 50)
        self.until_checkpoint(job_id(first))
        self.cancel_jobs()
        self.assertIn("it was cancelled there", first.wait(1).stderr)
        self.give("2", 2, 2)
        self.until_read(self.submit(sums(), *CHECKPOINTS), 50).drain()
        self.assertEqual(self.values(), [3] * 50)

    def test_flink_shows_names_and_dead_letters_but_no_secret_and_a_spin_costs_no_restart(self) -> None:
        function = {"path": "misbehaving.wasm", "name": "do_fn", "inputs": {"id": "n", "act": "k"}}
        function |= {"args": {"token": {"secret": "TOKEN"}}}
        check = step(
            "ParDo", "Check", "Read", fn=function, limits={"timeout": "300ms"}, error_handling={"output": "bad"}
        )
        self.write("in/1.json", events(("", 1, 1), ("spin", 1, 2), ("panic", 1, 3), (SECRET, 1, 4)))
        job = self.submit([watch(), check, step("LogForTesting", "Show", "Read"), sink("Check.bad", "dead")], OFTEN)
        self.until_rows(job, 2, "dead")
        path = f"/jobs/{job_id(job)}"
        (vertex,) = (each for each in self.cluster.ask(path)["vertices"] if "Check" in each["name"])
        self.assertEqual(vertex["name"], "Read, Check, Show, Write dead")

        def dead_letters() -> float:
            metrics = f"{path}/vertices/{vertex['id']}/subtasks/metrics"
            names = [each["id"] for each in self.cluster.ask(metrics) if each["id"].endswith("Check.deadLetters")]
            return float(self.cluster.ask(f"{metrics}?get={quote(names[0])}")[0]["sum"]) if names else 0

        until(lambda: dead_letters() == 2, "Flink's metrics had the dead letters")
        shown = json.dumps([self.cluster.ask(path + page) for page in ("", "/config", "/plan", "/accumulators")])
        job.drain()
        self.assertEqual(self.restarts(job_id(job)), 0)
        self.assertIn('"k":"***"', job.stdout)
        self.assertNotIn(SECRET, shown + self.cluster.log + job.stderr + job.stdout)
