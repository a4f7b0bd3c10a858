"""Runs a Cofferdam job's tasks on Spark. The only argument is the socket of the `cofferdam` that directs the job.

Spark sees no rows, only parcels of them. Each has a channel, and a key that makes Spark's shuffle take it to its task.
"""

from __future__ import annotations

import base64
import functools
import json
import os
import queue
import re
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import types
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from pyspark import SparkConf, SparkFiles, TaskContext
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

# The channels that are not for parcels. All but the last two are kinds of frame in the engine's protocol.
JOB, TASK, END, RESULT, FAILURE, PRINTED, TICKET = range(-1, -8, -1)
HEAD, HEAD_BYTES = "<iII", 12
COLUMNS = "key int, serial int, data binary"
PROGRAM = "cofferdam-worker"
BATCH_BYTES = 1 << 20
SHARE = "name a folder or a URL that all machines share with `--spark-staging`"

# A value may take a mebibyte, so few are held at once.
DEFAULTS = {
    "spark.sql.execution.arrow.maxRecordsPerBatch": "32",
    "spark.sql.parquet.columnarReaderBatchSize": "32",
    "spark.sql.maxConcurrentOutputFileWriters": "16",
    "spark.hadoop.parquet.block.size": str(16 << 20),
    "spark.hadoop.parquet.page.size.row.check.min": "1",
    "spark.hadoop.parquet.page.size.row.check.max": "32",
    "spark.hadoop.parquet.enable.dictionary": "false",
    "spark.hadoop.parquet.column.statistics.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
}
# Results depend on these: a task is its partition, and only whole attempts are kept or read.
REQUIRED = {
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.files.ignoreCorruptFiles": "false",
    "spark.sql.files.ignoreMissingFiles": "false",
    "spark.hadoop.mapreduce.fileoutputcommitter.algorithm.version": "1",
}
# That committer keeps an attempt whole by renaming its folder, which only these file systems do in one step.
RENAMES_ATOMICALLY = {"file", "hdfs", "viewfs", "webhdfs", "swebhdfs", "abfs", "abfss"}
# With these, Spark uses the committer that Hadoop has for a bucket. They are in its module `spark-hadoop-cloud`.
CLOUD_COMMITTERS = {
    "spark.sql.sources.commitProtocolClass": "org.apache.spark.internal.io.cloud.PathOutputCommitProtocol",
    "spark.sql.parquet.output.committer.class": "org.apache.spark.internal.io.cloud.BindingParquetOutputCommitter",
}
MANIFEST_COMMITTER = "org.apache.hadoop.mapreduce.lib.output.committer.manifest.ManifestCommitterFactory"


class SetupError(Exception):
    """Its arguments are the cause, and what to do."""


def check_committer(staging: str, setting: Callable[[str], str | None]) -> None:
    """Refuses a staging folder in which the files of two attempts at a task could be mixed."""
    scheme, _, rest = staging.partition("://")
    if scheme in RENAMES_ATOMICALLY:
        return
    cause = f"Spark's usual committer is not safe on {scheme}://, where a repeated task could lose or double rows"
    advice = "give `--spark-staging` a shared folder or an hdfs:// URL"
    if scheme == "s3a":
        of_bucket = f"spark.hadoop.fs.s3a.bucket.{rest.partition('/')[0]}.committer.name"
        name = of_bucket if setting(of_bucket) else "spark.hadoop.fs.s3a.committer.name"
        chosen = setting(name) or ""
        needed = {name: chosen if chosen in ("directory", "partitioned") else "magic"}
    elif scheme == "gs":
        needed = {"spark.hadoop.mapreduce.outputcommitter.factory.scheme.gs": MANIFEST_COMMITTER}
    else:
        raise SetupError(cause, f"{advice}, or one with s3a:// or gs://")
    needed.update(CLOUD_COMMITTERS)
    if missing := [f"--conf {name}={value}" for name, value in needed.items() if setting(name) != value]:
        raise SetupError(cause, f"{advice}, or add spark-hadoop-cloud to Spark and pass {' '.join(missing)}")


