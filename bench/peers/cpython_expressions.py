"""The job of pipelines/expressions.yaml as a plain script, on one thread and with no sandbox. usage: IN OUT_DIR"""

import sys

import pyarrow as pa
from pyarrow import csv, parquet

source, out = sys.argv[1:3]
rows = csv.read_csv(source, read_options=csv.ReadOptions(use_threads=False)).to_pylist()
columns = {
    "kib": [row["bytes"] / 1024 for row in rows],
    "tag": [row["url"].split("/")[0] + row["user"] for row in rows],
    "score": [row["bytes"] * 2 + row["ts"] for row in rows],
}
parquet.write_table(pa.table(columns), f"{out}/result.parquet")
