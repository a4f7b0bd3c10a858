"""Runs the trigger transcripts of the installed Apache Beam on Cofferdam."""

import argparse
import ast
import importlib.util
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from datetime import datetime
from math import floor
from pathlib import Path
from typing import Any

import yaml

Spec = dict[str, Any]

# Its WindowFn moves the times that the combiner sees. Beam's portable model has no such hook, and nor has Cofferdam.
UNPORTABLE = "OUTPUT_AT_EARLIEST_TRANSFORMED"
LEAST_CASES = 12
PARAMETERS = {"AfterCount": "count", "AfterProcessingTime": "delay", "Repeatedly": "underlying"}


def read_cases() -> Iterator[Spec]:
    package = importlib.util.find_spec("apache_beam")
    if package is None or package.origin is None:
        raise RuntimeError("apache_beam is not installed")
    yield from yaml.safe_load_all((Path(package.origin).parent / "testing/data/trigger_transcripts.yaml").read_text())


def trigger(node: ast.expr) -> Any:
    """A trigger's constructor call, in Cofferdam's spelling."""
    if not isinstance(node, ast.Call):
        return node.id if isinstance(node, ast.Name) else ast.literal_eval(node)
    name = trigger(node.func)
    named = {keyword.arg: trigger(keyword.value) for keyword in node.keywords}
    positional = {PARAMETERS[name]: trigger(node.args[0])} if node.args else {}
    return {"type": name, **positional, **named}


def windowing(case: Spec, fixtures: str) -> Spec:
    name, size = case.get("window_fn", "GlobalWindows(0)").rstrip(")").split("(")
    function = {"path": fixtures, "name": "fixed_windows", "args": {"size": int(size)}}
    kinds: dict[str, Spec] = {
        "GlobalWindows": {"type": "global"},
        "FixedWindows": {"type": "fixed", "size": size},
        "Sessions": {"type": "sessions", "gap": size},
        "CustomTimestampingFixedWindowsWindowFn": {"type": "custom", "fn": function},
    }
    return kinds[name] | {
        "trigger": trigger(ast.parse(case.get("trigger_fn", "Default"), mode="eval").body),
        "accumulation_mode": case.get("accumulation_mode", "accumulating"),
        "timestamp_combiner": case.get("timestamp_combiner", "OUTPUT_AT_EOW"),
        "allowed_lateness": case.get("allowed_lateness", 0),
    }


def pipeline(case: Spec, events: list[Spec], fixtures: str) -> Spec:
    """A mark follows each event, so that the output tells which one gave each pane."""
    marked = [it for event in events for it in [event, {"tag": "marks", "elements": ["mark"], "timestamp": 0}]]
    fields = ["timestamp", "window_start", "window_end", "pane_info"]
    transforms = [
        {"type": "TestStream", "config": {"events": marked, "timestamp_field": "element"}},
        {"type": "WindowInto", "input": "TestStream", "windowing": windowing(case, fixtures)},
        {"type": "GroupByKey", "input": "WindowInto", "config": {"key": {"key": "0"}, "value": "element"}},
        {"type": "ExtractWindowingInfo", "input": "GroupByKey", "config": {"fields": fields}},
        {"type": "LogForTesting", "input": "ExtractWindowingInfo"},
        {"type": "LogForTesting", "input": "TestStream.marks"},
    ]
    return {"pipeline": {"transforms": transforms}}


def pane(row: Spec) -> Spec:
    """A row in the transcripts' terms, where times are cut to seconds and a window ends at its last instant."""
    times = (datetime.fromisoformat(row[it]) for it in ["timestamp", "window_start", "window_end"])
    time, start, end = (floor(it.timestamp()) for it in times)
    info: Spec = row["pane_info"]
    return info | {
        "window": [start, end - 1],
        "values": sorted(row["values"]),
        "timestamp": time,
        "early": info["timing"] == "EARLY",
        "late": info["timing"] == "LATE",
        "final": info["is_last"],
    }


def problems(case: Spec, binary: str, fixtures: str) -> list[str]:
    events: list[Spec] = []
    expected: list[list[Spec]] = []
    for ((action, value),) in (step.items() for step in case["transcript"]):
        if action == "expect":
            expected[-1] = value
        elif action != "state":  # That one looks inside Beam's own driver, and Beam skips it too.
            events.append({{"input": "elements", "watermark": "watermark"}[action]: value})
            expected.append([])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "pipeline.yaml")
        path.write_text(json.dumps(pipeline(case, events, fixtures), indent=1))
        done = subprocess.run([binary, "run", str(path)], capture_output=True, text=True, timeout=120, check=False)
    if done.returncode != 0:
        raise RuntimeError(done.stderr)
    found: list[list[Spec]] = [[]]
    for row in map(json.loads, done.stdout.splitlines()):
        if "values" in row:
            found[-1].append(pane(row))
        else:
            found.append([])
    # A transcript stops before the stream's end, and so does not list what that gives.
    return [problem for panes, wanted in zip(found[:-1], expected, strict=True) for problem in compare(panes, wanted)]


def compare(panes: list[Spec], wanted: list[Spec]) -> Iterator[str]:
    for one in wanted:
        # A missing space makes `values:[1` and what follows it into keys. Beam ignores keys that no pane has.
        matches = [it for it in panes if all(it.get(key, value) == value for key, value in one.items())]
        if matches:
            panes.remove(matches[0])
        else:
            yield f"Unmatched output: {one}"
    yield from (f"Unexpected output: {it}" for it in panes)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="the cofferdam binary")
    parser.add_argument("fixtures", help="the component of test functions")
    arguments = parser.parse_args()
    outcomes = []
    for case in (case for case in read_cases() if case.get("timestamp_combiner") != UNPORTABLE):
        if "windowfn" in case:  # A misspelt key leaves it in the global window, where a stream cannot be grouped.
            case["window_fn"] = case.pop("windowfn")
        found = problems(case, arguments.binary, arguments.fixtures)
        # The cases with an `error` are wrong on purpose, and show that this comparison can fail.
        outcomes.append(any(case["error"] in it for it in found) if "error" in case else not found)
        if not outcomes[-1]:
            print(f"FAILED transcript {case['name']}", *found, sep="\n")
    print(f"Beam's trigger transcripts: {outcomes.count(True)} passed, {outcomes.count(False)} failed")
    return 0 if all(outcomes) and len(outcomes) >= LEAST_CASES else 1


if __name__ == "__main__":
    sys.exit(main())
