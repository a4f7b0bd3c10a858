"""The clicks job beside the same job in DuckDB's SQL."""

import sys

import click_log
import digest
from harness import HERE, THREADS, UDFS, Bench, Job, judge


def run(bench: Bench) -> bool:
    log = click_log.logs(bench.inputs, bench.rows)["errors"]
    ours = bench.cofferdam("Cofferdam", "clicks.yaml", input=log.path, udfs=UDFS)
    out = bench.scratch / "DuckDB"
    peer = Job("DuckDB", [sys.executable, str(HERE / "duckdb_clicks.py"), str(log.path), str(out), str(THREADS)], out)
    bench.race(ours, peer)
    ours.expect_dead("Parse", {"error": log.digest.dead})
    for job in (ours, peer):
        job.expect("the digest", digest.of_folder(job.out), log.digest)
    return judge("Cofferdam / DuckDB", ours.median / peer.median, 2, "x")
