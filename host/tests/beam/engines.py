"""Runs a generated pipeline on each engine. Both give the rows of each compared output, in one spelling."""

import json
import logging
import os
import subprocess
import tempfile
from collections import Counter
from datetime import datetime
from pathlib import Path
from typing import Any
from unittest import mock

from generate import Pipeline, Spec

Results = dict[str, Counter[str]]


def spell(row: Spec) -> str:
    """A row as text, without the order of its fields or of a list's items. Its `time` is in seconds."""
    fields = {name: sorted(value, key=repr) if isinstance(value, list) else value for name, value in row.items()}
    if "time" in row:
        fields["time"] = cut(row["time"])
    if row["window"] != "GlobalWindow":
        fields["window"] = [cut(float(bound)) for bound in row["window"].strip("[)").split(",")]
    return json.dumps(fields, sort_keys=True)


def cut(seconds: float) -> float:
    """Beam cuts a time toward zero to milliseconds at each grouping. Tenths hide that, and keep 9.999 from 10."""
    return int(seconds * 10) / 10


def cofferdam_file(pipeline: Pipeline) -> str:
    """A pipeline file, a transform to a line, that prints each compared row after its output's name."""
    logs = [
        {"type": "LogForTesting", "name": f"Log{rows.name}", "input": rows.name, "config": {"prefix": f"{rows.name} "}}
        for rows in pipeline.compared
    ]
    return "pipeline:\n  transforms:\n" + "".join(f"    - {json.dumps(it)}\n" for it in pipeline.transforms + logs)


def run_cofferdam(pipeline: Pipeline, command: list[str]) -> Results:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "pipeline.yaml")
        path.write_text(cofferdam_file(pipeline))
        done = subprocess.run([*command, str(path)], capture_output=True, text=True, timeout=120, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"cofferdam exited with {done.returncode}:\n{done.stderr}")
    results: Results = {rows.name: Counter() for rows in pipeline.compared}
    for line in done.stdout.splitlines():
        name, text = line.split(" ", 1)
        row = json.loads(text)
        if "time" in row:
            row["time"] = datetime.fromisoformat(row["time"]).timestamp()
        results[name][spell(row)] += 1
    return results


def run_beam(pipeline: Pipeline) -> Results:
    # Beam logs warnings about extras that are not installed.
    logging.disable(logging.WARNING)
    # With no `java` to find, Beam takes its Python transforms and downloads no jars.
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, PATH=folder):
        import apache_beam as beam
        from apache_beam.options.pipeline_options import PipelineOptions
        from apache_beam.runners.portability.fn_api_runner import FnApiRunner
        from apache_beam.yaml.yaml_transform import YamlTransform

        paths = {rows.name: Path(folder, rows.name) for rows in pipeline.compared}
        spec = {"type": "composite", "transforms": pipeline.transforms, "output": {name: name for name in paths}}
        with beam.Pipeline(runner=FnApiRunner(), options=PipelineOptions([])) as root:
            outputs = root | YamlTransform(json.dumps(spec))
            for name, path in paths.items():
                path.touch()
                rows = outputs[name] if isinstance(outputs, dict) else outputs
                rows | f"Keep{name}" >> beam.Map(append_row, path)
        return {name: Counter(path.read_text().splitlines()) for name, path in paths.items()}


def append_row(row: Any, path: Path) -> None:
    """Beam copies a function and its arguments, so rows come back through a file."""
    fields = row._asdict()
    if "time" in fields:
        fields["time"] = float(fields["time"])
    with path.open("a") as file:
        print(spell(fields), file=file)
