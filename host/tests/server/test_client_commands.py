"""The commands that talk to a server."""

import json
import os
import shutil
import socket
import tempfile
from pathlib import Path
from subprocess import PIPE, Popen
from typing import Any

from server.commands import cofferdam, environment
from server.hosted import (
    SMALL,
    ServerTest,
    act,
    acts,
    acts_v1,
    acts_v2,
    caught,
    copy,
    create,
    feed,
    guest,
    mended,
    tally,
    until_read,
    watch,
)
from support.client import Client, Pipeline, text_of
from support.tools import REPOSITORY
from support.watching import lines, sink, step


class CommandTest(ServerTest):
    def setUp(self) -> None:
        super().setUp()
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="cofferdam-client-"))) / "project"
        self.folder.mkdir()

    def write(self, name: str, contents: bytes | Pipeline) -> str:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(contents if isinstance(contents, bytes) else text_of(contents).encode())
        return name

    def command(self, line: str, client: Client | None = None, **more: Any) -> tuple[str, str]:
        return cofferdam(self.folder, client or self.tenant, *line.split(), **more)

    def text(self, line: str, client: Client | None = None, **more: Any) -> str:
        return self.command(line, client, **more)[0].strip()

    def value(self, line: str, client: Client | None = None, **more: Any) -> Any:
        return json.loads(self.text(line, client, **more))

    def column(self, line: str, key: str, client: Client | None = None) -> list[Any]:
        return [json.loads(item)[key] for item in self.text(line, client).splitlines()]


class Submit(CommandTest):
    def test_it_does_what_run_does(self) -> None:
        shutil.copytree(REPOSITORY / "examples/clicks", self.folder / "clicks", ignore=shutil.ignore_patterns("out"))
        self.write("dist/udfs.wasm", guest("udfs"))
        self.command("run clicks/pipeline.yaml --var out=local")
        _, said = self.command("submit clicks/pipeline.yaml --var out=hosted")
        local, hosted = (
            {file.name: sorted(file.read_text().splitlines()) for file in (self.folder / "clicks" / name).iterdir()}
            for name in ("local", "hosted")
        )
        self.assertEqual(hosted["visits.json-00000-of-00001"], local["visits.json-00000-of-00001"])
        self.assertEqual(len(hosted["dead.json-00000-of-00001"]), 3)
        self.assertIn("Uploading project/dist/udfs.wasm", said)
        self.assertEqual(self.column("files list", "path"), ["project/clicks/clicks.csv", "project/dist/udfs.wasm"])

    def test_it_uploads_templates_globs_and_granted_files_and_only_when_they_change(self) -> None:
        function = {"path": "code.wasm", "name": "do_fn", "files": {"model": "model"}}
        self.write(
            "parts/inner.yaml",
            [copy("in/*.txt")[0], step("ParDo", "Use", "Read", fn=function), step("LogForTesting", "Log", "Use")],
        )
        self.write("p.yaml", '{% include "parts/inner.yaml" %}')
        for name, contents in {
            "code.wasm": guest("handmade"),
            "model": b"1",
            "in/a.txt": b"read model",
            "in/b.txt": b"b",
            "private": b"",
        }.items():
            self.write(name, contents)
        self.assertCountEqual(self.column("submit p.yaml --into app", "element"), ["/data/model: 1", "b"])
        expected = ["code.wasm", "in/a.txt", "in/b.txt", "model", "parts/inner.yaml"]
        self.assertEqual(self.column("files list", "path"), [f"app/{name}" for name in expected])
        self.write("model", b"2")
        (self.folder / "in/b.txt").unlink()
        printed, said = self.command("submit p.yaml --into app")
        self.assertEqual([line for line in said.splitlines() if "Uploading" in line], ["Uploading app/model"])
        self.assertIn("the job will also read app/in/b.txt, which only the server has", said)
        self.assertIn("/data/model: 2", printed)

    def test_a_queued_job_reads_the_input_that_it_was_submitted_with(self) -> None:
        self.set_quota(running_jobs=1)
        blocker = self.tenant.submit([watch(), sink("Read")])
        self.write("p.yaml", copy("in.txt"))
        self.write("in.txt", b"monday")
        first = self.text("submit p.yaml --detach")
        [stored] = self.tenant.ask("GET /v1/files")["items"]
        self.tenant.put_file(stored["path"], b"monday")
        for method, body in (("PUT", b"sunday"), ("DELETE", None)):
            reply = self.tenant.send(f"{method} /v1/files/{stored['path']}", body)
            self.assert_refused(reply, 409, "file_in_use", f"job {first} may read")
        self.write("in.txt", b"tuesday")
        command = [os.environ["COFFERDAM"], "submit", "p.yaml", "--detach"]
        with Popen(command, cwd=self.folder, env=environment(self.tenant), stdout=PIPE, stderr=PIPE, text=True) as run:
            assert run.stderr
            said = run.stderr.readline() + run.stderr.readline()
            self.tenant.ask(f"POST /v1/jobs/{blocker}/cancel")
            second = run.communicate()[0].strip()
        self.assertIn(f"Waiting for job {first}", said)
        self.tenant.wait(second)
        read = [list(row.values()) for job in (first, second) for row in self.tenant.rows(job)]
        self.assertEqual(read, [["monday"], ["tuesday"]])

    def test_a_download_replaces_the_shards_of_an_earlier_run(self) -> None:
        kept = ["other-00000-of-00002", "out-00000-of-00002.csv"]
        for name in [*kept, "out-00000-of-00002", "out-00001-of-00002"]:
            self.write(name, b"earlier")
        self.command(f"submit {self.write('p.yaml', SMALL)}")
        self.assertCountEqual([file.name for file in self.folder.glob("o*")], [*kept, "out-00000-of-00001"])

    def test_checking_detaching_and_keys(self) -> None:
        self.write("p.yaml", SMALL)
        self.assertEqual([each["name"] for each in self.value("submit p.yaml --check")["graph"]], ["Read", "Write out"])
        self.assertEqual(self.text("jobs list"), "")
        first, again = (self.text("submit p.yaml --detach --key a --name nightly") for _ in range(2))
        self.assertEqual((first, self.tenant.wait(first)["name"]), (again, "nightly"))
        self.command("submit p.yaml --download results")
        self.assertEqual((self.folder / "results/out-00000-of-00001").read_text(), '{"n":1}\n')

    def test_exit_statuses(self) -> None:
        self.tenant.put_function("acts", acts_v1())
        self.write("fails.yaml", [create(acts("error")), act()])
        self.assertIn("asked to fail", self.command("submit fails.yaml", code=1)[1])
        self.write("invalid.yaml", [create(), act(ref="absent")])
        self.assertIn("no function `absent` has been uploaded", self.command("submit invalid.yaml", code=2)[1])
        self.assertIn("use `cofferdam submit`", self.command("run fails.yaml", code=2)[1])
        self.set_quota(running_jobs=0, queued_jobs=0)
        self.assertIn("the quota is 0 jobs running", self.command("submit fails.yaml", code=1)[1])

    def test_a_server_that_will_not_answer(self) -> None:
        self.assertIn("COFFERDAM_TOKEN is not set", self.command("usage", Client(self.server.url), code=2)[1])
        self.assertIn("the token is unknown", self.command("usage", Client(self.server.url, "wrong"), code=1)[1])
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            url = f"http://127.0.0.1:{closed.getsockname()[1]}"
            self.assertIn(f"cannot reach {url}", self.command(f"usage --server {url}", code=1)[1])

    def test_it_waits_out_the_request_rate(self) -> None:
        self.set_quota(requests_per_second=2)
        self.command(f"submit {self.write('p.yaml', SMALL)}")
        self.assertEqual((self.folder / "out-00000-of-00001").read_text(), '{"n":1}\n')


