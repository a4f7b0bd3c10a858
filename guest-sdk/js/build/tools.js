import { spawnSync } from "node:child_process";
import { readFileSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const SDK = realpathSync(fileURLToPath(new URL("..", import.meta.url)));

/** A fault in the project, which needs no stack of the build's own. */
export class BuildError extends Error {}

/** @param {string} folder */
export function readManifest(folder) {
  const path = join(folder, "package.json");
  try {
    return JSON.parse(readFileSync(path, "utf8"));
  } catch (error) {
    throw new BuildError(`cannot read ${path}: ${/** @type {Error} */ (error).message}`);
  }
}

const PACKAGES = { jco: "@bytecodealliance/jco", tsc: "typescript" };

/**
 * Runs one of the SDK's pinned tools. Gives what it printed if it failed.
 * @param {keyof typeof PACKAGES} tool
 * @param {string[]} args
 * @param {string} cwd
 */
export function runTool(tool, args, cwd) {
  const folder = join(SDK, "node_modules", PACKAGES[tool]);
  const script = join(folder, readManifest(folder).bin[tool]);
  const { status, stdout, stderr, error } = spawnSync(process.execPath, [script, ...args], { cwd, encoding: "utf8" });
  return status === 0 ? undefined : (error?.message ?? stdout + stderr);
}
