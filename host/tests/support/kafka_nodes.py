"""Apache Kafka on loopback, from the jars that `./x tool kafka` installs."""

import base64
import subprocess
import tempfile
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from support.loopback import free_ports
from support.tools import tool

HOST = "127.0.0.1"
PATIENCE_SECONDS = 90
# A test's JVM lives too briefly to gain from the optimising compiler or a concurrent collector.
QUICK_START = ("-Xms128m", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData")
SETTINGS = {
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "auto.create.topics.enable": "false",
    "group.initial.rebalance.delay.ms": 0,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.num.partitions": 1,
    "log.cleaner.dedupe.buffer.size": 4 << 20,
    # So that a test of compaction or of a transaction's timeout waits for moments, and not for 10 or 15 seconds.
    "log.cleaner.backoff.ms": 200,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 500,
}


def java(main: str, *arguments: str | Path, options: Sequence[str] = QUICK_START) -> list[str | Path]:
    """The command for a class of Kafka's, or for a source file that uses Kafka's client."""
    return [tool("java"), *options, "-cp", tool("kafka") / "*", main, *arguments]


class Node:
    """One process. It keeps its port and its data when it is started again."""

    def __init__(self, number: int, port: int, folder: Path, options: Sequence[str]) -> None:
        self.number = number
        self.port = port
        self.servers = f"{HOST}:{port}"
        self._folder = folder
        self._options = options
        self._properties = folder / "server.properties"
        self._log = folder / "log"
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def log(self) -> str:
        return self._log.read_text(errors="replace")

    def format(self, cluster_id: str, settings: Mapping[str, object], scram_users: Sequence[str]) -> None:
        self._folder.mkdir()
        every = {"node.id": self.number, "log.dirs": self._folder / "data", **settings}
        self._properties.write_text("".join(f"{key}={value}\n" for key, value in every.items()))
        flags = [f"--cluster-id={cluster_id}", f"--config={self._properties}"]
        flags += [f"--add-scram={user}" for user in scram_users]
        command = java("kafka.tools.StorageTool", "format", *flags)
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise RuntimeError(f"cannot format Kafka's storage:\n{done.stdout}{done.stderr}")

    def start(self) -> None:
        """Returns at once, since the nodes of a cluster wait for one another."""
        command = java("kafka.Kafka", self._properties, options=self._options)
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def until_ready(self) -> None:
        assert self._process
        deadline = time.monotonic() + PATIENCE_SECONDS
        while "Kafka Server started" not in self.log:
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"Kafka did not start. Its log ends:\n{self.log[-5000:]}")
            time.sleep(0.05)

    def stop(self) -> None:
        """A controlled shutdown, in which it hands its partitions over."""
        assert self._process
        self._process.terminate()
        self._process.wait(PATIENCE_SECONDS)

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()


@contextmanager
def cluster(
    size: int = 1,
    settings: Mapping[str, object] | None = None,
    listeners: Mapping[str, int] | None = None,
    scram_users: Sequence[str] = (),
    options: Sequence[str] = QUICK_START,
) -> Iterator[list[Node]]:
    """Running nodes, each a broker and a controller.

    `listeners` gives a lone node more ports, each by its security protocol. One of `scram_users` is written as
    `SCRAM-SHA-256=[name=USER,password=PASSWORD]`. `options` are the JVM's.
    """
    ports = free_ports(2 * size)
    controller_ports = ports[size:]
    voters = ",".join(f"{number}@{HOST}:{port}" for number, port in enumerate(controller_ports))
    common = SETTINGS | {
        "process.roles": "broker,controller",
        "controller.quorum.voters": voters,
        "offsets.topic.replication.factor": size,
        "transaction.state.log.replication.factor": size,
        "transaction.state.log.min.isr": size // 2 + 1,
        "default.replication.factor": size,
        "min.insync.replicas": size // 2 + 1,
    }
    cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
    with ExitStack() as running:
        folder = Path(running.enter_context(tempfile.TemporaryDirectory(prefix="cofferdam-kafka-")))
        nodes = [Node(number, ports[number], folder / str(number), options) for number in range(size)]
        for node, controller_port in zip(nodes, controller_ports, strict=True):
            own = {"PLAINTEXT": node.port, "CONTROLLER": controller_port, **(listeners or {})}
            addresses = {
                "listeners": ",".join(f"{name}://{HOST}:{port}" for name, port in own.items()),
                "listener.security.protocol.map": ",".join(
                    f"{name}:{'PLAINTEXT' if name == 'CONTROLLER' else name}" for name in own
                ),
            }
            node.format(cluster_id, {**common, **addresses, **(settings or {})}, scram_users)
            running.callback(node.kill)
            node.start()
        for node in nodes:
            node.until_ready()
        yield nodes
