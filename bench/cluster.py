"""The tests' Kafka broker and Flink cluster, and librdkafka's clients, which are too fast to be what is measured.

Each is imported only when it is used, so that the other benchmarks run without them.
"""

import importlib
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any

from harness import HERE, THREADS, WrongResultError

# The heap and the collector that Kafka's own script starts a broker with.
JAVA_OPTIONS = ["-Xms1g", "-Xmx1g", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20"]
# The throughput collector, and heaps that never have to grow.
FLINK_OPTIONS = ["-XX:+UseParallelGC", "-Xms2g", "-Xmx2g"]


def broker() -> AbstractContextManager[Any]:
    sys.path.append(str(HERE.parent / "host/tests"))
    served: AbstractContextManager[Any] = importlib.import_module("support.broker").serve(JAVA_OPTIONS)
    return served


def flink(home: Path) -> AbstractContextManager[Any]:
    """Two TaskManagers, with a slot for each thread between them."""
    sys.path.append(str(HERE.parent / "host/tests"))
    serve = importlib.import_module("support.flink_cluster").serve
    served: AbstractContextManager[Any] = serve(home, THREADS // 2, FLINK_OPTIONS)
    return served


@contextmanager
def producer(servers: str, topic: str) -> Iterator[Any]:
    """It is connected at the start, and has sent all at the end."""
    settings = {"bootstrap.servers": servers, "linger.ms": 1, "queue.buffering.max.messages": 0}
    client = importlib.import_module("confluent_kafka").Producer(settings | {"enable.idempotence": True})
    client.list_topics(topic)
    yield client
    if unsent := client.flush(120):
        raise WrongResultError(f"the broker has not taken {unsent:,} records")


@contextmanager
def consumer(servers: str, topic: str) -> Iterator[Any]:
    """It reads every partition from its start."""
    library = importlib.import_module("confluent_kafka")
    settings = {"bootstrap.servers": servers, "group.id": "unused", "enable.auto.commit": False}
    # By default, it would rest for a second whenever its queue has been full.
    settings |= {"fetch.queue.backoff.ms": 1, "fetch.wait.max.ms": 10}
    with closing(library.Consumer(settings)) as client:
        partitions = client.list_topics(topic).topics[topic].partitions
        client.assign([library.TopicPartition(topic, number, library.OFFSET_BEGINNING) for number in partitions])
        yield client
