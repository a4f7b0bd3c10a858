"""A MySQL or MariaDB server for the tests, with its default settings. They read and change it through PyMySQL."""

import atexit
import functools
import getpass
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pymysql

from support.databases import USER, Server
from support.loopback import HOST
from support.tools import tool


class MySql(Server):
    scheme = "mysql"
    name = "MySql"

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.environment = {"HOME": str(folder)}
        self.flags = ["--no-defaults", f"--user={getpass.getuser()}", f"--datadir={folder / 'data'}"]
        self.command = self.install()
        account = f"{USER}@'%'"
        (folder / "start.sql").write_text(
            f"create user if not exists {account} identified by '{self.password}';\n"
            f"grant all on *.* to {account} with grant option;\n"
        )

    def install(self) -> list[str]:
        """Makes the data folder, and returns the command that serves it."""
        command = [str(tool("mysql")), *self.flags]
        subprocess.run([*command, "--initialize-insecure"], env=self.environment, check=True, capture_output=True)
        return [*command, "--mysqlx=OFF"]

    def launch(self, log: Any) -> subprocess.Popen[bytes]:
        address = [f"--bind-address={HOST}", f"--port={self.port}", f"--socket={self.folder / 'socket'}"]
        command = [*self.command, *address, f"--init-file={self.folder / 'start.sql'}"]
        return subprocess.Popen(command, cwd=self.folder, env=self.environment, stdout=log, stderr=log)

    def connect(self, database: str | None) -> Any:
        return pymysql.connect(
            host=HOST,
            port=self.port,
            user=USER,
            password=self.password,
            database=database,
            autocommit=True,
            init_command="set time_zone = '+00:00'",
            client_flag=pymysql.constants.CLIENT.MULTI_STATEMENTS,
            cursorclass=pymysql.cursors.DictCursor,
        )

    def is_ready(self) -> bool:
        try:
            self.connect(None).close()
        except pymysql.OperationalError:
            return False
        return True

    def crash(self) -> None:
        self.process.kill()
        self.process.wait()

    def run(self, database: str | None, statements: str) -> str:
        with self.connect(database) as connection, connection.cursor() as cursor:
            cursor.execute(statements)
            while cursor.nextset():
                pass
        return ""

    def rows(self, database: str, query: str) -> list[dict[str, Any]]:
        with self.connect(database) as connection, connection.cursor() as cursor:
            cursor.execute(query)
            return list(cursor.fetchall())


class MariaDb(MySql):
    def install(self) -> list[str]:
        program = tool("mariadb")
        base = program.parent.parent
        self.environment["LD_LIBRARY_PATH"] = ":".join(str(folder) for folder in base.glob("lib/*-linux-gnu"))
        command = [str(program), *self.flags, f"--basedir={base}", f"--lc-messages-dir={base / 'share/mysql'}"]
        (self.folder / "data/mysql").mkdir(parents=True)
        script = b"use mysql;\n" + (base / "share/mysql/mysql_system_tables.sql").read_bytes()
        subprocess.run([*command, "--bootstrap"], input=script, env=self.environment, check=True, capture_output=True)
        # Debian's packages set this too.
        return [*command, "--character-set-server=utf8mb4"]


@functools.cache
def shared(kind: type[MySql] = MySql) -> MySql:
    """The one server of its kind, which is stopped when Python exits."""
    running = ExitStack()
    atexit.register(running.close)
    return running.enter_context(serve(kind))


@contextmanager
def serve(kind: type[MySql] = MySql) -> Iterator[MySql]:
    with tempfile.TemporaryDirectory(prefix="cofferdam-mysql-") as folder:
        server = kind(Path(folder))
        server.start()
        try:
            yield server
        finally:
            server.crash()
