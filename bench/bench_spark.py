"""The clicks job through the Spark runner, beside the same job in PySpark, on the tests' cluster."""

import importlib
import os
import sys

import click_log
import digest
from harness import HERE, THREADS, UDFS, Bench, Job, json_rows, judge, show

# Both get these. Spark's default of 200 partitions would slow the peer on so small a cluster.
OPTIONS = ["--executor-memory=3g", "--conf=spark.ui.enabled=false", f"--conf=spark.sql.shuffle.partitions={THREADS}"]


def run(bench: Bench) -> bool:
    log = click_log.logs(bench.inputs, bench.rows)["errors"]
    sys.path.append(str(HERE.parent / "host/tests/spark"))
    with importlib.import_module("standalone").serve(bench.spark_python) as cluster:
        os.environ.update(cluster.environment)
        master = f"--master={cluster.url}"
        ours = bench.cofferdam("Cofferdam", "clicks.yaml", input=log.path, udfs=UDFS)
        small = click_log.logs(bench.inputs, 1000)["errors"]
        start = bench.cofferdam("Cofferdam, 1,000 rows", "clicks.yaml", input=small.path, udfs=UDFS)
        for job in (ours, start):
            job.command.remove(f"--threads={THREADS}")
            job.command += ["--runner=spark", master, "--", *OPTIONS]
        out = bench.scratch / "PySpark"
        script = [str(HERE / "peers/spark_clicks.py"), str(log.path), str(out)]
        peer = Job("PySpark", [str(cluster.programs / "spark-submit"), master, *OPTIONS, *script], out)
        bench.race(ours, peer, start)
    digest.check(ours, log.digest)
    peer.expect(
        "the digest", digest.of_rows(json_rows(out / "visits", "part"), json_rows(out / "dead", "part")), log.digest
    )
    report = ours.reports[-1]
    show(
        "bytes shuffled for each row",
        f"{report['bytes_shuffled'] / bench.rows:.1f}, of {report['bytes_total'] / bench.rows:.1f} read",
    )
    show("time in transforms", f"{sum(transform['seconds'] for transform in report['transforms']):.2f} s")
    return judge("Cofferdam / PySpark", ours.median / peer.median, 1, "x")
