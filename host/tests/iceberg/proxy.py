"""A proxy in front of the tests' catalog, which a test scripts."""

import http.client
import json
import threading
from collections.abc import Callable
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from support.seaweed import HOST


@dataclass
class Request:
    method: str
    path: str
    headers: Message
    body: bytes

    @property
    def is_commit(self) -> bool:
        return b'"add-snapshot"' in self.body


# A status and a body in JSON. None drops the connection.
Reply = tuple[int, Any] | None
Script = Callable[[Request], Reply]


class Proxy:
    """Until a test gives it another `script`, it passes each request on."""

    def __init__(self, port: int = 0) -> None:
        self.requests: list[Request] = []
        self.script: Script = self.forward
        self._port, proxy = port, self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                request = Request(self.command, self.path, self.headers, body)
                proxy.requests.append(request)
                if reply := proxy.script(request):
                    text = json.dumps(reply[1]).encode()
                    self.send_response(reply[0])
                    self.send_header("Content-Length", str(len(text)))
                    self.end_headers()
                    self.wfile.write(text)

            def do_POST(self) -> None:
                self.do_GET()

            def log_message(self, *_: Any) -> None:
                pass

        self._server = ThreadingHTTPServer((HOST, 0), Handler)
        self.url = f"http://{HOST}:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def forward(self, request: Request) -> tuple[int, Any]:
        connection = http.client.HTTPConnection(HOST, self._port)
        try:
            connection.request(request.method, request.path, request.body or None, dict(request.headers))
            response = connection.getresponse()
            return response.status, json.loads(response.read() or "{}")
        finally:
            connection.close()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()
