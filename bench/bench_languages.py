"""The clicks job with its functions in each language, and in two at once. There is no target."""

from pathlib import Path

import click_log
import digest
from harness import UDFS, Bench, show

# Enough for start-up to count for little in an interpreter, and few enough to wait for.
MOST_ROWS = 1_000_000


def component(language: str) -> Path:
    return UDFS if language == "rust" else UDFS.with_stem(f"udfs-{language}")


def run(bench: Bench) -> bool:
    rows = min(bench.rows, MOST_ROWS)
    log = click_log.logs(bench.inputs, rows)["errors"]
    jobs = [bench.cofferdam(name, "clicks.yaml", input=log.path, udfs=component(name)) for name in bench.languages]
    if len(bench.languages) > 1:
        combiner, parser = bench.languages[:2]
        mixed = {"udfs": component(parser), "combiner": component(combiner)}
        jobs.append(bench.cofferdam(f"{parser}, then {combiner}", "clicks.yaml", input=log.path, **mixed))
    bench.race(*jobs)
    print()
    for job in jobs:
        digest.check(job, log.digest)
        show(job.label, f"{rows / job.median:>9,.0f} rows/s")
    return True