def key_of(task: int) -> int:
    """The integer that Spark hashes to `task`. It undoes each step of MurmurHash3, whose seed there is 42."""
    size = 1 << 32

    def unmultiply(value: int, factor: int) -> int:
        return value * pow(factor, -1, size) % size

    def unrotate(value: int, bits: int) -> int:
        return (value >> bits | value << (32 - bits)) % size

    value = unmultiply(task ^ task >> 16, 0xC2B2AE35)
    value = unmultiply(value ^ value >> 13 ^ value >> 26, 0x85EBCA6B)
    value = unrotate(unmultiply((value ^ value >> 16 ^ 4) - 0xE6546B64, 5), 13) ^ 42
    value = unmultiply(unrotate(unmultiply(value, 0x1B873593), 15), 0xCC9E2D51)
    return value - size if value >= size // 2 else value


class Worker:
    """A `cofferdam` process on an executor. It serves one task after another, since it learns the input only once."""

    def __init__(self, order: Any) -> None:
        self.socket, theirs = socket.socketpair()
        self.reader = self.socket.makefile("rb")
        # Spark removes its own folders, with whatever a killed worker leaves there.
        scratch = os.environ.get("SPARK_LOCAL_DIRS", "").split(",")[0] or tempfile.gettempdir()
        self.printed = tempfile.TemporaryFile(buffering=0, dir=scratch)  # noqa: SIM115
        with theirs:
            self.process = subprocess.Popen(
                [SparkFiles.get(PROGRAM), "work-for-spark"],
                stdin=theirs.fileno(),
                stdout=self.printed,
                cwd=SparkFiles.getRootDirectory(),
                env={**os.environ, "TMPDIR": str(Path(scratch).resolve())},
            )
        self.send(JOB, json.dumps(order).encode())

    def send(self, channel: int, data: Any) -> None:
        self.socket.sendall(struct.pack(HEAD, channel, 0, len(data)))
        self.socket.sendall(data)

    def feed(self, number: int, batches: Iterable[Any], errors: list[BaseException]) -> None:
        own_key = key_of(number)
        try:
            for batch in batches:
                for channel, key, data in zip(batch["channel"].to_pylist(), batch["key"].to_pylist(), batch["data"]):
                    if key is not None and key != own_key:
                        raise RuntimeError("this release of Spark shuffles by another hash")
                    if channel >= 0:
                        self.send(channel, data.as_buffer())
            self.send(END, b"")
        except BaseException as error:
            errors.append(error)
            # The worker must not take part of its input for the whole.
            self.socket.shutdown(socket.SHUT_WR)

    def run(self, task: Any, batches: Iterable[Any]) -> Iterator[tuple[int, int, bytes]]:
        """Gives the channel, the key and the data of all that the task sends. Its result is the last."""
        errors: list[BaseException] = []
        self.send(TASK, json.dumps(task).encode())
        feeder = threading.Thread(target=self.feed, args=(task["number"], batches, errors), daemon=True)
        feeder.start()
        while len(head := self.reader.read(HEAD_BYTES)) == HEAD_BYTES:
            channel, receiver, length = struct.unpack(HEAD, head)
            data = self.reader.read(length)
            if len(data) < length or (errors and not isinstance(errors[0], ConnectionError)):
                break
            if channel == FAILURE:
                raise RuntimeError(f"cofferdam-failure:{base64.b64encode(data).decode()}")
            if channel == RESULT:
                feeder.join()
                self.printed.seek(0)
                while text := self.printed.read(BATCH_BYTES):
                    yield PRINTED, task["number"], text
                # The process shares this offset.
                self.printed.seek(0)
                self.printed.truncate()
                yield RESULT, task["number"], data
                return
            yield channel, key_of(receiver), data
        if errors and not isinstance(errors[0], ConnectionError):
            raise errors[0]
        raise RuntimeError(f"a task's cofferdam process ended with status {self.process.wait()}")

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


