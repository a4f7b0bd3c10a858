"""A web service on loopback for CallHttp and WriteToHttp. It answers as a test's function says, and notes each request.

with WebService(lambda request: Reply({"path": request.path})) as service:
    run(url=service.url + "/users/{user}")
"""

import json
import socket
import ssl
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self


@dataclass
class Request:
    method: str
    # As it was sent, with its query.
    path: str
    headers: Message
    body: bytes
    time: float

    @property
    def json(self) -> Any:
        return json.loads(self.body)

    @property
    def key(self) -> str:
        return str(self.headers["Idempotency-Key"])

    @property
    def last_name(self) -> str:
        return self.path.rpartition("/")[2]


@dataclass
class Reply:
    # Bytes are sent as they are, and all else as JSON.
    body: Any = b""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


# None hangs up.
Answer = Callable[[Request], Reply | None]


def redirect(location: str, status: int = 302) -> Reply:
    return Reply(status=status, headers={"Location": location})


class WebService:
    def __init__(self, answer: Answer = lambda _: Reply(), certificate: Path | None = None) -> None:
        self.answer = answer
        self.requests: list[Request] = []
        self.most_at_once = 0
        self.port = 0
        self._certificate = certificate
        self._at_once = 0
        self._lock = threading.Lock()
        self.start()
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.port}"

    def start(self) -> None:
        """After `stop`, it listens on the same port again."""
        self._server = _Server(("127.0.0.1", self.port), _Handler)
        self._server.service, self._server.connections = self, []
        self.port = self._server.server_port
        if self._certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(self._certificate, self._certificate.with_suffix(".key"))
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def stop(self) -> None:
        self._server.shutdown()
        self._server.server_close()
        for connection in self._server.connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def paths(self) -> list[str]:
        return sorted(request.path for request in self.requests)

    def handle(self, request: Request) -> Reply | None:
        with self._lock:
            self.requests.append(request)
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
        try:
            return self.answer(request)
        finally:
            with self._lock:
                self._at_once -= 1


class _Server(ThreadingHTTPServer):
    request_queue_size = 256
    service: WebService
    connections: list[socket.socket]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        self.server.connections.append(self.connection)
        # The caller may give up, or be killed, at any moment.
        with suppress(OSError):
            super().handle()

    def respond(self) -> None:
        length = int(self.headers.get("Content-Length", 0))
        request = Request(self.command, self.path, self.headers, self.rfile.read(length), time.monotonic())
        reply = self.server.service.handle(request) if len(request.body) == length else None
        if reply is None:
            self.close_connection = True
            return
        body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        # A reply that ends with its connection has no stated length.
        framing = {} if reply.headers.get("Connection") == "close" else {"Content-Length": str(len(body))}
        for name, value in (framing | reply.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = respond  # noqa: N815

    def log_message(self, *_: Any, **__: Any) -> None:
        """Keeps the tests' output clean."""
