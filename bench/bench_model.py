"""What a panic costs a function that was granted a 100 MB file. There is no target."""

import random
import statistics
from pathlib import Path

from harness import Bench, Job, json_rows, show

MODEL_BYTES = 100_000_000
# Each panic loads the file again, so a few rows are plenty.
MOST_ROWS = 20_000
PERIOD = 1000
FUNCTIONS = ["with_model", "with_lazy_model"]


def panics_on(n: int) -> bool:
    return n % PERIOD == PERIOD - 1


def model_file(cache: Path) -> Path:
    path = cache / "model.bin"
    if not path.exists() or path.stat().st_size != MODEL_BYTES:
        path.write_bytes(random.Random(1).randbytes(MODEL_BYTES))
    return path


def make_job(bench: Bench, label: str, function: str, numbers: list[int], model: Path) -> Job:
    rows = bench.scratch / f"{label}.csv"
    rows.write_text("n\n" + "".join(f"{n}\n" for n in numbers))
    fixtures = bench.build / "test-guests/fixtures.wasm"
    return bench.cofferdam(label, "model.yaml", input=rows, fixtures=fixtures, function=function, model=model)


def check(job: Job, numbers: list[int], model: Path) -> None:
    job.expect_dead("Look", {"trap": sum(map(panics_on, numbers))})
    data = model.read_bytes()
    wanted = sorted((n, len(data), data[n % len(data)]) for n in numbers if not panics_on(n))
    found = sorted((row["n"], row["size"], row["byte"]) for row in json_rows(job.out, "found"))
    job.expect("the number of rows", len(found), len(wanted))
    for found_row, wanted_row in zip(found, wanted, strict=True):
        job.expect("a row", found_row, wanted_row)


def run(bench: Bench) -> bool:
    model = model_file(bench.inputs)
    risky = list(range(max(PERIOD, min(bench.rows, MOST_ROWS))))
    safe = [n - 1 if panics_on(n) else n for n in risky]
    panics = sum(map(panics_on, risky))
    for function in FUNCTIONS:
        clean = make_job(bench, f"{function}, clean", function, safe, model)
        failing = make_job(bench, f"{function}, {panics} panics", function, risky, model)
        bench.race(clean, failing)
        check(clean, safe, model)
        check(failing, risky, model)
        added = failing.median - clean.median
        lost = statistics.median(figures["lost_seconds"] for figures in failing.figures("Look"))
        show("0.1% panics / clean", f"{failing.median / clean.median:.2f}x")
        show("each panic", f"{1000 * added / panics:.2f} ms of wall time, {1000 * lost / panics:.2f} ms of lost time")
    return True
