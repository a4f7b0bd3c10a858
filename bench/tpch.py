"""TPC-H's tables, its 22 queries as pipelines, and their answers. The tests and the benchmark share them."""

import csv
import json
import math
import re
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
QUERIES = range(1, 23)
# An average is a float, whose last digit depends on how it was divided.
TOLERANCE = 1e-14


def generate(folder: Path, scale: float, python: Path) -> Path:
    """Fills `folder`, unless it exists. The scales 0.01, 0.1 and 1 have answers. `./x tool tpch` gives `python`."""
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            unfinished = Path(scratch) / folder.name
            unfinished.mkdir()
            subprocess.run([python, HERE / "peers/tpch/make_tables.py", unfinished, str(scale)], check=True)
            unfinished.rename(folder)
    return folder


def query_file(data: Path, number: int) -> Path:
    return data / f"q{number:02}.sql"


def pipeline(data: Path, number: int, out: Path) -> str:
    """A pipeline that reads the tables which the query names, and writes `result.csv` in `out`."""
    query = query_file(data, number).read_text()
    tables = [table for table in sorted(data.glob("*.parquet")) if re.search(rf"\b{table.stem}\b", query)]
    readers = [{"type": "ReadFromParquet", "name": table.stem, "config": {"path": str(table)}} for table in tables]
    inputs = {table.stem: table.stem for table in tables}
    sql = {"type": "Sql", "input": inputs, "config": {"query": query}}
    writer = {"type": "WriteToCsv", "input": "Sql", "config": {"path": str(out / "result.csv")}}
    return json.dumps({"pipeline": {"transforms": [*readers, sql, writer]}}, indent=1)


def mistake(data: Path, number: int, out: Path) -> str | None:
    """How the rows in `out`, and their order, differ from the answer. None if they do not."""
    wanted = [line.split("|") for line in (data / f"q{number:02}.answer").read_text().splitlines()[1:]]
    found: list[list[str]] = []
    for shard in sorted(out.glob("result.csv*")):
        with shard.open(newline="") as file:
            found += [row or [""] for row in csv.reader(file)][1:]
    for position, (ours, theirs) in enumerate(zip(found, wanted, strict=False)):
        if len(ours) != len(theirs) or not all(map(agree, ours, theirs)):
            return f"row {position + 1} of Q{number} is {ours}, and should be {theirs}"
    return None if len(found) == len(wanted) else f"Q{number} has {len(found)} rows, and should have {len(wanted)}"


def agree(found: str, wanted: str) -> bool:
    try:
        return math.isclose(float(found), float(wanted), rel_tol=TOLERANCE)
    except ValueError:
        return found == wanted
