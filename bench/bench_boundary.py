"""What it costs a small row to go into the sandbox and come back."""

from dataclasses import replace

import datasets
from harness import Bench, json_rows, judge

CROSSINGS = 20
MOST_NANOSECONDS = 20


def run(bench: Bench) -> bool:
    bench, clicks = replace(bench, threads=1), datasets.folder(bench) / "clicks.parquet"
    none, many = (
        bench.cofferdam(f"{count} crossings", "boundary.yaml", input=clicks, udfs=bench.functions, crossings=count)
        for count in (0, CROSSINGS)
    )
    bench.race(none, many)
    [totals] = json_rows(none.out, "totals")
    later = totals | {"ts": totals["ts"] + CROSSINGS * bench.rows}
    many.expect("the output", list(json_rows(many.out, "totals")), [later])
    nanoseconds = (many.median - none.median) * 1e9 / (CROSSINGS * bench.rows)
    return judge("a row, in and out", nanoseconds, MOST_NANOSECONDS, " ns")
