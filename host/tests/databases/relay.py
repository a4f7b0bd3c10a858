"""A relay on loopback in front of a test's database, which can lose a request or its reply."""

import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from support.databases import Database
from support.loopback import HOST


@dataclass
class Trap:
    """Drops all connections, once, at a request that has `text`. It calls `then` before the client can know."""

    text: bytes
    is_delivered: bool = False
    # It only calls `then`, and lets the request go on.
    is_harmless: bool = False
    then: Callable[[], object] = lambda: None


class Relay:
    def __init__(self, database: Database, *traps: Trap) -> None:
        self.traps = list(traps)
        self._port = database.server.port
        self._listener = socket.create_server((HOST, 0))
        self._sockets: list[socket.socket] = []
        own_port = self._listener.getsockname()[1]
        self.url = database.url.replace(f":{self._port}/", f":{own_port}/") + "?sslmode=disable"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        self._cut()

    def _cut(self) -> None:
        sockets, self._sockets = self._sockets, []
        for each in sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                server = socket.create_connection((HOST, self._port))
                self._sockets += [client, server]
                muted = threading.Event()
                threading.Thread(target=self._pass_requests, args=(client, server, muted), daemon=True).start()
                threading.Thread(target=self._pass_replies, args=(server, client, muted), daemon=True).start()

    def _pass_requests(self, client: socket.socket, server: socket.socket, muted: threading.Event) -> None:
        with suppress(OSError):
            while data := client.recv(1 << 16):
                trap = self.traps.pop(0) if self.traps and self.traps[0].text in data else None
                if trap and trap.is_harmless:
                    trap.then()
                elif trap:
                    muted.set()
                    if trap.is_delivered:
                        server.sendall(data)
                    server.shutdown(socket.SHUT_WR)
                    trap.then()
                    self._cut()
                    return
                server.sendall(data)
            server.shutdown(socket.SHUT_WR)

    def _pass_replies(self, server: socket.socket, client: socket.socket, muted: threading.Event) -> None:
        with suppress(OSError):
            while data := server.recv(1 << 16):
                if not muted.is_set():
                    client.sendall(data)
            if not muted.is_set():
                client.shutdown(socket.SHUT_WR)
