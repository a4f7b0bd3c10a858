"""`cofferdam push` and `oci://`, against a real registry, with `oras` as the peer."""

import json
import os
import subprocess

from shipping import registries
from shipping.registries import BASIC, PASSWORD, REFRESH_TOKEN, USER
from shipping.users import UserTest, sha256, split
from shipping.web_server import Answer, status
from support.tools import tool


class Artifacts(UserTest):
    def setUp(self) -> None:
        super().setUp()
        self.name = f"{self.enterContext(registries.serve())}/acme/udfs"

    def oras(self, *arguments: str) -> bytes:
        command = [str(tool("oras")), *arguments, "--plain-http"]
        return subprocess.check_output(command, cwd=self.folder, env=os.environ | self.environment)

    def test_a_push_has_the_cncfs_layout(self) -> None:
        pinned = self.cofferdam("push", "udfs.wasm", f"oci://{self.name}:1")
        text = self.oras("manifest", "fetch", f"{self.name}:1", "--output=-")
        self.assertEqual(pinned, f"oci://{self.name}:1@sha256:{sha256(text)}\n")
        self.assertEqual(self.cofferdam("push", "udfs.wasm", f"{self.name}:1"), pinned)
        manifest = json.loads(text)
        [layer] = manifest["layers"]
        self.assertEqual(
            [part["mediaType"] for part in (manifest, manifest["config"], layer)],
            ["application/vnd.oci.image.manifest.v1+json", "application/vnd.wasm.config.v0+json", "application/wasm"],
        )
        config = json.loads(self.oras("manifest", "fetch-config", f"{self.name}:1"))
        self.assertEqual((config["architecture"], config["os"]), ("wasm", "wasip2"))
        self.assertEqual(config["layerDigests"], [f"sha256:{self.digest}"])
        self.assertEqual(config["component"]["exports"], ["cofferdam:function/guest@1.0.0"])
        self.oras("pull", f"{self.name}:1", "--output=pulled")
        self.assertEqual((self.folder / "pulled/udfs.wasm").read_bytes(), self.wasm)

    def test_what_oras_has_pushed_runs(self) -> None:
        self.write("plain.wasm", self.wasm)
        self.write("LICENSE", "text")
        self.oras("push", f"{self.name}:typed", "LICENSE:text/plain", "plain.wasm:application/wasm")
        self.oras("push", f"{self.name}:untyped", "plain.wasm")
        for tag in ("typed", "untyped"):
            self.assert_runs(split(f"oci://{self.name}:{tag}", sha256=self.digest))

    def test_a_digest_outlasts_its_tag(self) -> None:
        pinned = self.cofferdam("push", "udfs.wasm", f"oci://{self.name}").strip()
        self.cofferdam("push", "fixtures.wasm", f"oci://{self.name}")
        self.assert_refused(split(f"oci://{self.name}:latest", sha256=self.digest), "not the pinned file")
        self.assert_runs(split(pinned))
        self.assert_refused(split(pinned, sha256="0" * 64), "not the pinned file")
        self.assert_refused(split(f"oci://{self.name}:2", sha256=self.digest), "the registry does not have it")

    def test_only_webassembly_is_pushed_and_only_to_a_tag(self) -> None:
        self.write("notes.txt", "some notes")
        self.assertIn("it is not WebAssembly", self.cofferdam("push", "notes.txt", self.name, code=2))
        refusal = self.cofferdam("push", "udfs.wasm", f"{self.name}@sha256:{self.digest}", code=2)
        self.assertIn("a push takes a tag", refusal)


class Uploads(UserTest):
    """The registry is a stand-in that asks for a password, and sends the upload to another server."""

    def setUp(self) -> None:
        super().setUp()
        self.registry = self.web_server()
        self.registry.serve("/v2/", status(401, {"WWW-Authenticate": 'Basic realm="test"'}))
        self.registry.serve("/v2/udfs/manifests/1", status(201))
        self.log_in({"auths": {self.registry.host: {"auth": BASIC}}})

    def push(self, answer: Answer, code: int = 0) -> str:
        self.registry.serve("/v2/udfs/blobs/uploads/", answer)
        return self.cofferdam("push", "udfs.wasm", f"{self.registry.host}/udfs:1", code=code)

    def test_nothing_goes_from_https_to_http(self) -> None:
        plain = self.web_server(is_secure=False)
        there = {"Location": plain.serve("/upload", status(201))}
        redirecting = {"Location": self.registry.serve("/upload", status(307, there))}
        for answer in (status(307, there), status(202, there), status(202, redirecting)):
            self.assertIn("which is not HTTPS", self.push(answer, code=2))
        self.assertEqual(plain.asked, [])

    def test_another_server_gets_the_file_and_no_credentials(self) -> None:
        storage = self.web_server()
        self.push(status(202, {"Location": storage.serve("/upload", status(201)) + "?state=1"}))
        self.assertEqual(storage.asked[0].path, f"/upload?state=1&digest=sha256%3A{self.digest}")
        self.assertEqual(storage.asked[0].body, self.wasm)
        self.assertEqual([request.headers["Authorization"] for request in storage.asked], [None, None])
        self.assertEqual(self.registry.asked[-1].headers["Authorization"], f"Basic {BASIC}")


class PrivateRegistries(UserTest):
    def round_trip(self, name: str) -> None:
        self.assert_runs(split(self.cofferdam("push", "udfs.wasm", f"oci://{name}:1").strip()))

    def test_a_password_from_dockers_file_a_variable_or_a_helper(self) -> None:
        host = self.enterContext(registries.serve(registries.by_password(), is_secure=True))
        refusal = self.cofferdam("push", "udfs.wasm", f"{host}/none", code=2)
        self.assertIn(f"there are no credentials for {host}", refusal)
        self.assertIn(f"docker login {host}", refusal)

        self.log_in({"auths": {host: {"auth": BASIC}}})
        self.round_trip(f"{host}/file")

        self.log_in({"auths": {host: {"username": USER, "password": "hush-hush"}}})
        refusal = self.assert_refused(split(f"oci://{host}/file:1", sha256=self.digest), "the registry refused access")
        self.assertNotIn("hush-hush", refusal)
        self.environment["DOCKER_AUTH_CONFIG"] = json.dumps({"auths": {host: {"auth": BASIC}}})
        self.round_trip(f"{host}/variable")

        self.environment |= {"DOCKER_AUTH_CONFIG": "", "PATH": f"{self.folder}:{os.environ['PATH']}"}
        reply = json.dumps({"Username": USER, "Secret": PASSWORD})
        self.write("docker-credential-test", f"#!/bin/sh\n[ \"$(cat)\" = {host} ] && echo '{reply}'\n")
        (self.folder / "docker-credential-test").chmod(0o700)
        self.log_in({"credsStore": "test"})
        self.round_trip(f"{host}/helper")

    def test_tokens_for_a_password_for_a_refresh_token_and_for_nobody(self) -> None:
        host = self.enterContext(registries.serve(registries.by_token(self.web_server()), is_secure=True))
        self.log_in({"auths": {host: {"auth": BASIC}}})
        self.round_trip(f"{host}/public/udfs")
        self.log_in({"auths": {host: {"identitytoken": REFRESH_TOKEN}}})
        self.round_trip(f"{host}/private/udfs")
        self.log_in({"credsStore": "not-installed"})
        self.assert_runs(split(f"oci://{host}/public/udfs:1", sha256=self.digest))
        private = split(f"oci://{host}/private/udfs:1", sha256=self.digest)
        self.assert_refused(private, "the registry refused access", "cannot get credentials from")
