import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { build, cofferdam, project, SDK } from "./sandbox.js";

test("native.wat is that of the C files; if not, run `npm run native`", async () => {
  const { NATIVE_TEXT, nativeHeading } = await import(pathToFileURL(join(SDK, "build/link.js")).href);
  assert.ok(readFileSync(NATIVE_TEXT, "utf8").startsWith(nativeHeading()));
});

test("the native code gives what JavaScript alone gives", () => {
  const source = readFileSync(join(SDK, "tests/native-probe.js"), "utf8").replaceAll('"../', `"${SDK}/`);
  const probe = build(project({ "index.js": source }));
  const rows = ["columns", "cbor", "objects", "strings", "leaks"].map((of) => JSON.stringify({ of }));
  const { lines, stderr } = cofferdam(["call", probe, "faults", "--timeout=60s", "--memory=12MiB"], rows.join("\n"));
  assert.deepEqual([stderr, ...lines], ["", "[]", "[]", "[]", "[]", "[]"]);
});
