"""Functions that are uploaded as Python or JavaScript source."""

import functools
import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from server.commands import cofferdam
from server.hosted import OwnServerTest, ServerTest, acts_v1, create, drain, feed, until_read, watch
from support.client import Reply
from support.watching import sink, step

SOURCES = {
    "python": '''\
from math import sqrt
from typing import NamedTuple

seen = []

class Pair(NamedTuple):
    a: int

def scale(row, factor=2):
    """Multiplies n."""
    if row.n < 0:
        raise ValueError("negative")
    return {"n": row.n * factor}

def remember(row):
    seen.append(row.n)
    return len(seen)

def repeat(row):
    yield from [{"n": row.n}] * row.n

@beam.Filter
def is_odd(row):
    return row.n % 2 == 1

class Twice(beam.DoFn):
    def process(self, row):
        yield from [{"n": row.n}] * 2

class Total(beam.CombineFn):
    def create_accumulator(self): return 0
    def add_input(self, total, n): return total + n
    def merge_accumulators(self, totals): return sum(totals)
    def extract_output(self, total): return total

def _hidden(): pass
''',
    "javascript": """\
const seen = [];
const cache = {};
class Pair {}

function scale(row, { factor = 2 }) {
  if (row.n < 0) throw new RangeError("negative");
  return { n: row.n * factor };
}
const remember = async (row) => seen.push(row.n);
function* repeat(row) {
  for (let inner = 0; inner < row.n; inner++) yield { n: row.n };
}
const is_odd = cofferdam.filter((row) => row.n % 2 === 1);
const Twice = cofferdam.doFn({}, (row) => [{ n: row.n }, { n: row.n }]);
class Total {
  createAccumulator() { return 0; }
  addInput(total, n) { return total + n; }
  mergeAccumulators(totals) { return [...totals].reduce((a, b) => a + b, 0); }
  extractOutput(total) { return total; }
}
function _hidden() {}
""",
}
KINDS = {
    "scale": "map",
    "remember": "map",
    "repeat": "flat-map",
    "is_odd": "filter",
    "Twice": "do",
    "Total": "combine",
}


@functools.cache
def prepare() -> None:
    """It may have to build the interpreters, which takes as long as it takes."""
    subprocess.run([os.environ["COFFERDAM"], "prepare"], check=True, capture_output=True)


