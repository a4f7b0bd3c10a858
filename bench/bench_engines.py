"""Jobs of many shapes: in the sandbox, with their functions linked natively, on DuckDB, and some on Flink."""

from dataclasses import dataclass, replace
from pathlib import Path

import chart
import click_log
import datasets
import digest
import flink
from click_log import Log
from harness import Bench, Job, WrongResultError, json_rows, judge, show
from workloads import CLICKS, WORKLOADS, Workload

START_UP_ROWS = 1000
MOST_OF_DUCKDB = 2
DUCKDB_GRACE_SECONDS = 0.2
MOST_OF_FLINK = 0.2
MOST_OF_NATIVE = 1.3
LEAST_SPEED_UP = 1.7


@dataclass(frozen=True)
class Field:
    """One workload on each engine."""

    ours: Job
    one_thread: Job
    native: Job
    duckdb: Job
    flink: Job | None

    @classmethod
    def of(cls, bench: Bench, workload: Workload, source: Path, flink_files: list[Path]) -> "Field":
        settings = {"input": source, "udfs": bench.functions, "name": workload.name}
        mode = workload.flink_mode
        return cls(
            bench.cofferdam("Cofferdam", workload.pipeline, **settings),
            replace(bench, threads=1).cofferdam("Cofferdam, one thread", workload.pipeline, **settings),
            replace(bench, binary=bench.native).cofferdam("Cofferdam, no sandbox", workload.pipeline, **settings),
            bench.duckdb(workload.name, source),
            flink.job(bench, workload.name, mode, flink_files) if mode else None,
        )

    @property
    def engines(self) -> list[Job]:
        return [self.ours, self.duckdb, *([self.flink] if self.flink else [])]

    @property
    def jobs(self) -> list[Job]:
        return [self.ours, self.one_thread, self.native, *self.engines[1:]]


def race_clicks(bench: Bench, log: Log, *, has_variants: bool) -> Field:
    field = Field.of(bench, CLICKS, log.path, flink.pieces(bench, log.path))
    jobs = field.jobs if has_variants else field.engines
    bench.race(*jobs)
    for job in jobs:
        rows = (json_rows(job.out, f"{name}/*/part" if job is field.flink else name) for name in ("visits", "dead"))
        job.expect("the digest", digest.of_rows(*rows), log.digest)
    return field


def race_other(bench: Bench, workload: Workload) -> Field:
    data = datasets.folder(bench)
    field = Field.of(bench, workload, data, sorted(data.glob("bids-*.csv")))
    bench.race(*field.jobs)
    wanted = workload.digest(field.duckdb.out)
    if wanted[0] == 0:
        raise WrongResultError(f"{workload.name} has no result to compare; give it more --rows")
    for job in field.jobs:
        job.expect("the count and checksum of its rows, beside DuckDB's,", workload.digest(job.out), wanted)
    return field


def meets_targets(workload: Workload, field: Field) -> bool:
    ours, duckdb = field.ours, field.duckdb
    most = 1 if workload is CLICKS else round(MOST_OF_DUCKDB + DUCKDB_GRACE_SECONDS / duckdb.median, 2)
    verdicts = [
        judge("Cofferdam / DuckDB", ours.median / duckdb.median, most, "x"),
        judge("one thread / two", field.one_thread.median / ours.median, LEAST_SPEED_UP, "x", is_floor=True),
        judge("sandboxed / native", ours.median / field.native.median, MOST_OF_NATIVE, "x"),
    ]
    if workload is CLICKS:
        verdicts.append(judge("memory, Cofferdam / DuckDB", ours.peak_mib / duckdb.peak_mib, 1, "x"))
    if field.flink and workload is CLICKS:
        verdicts.append(judge("Cofferdam / Flink", ours.median / field.flink.median, MOST_OF_FLINK, "x"))
    elif field.flink:
        show("Cofferdam / Flink", f"{ours.median / field.flink.median:.2f}x")
    return all(verdicts)


def run(bench: Bench) -> bool:
    print(f" start-up: clicks on {START_UP_ROWS:,} rows", flush=True)
    small = click_log.logs(bench.inputs, START_UP_ROWS)["errors"]
    start_ups = {job.label: job.median for job in race_clicks(bench, small, has_variants=False).engines}
    verdicts, times = [], {}
    for workload in WORKLOADS:
        if bench.workloads and workload.name not in bench.workloads:
            continue
        print(f"\n {workload.name}", flush=True)
        if workload is CLICKS:
            field = race_clicks(bench, click_log.logs(bench.inputs, bench.rows)["errors"], has_variants=True)
        else:
            field = race_other(bench, workload)
        verdicts.append(meets_targets(workload, field))
        times[workload.name] = {job.label: job.median for job in field.engines}
    picture = bench.inputs / "engines.svg"
    picture.write_text(chart.draw(times, start_ups), encoding="utf-8")
    print(f"\n  The chart is in {picture}")
    return all(verdicts)
