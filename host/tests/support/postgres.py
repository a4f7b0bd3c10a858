"""A PostgreSQL server for the tests, which they read and change through psql.

Its settings are the defaults, but for the WAL level that a change stream needs.
"""

import atexit
import functools
import json
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from support.databases import USER, Server
from support.loopback import HOST
from support.running import until
from support.tools import tool

# PostgreSQL refuses to run as root.
OWNER = "nobody" if os.geteuid() == 0 else None


class Postgres(Server):
    scheme = "postgresql"
    name = "Postgres"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.programs = tool("postgres").resolve().parent
        self.data = folder / "data"
        (folder / "password").write_text(self.password)
        for path in (folder, folder / "password"):
            self.give(path)
        flags = ["--auth=scram-sha-256", "--pwfile=password", "--encoding=UTF8", "--locale=C", "--no-sync"]
        command = [str(self.programs / "initdb"), f"--pgdata={self.data}", f"--username={USER}", *flags]
        subprocess.run(command, cwd=folder, user=OWNER, check=True, stdout=subprocess.DEVNULL)
        self.configure(listen_addresses=HOST, port=self.port, unix_socket_directories="", wal_level="logical")

    def give(self, path: Path) -> None:
        """Makes a file the server's own."""
        if OWNER:
            shutil.chown(path, OWNER)

    def configure(self, **settings: object) -> None:
        """They hold from the next start."""
        with (self.data / "postgresql.conf").open("a") as file:
            file.writelines(f"{name} = '{value}'\n" for name, value in settings.items())

    def launch(self, log: Any) -> subprocess.Popen[bytes]:
        command = [str(self.programs / "postgres"), "-D", str(self.data)]
        return subprocess.Popen(command, cwd=self.folder, user=OWNER, stdout=log, stderr=log)

    def is_ready(self) -> bool:
        asked = [str(self.programs / "pg_isready"), "--quiet", f"--host={HOST}", f"--port={self.port}"]
        return subprocess.run(asked, check=False).returncode == 0

    def crash(self) -> None:
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def psql(self, database: str | None) -> list[str]:
        address = (
            f"postgresql://{USER}:{self.password}@{HOST}:{self.port}/{database or 'postgres'}?client_encoding=utf8"
        )
        return [str(self.programs / "psql"), "-XqAt", "--set=ON_ERROR_STOP=1", address]

    def run(self, database: str | None, statements: str) -> str:
        done = subprocess.run(self.psql(database), input=statements.encode(), capture_output=True, check=False)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode().removesuffix("\n")

    def rows(self, database: str, query: str) -> list[dict[str, Any]]:
        return list(json.loads(self.run(database, f"select coalesce(json_agg(found), '[]') from ({query}) found")))

    def drop_database(self, name: str) -> None:
        sessions = f"select pg_terminate_backend(pid) from pg_stat_activity where datname = '{name}'"
        until(lambda: not self.run(None, sessions), "the database's sessions to end")
        super().drop_database(name)


@functools.cache
def shared() -> Postgres:
    """The one server, which is stopped when Python exits."""
    running = ExitStack()
    atexit.register(running.close)
    return running.enter_context(serve())


@contextmanager
def serve() -> Iterator[Postgres]:
    with tempfile.TemporaryDirectory(prefix="cofferdam-postgres-") as folder:
        server = Postgres(Path(folder))
        server.start()
        try:
            yield server
        finally:
            server.crash()
