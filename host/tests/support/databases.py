"""What the tests' PostgreSQL and MySQL have in common: a server on loopback that can crash, and databases in it."""

import abc
import secrets
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from support.loopback import HOST, free_ports
from support.running import until

USER = "tester"


class Server(abc.ABC):
    # As in a JDBC URL, and as in a transform's name.
    scheme: str
    name: str
    process: subprocess.Popen[bytes]

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        [self.port] = free_ports(1)
        self.password = secrets.token_hex(12)

    @abc.abstractmethod
    def launch(self, log: Any) -> subprocess.Popen[bytes]: ...

    @abc.abstractmethod
    def is_ready(self) -> bool: ...

    @abc.abstractmethod
    def crash(self) -> None:
        """Ends the server at once, so that it must recover when it next starts."""

    @abc.abstractmethod
    def run(self, database: str | None, statements: str) -> str: ...

    @abc.abstractmethod
    def rows(self, database: str, query: str) -> list[dict[str, Any]]: ...

    def start(self) -> None:
        log = self.folder / "log"
        with log.open("ab") as output:
            self.process = self.launch(output)
        until(lambda: self.process.poll() is not None or self.is_ready(), "the database to start")
        assert self.process.poll() is None, f"the database did not start:\n{log.read_text()[-3000:]}"

    def new_database(self) -> "Database":
        name = f"test_{secrets.token_hex(6)}"
        self.run(None, f"create database {name}")
        return Database(self, name)

    def drop_database(self, name: str) -> None:
        self.run(None, f"drop database {name}")


@dataclass
class Database:
    server: Server
    name: str

    @property
    def url(self) -> str:
        return f"jdbc:{self.server.scheme}://{HOST}:{self.server.port}/{self.name}"

    @property
    def settings(self) -> dict[str, str]:
        """Those of a transform that uses it."""
        return {"url": self.url, "username": USER, "password": self.server.password}

    def run(self, statements: str) -> str:
        return self.server.run(self.name, statements)

    def rows(self, query: str) -> list[dict[str, Any]]:
        return self.server.rows(self.name, query)

    def column(self, query: str) -> list[Any]:
        return [next(iter(row.values())) for row in self.rows(query)]

    def drop(self) -> None:
        self.server.drop_database(self.name)
