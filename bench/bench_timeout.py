"""How long past its limit a plain loop runs."""

import statistics

from harness import UDFS, Bench, judge, show

# Not a round number, which could fall just on a tick of the clock that interrupts guests.
LIMIT_MS = 101
TARGET_MS = 20


def run(bench: Bench) -> bool:
    returns, spins = (
        bench.cofferdam(label, "timeout.yaml", url=url, timeout=f"{LIMIT_MS}ms", udfs=UDFS)
        for label, url in [("a row that returns", "/news/today"), ("a row that spins", "/news//today")]
    )
    bench.race(returns, spins)
    returns.expect_dead("Parse", {})
    spins.expect_dead("Parse", {"timeout": 1})
    runs = spins.figures("Parse")
    spins.expect("the number of stopped calls", {figures["restarts"] for figures in runs}, {1})

    late = [1000 * figures["lost_seconds"] - LIMIT_MS for figures in runs]
    show("late in CPU time, median", f"{statistics.median(late):.2f} ms")
    cpu = judge("late in CPU time, worst", max(late), TARGET_MS, " ms")
    wall = judge("late in wall time, median", 1000 * (spins.median - returns.median) - LIMIT_MS, TARGET_MS, " ms")
    return cpu and wall
