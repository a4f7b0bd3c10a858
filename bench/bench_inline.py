"""Inline code: how soon it starts, what leaving out types costs, and its speed beside plain CPython and Apache Beam."""

import duckdb

import click_log
import digest
from harness import Bench, Job, json_rows, judge, show

LANGUAGES = {"python": "python", "js": "javascript"}
MOST_ROWS = 1_000_000
MOST_ROWS_FOR_BEAM = 200_000
LEAST_SPEED_UP = 10
MOST_START_SECONDS = 0.5
MOST_UNTYPED_RATIO = 1.5
MOST_SCRIPT_RATIO = 1


def beats_beam(bench: Bench) -> bool:
    log = click_log.logs(bench.inputs, min(bench.rows, MOST_ROWS_FOR_BEAM))["errors"]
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


def typed_and_untyped(bench: Bench, name: str, pipeline: str, log: click_log.Log, language: str) -> list[Job]:
    return [
        bench.cofferdam(f"{name}, {language}, {types}", pipeline, input=log.path, language=language, types=types)
        for types in ("typed", "untyped")
    ]


def needs_no_types(bench: Bench, log: click_log.Log, language: str) -> bool:
    typed, untyped = typed_and_untyped(bench, "clicks", "inline_types.yaml", log, language)
    bench.race(typed, untyped)
    digest.check(typed, log.digest)
    digest.check(untyped, log.digest)
    return judge(f"untyped / typed, {language}", untyped.median / typed.median, MOST_UNTYPED_RATIO, "x")


def parquet_digest(job: Job) -> object:
    """The columns' types, and a digest of the rows that does not depend on their order."""
    query = """select typeof(kib), typeof(tag), typeof(score), count(*), sum(hash(kib, tag, score))
        from read_parquet(?) group by all"""
    return duckdb.execute(query, [f"{job.out}/result.parquet*"]).fetchall()


def keeps_up_with_cpython(bench: Bench, log: click_log.Log, languages: list[str]) -> bool:
    script = bench.peer("CPython and pyarrow", "cpython_expressions.py", log.path)
    pairs = {name: typed_and_untyped(bench, "expressions", "expressions.yaml", log, name) for name in languages}
    bench.race(script, *(job for pair in pairs.values() for job in pair))
    wanted = parquet_digest(script)
    verdicts = []
    for language, (typed, untyped) in pairs.items():
        typed.expect("the digest", parquet_digest(typed), wanted)
        untyped.expect("the digest", parquet_digest(untyped), wanted)
        verdicts.append(judge(f"untyped / typed, {language}", untyped.median / typed.median, MOST_UNTYPED_RATIO, "x"))
        verdicts.append(judge(f"untyped {language} / CPython", untyped.median / script.median, MOST_SCRIPT_RATIO, "x"))
    return all(verdicts)


def run(bench: Bench) -> bool:
    languages = [LANGUAGES[language] for language in bench.languages if language in LANGUAGES]
    log = click_log.logs(bench.inputs, min(bench.rows, MOST_ROWS))["errors"]
    verdicts = [starts_soon(bench, language) for language in languages]
    print()
    verdicts += [needs_no_types(bench, log, language) for language in languages]
    print()
    verdicts.append(keeps_up_with_cpython(bench, log, languages))
    print()
    return beats_beam(bench) and all(verdicts)
