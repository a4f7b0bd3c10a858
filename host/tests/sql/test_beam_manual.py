"""The snippets with SQL in Beam YAML's manual, which comes with the installed Beam, must give DuckDB's rows.

A snippet gets inputs, and a scripted stream and a file stand for Pub/Sub. Some select a column beside `count(*)` with
no GROUP BY, which no SQL allows. Those must be refused as they stand, and run with one.
"""

import csv
import json
import os
import re
import subprocess
from pathlib import Path
from typing import Any

import duckdb
import yaml

from support.tools import tool

FIELDS = ["col1", "col2", "col3", "timestamp"]
ROWS = [("ant", 150, 101, 1), ("ant", 0, 102, 2), ("bee", 7, 103, 0), ("cat", 300, 5, 3)]
ELEMENTS = [dict(zip(FIELDS, row, strict=True)) for row in ROWS]
UNGROUPED = re.compile(r"(select (\w+), count\(\*\) as \w+ from PCOLLECTION)\"")


def snippets() -> list[str]:
    program = "import importlib.util; print(importlib.util.find_spec('apache_beam').origin)"
    package = Path(subprocess.check_output([tool("beam"), "-c", program], text=True).strip()).parent
    pages = [page.read_text() for page in sorted(package.glob("yaml/docs/*.md"))]
    blocks = [block for page in pages for block in re.findall(r"```\w*\n(.*?)```", page, re.DOTALL)]
    return [block for block in blocks if re.search(r"type: Sql|language: (sql|calcite)", block)]


def with_stand_ins(node: Any) -> Any:
    if isinstance(node, list):
        return [with_stand_ins(item) for item in node]
    if not isinstance(node, dict):
        return node.removeprefix("/path/to/") if isinstance(node, str) else node
    if node.get("type") == "ReadFromPubSub":
        script = {"timestamp_field": "timestamp", "events": [{"elements": ELEMENTS}]}
        return node | {"type": "TestStream", "config": script}
    if node.get("type") == "WriteToPubSub":
        return node | {"type": "WriteToJson", "config": {"path": "topic.json"}}
    return {key: with_stand_ins(value) for key, value in node.items()}


def with_output(snippet: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """A whole pipeline that also writes the rows of its SQL to `rows`, and the config of that SQL."""
    if isinstance(snippet, list):
        source = {"type": "Create", "config": {"elements": ELEMENTS}}
        snippet = {"pipeline": {"type": "chain", "transforms": [source, *snippet]}}
    pipeline = snippet["pipeline"]
    (sql,) = (each for each in pipeline["transforms"] if re.search(r"'(type|language)': '(Sql|sql)'", str(each)))
    sink = {"type": "WriteToJson", "name": "Rows", "input": sql.get("name", sql["type"]), "config": {"path": "rows"}}
    pipeline.setdefault("extra_transforms" if pipeline.get("type") == "chain" else "transforms", []).append(sink)
    return snippet, sql["config"]


def as_query(config: dict[str, Any]) -> str:
    """What the transform asks for, in DuckDB's spelling."""
    if "keep" in config:
        query = f"select * from PCOLLECTION where {config['keep']}"
    elif "fields" in config:
        query = f"select {', '.join(config['fields'].values())} from PCOLLECTION"
    elif "combine" in config:
        query = f"select {config['group_by']}, {', '.join(config['combine'].values())} from PCOLLECTION group by 1"
    else:
        query = config["query"]
    return query.replace("`", '"')


def run(text: str, folder: Path) -> tuple[subprocess.CompletedProcess[str], dict[str, Any]]:
    pipeline, config = with_output(with_stand_ins(yaml.safe_load(text)))
    (folder / "pipeline.yaml").write_text(yaml.dump(pipeline, sort_keys=False))
    command = [os.environ["COFFERDAM"], "run", "pipeline.yaml"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False), config


def test_each_snippet_with_sql(tmp_path: Path) -> None:
    found = snippets()
    assert len(found) == 17
    for number, text in enumerate(found):
        folder = tmp_path / str(number)
        folder.mkdir()
        for name in ("input", "left", "right"):
            with (folder / f"{name}1.csv").open("w", newline="") as file:
                csv.writer(file).writerows([FIELDS, *ROWS])
        if UNGROUPED.search(text):
            refused, _ = run(text, folder)
            assert (refused.returncode, "GROUP BY" in refused.stderr) == (2, True), refused.stderr

        done, config = run(UNGROUPED.sub(r'\1 group by \2"', text), folder)
        assert done.returncode == 0, text + done.stderr
        lines = [line for file in folder.glob("rows*") for line in file.read_text().splitlines()]
        # The only filter that any snippet has before its SQL.
        condition = "col3 > 100" if "col3 > 100" in text else "true"
        db = duckdb.connect()
        for table in ("PCOLLECTION", "A", "B"):
            db.execute(f"create table {table} as from '{folder}/input1.csv' where {condition}")
        expected = db.execute(as_query(config)).fetchall()
        assert sorted(tuple(json.loads(line).values()) for line in lines) == sorted(expected) != [], text
