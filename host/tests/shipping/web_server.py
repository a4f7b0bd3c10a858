"""A web server on loopback that answers as a test tells it to, and notes what it was asked."""

import contextlib
import ssl
import subprocess
import threading
from collections.abc import Callable
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any


def certify(folder: Path) -> Path:
    """Makes a certificate for 127.0.0.1 that signs itself. Its key is beside it, with the ending `.key`."""
    command = "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=test -keyout tls.key -out tls.pem"
    extensions = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=critical,CA:FALSE"]
    subprocess.run([*command.split(), *extensions], cwd=folder, check=True, capture_output=True)
    return folder / "tls.pem"


@dataclass
class Request:
    path: str
    headers: Message
    body: bytes


class Handler(BaseHTTPRequestHandler):
    server: "WebServer"

    def do_GET(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.asked.append(Request(self.path, self.headers, body))
        answer = self.server.routes.get(self.path.partition("?")[0], status(404))
        with contextlib.suppress(OSError):
            self.reply(200, answer) if isinstance(answer, bytes) else answer(self)

    def do_POST(self) -> None:
        self.do_GET()

    def do_PUT(self) -> None:
        self.do_GET()

    def reply(self, code: int, body: bytes = b"", headers: dict[str, str] | None = None) -> None:
        self.send_response(code)
        for name, value in ({"Content-Length": str(len(body))} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any, **__: Any) -> None:
        pass


Answer = Callable[[Handler], None]


def status(code: int, headers: dict[str, str] | None = None) -> Answer:
    return lambda handler: handler.reply(code, headers=headers)


def redirect(location: str) -> Answer:
    return status(302, {"Location": location})


def endless(handler: Handler) -> None:
    """A body of no stated length, which goes on until the client hangs up."""
    handler.send_response(200)
    handler.end_headers()
    while True:
        handler.wfile.write(bytes(1 << 16))


class WebServer(ThreadingHTTPServer):
    def __init__(self, certificate: Path | None = None) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        # By path. Bytes are sent as a file.
        self.routes: dict[str, bytes | Answer] = {}
        self.asked: list[Request] = []
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"{'https' if certificate else 'http'}://{self.host}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_suffix(".key"))
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=[0.02]).start()

    def serve(self, path: str, answer: bytes | Answer) -> str:
        self.routes[path] = answer
        return self.url + path

    def close(self) -> None:
        self.shutdown()
        self.server_close()
