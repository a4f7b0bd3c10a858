// The copy of the SDK that a project's editor and tests use. The component never does.

import { lstatSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { BuildError, readManifest, runTool, SDK } from "./tools.js";

/** @param {string} project */
export function refreshLibrary(project) {
  const library = join(project, ".cofferdam", "sdk");
  rmSync(library, { recursive: true, force: true });
  const failure = runTool("tsc", ["--project", join(SDK, "build", "tsconfig.library.json"), "--outDir", library], SDK);
  if (failure !== undefined) throw new BuildError(`tsc failed on the SDK:\n${failure}`);
  const { name, version, license, type } = readManifest(SDK);
  const exports = { ".": "./index.js", "./testing": "./testing/index.js" };
  writeFileSync(join(library, "package.json"), JSON.stringify({ name, version, license, type, exports }, null, 2));

  // `npm install` would make the same link, but a project with no other package need not run it.
  const link = join(project, "node_modules", name);
  if (lstatSync(link, { throwIfNoEntry: false })) return;
  mkdirSync(join(project, "node_modules"), { recursive: true });
  symlinkSync(join("..", ".cofferdam", "sdk"), link, "junction");
}
