"""What returned errors and panics add to the clicks job. One function serves all three logs."""

import click_log
import digest
from harness import UDFS, Bench, judge

# Each log, and the kind of its dead letters.
KINDS = {"clean": "error", "errors": "error", "panics": "trap"}


def run(bench: Bench) -> bool:
    logs = click_log.logs(bench.inputs, bench.rows)
    jobs = {name: bench.cofferdam(name, "failures.yaml", input=logs[name].path, udfs=UDFS) for name in KINDS}
    bench.race(*jobs.values())
    for name, job in jobs.items():
        job.expect_dead("Parse", {KINDS[name]: logs[name].digest.dead})
        job.expect("the digest", digest.of_folder(job.out), logs[name].digest)
    clean = jobs["clean"].median
    errors = judge("1% errors / clean", jobs["errors"].median / clean, 1.1, "x")
    panics = judge("0.1% panics / clean", jobs["panics"].median / clean, 3, "x")
    return errors and panics