class SourceFunctions(ServerTest):
    def setUp(self) -> None:
        prepare()
        super().setUp()

    def upload(self, language: str, text: str | bytes, name: str = "hook") -> Reply:
        body = text.encode() if isinstance(text, str) else text
        return self.tenant.send(f"POST /v1/functions/{name}", body, language=language)

    def add(self, language: str, text: str | None = None) -> Any:
        reply = self.upload(language, text or SOURCES[language])
        self.assertEqual(reply.status, 201, reply.body)
        return reply.json

    def call(self, function: str | None, rows: list[Any], **more: Any) -> Any:
        return self.tenant.ask("POST /v1/functions/hook/latest/call", {"function": function, "rows": rows} | more)

    def test_an_upload_is_described_and_each_kind_can_be_called(self) -> None:
        for language in SOURCES:
            with self.subTest(language):
                made = self.add(language)
                self.assertEqual({each["name"]: each["kind"] for each in made["component"]["functions"]}, KINDS)
                self.assertEqual((made["language"], self.tenant.ask("GET /v1/functions/hook/latest")), (language, made))
                self.assertEqual(self.call("scale", [{"n": 2}], args={"factor": 5})["rows"], [{"n": 10}])
                self.assertEqual(self.call("repeat", [{"n": 2}, {"n": 0}])["rows"], [{"n": 2}] * 2)
                self.assertEqual(self.call("is_odd", [{"n": 1}, {"n": 2}])["rows"], [True, False])
                self.assertEqual(self.call("Twice", [{"n": 1}])["rows"], [{"n": 1}] * 2)
                self.assertEqual(self.call("Total", [1, 2, 3])["rows"], [6])

    def test_a_failure_has_its_row_and_its_line(self) -> None:
        for language, place in [("python", 'hook.py", line 12'), ("javascript", "hook.js:6")]:
            with self.subTest(language):
                self.add(language)
                result = self.call("scale", [{"n": 1}, {"n": -1}, {"n": 3}])
                (failure,) = result["failures"]
                self.assertEqual((result["rows"], failure["row"]), ([{"n": 2}, {"n": 6}], 1))
                self.assertIn(place, failure["stack"])

    def test_an_instance_is_kept_for_its_own_tenant_and_version(self) -> None:
        for language, text in SOURCES.items():
            with self.subTest(language):
                self.tenant = self.new_tenant()
                self.add(language)
                self.assertEqual([self.call("remember", [{"n": 1}])["rows"] for _ in range(3)], [[1], [2], [3]])
                self.add(language, text + "\n")
                self.assertEqual(self.call("remember", [{"n": 1}])["rows"], [1])
                self.tenant = self.new_tenant()
                self.add(language)
                self.assertEqual(self.call("remember", [{"n": 1}])["rows"], [1])

    def test_an_instance_is_kept_though_it_takes_most_of_a_small_quota(self) -> None:
        self.set_quota(memory_bytes=144 << 20)
        self.add("python")
        self.assertEqual([self.call("remember", [{"n": 1}])["rows"] for _ in range(3)], [[1], [2], [3]])

    def test_mistakes_are_found_at_upload(self) -> None:
        cases: list[tuple[str, str | bytes, str, str]] = [
            ("python", "x = 1\ndef f(row:\n", "SyntaxError", "hook.py:2"),
            ("python", "def f(row): pass\nimport nowhere\n", "nowhere", "hook.py:2"),
            ("python", "def f(row): pass\n\n1 / 0\n", "ZeroDivisionError", "hook.py:3"),
            ("python", "x = 1\n", "hook.py defines no function", "top level"),
            ("python", "", "hook.py defines no function", "top level"),
            ("python", b"\xff", "hook.py is not UTF-8 text", ""),
            ("javascript", "const a = 1;\nfunction f(row) {\n", "unexpected end of the code", "hook.js:2"),
            ("javascript", "function f() {}\nmissing();\n", "missing", "hook.js:2"),
            ("javascript", "\nexport function f() {}\n", "cannot import or export", "hook.js:2"),
            ("javascript", "const a = 1;", "hook.js defines no function", "top level"),
        ]
        for language, text, words, place in cases:
            with self.subTest(text):
                reply = self.upload(language, text)
                self.assert_refused(reply, 422, "invalid_function", words)
                self.assertIn(place, reply.json["error"]["detail"])
                self.assertNotIn("_cofferdam_", reply.body.decode())
        self.assert_refused(self.upload("ruby", "1"), 400, "bad_request", "`language` must be")
        self.assert_refused(self.upload("python", "#" * (1 << 20) + "\n"), 413, "too_large", "at most 1 MiB")
        self.assertEqual(self.tenant.items("/v1/functions"), [])

    def test_a_top_level_that_never_ends_is_refused(self) -> None:
        self.set_quota(limits={"setup_timeout": "1s"})
        self.assert_refused(self.upload("python", "while True: pass"), 422, "invalid_function", "setup_timeout")

    def test_a_file_as_an_editor_saves_it(self) -> None:
        for language, text in [("python", "def f(row):\n  return 1"), ("javascript", "const f = () =>\n 1 // one")]:
            with self.subTest(language):
                self.add(language, "\ufeff" + text.replace("\n", "\r\n"))
                self.assertEqual(self.call(None, [{}])["rows"], [1])
                mapping = step("MapToFields", "Map", "Read", fields={"one": {"ref": "hook", "name": "f"}})
                self.assertEqual(self.tenant.rows(self.tenant.run([create(), mapping, sink("Map")])), [{"one": 1}])

    def test_a_call_must_name_a_function_that_is_there(self) -> None:
        self.add("python")
        for function, words in [(None, "has several functions"), ("scael", "did you mean `scale`?")]:
            reply = self.tenant.send("POST /v1/functions/hook/1/call", {"function": function, "rows": []})
            self.assert_refused(reply, 422, "invalid_function", words)

    def test_a_ref_names_one_wherever_a_function_can_stand(self) -> None:
        def fn(name: str, **more: Any) -> dict[str, Any]:
            return {"ref": "hook", "name": name, **more}

        pipeline = [
            create({"n": n} for n in (1, 2, 3)),
            step("Filter", "Odd", "Read", keep=fn("is_odd")),
            step("Map", "Scale", "Odd", fn=fn("scale", args={"factor": 10})),
            step("ParDo", "Twice", "Scale", fn=fn("Twice")),
            step("Combine", "Sum", "Twice", group_by=[], combine={"total": {"value": "n", "fn": fn("Total")}}),
            sink("Sum"),
        ]
        for version, language in enumerate(SOURCES, 1):
            with self.subTest(language):
                self.add(language)
                job = self.tenant.run(pipeline)
                self.assertEqual(self.tenant.rows(job), [{"total": 80}])
                self.assertEqual(self.tenant.job(job)["functions"], [f"hook@{version}"])
        self.assert_invalid([create(), step("Map", "Map", "Read", fn=fn("nothing"))], "does not define `nothing`")
        signed = step("Map", "Map", "Read", fn=fn("scale", signed_by="key.pub"))
        self.assert_invalid([create(), signed], "was uploaded as source, so it takes no `signed_by`")

    def test_a_stream_moves_between_languages_and_back_to_a_deleted_version(self) -> None:
        self.add("python", "def map_fn(row): return {'by': 'python'}")
        job = self.tenant.submit(
            [watch(), step("Map", "Map", "Read", fn={"ref": "hook", "name": "map_fn"}), sink("Map")]
        )

        def read_one(number: int) -> None:
            feed(self.tenant, "", first=number)
            until_read(self.tenant, job, number + 1)

        read_one(0)
        self.add("javascript", "const map_fn = () => ({ by: 'javascript' });")
        self.tenant.ask(f"POST /v1/jobs/{job}/update", {})
        read_one(1)
        self.tenant.ask("DELETE /v1/functions/hook/1")
        self.tenant.ask(f"POST /v1/jobs/{job}/rollback")
        self.tenant.put_function("hook", acts_v1())
        self.tenant.ask(f"POST /v1/jobs/{job}/update", {"variables": {"unused": "1"}})
        read_one(2)
        self.assertEqual(self.tenant.job(job)["functions"], ["hook@1"])
        self.assertCountEqual([row["by"] for row in drain(self.tenant, job)], ["python", "javascript", "python"])

    def test_the_functions_command(self) -> None:
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (folder / "spin.js").write_text("function spin(row) { while (row.n); return row; }")

        def command(line: str, stdin: str = "") -> str:
            return cofferdam(folder, self.tenant, *line.split(), stdin=stdin)[0]

        self.assertEqual([command("functions upload hook spin.js") for _ in range(2)], ["hook@1\n"] * 2)
        result = json.loads(command("functions call hook --timeout 50ms --memory 64MiB", '{"n": 0}\n{"n": 1}\n'))
        self.assertEqual((result["rows"], result["failures"][0]["kind"]), ([{"n": 0}], "timeout"))
        self.assertIn("javascript", command("functions list"))
        command("functions delete hook@1")
        self.assertEqual(list(self.server.data.glob("tenants/*/functions/hook/1.js")), [])


class NoInterpreter(OwnServerTest):
    def test_the_refusal_says_what_the_operator_must_do(self) -> None:
        self.server.stop()
        self.server.environment["COFFERDAM_CACHE_DIR"] = str(self.server.folder / "empty")
        self.server.start()
        reply = self.tenant.send("POST /v1/functions/hook", b"def f(row): pass", language="python")
        self.assert_refused(reply, 422, "invalid_function", "cofferdam prepare")
