import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { build, cofferdam, project, SDK } from "./sandbox.js";

const from = (path: string) => JSON.stringify(join(SDK, path));

// A reply to `bind` holds more than a host prints. This function gets it from the interpreter, in the real engine.
const probe = build(
  project({
    "index.js": `
      import { map } from "cofferdam";
      import * as interpreter from ${from("inline/index.ts")};
      import { createGuest } from ${from("src/runtime/guest.ts")};
      import { documentPart, Parts } from ${from("src/wire/parts.ts")};
      export const bind = map((config) => {
        const reply = createGuest(interpreter).call("bind", [documentPart("config", config)]);
        return new Parts(reply).document(reply[0].label);
      });`,
  }),
);

const fields = ["a", "b", "length", "class", "é"].map((name) => ({ name, type: "int32", nullable: true }));

function bind(kind: string, args: object) {
  const config = {
    function: kind,
    input: { type: "struct", fields },
    args: { filename: "job.yaml", line: 10, ...args },
  };
  return JSON.parse(cofferdam(["call", probe, "bind"], JSON.stringify(config)).lines[0]!);
}

test("an expression asks for only the fields that it names", () => {
  const wanted = (expression: string) => bind("map", { expression }).input.fields.map((field: any) => field.name);
  assert.deepEqual(wanted("'b'.length + a + [...é]"), ["a", "é"]);
  assert.deepEqual(wanted("`it's ${b}'`"), ["b"]);
  assert.deepEqual(wanted("({ class: 1 })"), []);
  assert.deepEqual(bind("map", { expression: "class" }).outputs, [
    { tag: "", type: { type: "int32", nullable: true } },
  ]);
});

test("a DoFn's abilities come with its binding", () => {
  const callable = `const { doFn, side, state } = cofferdam
    doFn({ state: { n: state.value() }, sideInputs: { all: side.list() } }, (row, context) => {})`;
  const { abilities, state, side_inputs } = bind("do", { callable });
  assert.deepEqual(abilities, ["timestamps", "windows", "panes", "set-timestamps", "keys", "side-inputs", "state"]);
  assert.deepEqual([state[0].name, side_inputs[0].view], ["n", "list"]);
  assert.deepEqual(bind("map", { callable: "(row, args) => 1" }).abilities, []);
});

test("code that does not compile fails with its line", () => {
  const faults: [object, number, string][] = [
    [{ expression: "a +\n* b" }, 11, "unexpected token in expression: '*'"],
    [{ expression: "(a" }, 10, "unexpected end of the code"],
    [{ expression: "aa", check_names: true }, 10, "there is no field `aa`; the row has a, b, length, class, é"],
    [{ callable: "const k = 1;\nfunction (x) {\n  return x +* k\n}" }, 12, "unexpected token in expression: '*'"],
    [{ callable: "let = = 1\nx => x\n" }, 10, "unexpected token in expression: '='"],
    [{ callable: "x => {\n  const a = 1\n  return /(/\n}" }, 12, "expecting ')'"],
    [{ callable: "const a = 1\nconst b = missing\nx => x" }, 11, "missing is not defined"],
    [{ callable: "\n42" }, 10, "expected a function, a class or an object, not 42"],
    [{ callable: "if (true) {}" }, 10, "a `callable` must end with a function, a class or an object"],
    [{ callable: "cofferdam.filter(() => true)" }, 10, "the code gives a filter function, and a map is needed here"],
    [{ source: "function f() {}", name: "g" }, 10, "job.yaml does not define `g`"],
    [{ source: "\nfunction f( {}", name: "f" }, 11, "unexpected end of the code"],
    [
      { source: "\nexport function f() {}", name: "f" },
      11,
      "inline code cannot import or export; it has the SDK as `cofferdam`, and a project can use packages",
    ],
  ];
  for (const [args, line, message] of faults) {
    const failure = bind("map", args);
    assert.deepEqual([failure.line, failure.message], [line, message], JSON.stringify(args));
  }
  assert.equal(bind("map", {}).message, "give exactly one of `expression`, `callable` and `source`");
});
