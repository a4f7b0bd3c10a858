"""Kills jobs at the moments that matter. `KILLS` and `SEED` say how often and when."""

import os
import random
import re
import signal
import time
from collections.abc import Callable
from pathlib import Path

from support.running import PATIENCE_SECONDS, Job

SEED = int(os.environ.get("SEED", "1"))
KILLS = int(os.environ.get("KILLS", "10"))


def after(seconds: float) -> Callable[[], bool]:
    deadline = time.monotonic() + seconds
    return lambda: time.monotonic() >= deadline


def after_checkpoints(folder: Path, count: int) -> Callable[[], bool]:
    """True from the moment when the folder's `checkpoint` has been replaced so many times."""

    def version() -> int:
        try:
            return (folder / "checkpoint").stat().st_mtime_ns
        except FileNotFoundError:
            return 0

    # A new job first writes two that hold nothing.
    seen = {version()}
    wanted = count + 1 + 2 * (0 in seen)

    def has_come() -> bool:
        seen.add(version())
        return len(seen) >= wanted

    return has_come


def run_until(job: Job, moment: Callable[[], bool]) -> None:
    """Returns at that moment, or at the job's end. A commit is brief, so it looks far more often than `until`."""
    too_long = after(PATIENCE_SECONDS)
    while not moment() and job.process.poll() is None:
        if too_long():
            raise AssertionError(f"the moment for a kill never came:\n{job.stderr}")
        time.sleep(0.0001)


def kill_at(job: Job, moment: Callable[[], bool], delay: float = 0) -> None:
    """Kills the job `delay` seconds after that moment. It must have run well until then."""
    run_until(job, moment)
    run_until(job, after(delay))
    job.kill()
    assert_killed(job)


def assert_killed(job: Job) -> None:
    assert job.process.returncode == -signal.SIGKILL, job.stderr
    assert not re.search("^error:|internal error|panicked at host", job.stderr, re.MULTILINE), job.stderr


def kill_each_life(
    state: Path, rng: random.Random, begin: Callable[[int], Job], lives: int = KILLS, longest_delay: float = 0
) -> None:
    """`begin` feeds and starts the life of that number, which is killed after a few checkpoints in `state`."""
    for life in range(lives):
        moment = after_checkpoints(state, rng.randint(1, 3))
        kill_at(begin(life), moment, rng.uniform(0, longest_delay))
