// Builds real components and runs them in the binary that the variable COFFERDAM names.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

export const SDK = process.env.COFFERDAM_SDK!;
const scratch = mkdtempSync(join(tmpdir(), "cofferdam-js-sandbox-"));
process.on("exit", () => rmSync(scratch, { recursive: true }));

export function project(files: Record<string, string>): string {
  const folder = mkdtempSync(join(scratch, "project-"));
  for (const [name, text] of Object.entries({ "package.json": "{}", ...files })) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  return folder;
}

export function node(cwd: string, ...args: string[]) {
  // A test runner that finds this variable takes itself for a child of ours.
  return spawnSync(process.execPath, args, {
    cwd,
    encoding: "utf8",
    env: { ...process.env, NODE_TEST_CONTEXT: undefined },
  });
}

export const tryBuild = (folder: string, output = "out.wasm") =>
  node(folder, join(SDK, "build", "build.js"), ".", output);

export function build(folder: string, output = join(project({}), "out.wasm")): string {
  const { status, stderr } = tryBuild(folder, output);
  assert.equal(status, 0, stderr);
  return output;
}

export function cofferdam(args: string[], input = "") {
  assert.ok(process.env.COFFERDAM, "set COFFERDAM to the path of the cofferdam binary");
  const { stdout, stderr, error } = spawnSync(process.env.COFFERDAM, args, { input, encoding: "utf8" });
  assert.ifError(error);
  return { lines: stdout.split("\n").filter(Boolean), stderr: stderr.trimEnd() };
}
