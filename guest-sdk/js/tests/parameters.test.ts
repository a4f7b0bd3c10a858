import assert from "node:assert/strict";
import { test } from "node:test";
import { argumentsSeen } from "../src/runtime/parameters.js";

const seenBy = (code: string) => argumentsSeen(new Function(`return ${code}`)());

test("a function is taken to ignore its context only if its text shows that", () => {
  const plain = ["() => 1", "row => row", "({ a, b: c }) => a", "function* f([a, b],) {}", "(row, { emit }) => 1"];
  assert.deepEqual(plain.map(seenBy), [0, 1, 1, 1, 2]);
  for (const code of [
    "(row, context = {}) => 1",
    "(...all) => 1",
    "({ a = 1 }, context) => 1",
    "(row /* ) => */, context) => 1",
    "function (row) { return arguments[1]; }",
    "function (row) { return eval(row); }",
    "((row, context) => 1).bind(null)",
    "new Proxy((row) => 1, {})",
  ]) {
    assert.equal(seenBy(code), Infinity, code);
  }
});
