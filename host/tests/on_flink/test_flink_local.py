"""`--master local`, and what is refused before any cluster is reached."""

import json

import pytest

from support.tools import tool
from support.watching import EXACT, WatchTest, events, sink, step, total, watch

LOCAL = ("--runner=flink", "--master=local")


class Local(WatchTest):
    @pytest.mark.quick
    def test_a_stream_commits_its_windows_and_a_trap_costs_one_row(self) -> None:
        function = {"path": "misbehaving.wasm", "name": "do_fn", "inputs": {"id": "n", "act": "k"}}
        check = step("ParDo", "Check", "Read", fn=function, append=True, error_handling={"output": "bad"})
        pipeline = [watch(watermark=EXACT), check, total("Check"), sink("Sum"), sink("Check.bad", "dead")]
        self.write("in/1.json", events(("", 1, 1), ("panic", 2, 2), ("", 3, 4), ("", 15, 8)))
        flags = ("--parallelism=2", "--checkpoint-interval=200ms", "--report=report.json")
        job = self.start(pipeline, *LOCAL, *flags, environment={"FLINK_HOME": str(tool("flink"))})
        self.until_rows(job, 1)
        self.assertEqual(self.totals(), [("", 5)])
        job.drain()
        self.assertEqual(self.totals(), [("", 5), ("", 8)])
        self.assertEqual([letter["kind"] for letter in self.rows("dead")], ["trap"])
        self.assertEqual([each["dead"] for each in self.report()["transforms"] if each["dead"]], [{"trap": 1}])
        self.assertNotIn("restarting", job.stderr)
        self.assertEqual(self.names("**/.cofferdam-*"), [])


@pytest.mark.quick
class Refusals(WatchTest):
    def assert_refused(self, pipeline: list[dict[str, object]], flags: tuple[str, ...], message: str) -> None:
        """There is no Flink to submit to."""
        job = self.start(pipeline, *flags, environment={"FLINK_HOME": str(self.folder / "in")}).wait(2)
        self.assertIn(message, job.stderr)

    def test_flags_that_do_not_suit_the_job(self) -> None:
        stream = [watch(), sink("Read")]
        bounded = [step("Create", "Read", elements=[1]), sink("Read")]
        remote = ("--runner=flink", "--master=http://127.0.0.1:1")
        for pipeline, flags, message in [
            (stream, ("--runner=flink",), "`--runner flink` needs a `--master`"),
            (stream, ("--detach",), "`--detach` is for Flink\n  help: add `--runner flink`"),
            (stream, ("--runner=flink", "--master=spark://head:7077"), "`--master` must be `local`, or a JobManager's"),
            (stream, (*remote, "--detach"), "`--detach` needs a `--checkpoint-dir`"),
            (stream, (*LOCAL, "--detach", "--checkpoint-dir=state"), "a job on it cannot detach"),
            (stream, (*LOCAL, "--checkpoint-dir=state", "--from-savepoint=in"), "in is not a savepoint's folder"),
            (stream, (*LOCAL, "--", "--conf"), "each as -DKEY=VALUE"),
            (bounded, (*remote, "--detach"), "`--detach` is for a stream, and this job is bounded"),
            (bounded, (*LOCAL, "--checkpoint-dir=state"), "a bounded job takes no checkpoints on a cluster"),
            (bounded, LOCAL, "there is no Flink 2 in"),
        ]:
            with self.subTest(json.dumps(flags)):
                self.assert_refused(pipeline, flags, message)

    def test_stdin_is_refused(self) -> None:
        self.assert_refused([watch(path="-"), sink("Read")], LOCAL, "a cluster cannot read stdin")
