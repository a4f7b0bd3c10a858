"""Runs one of TPC-H's queries, and reports how long that took once Python had started. usage: QUERY OUT_DIR THREADS"""

import json
import re
import sys
import time
from pathlib import Path

import duckdb

source, out = map(Path, sys.argv[1:3])
query = source.read_text()
started = time.perf_counter()
db = duckdb.connect(config={"threads": int(sys.argv[3])})
db.execute("set enable_progress_bar = false")
for table in source.parent.glob("*.parquet"):
    if re.search(rf"\b{table.stem}\b", query):
        db.read_parquet(str(table)).create_view(table.stem)
db.sql(query).write_csv(str(out / "result.csv"))
(out / "report.json").write_text(json.dumps({"seconds": time.perf_counter() - started}))
