import assert from "node:assert/strict";
import { test } from "node:test";
import { parseOrder } from "./index.js";

test("a quantity must be a number", () => {
  assert.deepEqual(parseOrder({ item: "tea", quantity: "2" }), { item: "tea", quantity: 2 });
  assert.throws(() => parseOrder({ item: "tea", quantity: "two" }), RangeError);
});
