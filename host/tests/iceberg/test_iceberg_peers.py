"""Spark, with Iceberg's own library, and DuckDB share tables with jobs. And jobs run on Spark."""

import json
import os
import re
import subprocess
from typing import Any

from iceberg.deleting import delete_equal
from iceberg.lakes import LakeTest, RestLake, numbers, shared_rest
from support.tools import REPOSITORY, local_spark, tool
from support.watching import step

ROWS = [
    {"n": n, "my key": f"k{n % 3}", "at": f"2024-05-0{n % 2 + 1}T12:00:00Z", "price": n + 0.25, "tags": [{"x": n}]}
    for n in range(12)
]
TYPES = {"n": "int64", "my key": "string", "at": "timestamp", "price": "decimal(2)", "tags": [{"x": "int32"}]}
PARTITIONS = ["day(at)", "bucket(n, 2)", "my key"]


class Peers(LakeTest):
    def ask(self, *arguments: str) -> Any:
        python = tool("iceberg-peers")
        environment = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1", "PATH": f"{python.parent}:{os.environ['PATH']}"}
        environment["AWS_EC2_METADATA_DISABLED"] = "true"
        command = [str(python), str(REPOSITORY / "host/tests/iceberg/peer.py"), *arguments]
        done = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, 0, re.sub(r"\n\s+at .*", "", done.stderr)[-5000:])
        return json.loads(done.stdout.splitlines()[-1])

    def write_rows(self, name: str, **config: Any) -> None:
        self.start([self.source(ROWS, schema=TYPES), self.writer(table=name, **config)]).wait()

    def test_spark_reads_and_changes_what_a_job_wrote(self) -> None:
        on_read = {"write.delete.mode": "merge-on-read", "write.update.mode": "merge-on-read"}
        for version in (1, 2, 3):
            properties = (on_read if version > 1 else {}) | {"format-version": str(version)}
            self.write_rows(f"db.v{version}", partition_fields=PARTITIONS[:version], table_properties=properties)
        self.write_rows("db.equal")
        delete_equal(self.lake.table("db.equal"), numbers([3, 4]))
        # PyIceberg declares the ids as longs, which Java refuses. Avro encodes both alike.
        for manifest in self.folder.glob("lake/db/equal/metadata/*.avro"):
            manifest.write_bytes(
                re.sub(rb'("element-id": ?136, ?"items": ?)"long"', rb'\1"int" ', manifest.read_bytes())
            )
        changes = ("DELETE FROM {} WHERE n IN (0, 7)", "UPDATE {} SET price = 0 WHERE n = 4")
        statements = [change.format(f"db.v{version}") for version in (1, 2, 3) for change in changes]
        statements += [
            "CREATE TABLE db.own (n int, s struct<a: string>) PARTITIONED BY (truncate(n, 10))",
            "INSERT INTO db.own VALUES (1, named_struct('a', 'x'))",
            "SELECT n, `my key`, string(at) AS at, price, tags FROM db.v3 WHERE n = 5 AND `my key` = 'k2'",
            "SELECT count(*) AS rows, sum(n) AS n FROM db.equal",
            " UNION ALL ".join(f"SELECT DISTINCT file_format FROM db.v{version}.delete_files" for version in (2, 3)),
        ]
        rest = shared_rest().settings
        self.write_rows(self.name, partition_fields=PARTITIONS, catalog_properties=rest)
        statements.append(f"SELECT count(*) AS rows FROM rest.{self.name} WHERE at >= '2024-05-02'")
        in_java = {"io-impl": "org.apache.iceberg.aws.s3.S3FileIO", "s3.path-style-access": "true"}
        in_java |= {f"rest.{key}": rest[f"s3.{key}"] for key in ("access-key-id", "secret-access-key")}
        catalogs = {"lake": self.lake.settings, "rest": rest | in_java | {"client.region": rest["s3.region"]}}
        jars = f"{tool('iceberg')}/*"
        *_, row, totals, formats, in_rest = self.ask("spark", jars, json.dumps(catalogs), *statements)
        self.assertEqual(in_rest, [{"rows": 6}])
        self.assertEqual(row, [ROWS[5] | {"at": "2024-05-02 12:00:00", "price": "5.25"}])
        self.assertEqual(totals, [{"rows": 10, "n": 59}])
        self.assertEqual(sum(row["n"] for row in self.read(table="db.equal")), 59)
        self.assertEqual([each["file_format"] for each in formats], ["PARQUET", "PUFFIN"])
        left = [row | {"price": 0} if row["n"] == 4 else row for row in ROWS if row["n"] not in (0, 7)]
        for version in (1, 2, 3):
            self.assertEqual(self.read(table=f"db.v{version}"), left)
            self.write_rows(f"db.v{version}")
            self.assertEqual(len(self.read(table=f"db.v{version}")), 22)
        own = [{"n": 1, "s": {"a": "x"}}, {"n": 22, "s": {"a": "y"}}]
        self.start([self.source(own[1:]), self.writer(table="db.own")]).wait()
        self.assertEqual(self.read(table="db.own"), own)

    def test_duckdb_reads_what_a_job_wrote(self) -> None:
        self.write_rows("db.t", partition_fields=PARTITIONS)
        table = f"iceberg_scan('{self.folder}/lake/db/t')"
        queries = (f"SELECT count(*) AS rows FROM {table}", f'SELECT n, "my key", price, tags FROM {table} WHERE n = 5')
        expected = {"n": 5, "my key": "k2", "price": "5.25", "tags": [{"x": 5}]}
        self.assertEqual(self.ask("duckdb", *queries), [[{"rows": 12}], [expected]])


class OnSpark(LakeTest):
    def new_lake(self) -> RestLake:
        return shared_rest()

    def test_several_tasks_copy_a_table_in_one_snapshot(self) -> None:
        source = f"{self.name}0"
        self.start(
            [self.source(numbers(range(3000))), self.writer(table=source, partition_fields=["bucket(n, 4)"])]
        ).wait()
        pipeline = [
            self.reader(table=source, filter="n >= 10"),
            step("Reshuffle", "Shuffle", "Read"),
            self.writer("Shuffle"),
        ]
        flags = ("--runner=spark", "--master=local[2]", "--", "--conf", "spark.sql.shuffle.partitions=2")
        self.start(pipeline, *flags, environment=local_spark()).wait()
        table = self.lake.table(self.name)
        self.assertEqual(self.stored(), numbers(range(10, 3000)))
        self.assertEqual((len(table.snapshots()), table.inspect.manifests().num_rows), (1, 2))
