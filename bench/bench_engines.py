"""Jobs of many shapes: in the sandbox, with their functions linked natively, on DuckDB, and some on Flink."""

import shlex
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import chart
import click_log
import datasets
import digest
import flink
from click_log import Log
from harness import Bench, Job, WrongResultError, json_rows, judge, show
from workloads import CLICKS, WORKLOADS, Workload

START_UP_ROWS = 1000
MOST_OF_DUCKDB = 1
CLICKS_MOST_OF_DUCKDB = 0.25
MOST_OF_FLINK = 0.2
MOST_OF_NATIVE = 1.1
LEAST_SPEED_UP = 1.7
# The second of two processes writes to this folder inside the first one's.
TWIN = "twin"


class Engines(NamedTuple):
    """One workload on each engine."""

    ours: Job
    duckdb: Job
    flink: Job | None

    @classmethod
    def of(cls, bench: Bench, workload: Workload, source: Path, flink_files: list[Path]) -> "Engines":
        mode = workload.flink_mode
        return cls(
            on_cofferdam(bench, "Cofferdam", workload, source),
            bench.duckdb(workload.name, source),
            flink.job(bench, workload.name, mode, flink_files) if mode else None,
        )

    @property
    def jobs(self) -> list[Job]:
        return [job for job in self if job]


class Variants(NamedTuple):
    """One workload on Cofferdam, in several ways."""

    two_threads: Job
    one_thread: Job
    # Two processes that share nothing show what the machine's second core is worth.
    twins: Job
    native: Job | None

    @classmethod
    def of(cls, bench: Bench, workload: Workload, source: Path) -> "Variants":
        alone, label = replace(bench, threads=1), "one thread, twice at once"
        first, second = (on_cofferdam(alone, name, workload, source) for name in (label, f"{label}/{TWIN}"))
        both = f"{shlex.join(second.command)} & {shlex.join(first.command)} && wait $!"
        native = replace(bench, binary=bench.native)
        return cls(
            on_cofferdam(bench, "two threads", workload, source),
            on_cofferdam(alone, "one thread", workload, source),
            Job(label, ["sh", "-c", both], first.out),
            on_cofferdam(native, "no sandbox", workload, source) if workload.has_functions else None,
        )

    @property
    def jobs(self) -> list[Job]:
        return [job for job in self if job]


def on_cofferdam(bench: Bench, label: str, workload: Workload, source: Path) -> Job:
    return bench.cofferdam(label, workload.pipeline, input=source, udfs=bench.functions, name=workload.name)


def check_clicks(jobs: Iterable[Job], log: Log) -> None:
    for job in jobs:
        rows = (json_rows(job.out, f"{name}/*/part" if job.label == "Flink" else name) for name in ("visits", "dead"))
        job.expect("the digest", digest.of_rows(*rows), log.digest)


def check_against_duckdb(jobs: Iterable[Job], workload: Workload, duckdb: Job) -> None:
    wanted = workload.digest(duckdb.out)
    if wanted[0] == 0:
        raise WrongResultError(f"{workload.name} has no result to compare; give it more --rows")
    for job in jobs:
        job.expect("the count and checksum of its rows, beside DuckDB's,", workload.digest(job.out), wanted)


def race(bench: Bench, workload: Workload) -> tuple[Engines, Variants]:
    log = click_log.logs(bench.inputs, bench.rows)["errors"]
    source = log.path if workload is CLICKS else datasets.folder(bench)
    flink_files = flink.pieces(bench, source) if workload is CLICKS else sorted(source.glob("bids-*.csv"))
    engines, variants = Engines.of(bench, workload, source, flink_files), Variants.of(bench, workload, source)
    bench.race(*engines.jobs)
    # These are close to each other, so it takes more runs to tell them apart.
    replace(bench, runs=2 * bench.runs).race(*variants.jobs)
    jobs = [*engines.jobs, *variants.jobs, replace(variants.twins, out=variants.twins.out / TWIN)]
    if workload is CLICKS:
        check_clicks(jobs, log)
    else:
        check_against_duckdb(jobs, workload, engines.duckdb)
    return engines, variants


def measure_start_ups(bench: Bench) -> dict[str, float]:
    print(f" start-up: clicks on {START_UP_ROWS:,} rows", flush=True)
    log = click_log.logs(bench.inputs, START_UP_ROWS)["errors"]
    jobs = Engines.of(bench, CLICKS, log.path, flink.pieces(bench, log.path)).jobs
    bench.race(*jobs)
    check_clicks(jobs, log)
    return {job.label: job.median for job in jobs}


def beats_peers(workload: Workload, engines: Engines) -> bool:
    ours, duckdb = engines.ours, engines.duckdb
    most = CLICKS_MOST_OF_DUCKDB if workload is CLICKS else MOST_OF_DUCKDB
    verdicts = [judge("Cofferdam / DuckDB", ours.median / duckdb.median, most, "x")]
    if workload is CLICKS:
        verdicts.append(judge("memory, Cofferdam / DuckDB", ours.peak_mib / duckdb.peak_mib, 1, "x"))
    if engines.flink and workload is CLICKS:
        verdicts.append(judge("Cofferdam / Flink", ours.median / engines.flink.median, MOST_OF_FLINK, "x"))
    elif engines.flink:
        show("Cofferdam / Flink", f"{ours.median / engines.flink.median:.2f}x")
    return all(verdicts)


def wastes_little(variants: Variants) -> bool:
    two_threads, one_thread, twins = variants.two_threads.median, variants.one_thread.median, variants.twins.median
    native = variants.native
    is_cheap = native is None or judge("sandboxed / native", two_threads / native.median, MOST_OF_NATIVE, "x")
    scales = judge("speed-up of two threads", one_thread / two_threads, LEAST_SPEED_UP, "x", is_floor=True)
    show("speed-up of two processes", f"{2 * one_thread / twins:.2f}x")
    return is_cheap and scales


def run(bench: Bench) -> bool:
    start_ups = measure_start_ups(bench)
    verdicts, times = [], {}
    for workload in WORKLOADS:
        if bench.workloads and workload.name not in bench.workloads:
            continue
        print(f"\n {workload.name}", flush=True)
        engines, variants = race(bench, workload)
        verdicts += [beats_peers(workload, engines), wastes_little(variants)]
        times[workload.name] = {job.label: job.median for job in engines.jobs}
    picture = bench.inputs / "engines.svg"
    picture.write_text(chart.draw(times, start_ups), encoding="utf-8")
    print(f"\n  The chart is in {picture}")
    return all(verdicts)