def perform(order: Any, wave: Any, batches: Iterable[Any]) -> Iterator[Any]:
    """One task, on an executor. The first two arguments are broadcasts."""
    import pyarrow as pa

    def as_batch(rows: list[tuple[int, int, int, bytes]]) -> Any:
        columns = zip(zip(*rows), [pa.int32(), pa.int32(), pa.int32(), pa.binary()])
        return pa.record_batch([pa.array(*column) for column in columns], ["channel", "key", "serial", "data"])

    # This script is sent anew with each task, so what outlives one is kept in a module of its own.
    idle = vars(sys.modules.setdefault("cofferdam_workers", types.ModuleType("cofferdam_workers")))
    job, number = order.value["order"]["job_id"], TaskContext.get().partitionId()
    worker = idle.pop(job, None) or Worker(order.value)
    task = {"stage_spec": wave.value["stage_spec"], "number": number, "spec": wave.value["tasks"][number]}
    rows, size = [], 0
    try:
        for serial, (channel, key, data) in enumerate(worker.run(task, batches)):
            rows.append((channel, key, serial, data))
            size += len(data)
            if size >= BATCH_BYTES or channel == RESULT:
                yield as_batch(rows)
                rows, size = [], 0
    except BaseException:
        worker.kill()
        raise
    idle[job] = worker


def inspect_executor(staging: str) -> tuple[str, str] | None:
    """What would keep tasks from running here, and what to do."""
    try:
        import pyarrow  # noqa: F401
    except ImportError:
        return f"an executor's Python, {sys.executable}, has no pyarrow", "install it, or set PYSPARK_PYTHON to another"
    try:
        subprocess.run([SparkFiles.get(PROGRAM), "--version"], check=True, capture_output=True, text=True)
    except (OSError, subprocess.CalledProcessError) as error:
        cause = getattr(error, "stderr", "").strip() or error
        return f"this program does not run on an executor: {cause}", "submit from a machine of the executors' kind"
    scheme, _, folder = staging.partition("://")
    if scheme == "file" and not os.access(folder, os.W_OK):
        return f"an executor cannot write to {Path(folder).parent}", SHARE
    return None


