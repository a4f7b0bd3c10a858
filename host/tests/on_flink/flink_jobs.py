"""What the tests on a standalone Flink cluster share."""

import atexit
import functools
import os
import random
import re
import signal
from contextlib import ExitStack
from typing import Any

from support import flink_cluster
from support.running import Job, until
from support.tools import tool
from support.watching import Transform, WatchTest

# Each checkpoint costs Flink far more than it does a local run.
OFTEN = "--checkpoint-interval=500ms"
CHECKPOINTS = ("--checkpoint-dir=state", OFTEN)
SECRET = "s3cr3t-t0ken"
ENDED = ("FINISHED", "FAILED", "CANCELED")


@functools.cache
def shared() -> flink_cluster.Cluster:
    """The one cluster, which is stopped when Python exits."""
    running = ExitStack()
    atexit.register(running.close)
    return running.enter_context(flink_cluster.serve(tool("flink")))


def job_id(job: Job) -> str:
    return job.until(lambda: re.search(r"running as (\w+)", job.stderr), "it was submitted")[1]


class FlinkTest(WatchTest):
    maxDiff = 4000

    def setUp(self) -> None:
        super().setUp()
        self.cluster = self.new_cluster()
        self.cluster.wait_until_whole()
        self.environment = {"FLINK_HOME": str(tool("flink")), "TOKEN": SECRET}
        self.addCleanup(self.cancel_jobs)

    def new_cluster(self) -> flink_cluster.Cluster:
        return shared()

    def cancel_jobs(self) -> None:
        """A stream outlives its command."""
        for job in self.cluster.ask("/jobs")["jobs"]:
            if job["status"] not in ENDED:
                self.cluster.ask(f"/jobs/{job['id']}", method="PATCH")
        until(lambda: self.cluster.ask("/overview")["slots-available"] == 4, "the slots were free")

    def on_flink(self, parallelism: int = 2) -> list[str]:
        return [
            "--runner=flink",
            f"--master={self.cluster.url}",
            f"--parallelism={parallelism}",
            "--report=report.json",
        ]

    def submit(self, pipeline: str | list[Transform], *flags: str, parallelism: int = 2) -> Job:
        return self.start(pipeline, *self.on_flink(parallelism), *flags, environment=self.environment)

    def details(self, job: str) -> Any:
        return self.cluster.ask(f"/jobs/{job}")

    def checkpoints(self, job: str) -> Any:
        return self.cluster.ask(f"/jobs/{job}/checkpoints")["counts"]

    def restarts(self, job: str) -> int:
        return len(self.cluster.ask(f"/jobs/{job}/exceptions")["exceptionHistory"]["entries"])

    def until_checkpoint(self, job: str) -> None:
        """Waits for one that began after the call."""
        before = self.checkpoints(job)["completed"]
        until(lambda: self.checkpoints(job)["completed"] >= before + 2, "Flink took a checkpoint")

    def until_running(self, job: Job) -> None:
        def is_running() -> bool:
            return {vertex["status"] for vertex in self.details(job_id(job))["vertices"]} == {"RUNNING"}

        job.until(is_running, "all its tasks ran")

    def kill_something(self, job: Job, rng: random.Random, is_task_manager: bool) -> None:
        """Returns when Flink has noticed."""
        restarting = "from state RUNNING to RESTARTING"
        restarts = self.cluster.log.count(restarting)
        if is_task_manager:
            self.cluster.replace_task_manager(rng.randrange(2))
        else:
            os.kill(rng.choice(self.cluster.workers()), signal.SIGKILL)
        job.until(lambda: self.cluster.log.count(restarting) > restarts, "it restarted")
