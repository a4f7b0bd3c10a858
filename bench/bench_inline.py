"""The clicks job in inline Python beside the same job on Apache Beam, and how soon inline code starts."""

import click_log
import digest
from harness import Bench, json_rows, judge, show

MOST_ROWS = 200_000
LEAST_SPEED_UP = 10
MOST_START_SECONDS = 0.5


def beats_beam(bench: Bench) -> bool:
    log = click_log.logs(bench.inputs, min(bench.rows, MOST_ROWS))["errors"]
    ours = bench.cofferdam("inline Python", "inline.yaml", input=log.path)
    bench.race(ours)
    digest.check(ours, log.digest)
    beam = bench.peer("Beam", "beam_clicks.py", log.path, python=bench.beam_python)
    beam.measure()
    show("Beam, once", f"{beam.median:.3f} s")
    beam.expect("the digest", digest.of_folder(beam.out), log.digest)
    return judge("Beam / inline Python", beam.median / ours.median, LEAST_SPEED_UP, "x", is_floor=True)


def starts_soon(bench: Bench, language: str) -> bool:
    job = bench.cofferdam(f"one row, {language}", "one_row.yaml", language=language)
    bench.race(job)
    job.expect("the output", list(json_rows(job.out, "total")), [{"total": 42}])
    return judge(f"warm start, {language}", job.median, MOST_START_SECONDS, " s")


def run(bench: Bench) -> bool:
    names = {"python": "python", "js": "javascript"}
    verdicts = [starts_soon(bench, names[language]) for language in bench.languages if language in names]
    return beats_beam(bench) and all(verdicts)