class Tenant(CommandTest):
    def test_functions(self) -> None:
        uploads = [self.text(f"functions upload acts {self.write('f.wasm', make())}") for make in (acts_v1, acts_v2)]
        self.assertEqual(uploads, ["acts@1", "acts@2"])
        for reference, message in [("acts@1", "asked to fail"), ("acts", "asked to halt")]:
            result = self.value(f"functions call {reference} map_fn", stdin=lines(acts("", "error")))
            self.assertEqual((result["rows"], [each["msg"] for each in result["failures"]]), ([0], [message]))
        self.command("functions delete acts@1")
        self.assertEqual(self.column("functions list", "version"), [2])
        self.assertIn(
            "not a WebAssembly component", self.command(f"functions upload a {self.write('a', b'a')}", code=2)[1]
        )

    def test_files(self) -> None:
        self.command(f"files put {self.write('a#%.txt', b'contents')}")
        self.command("files put a#%.txt data/b")
        self.assertEqual(self.column("files list data/", "path"), ["data/b"])
        self.command("files get data/b")
        self.assertEqual((self.folder / "b").read_bytes(), b"contents")
        self.command("files delete data/b")
        self.assertEqual(self.column("files list", "path"), ["a#%.txt"])
        self.assertIn("there is no file `data/b`", self.command("files get data/b", code=1)[1])
        self.assertIn("a path is relative", self.command("files get ../usage", code=2)[1])

    def test_secrets(self) -> None:
        self.tenant.put_file("the-place", "found")
        self.command("secrets set PLACE", stdin="the-place\n")
        job = self.tenant.run([step("ReadFromText", "Read", path={"secret": "PLACE"}), sink("Read")])
        self.assertEqual((self.tenant.rows(job), self.column("secrets list", "name")), ([{"line": "found"}], ["PLACE"]))
        self.command("secrets delete PLACE")
        self.assertEqual(self.text("secrets list"), "")

    def test_a_batch_jobs_results(self) -> None:
        self.tenant.put_function("acts", acts_v1())
        job = self.tenant.run([create(acts("log 1", "error")), *caught(), sink("Act")])
        self.assertEqual(
            (self.column("jobs list --state done", "id"), self.value(f"jobs status {job}")["rows"]), ([job], 2)
        )
        for line in (f"jobs logs {job}", f"jobs logs {job} --follow"):
            printed, said = self.command(line)
            self.assertEqual(json.loads(printed)["msg"], "asked to fail")
            self.assertIn("[Act] info: ", said)
            self.assertNotIn("\x1b", said, "a function cannot steer the terminal")
        self.assertEqual(self.column(f"jobs dead-letters {job} --transform Act", "msg"), ["asked to fail"])
        self.tenant.put_function("acts", mended())
        self.command(f"jobs replay {job} --download again")
        self.command(f"jobs outputs {job} --download first")
        (name,) = self.column(f"jobs outputs {job}", "path")
        self.assertEqual(
            [(self.folder / each / name).read_text() for each in ("first", "again")], ['{"id":0}\n', '{"n":1}\n']
        )
        self.command(f"jobs outputs {job} --delete {name}")
        self.assertEqual(self.text(f"jobs outputs {job}"), "")
        self.command(f"jobs delete {job}")
        self.assertEqual((self.column("jobs list", "replay_of"), self.value("usage")["rows"]), ([job], 3))

    def test_it_says_where_a_stream_watches(self) -> None:
        self.tenant.put_function("acts", acts_v1())
        _, told = self.command(f"submit {self.write('p.yaml', tally())} --check")
        self.assertIn("watches project/in on the server", told)

    def test_a_streams_life(self) -> None:
        for make in (acts_v1, acts_v2):
            self.tenant.put_function("acts", make())
        job = self.text(f"submit {self.write('p.yaml', tally())} --into .")
        feed(self.tenant, "", "")
        until_read(self.tenant, job, 2)
        self.assertEqual(self.value(f"jobs update {job} --function acts@1")["functions"], ["acts@1"])
        self.assertEqual(self.value(f"jobs rollback {job}")["functions"], ["acts@2"])
        self.command(f"jobs cancel {job}")
        self.tenant.wait(job, "cancelled")
        self.write("p.yaml", [*tally(), step("LogForTesting", "Show", "Count")])
        self.assertEqual(self.value(f"jobs update {job} p.yaml --into .")["version"], 3)
        self.command(f"jobs drain {job}")
        self.assertEqual(self.column(f"jobs logs {job} --follow", "rows"), [2])


