"""TPC-H at scale 1, from Parquet, against DuckDB: the 22 queries in SQL, and two of them written with Join."""

import statistics
import subprocess
from pathlib import Path

import tpch
from harness import HERE, Bench, Job, WrongResultError, judge, show

SCALE = 1
MOST_IN_ALL = 2
MOST_FOR_ONE = 5
MOST_WITH_JOIN = 3
WITH_JOIN = {3: "tpch/q03.yaml", 5: "tpch/q05.yaml"}


def tables(bench: Bench) -> Path:
    python = subprocess.run([HERE.parent / "x", "tool", "tpch"], stdout=subprocess.PIPE, text=True, check=True)
    return tpch.generate(bench.inputs / f"tpch-{SCALE}", SCALE, Path(python.stdout.strip()))


def race(bench: Bench, data: Path, number: int) -> tuple[float, list[float]]:
    """Returns DuckDB's time without Python's start, and those of our whole process: in SQL, and then with Join."""
    duckdb = bench.peer("DuckDB", "duckdb_tpch.py", tpch.query_file(data, number))
    pipeline = bench.scratch / "query.yaml"
    ours: list[Job] = [bench.cofferdam(f"Q{number}", str(pipeline))]
    pipeline.write_text(tpch.pipeline(data, number, ours[0].out))
    if number in WITH_JOIN:
        ours.append(bench.cofferdam(f"Q{number} with Join", WITH_JOIN[number], data=data))
    bench.take_turns(duckdb, *ours)
    theirs: float = statistics.median(report["seconds"] for report in duckdb.reports)
    for job in ours:
        if mistake := tpch.mistake(data, number, job.out):
            raise WrongResultError(f"{job.label}: {mistake}")
        show(job.label, f"{job.summary()}  DuckDB {theirs:.3f} s  {job.median / theirs:.2f}x")
    return theirs, [job.median for job in ours]


def run(bench: Bench) -> bool:
    data = tables(bench)
    theirs: dict[int, float] = {}
    ours: dict[int, list[float]] = {}
    for number in tpch.QUERIES:
        theirs[number], ours[number] = race(bench, data, number)
    total = sum(times[0] for times in ours.values())
    show("all 22", f"{total:6.3f} s  DuckDB {sum(theirs.values()):.3f} s")
    worst = max(tpch.QUERIES, key=lambda number: ours[number][0] / theirs[number])
    verdicts = [
        judge("all 22 / DuckDB", total / sum(theirs.values()), MOST_IN_ALL, "x"),
        judge(f"the worst, Q{worst} / DuckDB", ours[worst][0] / theirs[worst], MOST_FOR_ONE, "x"),
    ]
    for number in WITH_JOIN:
        verdicts.append(judge(f"Q{number} with Join / DuckDB", ours[number][1] / theirs[number], MOST_WITH_JOIN, "x"))
    return all(verdicts)
