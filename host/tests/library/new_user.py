"""What a new user does with an installed Cofferdam. It runs in a network of its own, which has only loopback.

usage: new_user.py COMMAND [library]
"""

import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
from pathlib import Path

PIPELINE = """
pipeline:
  type: chain
  transforms:
    - {type: Create, config: {elements: [{n: 4}, {n: 0}]}}
    - type: MapToFields
      name: Divide
      config: {language: python, fields: {share: 100 / n}, error_handling: {output: bad}}
    - {type: MapToFields, config: {language: javascript, fields: {text: share.toFixed(1)}}}
    - {type: WriteToJson, config: {path: rows.json}}
  extra_transforms:
    - {type: WriteToJson, input: Divide.bad, config: {path: dead.json}}
"""


def raise_loopback() -> None:
    set_flags, up = 0x8914, 1
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, set_flags, struct.pack("16sH22x", b"lo", up))


def check_output() -> None:
    [rows], [dead] = Path().glob("rows.json*"), Path().glob("dead.json*")
    assert json.loads(rows.read_text()) == {"text": "25.0"}
    assert json.loads(dead.read_text())["class"] == "ZeroDivisionError"
    rows.unlink()
    dead.unlink()


def use_server(command: str) -> None:
    serve = [command, "serve", "--data-dir=data"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        assert server.stdout
        assert server.stderr
        try:
            os.environ["COFFERDAM_TOKEN"] = server.stdout.readline().strip()
            assert any("Listening at" in line for line in server.stderr)
            subprocess.run([command, "admin", "tenants", "add", "acme"], check=True)
            token = subprocess.check_output([command, "admin", "tokens", "add", "acme"], text=True)
            os.environ["COFFERDAM_TOKEN"] = token.strip()
            subprocess.run([command, "submit", "pipeline.yaml"], check=True)
        finally:
            server.terminate()
    check_output()


def use_library(command: str) -> None:
    from cofferdam import host

    assert host.run("pipeline.yaml").transform("Divide").dead == {"error": 1}
    check_output()
    make = host.inline("(row) => ({ts: 1, user: 'ann', url: row.url, bytes: 2})", language="javascript")
    parse = host.load("udfs.wasm").function("parse_click", limits={"timeout": "200ms"})
    result = parse(make([{"url": "/shop/7"}, {"url": "shop"}]).rows)
    assert ([row["section"] for row in result.rows], list(result.dead.indexes)) == (["shop"], [1])
    exec(Path("readme.py").read_text(), {})

    # An author's tests find the SDK by themselves.
    subprocess.run([command, "new", "orders", "--lang=python"], check=True)
    subprocess.run([sys.executable, "-m", "unittest"], cwd="orders", check=True)


def main(command: str, *parts: str) -> None:
    raise_loopback()
    Path("pipeline.yaml").write_text(PIPELINE)
    subprocess.run([command, "run", "pipeline.yaml"], check=True)
    check_output()
    use_server(command)
    if "library" in parts:
        use_library(command)


if __name__ == "__main__":
    main(*sys.argv[1:])
