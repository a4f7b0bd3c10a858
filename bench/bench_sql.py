"""The clicks job as a query that calls the sandboxed functions, beside the pipeline that calls the same ones."""

import click_log
import digest
from harness import UDFS, Bench, judge

MOST_RATIO = 1.2


def run(bench: Bench) -> bool:
    log = click_log.logs(bench.inputs, bench.rows)["errors"]
    pipeline = bench.cofferdam("pipeline", "clicks.yaml", input=log.path, udfs=UDFS)
    query = bench.cofferdam("SQL", "clicks_sql.yaml", input=log.path, udfs=UDFS)
    bench.race(pipeline, query)
    for job in (pipeline, query):
        digest.check(job, log.digest)
    return judge("SQL / pipeline", query.median / pipeline.median, MOST_RATIO, "x")
