"""What cannot run on Spark is refused before anything starts, with what to do."""

import runpy
import sys
from typing import Any

from spark import standalone
from spark.comparing import SparkTest
from support.tools import REPOSITORY, local_spark
from support.watching import Transform, sink, step, watch

ROWS = step("Create", "Read", elements=[{"n": 1}])
COPY = [ROWS, sink("Read", "out/rows")]


class Refusals(SparkTest):
    def refusal(self, pipeline: list[Transform], *flags: str, **environment: str) -> str:
        environment = {"SPARK_HOME": str(standalone.spark_home()), "SPARK_LOCAL_IP": standalone.HOST} | environment
        job = self.start(pipeline, *flags, environment={"PYSPARK_PYTHON": sys.executable} | environment)
        self.assertEqual((self.finish(job, 2).stdout, self.names("out/*")), ("", []))
        return job.stderr

    def test_pipelines(self) -> None:
        kafka: dict[str, Any] = {"topic": "t", "bootstrap_servers": "127.0.0.1:1", "format": "JSON"}
        ticks = {"path": "udfs.wasm", "name": "ticks", "args": {"interval_ms": 10}}
        stream = "it gives a stream, and Spark runs only bounded pipelines"
        for transforms, message in [
            ([watch()], f"Read: {stream}"),
            ([step("TestStream", "Read", events=[{"timestamp": 0, "elements": [{"n": 1}]}])], f"Read: {stream}"),
            ([step("ReadFromKafka", "Read", schema={"n": "int64"}, **kafka)], f"Read: {stream}"),
            ([step("Impulse", "Start"), step("ParDo", "Read", "Start", fn=ticks)], f"Read: {stream}"),
            ([step("ReadFromJson", "Read", path="-")], "a cluster cannot read a pipe"),
            ([ROWS, step("WriteToKafka", "Send", "Read", **kafka)], "allow that with `exactly_once: false`"),
        ]:
            with self.subTest(message):
                # With no Spark to be found, it is plain that none was started.
                self.assertIn(message, self.refusal([*transforms, COPY[1]], "--runner=spark", SPARK_HOME="nowhere"))

    def test_flags(self) -> None:
        for flags, message in [
            (["--master=local"], "`--master` is for a cluster\n  help: add `--runner spark` or `--runner flink`"),
            (["--", "--conf", "a=b"], "what follows `--` is for a cluster"),
            (["--runner=spark", "--checkpoint-dir=state"], "a job on Spark takes no checkpoints"),
            (["--runner=spark", "--", "--deploy-mode", "cluster"], "Spark's driver must run on this machine"),
            (["--runner=spark", "--spark-log=pipeline.yaml"], "`--spark-log` would overwrite pipeline.yaml"),
            (["--runner=spark", "--", "--no-such-option"], "--no-such-option"),
        ]:
            with self.subTest(message):
                self.assertIn(message, self.refusal(COPY, *flags))

    def test_missing_tools(self) -> None:
        for environment, message in [
            ({"SPARK_HOME": "", "PATH": ""}, "there is no `spark-submit` on the PATH\n  help: install Spark"),
            ({"SPARK_HOME": "/nowhere"}, "there is no `spark-submit` in /nowhere/bin, where SPARK_HOME leads"),
            ({"JAVA_HOME": "", "PATH": ""}, "there is no `java` on the PATH\n  help: Spark needs Java 17 or later"),
        ]:
            with self.subTest(message):
                self.assertIn(message, self.refusal(COPY, "--runner=spark", **environment))

    def test_staging_in_a_bucket_with_the_usual_committer(self) -> None:
        store = ("endpoint=http://127.0.0.1:1", "access.key=dummy", "secret.key=dummy")
        settings = [word for setting in store for word in ("--conf", f"spark.hadoop.fs.s3a.{setting}")]
        flags = ("--runner=spark", "--master=local[1]", "--spark-staging=s3a://lake/staging", "--", *settings)
        job = self.start(COPY, *flags, environment=local_spark())
        self.assertIn("Spark's usual committer is not safe on s3a://", self.finish(job, 2).stderr)
        self.assertIn("--conf spark.hadoop.fs.s3a.committer.name=magic", job.stderr)

    def test_which_committers_are_safe_where(self) -> None:
        driver = runpy.run_path(str(REPOSITORY / "host/crates/spark/src/cofferdam_driver.py"))
        cloud = driver["CLOUD_COMMITTERS"]
        magic = {"spark.hadoop.fs.s3a.committer.name": "magic"}
        manifest = {"spark.hadoop.mapreduce.outputcommitter.factory.scheme.gs": driver["MANIFEST_COMMITTER"]}

        def is_safe(scheme: str, settings: dict[str, str]) -> bool:
            try:
                driver["check_committer"](f"{scheme}://lake/staging", settings.get)
            except driver["SetupError"]:
                return False
            return True

        for settings, safe in [
            ({}, ["hdfs"]),
            (cloud, ["hdfs"]),
            (magic | manifest, ["hdfs"]),
            (cloud | magic, ["hdfs", "s3a"]),
            (cloud | magic | {"spark.hadoop.fs.s3a.bucket.lake.committer.name": "file"}, ["hdfs"]),
            (cloud | manifest, ["hdfs", "gs"]),
        ]:
            with self.subTest(settings):
                self.assertEqual([each for each in ("hdfs", "s3", "s3a", "gs") if is_safe(each, settings)], safe)

    def test_a_master_that_spark_cannot_make_sense_of(self) -> None:
        self.assertIn("Master must", self.refusal(COPY, "--runner=spark", "--master=nonsense"))

    def test_executors_without_pyarrow(self) -> None:
        self.write("hiding/pyarrow.py", "raise ImportError")
        hidden = f"spark.executorEnv.PYTHONPATH={self.folder / 'hiding'}"
        self.assertIn("has no pyarrow\n  help: install it", self.finish(self.submit(COPY, "--conf", hidden), 2).stderr)

    def test_executors_need_no_pandas(self) -> None:
        self.write("hiding/pandas.py", "raise ImportError")
        pipeline = [ROWS, step("Reshuffle", "Shuffle", "Read"), sink("Shuffle", "out/rows")]
        self.compare(pipeline, "--conf", f"spark.executorEnv.PYTHONPATH={self.folder / 'hiding'}")
