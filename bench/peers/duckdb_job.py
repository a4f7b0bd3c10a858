"""Runs one of the files in duckdb/, which is SQL with no user code at all. usage: IN OUT_DIR THREADS NAME"""

import sys
from pathlib import Path

import duckdb

source, out, threads, name = sys.argv[1:]
queries = Path(__file__).with_name("duckdb")
db = duckdb.connect(config={"threads": int(threads), "preserve_insertion_order": False})
db.execute("set enable_progress_bar = false")
sql = (queries / "tables.sql").read_text() + (queries / f"{name}.sql").read_text()
db.execute(sql.replace("$in", source.replace("'", "''")).replace("$out", out.replace("'", "''")))