class Admin(CommandTest):
    def test_a_tenant_from_start_to_end(self) -> None:
        def admin(line: str, **more: Any) -> Any:
            return json.loads(self.text(f"admin {line}", self.admin, **more) or "null")

        admin("tenants add acme running_jobs=2 memory_bytes=1GiB limits.timeout=2s")
        quota = admin("tenants quota acme threads=1 limits.memory=64MiB")["quota"]
        expected = {
            "running_jobs": 2,
            "memory_bytes": 1 << 30,
            "threads": 1,
            "limits": {"timeout": "2s", "memory": "64MiB"},
        }
        self.assertEqual(quota, quota | expected)
        self.assertIn("acme", self.column("admin tenants list", "name", self.admin))
        acme = Client(self.server.url, self.text("admin tokens add acme --label laptop", self.admin))
        self.assertEqual(self.value("usage", acme), admin("tenants usage acme"))
        self.assertIn("needs an admin's token", self.command("admin tenants list", acme, code=1)[1])

        connection = {"type": "kafka", "allow": ["acme.*"], "settings": {"bootstrap.servers": ""}}
        admin("connections set acme events", stdin=json.dumps(connection))
        self.assertEqual(
            (self.column("connections", "allow", acme), admin("connections list acme")["name"]),
            ([["acme.*"]], "events"),
        )
        admin("connections delete acme events")
        self.assertEqual(self.text("connections", acme), "")

        ids, labels = (self.column("admin tokens list", key, self.admin) for key in ("id", "label"))
        admin(f"tokens revoke {ids[labels.index('laptop')]}")
        self.assertIn("the token was revoked at", self.command("usage", acme, code=1)[1])
        admin("tenants delete acme --confirm acme")
        self.assertNotIn("acme", self.column("admin tenants list", "name", self.admin))