class Driver:
    def __init__(self, opening: Any) -> None:
        settings = SparkConf().setAll(list(REQUIRED.items()))
        for name, value in DEFAULTS.items():
            settings.setIfMissing(name, value)
        self.spark = SparkSession.builder.config(conf=settings).getOrCreate()
        self.context = self.spark.sparkContext
        self.staging: str = opening["staging"]
        for path in opening["files"]:
            self.context.addFile(path)
        self.order = self.context.broadcast(opening["order"])

    def setting(self, name: str) -> str | None:
        """Hadoop's settings may come from its own files too."""
        of_hadoop = name.removeprefix("spark.hadoop.")
        settings = self.context.getConf() if of_hadoop == name else self.context._jsc.hadoopConfiguration()
        value: str | None = settings.get(of_hadoop)
        return value

    def start(self) -> Any:
        check_committer(self.staging, self.setting)
        self.context.setJobDescription("Inspecting an executor")
        if trouble := self.context.parallelize([self.staging], 1).map(inspect_executor).collect()[0]:
            raise SetupError(*trouble)
        settings, java = self.context.getConf(), self.context._jvm
        shuffle_tasks = settings.get("spark.sql.shuffle.partitions")
        split_size = settings.get("spark.sql.files.maxPartitionBytes", "128m")
        capacity = {
            "slots": self.context.defaultParallelism // int(settings.get("spark.task.cpus", "1")),
            "split_bytes": java.org.apache.spark.network.util.JavaUtils.byteStringAsBytes(split_size),
            "shuffle_tasks": int(shuffle_tasks) if shuffle_tasks else None,
        }
        return {"application": self.context.applicationId, "page": self.context.uiWebUrl, "capacity": capacity}

    def staged(self, wave: int, channel: int) -> DataFrame:
        reader = self.spark.read.schema(COLUMNS).option("__globPaths__", "false")
        return reader.parquet(f"{self.staging}/{wave}/channel={channel}")

    def input_of(self, wave: Any) -> DataFrame:
        """A partition for each task. Each has a ticket, so that a task with no parcels runs too."""
        tasks = len(wave["tasks"])
        ticket, nothing = F.lit(TICKET).alias("channel"), F.lit(None).cast("binary").alias("data")
        if not wave["inputs"]:
            return self.spark.range(tasks, numPartitions=tasks).select(
                ticket, F.lit(None).cast("int").alias("key"), nothing
            )
        keys = F.split(F.lit(",".join(str(key_of(task)) for task in range(tasks))), ",").cast("array<int>")
        each_key = F.explode(keys).alias("key")
        parcels = self.spark.range(1, numPartitions=1).select(ticket, each_key, nothing)
        for sent in wave["inputs"]:
            columns = F.lit(sent["channel"]), each_key if sent["is_for_all"] else "key", "data"
            parcels = parcels.union(self.staged(sent["wave"], sent["channel"]).select(*columns))
        return parcels.repartition(tasks, "key")

    def run(self, wave: Any) -> tuple[list[bytes], list[str]]:
        """Returns what the tasks have printed, and their results."""
        self.context.setJobDescription(wave["name"])
        work = functools.partial(perform, self.order, self.context.broadcast(wave))
        sent = self.input_of(wave).mapInArrow(lambda batches: work(batches), f"channel int, {COLUMNS}")
        if wave["sends_rows"]:
            # Spark commits one attempt's files, so all its channels and its result are of the same rows, for good.
            folder = f"{self.staging}/{wave['number']}"
            sent.write.partitionBy("channel").parquet(folder)
            reader = self.spark.read.schema(f"{COLUMNS}, channel int").option("__globPaths__", "false")
            sent = reader.parquet(folder).where("channel < 0")
        rows = sorted(sent.collect(), key=lambda row: (row.key, row.serial))
        results = [row for row in rows if row.channel == RESULT]
        if [row.key for row in results] != list(range(len(wave["tasks"]))):
            raise SetupError(f"{self.staging} does not have each task's output once", SHARE)
        return [row.data for row in rows if row.channel == PRINTED], [row.data.decode() for row in results]

    def stop(self) -> None:
        path = self.context._jvm.org.apache.hadoop.fs.Path(self.staging)
        try:
            files = path.getFileSystem(self.context._jsc.hadoopConfiguration())
        finally:
            # Until then, a task that is being cancelled may still write.
            self.spark.stop()
        files.delete(path, True)


def explain(error: Exception) -> Any:
    if isinstance(error, SetupError):
        return {"trouble": error.args}
    if failure := re.search(r"cofferdam-failure:([\w+/=]+)", str(error)):
        return {"failure": failure[1]}
    causes = re.findall(r"^(?:: |Caused by: )?[\w.]+(?:Error|Exception)\b:.*", str(error), re.MULTILINE)
    return {"trouble": [causes[0].lstrip(": ") if causes else str(error).strip().split("\n")[0], None]}


def main() -> None:
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(sys.argv[1])
    requests: queue.Queue[Any] = queue.Queue()
    driver: Driver | None = None

    def listen() -> None:
        try:
            for line in connection.makefile("rb"):
                requests.put(json.loads(line))
        finally:
            requests.put(None)
            if driver is None:
                # There is nothing to tidy yet, and Spark may spend a minute on a master that is not there.
                os._exit(1)
            driver.context.cancelAllJobs()

    def answer(message: Any) -> None:
        connection.sendall(json.dumps(message).encode() + b"\n")

    threading.Thread(target=listen, daemon=True).start()
    try:
        driver = Driver(requests.get())
        answer({"done": driver.start()})
        while wave := requests.get():
            printed, results = driver.run(wave)
            for text in printed:
                answer({"printed": base64.b64encode(text).decode()})
            answer({"done": results})
    except Exception as error:
        answer(explain(error))
    finally:
        if driver:
            driver.stop()


if __name__ == "__main__":
    main()
