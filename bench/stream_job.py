"""Jobs that take checkpoints, and run until a benchmark ends them."""

import re
import signal
import subprocess
import threading
import time
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from harness import Job, WrongResultError

PATIENCE_SECONDS = 300
# It is made once, since the polling shares the cores with the job that is timed.
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Running:
    """A job's process, from the moment that it serves metrics, and so heeds signals."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin and process.stdout and process.stderr
        self.process, self.stdin, self.stdout = process, process.stdin, process.stdout
        self.log: list[bytes] = []
        self.metrics_url = ""
        for line in process.stderr:
            self.log.append(line)
            if found := re.search(r"Metrics are at (\S+)", line.decode()):
                self.metrics_url = found[1]
                break
        self.log_reader = threading.Thread(target=self.log.extend, args=[process.stderr], daemon=True)
        self.log_reader.start()

    def metric(self, series: str) -> float:
        with DIRECT.open(self.metrics_url) as reply:
            found = re.search(rf"^cofferdam_{re.escape(series)} (.+)", reply.read().decode(), re.MULTILINE)
        return float(found[1]) if found else 0

    def rows_in(self, transform: str) -> int:
        return int(self.metric(f'rows_in_total{{transform="{transform}"}}'))

    def await_rows(self, transform: str, rows: int, meanwhile: Callable[[], object] = lambda: None) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while (taken := self.rows_in(transform)) < rows:
            if time.monotonic() > deadline:
                raise WrongResultError(f"{transform} has taken only {taken:,} of {rows:,} rows")
            meanwhile()
            time.sleep(0.02)

    def send(self, rows: bytes) -> None:
        self.stdin.write(rows)
        self.stdin.flush()

    def drain(self) -> None:
        self.process.send_signal(signal.SIGUSR1)


@dataclass
class StreamJob(Job):
    """In each run, `drive` must bring the job to its end: by a drain, or by closing its stdin."""

    drive: Callable[[Running], None] = field(kw_only=True)

    @classmethod
    def of(cls, job: Job, drive: Callable[[Running], None]) -> "StreamJob":
        return cls(job.label, job.command, job.out, drive=drive)

    @property
    def checkpoints_taken(self) -> int:
        """In the last timed run, with those at its start and its end."""
        return int(self.reports[-1]["checkpoint"]["number"])

    @property
    def checkpoints(self) -> Path:
        return self.out / "checkpoints"

    def execute(self) -> None:
        command = [*self.command, f"--checkpoint-dir={self.checkpoints}", "--metrics=127.0.0.1:0"]
        pipe = subprocess.PIPE
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe)
        try:
            running = Running(process)
            try:
                if running.metrics_url:
                    self.drive(running)
            except (OSError, WrongResultError) as error:
                # If the job has failed, then its log says more.
                running.log_reader.join(1)
                if running.log_reader.is_alive() or process.wait() == 0:
                    raise WrongResultError(f"{self.label}: {error}") from error
            # The log ends with the process. `wait` with a timeout would poll, and add to the time.
            running.log_reader.join(PATIENCE_SECONDS)
        finally:
            process.kill()
            process.wait()
        if process.returncode != 0:
            raise WrongResultError(f"{self.label} exited with {process.returncode}:\n{b''.join(running.log).decode()}")
