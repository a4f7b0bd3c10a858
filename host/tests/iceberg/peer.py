"""Runs statements in Spark or DuckDB, and prints the rows of each as JSON. It needs the packages of requirements.txt.

usage: peer.py spark CLASS_PATH CATALOGS_IN_JSON STATEMENT...  or  peer.py duckdb STATEMENT...
"""

import importlib.resources
import json
import sys
import tempfile
from pathlib import Path
from typing import Any


def in_spark(class_path: str, catalogs: str, *statements: str) -> list[Any]:
    from pyspark.sql import SparkSession

    settings = {
        "spark.driver.extraClassPath": class_path,
        "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
        "spark.sql.defaultCatalog": "lake",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": "1",
        "spark.ui.enabled": "false",
        # The run is too short to gain from the optimising compiler.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
    }
    for name, properties in json.loads(catalogs).items():
        settings[f"spark.sql.catalog.{name}"] = "org.apache.iceberg.spark.SparkCatalog"
        settings |= {f"spark.sql.catalog.{name}.{key}": value for key, value in properties.items()}
    spark = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
    return [[row.asDict(recursive=True) for row in spark.sql(statement).collect()] for statement in statements]


def in_duckdb(*statements: str) -> list[Any]:
    import duckdb

    with tempfile.TemporaryDirectory() as folder:
        connection = duckdb.connect(config={"extension_directory": folder, "autoinstall_known_extensions": False})
        for name in ("avro", "iceberg"):
            package = Path(str(importlib.resources.files(f"duckdb_extension_{name}")))
            connection.execute(f"INSTALL '{next(package.rglob('*.duckdb_extension'))}'; LOAD {name}")
        results = (connection.sql(statement) for statement in statements)
        return [[dict(zip(result.columns, row, strict=True)) for row in result.fetchall()] for result in results]


if __name__ == "__main__":
    engine, *arguments = sys.argv[1:]
    print(json.dumps(in_spark(*arguments) if engine == "spark" else in_duckdb(*arguments), default=str))
