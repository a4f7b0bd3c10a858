"""The clicks job in PySpark: a Python function that is called through Arrow, and Spark's own aggregates.

usage: spark-submit spark_clicks.py IN.csv OUT_DIR
"""

import sys

from pyspark.sql import SparkSession
from pyspark.sql import functions as F


def section_of(url: str) -> str | None:
    return url.split("/")[1] if url.startswith("/") else None


source, out = sys.argv[1:]
spark = SparkSession.builder.getOrCreate()
log = spark.read.schema("ts long, user string, url string, bytes long").option("header", True).csv(source)
# Both outputs read it, and the function should run once.
parsed = log.withColumn("section", F.udf(section_of, "string", useArrow=True)("url")).cache()
parsed.filter(F.isnull("section")).write.json(f"{out}/dead")

# Spark joins two sessions that touch, and Beam does not. Times are whole seconds, so a shorter gap has that effect.
session = F.session_window(F.timestamp_seconds("ts"), "1799.5 seconds")
visits = parsed.filter(F.isnotnull("section")).groupBy("user", session)
visits.agg(
    F.min("ts").alias("window_start"),
    (F.max("ts") + 1800).alias("window_end"),
    F.count("*").alias("clicks"),
    F.sum("bytes").alias("bytes"),
    F.size(F.collect_set("section")).alias("sections"),
).drop("session_window").write.json(f"{out}/visits")
