import assert from "node:assert/strict";
import { test } from "node:test";
import { compileExpression } from "../inline/expression.js";
import { readRequest } from "../inline/request.js";
import { Script } from "../inline/script.js";
import type { AbiType } from "../src/wire/type.js";

/** Evaluates an expression on an open row, and on the same row with a type. The two must agree. */
function evaluate(expression: string, row: object): unknown {
  const request = readRequest({ expression });
  const fields = Object.keys(row).map((name): AbiType => ({ name, type: "any" }));
  const types: AbiType[] = [{ type: "any" }, { type: "struct", fields }];
  const [open, typed] = types.map((type) => {
    try {
      const [fn, { fields }] = compileExpression(new Script(request), type, request);
      return fields ? fn(...fields.map(({ name }) => Reflect.get(row, name!))) : fn(row);
    } catch (thrown) {
      return (thrown as Error).name;
    }
  });
  assert.deepEqual(open, typed, expression);
  return open;
}

test("a missing field is missing whatever its name", () => {
  for (const name of [
    "plain",
    "Date",
    "Symbol",
    "escape",
    "performance",
    "constructor",
    "valueOf",
    "arguments",
    "args",
  ]) {
    assert.equal(evaluate(`${name} != null`, { [name]: null }), false, name);
    assert.equal(evaluate(`${name} != null`, { other: 1 }), "ReferenceError", name);
    assert.equal(evaluate(`typeof ${name}`, { other: 1 }), "undefined", name);
  }
  assert.deepEqual(evaluate("[Symbol.split('.'), Symbol.length]", { Symbol: "a.b" }), [["a", "b"], 3]);
  assert.equal(evaluate("Symbol.length", {}), "ReferenceError");
});

test("a global is used where only it makes sense", () => {
  const cases: [string, unknown][] = [
    ["Math.max(1, 2) + Number('3') + Math.PI * 0", 5],
    ["new Date(5).getTime() + Date.UTC(1970)", 5],
    ["['1', ''].filter(Boolean).map(Number).concat(Array.from('2', Number))", [1, 2]],
    ["[] instanceof Array && [].constructor === Array", true],
    ["`Date ${Number('1')}` + 'Date' + /Date/.source // Date", "Date 1DateDate"],
    ["(() => { const { abs } = Math; return abs(-1) })()", 1],
    ["(() => { const escape = (text) => text + '!'; return escape('a b') })()", "a b!"],
    ["({ Date: new Date(0).getTime() })", { Date: 0 }],
  ];
  for (const [expression, expected] of cases) {
    assert.deepEqual(evaluate(expression, {}), expected, expression);
    assert.deepEqual(evaluate(expression, { Math: 0, Number: 0, Date: 0, Array: 0 }), expected, expression);
  }
});

test("one name can be both", () => {
  assert.equal(evaluate("new Date(Date).getUTCFullYear()", { Date: "2026-03-04" }), 2026);
  assert.equal(evaluate("Date ? new Date(Date) : null", {}), "ReferenceError");
});
