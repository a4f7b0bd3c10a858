"""The CNCF's reference registry on loopback, and a service that gives tokens for it."""

import base64
import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

from shipping.users import certificate, shared_folder
from shipping.web_server import Handler, WebServer
from support.loopback import free_ports
from support.seaweed import wait_for
from support.tools import tool

USER, PASSWORD, REFRESH_TOKEN = "author", "open-sesame-1", "refresh-sesame-2"
PASSWORD_BCRYPT = "$2b$04$BPNDBDHw53UCeX6C9UFR0eXPEFEPS0T2Uq.oTfUFAGrObaekfuxFe"
BASIC = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()


@contextmanager
def serve(auth: dict[str, Any] | None = None, is_secure: bool = False) -> Iterator[str]:
    """Gives its host and port."""
    program = tool("registry")
    [port] = free_ports(1)
    with tempfile.TemporaryDirectory(prefix="cofferdam-registry-") as name:
        folder = Path(name)
        http: dict[str, Any] = {"addr": f"127.0.0.1:{port}"}
        if is_secure:
            http["tls"] = {"certificate": str(certificate()), "key": str(certificate().with_suffix(".key"))}
        config = {"version": "0.1", "storage": {"filesystem": {"rootdirectory": name}}, "http": http}
        (folder / "config.yml").write_text(json.dumps(config | ({"auth": auth} if auth else {})))
        with (folder / "log").open("wb") as log:
            registry = subprocess.Popen([program, "serve", "config.yml"], cwd=folder, env={}, stdout=log, stderr=log)
        try:
            wait_for(registry, port, folder / "log")
            yield http["addr"]
        finally:
            registry.kill()
            registry.wait()


def by_password() -> dict[str, Any]:
    """The `auth` of a registry that takes `USER` and `PASSWORD` itself."""
    file = shared_folder() / "htpasswd"
    file.write_text(f"{USER}:{PASSWORD_BCRYPT}\n")
    return {"htpasswd": {"realm": "test", "path": str(file)}}


def by_token(service: WebServer) -> dict[str, Any]:
    """The `auth` of a registry that takes the tokens of `service`. Anyone may pull from `public/`."""
    realm = service.serve("/token", give_token)
    return {"token": {"realm": realm, "service": "test", "issuer": "test", "rootcertbundle": str(certificate())}}


def give_token(handler: Handler) -> None:
    request = handler.server.asked[-1]
    query = parse_qs(request.body.decode() or urlsplit(request.path).query)
    given = request.headers["Authorization"] or query.get("refresh_token", [None])[0]
    if given not in (None, f"Basic {BASIC}", REFRESH_TOKEN):
        handler.reply(401)
        return
    kind, name, actions = query["scope"][0].split(":")
    granted = actions.split(",") if given else ["pull"] if name.startswith("public/") else []
    now = int(time.time())
    access = [{"type": kind, "name": name, "actions": granted}]
    token = sign({"iss": "test", "aud": query["service"][0], "nbf": now - 60, "exp": now + 600, "access": access})
    handler.reply(200, json.dumps({"access_token" if request.body else "token": token}).encode())


def sign(claims: dict[str, Any]) -> str:
    """A JSON Web Token."""

    def encode(part: bytes) -> str:
        return base64.urlsafe_b64encode(part).decode().rstrip("=")

    header = {"typ": "JWT", "alg": "RS256", "x5c": ["".join(certificate().read_text().splitlines()[1:-1])]}
    text = ".".join(encode(json.dumps(part).encode()) for part in (header, claims))
    command = ["openssl", "dgst", "-sha256", "-sign", str(certificate().with_suffix(".key"))]
    return f"{text}.{encode(subprocess.check_output(command, input=text.encode()))}"
