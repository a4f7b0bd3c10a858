"""A database for each test, and the transforms that use it."""

import json
from collections.abc import Callable, Iterable
from typing import Any

from databases.relay import Relay, Trap
from support import mysql, postgres
from support.databases import Server
from support.running import Job
from support.watching import Transform, WatchTest, sink, step

CATCH: dict[str, Any] = {"error_handling": {"output": "bad"}}
DEAD = sink("Write.bad", "dead")


def create(rows: Iterable[Any]) -> Transform:
    return step("Create", "Read", elements=list(rows))


def numbers(values: Iterable[int]) -> list[dict[str, int]]:
    return [{"n": n} for n in values]


class DatabaseTest(WatchTest):
    """It runs on PostgreSQL, unless it is also `OnMySql`."""

    serve: Callable[[], Server] = staticmethod(postgres.shared)

    def setUp(self) -> None:
        super().setUp()
        self.server = self.serve()
        self.db = self.server.new_database()
        self.is_postgres = self.server.scheme == "postgresql"
        self.addCleanup(self.db.drop)

    def reader(self, name: str = "Read", **config: Any) -> Transform:
        return step(f"ReadFrom{self.server.name}", name, **self.db.settings | config)

    def writer(self, source: str = "Read", name: str = "Write", **config: Any) -> Transform:
        table = {} if "query" in config else {"table": "t"}
        return step(f"WriteTo{self.server.name}", name, source, **self.db.settings | table | config)

    def changes(self, **config: Any) -> Transform:
        return step("ReadFromPostgresCDC", "Read", **self.db.settings | {"table": "t", "slot": self.db.name} | config)

    def relay(self, *traps: Trap) -> Relay:
        relay = Relay(self.db, *traps)
        self.addCleanup(relay.close)
        return relay

    def run_job(self, pipeline: list[Transform], *flags: str) -> Job:
        return self.start(pipeline, *flags).wait()

    def read(self, *flags: str, **config: Any) -> list[Any]:
        """The rows, in the order of their first field."""
        self.run_job([self.reader(**config), sink("Read")], *flags)
        return sorted(self.rows("out"), key=lambda row: (next(iter(row.values())) is None, next(iter(row.values()))))

    def assert_fails(self, pipeline: list[Transform], code: int, message: str, *flags: str) -> str:
        said = self.start(pipeline, *flags).wait(code).stderr
        self.assertIn(message, said)
        return said

    def stored(self, table: str = "t") -> list[int]:
        return self.db.column(f"select n from {table} order by n")

    def rejected(self) -> dict[int, str]:
        """The reason for each dead letter, by its row's `n`."""
        letters = self.rows("dead")
        self.assertLessEqual({letter["kind"] for letter in letters}, {"rejected"})
        reasons = {letter["element"]["n"]: letter["msg"] for letter in letters}
        self.assertEqual(len(reasons), len(letters), json.dumps(letters))
        return reasons

    def fill(self, count: int, more: str = "") -> None:
        """Makes the table `t`, with `n` from 0."""
        digits = "(select 0 as d" + "".join(f" union all select {digit}" for digit in range(1, 10)) + ")"
        places = range(len(str(count - 1)))
        value = " + ".join(f"p{place}.d * {10**place}" for place in places)
        tables = " cross join ".join(f"{digits} p{place}" for place in places)
        self.db.run(f"create table t (n int primary key{more})")
        self.db.run(f"insert into t (n) select {value} from {tables} where {value} < {count}")


class OnMySql(DatabaseTest):
    serve: Callable[[], Server] = staticmethod(mysql.shared)
