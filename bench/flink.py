"""Builds and starts the jobs in peers/flink."""

import itertools
import os
import subprocess
from functools import cache
from pathlib import Path

from harness import HERE, THREADS, Bench, Job

# The throughput collector, and a heap that never has to grow.
JVM_TUNING = ["-XX:+UseParallelGC", "-Xms3g", "-Xmx3g"]
JAVA_OPTIONS = [*JVM_TUNING, "--add-opens=java.base/java.util=ALL-UNNAMED"]


def tool(name: str) -> str:
    return str(Path(os.environ["JAVA_HOME"], "bin", name)) if "JAVA_HOME" in os.environ else name


@cache
def class_path(environment: Path, classes: Path, kafka_connector: Path | None = None) -> str:
    """Compiles the jobs against the Flink in a Python environment. Those on Kafka need its connector's jar too."""
    names = ("flink-dist-", "flink-connector-files-", "log4j-")
    jars = [str(jar) for jar in environment.glob("lib/*/site-packages/pyflink/lib/*.jar") if jar.name.startswith(names)]
    sources = list((HERE / "peers/flink").glob("*.java"))
    if kafka_connector:
        jars.append(str(kafka_connector))
        sources += (HERE / "peers/flink/kafka").glob("*.java")
    options = ["-proc:none", "-Xlint:all,-serial,-path,-classfile", "-Werror"]
    subprocess.run([tool("javac"), *options, "-cp", os.pathsep.join(jars), "-d", classes, *sources], check=True)
    return os.pathsep.join([str(classes), *jars])


def pieces(bench: Bench, log: Path) -> list[Path]:
    """A log, cut into a file for each thread, since Flink reads a text file on one."""
    with log.open("rb") as file:
        lines = sum(1 for _ in file)
        file.seek(0)
        paths = [bench.scratch / f"{log.parent.name}-{part}.csv" for part in range(THREADS)]
        for path in paths:
            with path.open("wb") as piece:
                piece.writelines(itertools.islice(file, lines // THREADS + 1))
    return paths


def job(bench: Bench, name: str, mode: str, files: list[Path]) -> Job | None:
    """None where there is no Java compiler."""
    if bench.flink is None:
        return None
    out = bench.scratch / "Flink"
    command = [tool("java"), *JAVA_OPTIONS, "-cp", class_path(bench.flink, bench.scratch / "classes"), "Jobs"]
    return Job("Flink", [*command, name, mode, str(THREADS), str(out), *map(str, files)], out)


def kafka_connector(bench: Bench) -> Path | None:
    return next((bench.build / "jars/flink").glob("flink-sql-connector-kafka-*.jar"), None)


def home(bench: Bench) -> Path | None:
    """What FLINK_HOME would name. None without Flink or its connector."""
    return next(bench.flink.glob("lib/*/site-packages/pyflink")) if bench.flink and kafka_connector(bench) else None


def kafka_job(bench: Bench, label: str, servers: str, topics: list[str]) -> Job | None:
    """The clicks job, on the topics of clicks, visits and dead letters. None without Flink or its connector."""
    connector = kafka_connector(bench)
    if bench.flink is None or connector is None:
        return None
    command = [tool("java"), *JAVA_OPTIONS, "-cp", class_path(bench.flink, bench.scratch / "classes", connector)]
    return Job(label, [*command, "KafkaClicks", str(THREADS), servers, *topics], bench.scratch / label)


def cluster_job(bench: Bench, label: str, url: str, servers: str, topics: list[str]) -> Job:
    """As `kafka_job`, on the cluster at `url`. The process only submits the job, and waits for it."""
    job = kafka_job(bench, label, servers, topics)
    assert job is not None
    jar = bench.scratch / "jobs.jar"
    if not jar.exists():
        subprocess.run([tool("jar"), "--create", "--file", jar, "-C", bench.scratch / "classes", "."], check=True)
    options = [f"-Dcluster={url}", f"-Djars={jar},{kafka_connector(bench)}", f"-Dcheckpoints={job.out.as_uri()}"]
    job.command[1 : 1 + len(JVM_TUNING)] = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", *options]
    return job
