"""An S3 server and an Iceberg catalog for the tests: SeaweedFS, on loopback."""

import atexit
import functools
import json
import os
import secrets
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pyarrow.fs import S3FileSystem

from support.loopback import free_ports
from support.tools import tool

HOST, REGION, ACCESS_KEY, BUCKET = "127.0.0.1", "us-east-1", "tester", "interop"
PARTS = ("master", "volume", "filer", "s3")
START_SECONDS = 60


class Server:
    def __init__(self, folder: Path) -> None:
        names = [*(f"{part}.port{kind}" for part in PARTS for kind in ("", ".grpc")), "s3.port.iceberg"]
        self._folder, self._ports = folder, dict(zip(names, free_ports(len(names)), strict=True))
        endpoint, secret = f"http://{HOST}:{self._ports['s3.port']}", secrets.token_hex(20)
        self.catalog_port = self._ports["s3.port.iceberg"]
        self.storage_options = {
            "endpoint": endpoint,
            "region": REGION,
            "access_key_id": ACCESS_KEY,
            "secret_access_key": secret,
        }
        keys = {"accessKey": ACCESS_KEY, "secretKey": secret}
        identity = {"name": ACCESS_KEY, "credentials": [keys], "actions": ["Admin"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        # The AWS library would otherwise ask the machine's metadata service for its defaults.
        os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
        self.client = S3FileSystem(
            endpoint_override=endpoint,
            region=REGION,
            access_key=ACCESS_KEY,
            secret_key=secret,
            allow_bucket_creation=True,
            request_timeout=START_SECONDS,
        )
        self._program = str(tool("s3"))
        # It would make seven volumes for a bucket, and wait for many seconds after the first.
        self._environment = {"HOME": str(folder), "TMPDIR": str(folder), "WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}
        self._weed: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        folder = self._folder
        flags = {
            **self._ports,
            "ip": HOST,
            "ip.bind": HOST,
            "dir": folder,
            # Otherwise it waits for an election.
            "master.peers": "none",
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 256,
            "volume.minFreeSpace": "100MiB",
            "filer.localSocket": folder / "filer.sock",
            "s3": "true",
            "s3.config": folder / "s3.json",
            "s3.localSocket": folder / "s3.sock",
        }
        command = [self._program, "server", *(f"-{key}={value}" for key, value in flags.items())]
        with (folder / "log").open("ab") as log:
            self._weed = subprocess.Popen(command, cwd=folder, env=self._environment, stdout=log, stderr=log)
        for port in (self._ports["s3.port"], self.catalog_port):
            wait_for(self._weed, port, folder / "log")

    def kill(self) -> None:
        """Asked politely, it would take many seconds."""
        if self._weed:
            self._weed.kill()
            self._weed.wait()
        # No flag moves these.
        for part in PARTS:
            Path(f"/tmp/seaweedfs-{part}-grpc-{self._ports[f'{part}.port.grpc']}.sock").unlink(missing_ok=True)

    def create_warehouse(self, name: str) -> None:
        """Makes a bucket whose tables the Iceberg catalog serves."""
        master = f"{HOST}:{self._ports['master.port']}.{self._ports['master.port.grpc']}"
        filer = f"{HOST}:{self._ports['filer.port']}.{self._ports['filer.port.grpc']}"
        subprocess.run(
            [self._program, "shell", f"-master={master}", f"-filer={filer}"],
            input=f"s3tables.bucket -create -name {name} -account admin\n".encode(),
            env=self._environment,
            capture_output=True,
            check=True,
            timeout=START_SECONDS,
        )


@functools.cache
def shared() -> Server:
    """The one server, which is stopped when Python exits."""
    running = ExitStack()
    atexit.register(running.close)
    return running.enter_context(serve())


@contextmanager
def serve() -> Iterator[Server]:
    with tempfile.TemporaryDirectory(prefix="cofferdam-s3-") as name:
        server = Server(Path(name))
        try:
            server.start()
            server.client.create_dir(BUCKET)
            yield server
        finally:
            server.kill()


def wait_for(server: subprocess.Popen[bytes], port: int, log: Path) -> None:
    deadline = time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex((HOST, port)) == 0:
                return
        time.sleep(0.05)
    raise RuntimeError(f"The server did not start. Its log ends:\n{log.read_text(errors='replace')[-3000:]}")
