"""The clicks job beside the same job in DuckDB's SQL."""

import click_log
import digest
from harness import UDFS, Bench, judge


def run(bench: Bench) -> bool:
    log = click_log.logs(bench.inputs, bench.rows)["errors"]
    ours = bench.cofferdam("Cofferdam", "clicks.yaml", input=log.path, udfs=UDFS)
    peer = bench.peer("DuckDB", "duckdb_clicks.py", log.path)
    bench.race(ours, peer)
    digest.check(ours, log.digest)
    peer.expect("the digest", digest.of_folder(peer.out), log.digest)
    return judge("Cofferdam / DuckDB", ours.median / peer.median, 2, "x")
