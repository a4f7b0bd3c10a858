"""A standalone Flink cluster on loopback: a JobManager and two TaskManagers. `./x flink` runs one until Ctrl-C."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

HOST = "127.0.0.1"
TASK_MANAGERS = 2
START_SECONDS = 120
QUICK_START = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx768m")
OPENED = ("util", "lang", "net", "io", "nio", "time", "util.concurrent", "util.concurrent.atomic")

ADDRESSES = (
    "jobmanager.rpc.address",
    "jobmanager.bind-host",
    "taskmanager.host",
    "taskmanager.bind-host",
    "rest.address",
    "rest.bind-address",
)
# Flink's own scripts would work these out, with another JVM.
MEMORY = {
    "task.heap.size": "512m",
    "task.off-heap.size": "0m",
    "framework.heap.size": "128m",
    "framework.off-heap.size": "128m",
    "managed.size": "256m",
    "network.min": "64m",
    "network.max": "64m",
    "jvm-metaspace.size": "256m",
    "jvm-overhead.min": "192m",
    "jvm-overhead.max": "192m",
}
# A lost TaskManager is soon noticed, and metrics soon show.
TIMES = {
    "heartbeat.interval": "1s",
    "restart-strategy.type": "fixed-delay",
    "restart-strategy.fixed-delay.attempts": "1000",
    "restart-strategy.fixed-delay.delay": "500ms",
    "metrics.fetcher.update-interval": "500ms",
    "web.refresh-interval": "500ms",
}


class Cluster:
    """`options` are the JVMs', `settings` are Flink's, and each TaskManager has so many `slots`."""

    def __init__(
        self, home: Path, folder: Path, slots: int, options: Sequence[str], settings: Mapping[str, object]
    ) -> None:
        with ExitStack() as held:
            rest, rpc = (held.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(2))
        self.url = f"http://{HOST}:{rest}"
        self._home = home
        self._folder = folder
        self._options = options
        settings = {
            **dict.fromkeys(ADDRESSES, HOST),
            **{f"taskmanager.memory.{name}": size for name, size in MEMORY.items()},
            **TIMES,
            **settings,
            "rest.port": rest,
            "jobmanager.rpc.port": rpc,
            "taskmanager.cpu.cores": 1.0,
            "taskmanager.numberOfTaskSlots": slots,
            "taskmanager.load-balance.mode": "SLOTS",
            "io.tmp.dirs": folder,
            "web.tmpdir": folder,
        }
        (folder / "config.yaml").write_text("".join(f"{key}: {value}\n" for key, value in settings.items()))
        self._job_manager = self._launch("entrypoint.StandaloneSessionClusterEntrypoint")
        self.task_managers: list[subprocess.Popen[bytes]] = []

    def _launch(self, main: str) -> subprocess.Popen[bytes]:
        java = str(Path(os.environ["JAVA_HOME"], "bin/java")) if "JAVA_HOME" in os.environ else "java"
        command = [java, *self._options, *(f"--add-opens=java.base/java.{name}=ALL-UNNAMED" for name in OPENED)]
        command += ["-Dorg.apache.logging.log4j.level=INFO", f"-Djava.io.tmpdir={self._folder}"]
        command += ["-cp", f"{self._home}/lib/*", f"org.apache.flink.runtime.{main}", "--configDir", str(self._folder)]
        with (self._folder / "log").open("ab") as log:
            return subprocess.Popen(command, cwd=self._folder, stdout=log, stderr=log, start_new_session=True)

    @property
    def log(self) -> str:
        return (self._folder / "log").read_text()

    def ask(self, path: str, body: Mapping[str, object] | None = None, method: str | None = None) -> Any:
        """A request to Flink's REST API."""
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, {"Content-Type": "application/json"}, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=START_SECONDS) as reply:
            return json.load(reply)

    def add_task_managers(self) -> None:
        """Starts those that are missing."""
        while len(self.task_managers) < TASK_MANAGERS:
            self.task_managers.append(self._launch("taskexecutor.TaskManagerRunner"))

    def wait_until_whole(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while time.monotonic() < deadline and self._job_manager.poll() is None:
            with suppress(OSError):
                if self.ask("/overview")["taskmanagers"] == TASK_MANAGERS:
                    return
            time.sleep(0.2)
        raise RuntimeError(f"Flink did not start. Its log ends:\n{self.log[-3000:]}")

    def workers(self) -> list[int]:
        """The ids of the processes that its TaskManagers have started."""
        lists = (own for each in self.task_managers for own in Path(f"/proc/{each.pid}/task").glob("*/children"))
        found = []
        for children in lists:
            # A thread may end at any time.
            with suppress(OSError):
                found += children.read_text().split()
        return sorted(map(int, found))

    def kept_files(self) -> list[Path]:
        """What its running and lost TaskManagers have of the files that travel with jobs."""
        return sorted(self._folder.glob("flink-io-*/cofferdam-files/*"))

    def replace_task_manager(self, position: int) -> None:
        """Kills the JVM alone. Its workers must end by themselves."""
        lost = self.task_managers.pop(position)
        lost.kill()
        lost.wait()
        self.add_task_managers()

    def cpu_seconds(self) -> float:
        """What the TaskManagers have used so far, with their workers that have ended."""
        fields = (Path(f"/proc/{each.pid}/stat").read_text().rpartition(")")[2].split() for each in self.task_managers)
        return sum(int(ticks) for own in fields for ticks in own[11:15]) / os.sysconf("SC_CLK_TCK")

    def stop(self) -> None:
        for process in (*self.task_managers, self._job_manager):
            process.kill()
            process.wait()


@contextmanager
def serve(
    home: Path, slots: int = 2, options: Sequence[str] = QUICK_START, settings: Mapping[str, object] | None = None
) -> Iterator[Cluster]:
    with tempfile.TemporaryDirectory(prefix="cofferdam-flink-", ignore_cleanup_errors=True) as folder:
        cluster = Cluster(home, Path(folder), slots, options, settings or {})
        try:
            cluster.add_task_managers()
            cluster.wait_until_whole()
            yield cluster
        finally:
            cluster.stop()


def main(home: Path) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), serve(home) as cluster:
        print(f"Flink is at {cluster.url}, with two TaskManagers of two slots each, until Ctrl-C. To run a job:\n")
        print(f"  FLINK_HOME={home} cofferdam run FILE --runner flink --master {cluster.url}", flush=True)
        signal.pause()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
