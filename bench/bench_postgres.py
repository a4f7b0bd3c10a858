"""Loading a CSV file into PostgreSQL, beside `psql`'s `\\copy` of the same file into the same table."""

import importlib
import sys
from dataclasses import dataclass
from typing import Any

import click_log
from harness import HERE, Bench, Job, judge

MOST_RATIO = 1.5
TABLE = 'create table clicks (ts bigint, "user" text, url text, bytes bigint)'
DIGEST = "select count(*), sum(hashtextextended(clicks::text, 0)) from clicks"


@dataclass(kw_only=True)
class Load(Job):
    """Each run starts with an empty table, and with nothing for the server to write out."""

    database: Any

    def run(self) -> float:
        self.database.run(f"drop table if exists clicks; {TABLE}; checkpoint")
        return super().run()

    def digest(self) -> str:
        self.run()
        return str(self.database.run(DIGEST))


def run(bench: Bench) -> bool:
    sys.path.append(str(HERE.parent / "host/tests"))
    log = click_log.logs(bench.inputs, bench.rows)["clean"]
    with importlib.import_module("support.postgres").serve() as server:
        database = server.new_database()
        job = bench.cofferdam("Cofferdam", "postgres.yaml", input=log.path, **database.settings)
        ours = Load(job.label, job.command, job.out, database=database)
        copy = [*server.psql(database.name), f"--command=\\copy clicks from '{log.path}' csv header"]
        theirs = Load("psql \\copy", copy, bench.scratch / "psql", database=database)
        bench.race(ours, theirs)
        ours.expect("the table's count and digest", ours.digest(), theirs.digest())
    return judge("Cofferdam / psql", ours.median / theirs.median, MOST_RATIO, "x")
