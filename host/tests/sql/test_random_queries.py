"""Random queries over nulls, decimals and text must give DuckDB's rows. `SEED` names one more seed to try."""

import os
import subprocess
from decimal import Decimal
from pathlib import Path
from random import Random

import duckdb
import pyarrow.parquet as pq
import pytest
import yaml

from sql import random_queries

FLAGS = [[], ["--threads=1"], ["--threads=3", "--batch-rows=7"]]


def comparable(value: object) -> str:
    """The two engines give some results different types of number, and add floats in different orders."""
    if isinstance(value, bool | str | None):
        return repr(value)
    assert isinstance(value, int | float | Decimal)
    return f"{float(value) + 0.0:.10g}" if abs(float(value)) > 1e-9 else "0"


def spelled(query: str, rows: list[tuple[object, ...]]) -> list[list[str]]:
    texts = [[comparable(value) for value in row] for row in rows]
    return texts if " limit " in query else sorted(texts)


def check(seed: int, folder: Path) -> None:
    random = Random(seed)
    db = duckdb.connect()
    db.execute("set integer_division = true")
    transforms: list[dict[str, object]] = []
    for name, rows in (("x", 60), ("y", 25)):
        pq.write_table(random_queries.table(random, rows), folder / f"{name}.parquet", row_group_size=16)
        db.execute(f"create table {name} as from '{folder / name}.parquet'")
        transforms.append({"type": "ReadFromParquet", "name": name, "config": {"path": f"{name}.parquet"}})
    queries = random_queries.queries(random)
    for number, query in enumerate(queries):
        name = f"q{number}"
        transforms.append({"type": "Sql", "name": name, "input": {"x": "x", "y": "y"}, "config": {"query": query}})
        transforms.append({"type": "WriteToParquet", "input": name, "config": {"path": f"{name}.parquet"}})
    pipeline = yaml.dump({"pipeline": {"transforms": transforms}}, allow_unicode=True, width=100_000)
    (folder / "pipeline.yaml").write_text(pipeline, encoding="utf-8")

    command = [os.environ["COFFERDAM"], "run", "pipeline.yaml", *FLAGS[seed % len(FLAGS)]]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    for number, query in enumerate(queries):
        files = sorted(folder.glob(f"q{number}[-.]*"))
        found = [tuple(row.values()) for file in files for row in pq.read_table(file).to_pylist()]
        assert spelled(query, found) == spelled(query, db.execute(query).fetchall()), query


@pytest.mark.quick
def test_one_query_of_each_form(tmp_path: Path) -> None:
    check(int(os.environ.get("SEED", "0")), tmp_path)


@pytest.mark.parametrize("seed", range(1, 31))
def test_many_queries(seed: int, tmp_path: Path) -> None:
    check(seed, tmp_path)
