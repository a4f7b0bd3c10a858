"""Runs the binary that COFFERDAM names, in a scratch folder for each test."""

import json
import os
import subprocess
import tempfile
import unittest
from collections.abc import Iterable
from decimal import Decimal
from pathlib import Path
from typing import Any

Row = dict[str, Any]
Transform = dict[str, Any]

BINARY = Path(os.environ["COFFERDAM"]).resolve()
ONLY_SHARD = "-00000-of-00001"


def step(kind: str, **config: Any) -> Transform:
    return {"type": kind, "config": config}


def parse_json(text: str) -> Any:
    """Keeps every digit of a number."""
    return json.loads(text, parse_float=Decimal)


class PipelineTest(unittest.TestCase):
    maxDiff = 3000

    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="cofferdam-interop-")))
        # Nothing else is inherited, so a run cannot see the developer's keys or proxy.
        self.environment = {"HOME": str(self.folder), "TMPDIR": str(self.folder)}

    def launch(self, transforms: Iterable[Transform]) -> subprocess.CompletedProcess[str]:
        """The transforms are a chain, unless some name their input."""
        steps = list(transforms)
        pipeline = {"pipeline": {"type": "composite" if "input" in steps[-1] else "chain", "transforms": steps}}
        (self.folder / "pipeline.yaml").write_text(json.dumps(pipeline, indent=1, ensure_ascii=False), "utf-8")
        return subprocess.run(
            [BINARY, "run", "pipeline.yaml", "--threads", "2", "--report", "report.json"],
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=20,
        )

    def succeed(self, *transforms: Transform) -> str:
        """Returns the summary."""
        job = self.launch(transforms)
        self.assertEqual(job.returncode, 0, job.stderr)
        return job.stderr

    def fail_with(self, words: Iterable[str], *transforms: Transform) -> str:
        """Returns the message, whose first line must have all the words. Later ones may quote the pipeline."""
        job = self.launch(transforms)
        self.assertIn(job.returncode, (1, 2), job.stderr)
        self.assertNotRegex(job.stderr, "panic|internal error|a bug")
        headline = next(line for line in job.stderr.splitlines() if line.startswith("error"))
        for word in words:
            self.assertIn(word, headline, job.stderr)
        return job.stderr

    def rows(self, *transforms: Transform) -> list[Row]:
        """What the transforms give, as JSON, in order of `id` if they have one."""
        self.succeed(*transforms, step("WriteToJson", path="rows"))
        return by_id(map(parse_json, self.output("rows").read_bytes().decode().split("\n")[:-1]))

    def output(self, path: str, suffix: str = "") -> Path:
        return self.folder / f"{path}{ONLY_SHARD}{suffix}"

    def json_source(self, lines: Iterable[str | Row], **config: Any) -> Transform:
        text = "".join((line if isinstance(line, str) else json.dumps(line)) + "\n" for line in lines)
        (self.folder / "source.json").write_text(text, "utf-8")
        return step("ReadFromJson", path="source.json", **config)

    def assert_same(self, actual: list[Any], expected: list[Any]) -> None:
        """Unlike `==`, it tells 1 from True, 0.0 from -0.0 and 1.5 from 1.50, and takes NaN for itself."""
        for position, (found, wanted) in enumerate(zip(actual, expected, strict=False)):
            self.assertEqual(repr(found), repr(wanted), f"at {position}")
        self.assertEqual(len(actual), len(expected))


def by_id(rows: Iterable[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: row.get("id", 0))


def numbered(values: Iterable[Any]) -> list[Row]:
    return [{"id": number, "value": value} for number, value in enumerate(values)]
