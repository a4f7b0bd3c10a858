"""The clicks job with its functions in each language, and in two at once. Then what a row costs with no SDK."""

from dataclasses import replace
from pathlib import Path

import click_log
import digest
from harness import UDFS, Bench, Job, json_rows, judge, show

# Enough for start-up to count for little in an interpreter, and few enough to wait for.
MOST_ROWS = 1_000_000
# A command under FlatMap starts again for each row.
MOST_STARTS = 20_000
TYPED_CALLS = 5
MOST_TYPED_NANOSECONDS = 1000
INTERPRETED = ("python", "js")
MOST_TIMES_RUST = 7


def component(language: str) -> Path:
    return UDFS if language == "rust" else UDFS.with_stem(f"udfs-{language}")


def without_sdk(bench: Bench) -> bool:
    """A row's cost is the time that the calls add to a job without them, on one thread."""
    bench = replace(bench, threads=1)
    plain = bench.build / "test-guests/plain.wasm"
    rows = min(bench.rows, MOST_ROWS)
    starts = min(bench.rows, MOST_STARTS)

    def job(label: str, size: int, calls: int, form: str) -> Job:
        log = click_log.logs(bench.inputs, size)["clean"]
        return bench.cofferdam(label, "no_sdk.yaml", input=log.path, plain=plain, calls=calls, form=form)

    none = job("no function", rows, 0, "")
    typed = job("typed export", rows, TYPED_CALLS, "typed")
    flushing = job("command", rows, 1, "--each-line")
    buffering = job("command that buffers", rows, 1, "--at-end")
    few = job("no function, few rows", starts, 0, "")
    flat = job("command under FlatMap", starts, 1, "flat")
    bench.race(none, typed, flushing, buffering, few, flat)
    print()
    for command, without, size in [(flushing, none, rows), (buffering, none, rows), (flat, few, starts)]:
        command.expect("the output", list(json_rows(command.out, "totals")), list(json_rows(without.out, "totals")))
        show(f"{command.label}, a row", f"{(command.median - without.median) * 1e6 / size:.2f} µs")
    [totals] = json_rows(none.out, "totals")
    later = totals | {"ts": totals["ts"] + TYPED_CALLS * rows}
    typed.expect("the output", list(json_rows(typed.out, "totals")), [later])
    nanoseconds = (typed.median - none.median) * 1e9 / (TYPED_CALLS * rows)
    return judge("typed export, a row", nanoseconds, MOST_TYPED_NANOSECONDS, " ns")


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
    seconds = {job.label: job.median for job in jobs}
    verdicts = [
        judge(f"{language} / rust", seconds[language] / seconds["rust"], MOST_TIMES_RUST, "x")
        for language in INTERPRETED
        if language in seconds and "rust" in seconds
    ]
    print()
    return without_sdk(bench) and all(verdicts)
