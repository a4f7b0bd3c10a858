"""The examples, bounded or streams, give the same rows, dead letters and counts on Flink as locally."""

import os
import subprocess
from pathlib import Path
from typing import Any

from on_flink.flink_jobs import FlinkTest
from spark.comparing import counts, outputs
from support.tools import REPOSITORY


class Examples(FlinkTest):
    def run_file(self, pipeline: Path, out: Path, *flags: str) -> Any:
        """Returns its counts."""
        command = [os.environ["COFFERDAM"], "run", str(pipeline), f"--var=out={out}", *flags]
        environment = os.environ | self.environment
        done = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertNotIn("restarting", done.stderr)
        return counts(self.report())

    def test_each_example(self) -> None:
        examples = sorted(expected.parent for expected in REPOSITORY.glob("examples/*/expected"))
        self.assertGreaterEqual(len(examples), 9)
        for example in examples:
            with self.subTest(example.name):
                local, remote = self.folder / f"{example.name}-local", self.folder / f"{example.name}-flink"
                for pipeline in sorted(example.glob("*.yaml")):
                    expected = self.run_file(pipeline, local, "--report=report.json")
                    self.assertEqual(self.run_file(pipeline, remote, *self.on_flink()), expected)
                self.assertEqual(outputs(remote), outputs(local))
                self.assertTrue(any(outputs(local).values()))
