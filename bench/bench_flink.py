"""The sandboxed clicks stream on a Flink cluster, beside the same job in Flink's own Java on the same cluster.

Both go from Kafka to Kafka, exactly once. Each also runs on a nearly empty topic, and that time is its start-up.
"""

import statistics
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import bench_kafka
import click_log
import cluster
import flink
from harness import THREADS, Bench, Job, WrongResultError, judge, show

LEAST_TIMES_FLINK = 2
FEW_ROWS = 1000
MILLION = 1_000_000


@dataclass
class Contender:
    """A job on all the rows, and on a few."""

    whole: Job
    start_up: Job

    @property
    def seconds(self) -> float:
        return self.whole.median - self.start_up.median


def count_cpu(job: Job, flink_cluster: Any) -> list[float]:
    """Returns the list to which each run adds the CPU time of the TaskManagers and their workers."""
    spent: list[float] = []
    execute = job.execute

    def counted() -> None:
        before = flink_cluster.cpu_seconds()
        execute()
        spent.append(flink_cluster.cpu_seconds() - before)

    job.execute = counted  # type: ignore[method-assign]
    return spent


def run(bench: Bench) -> bool:
    home = flink.home(bench)
    if home is None:
        raise WrongResultError("it needs Flink, a JDK and Maven")
    rows = bench.rows
    logs = [click_log.logs(bench.inputs, count)["errors"] for count in (rows, FEW_ROWS)]
    with cluster.broker() as broker, cluster.flink(home) as flink_cluster:
        inputs = [broker.create_topic("clicks", bench_kafka.PARTITIONS) for _ in logs]
        for log, topic in zip(logs, inputs, strict=True):
            bench_kafka.load(log.path, broker.servers, topic)
        written: list[tuple[Job, list[str], click_log.Log]] = []

        def contender(label: str, make: Callable[[str, list[str], int], Job]) -> Contender:
            for name, topic, count, log in zip(
                (label, f"{label}, starting"), inputs, (rows, FEW_ROWS), logs, strict=True
            ):
                outputs = bench_kafka.outputs(broker)
                written.append((make(name, [topic, *outputs], count), outputs, log))
            return Contender(written[-2][0], written[-1][0])

        def sandboxed(label: str, topics: list[str], count: int) -> Job:
            job = bench_kafka.our_job(bench, label, broker.servers, topics, count)
            own = [flag for flag in job.command if not flag.startswith("--threads")]
            job.command = ["env", f"FLINK_HOME={home}", *own, "--runner=flink", f"--master={flink_cluster.url}"]
            return job

        def in_java(label: str, topics: list[str], _: int) -> Job:
            return flink.cluster_job(bench, label, flink_cluster.url, broker.servers, topics)

        ours = contender("Cofferdam", sandboxed)
        peer = contender("Flink's Java", in_java)
        cpu = {job.label: count_cpu(job, flink_cluster) for job, _, _ in written}
        bench.take_turns(*(job for job, _, _ in written))
        for job, outputs, log in written:
            bench_kafka.check(job, broker, outputs, log.digest)
            show(job.label, f"{job.median:6.3f} s  ({min(job.seconds):.3f} to {max(job.seconds):.3f})")
    ours.whole.expect_dead("Parse", {"error": logs[0].digest.dead})
    if min(ours.seconds, peer.seconds) <= 0:
        raise WrongResultError("so few rows take no time beside the start-up")
    print()
    for each in (ours, peer):
        busy = statistics.median(cpu[each.whole.label][1:]) - statistics.median(cpu[each.start_up.label][1:])
        figures = f"{rows / each.seconds:>9,.0f} rows/s on {THREADS} slots, {busy * MILLION / rows:.2f} CPU s a million"
        show(f"{each.whole.label}, less its start", figures)
    show("shuffled", f"{ours.whole.reports[-1]['bytes_shuffled'] / rows:.1f} bytes a row")
    return judge("over Flink's Java", peer.seconds / ours.seconds, LEAST_TIMES_FLINK, "x", is_floor=True)
