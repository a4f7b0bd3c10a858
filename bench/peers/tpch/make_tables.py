"""Writes TPC-H's tables as Parquet, with its queries and their answers, from DuckDB's extension. usage: FOLDER SCALE"""

import sys
from importlib.metadata import files
from pathlib import Path

import duckdb

folder, scale = Path(sys.argv[1]), float(sys.argv[2])
[extension] = [file for file in files("duckdb-extension-tpch") or [] if file.suffix == ".duckdb_extension"]
db = duckdb.connect()
db.execute("set enable_progress_bar = false")
db.load_extension(str(extension.locate()))
db.execute(f"call dbgen(sf = {scale})")
for (table,) in db.sql("show tables").fetchall():
    db.table(table).write_parquet(str(folder / f"{table}.parquet"))
for number, query in db.sql("from tpch_queries()").fetchall():
    (folder / f"q{number:02}.sql").write_text(query)
answers = db.execute("select query_nr, answer from tpch_answers() where scale_factor = ?", [scale])
for number, answer in answers.fetchall():
    (folder / f"q{number:02}.answer").write_text(answer)
