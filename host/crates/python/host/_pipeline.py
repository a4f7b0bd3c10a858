"""Runs a whole pipeline. The job is a child process, so its threads, its memory and its signals are its own."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from cofferdam.host._binary import binary
from cofferdam.host._errors import FailedError, InvalidError
from cofferdam.host._logs import log
from cofferdam.host._types import Size, StrPath, Time

_EXIT_INVALID = 2


class _Figures(SimpleNamespace):
    """An object of the report, whose keys are also its attributes."""

    def __getitem__(self, key: str) -> Any:
        return vars(self)[key]


class TransformReport(_Figures):
    """One transform's figures. It has every key that `--report` gives a transform."""

    name: str
    type: str
    rows_in: int
    rows_out: int
    dead: dict[str, int]
    counters: dict[str, int]
    seconds: float


class Report(_Figures):
    """A job's figures. It has every key that `--report` writes."""

    status: str
    seconds: float
    transforms: list[TransformReport]

    def transform(self, name: str) -> TransformReport:
        by_name = {transform.name: transform for transform in self.transforms}
        if name not in by_name:
            raise InvalidError(f"the pipeline has no transform `{name}`; it has {', '.join(by_name)}")
        return by_name[name]


def run(
    file: StrPath,
    *,
    vars: Mapping[str, object] | None = None,
    secrets: Mapping[str, str] | None = None,
    threads: int | None = None,
    memory: Size | None = None,
    checkpoint_dir: StrPath | None = None,
    checkpoint_interval: Time | None = None,
    flags: Sequence[str] = (),
) -> Report:
    """Runs a pipeline's file to its end, as `cofferdam run` does, whose other `flags` it takes too.

    Dead letters are not an error. Ctrl-C stops the job as it stops the command, and is raised once the job has ended.
    """
    if isinstance(checkpoint_interval, timedelta):
        checkpoint_interval = checkpoint_interval.total_seconds()
    settings = {
        "threads": threads,
        "memory": memory,
        "checkpoint-dir": checkpoint_dir and os.fspath(checkpoint_dir),
        "checkpoint-interval": checkpoint_interval,
    }
    arguments = [f"--{flag}={value}" for flag, value in settings.items() if value is not None]
    arguments += [f"--var={name}={value}" for name, value in (vars or {}).items()]
    with tempfile.TemporaryDirectory(prefix="cofferdam-") as folder:
        report = Path(folder, "report.json")
        command = [
            binary(),
            "run",
            "--log-format=json",
            f"--report={report}",
            *arguments,
            Path(file).absolute(),
            *flags,
        ]
        _wait(command, os.environ | dict(secrets or {}))
        figures = json.loads(report.read_bytes())
    return Report(**figures | {"transforms": [TransformReport(**transform) for transform in figures["transforms"]]})


def _wait(command: Sequence[Any], environment: Mapping[str, str]) -> None:
    # In a session of its own, the job hears of Ctrl-C once, from here. A second signal would end it at once.
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, start_new_session=True) as job:
        assert job.stderr is not None
        try:
            error = _pass_on_logs(job.stderr)
        except BaseException:
            _stop(job, job.stderr)
            raise
    if job.returncode == _EXIT_INVALID:
        raise InvalidError(error)
    if job.returncode != 0:
        raise FailedError(error or f"the job ended with the status {job.returncode}")


def _stop(job: subprocess.Popen[bytes], stderr: Iterable[bytes]) -> None:
    """Lets the job commit or clean up, unless it is interrupted again."""
    job.terminate()
    try:
        _pass_on_logs(stderr)
    except BaseException:
        job.kill()
        raise
    finally:
        job.wait()


def _pass_on_logs(lines: Iterable[bytes]) -> str:
    """Logs the job's lines until it ends. Returns the error that ended it, if any."""
    error = []
    for line in lines:
        try:
            event = json.loads(line)
        except ValueError:
            # Mistakes in the flags are plain text.
            error.append(line.decode(errors="replace").rstrip("\n").removeprefix("error: "))
            continue
        if event["target"] == "cofferdam::notice" and event["level"] == "ERROR":
            error = [event["message"]]
        else:
            log(event.get("transform"), event["level"].lower(), event["message"])
    return "\n".join(error)
