"""How long a warm run of the clicks job takes on ten rows."""

from dataclasses import replace

import click_log
import digest
from harness import UDFS, Bench, judge

ROWS = 10
MOST_MILLISECONDS = 50


def run(bench: Bench) -> bool:
    log = click_log.logs(bench.inputs, ROWS)["errors"]
    job = bench.cofferdam(f"{ROWS} rows", "clicks.yaml", input=log.path, udfs=UDFS)
    replace(bench, runs=10 * bench.runs).race(job)
    digest.check(job, log.digest)
    return judge("a warm run", job.median * 1000, MOST_MILLISECONDS, " ms")
