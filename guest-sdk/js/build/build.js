// Builds a project into a component: node build/build.js PROJECT_DIR OUTPUT.wasm

import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { bundle, BUNDLE_NAME, LOAD_FAILURE } from "./bundle.js";
import { refreshLibrary } from "./library.js";
import { readProject } from "./project.js";
import { BuildError, runTool, SDK } from "./tools.js";

/**
 * Runs the bundle's top level in QuickJS, and saves the engine's memory as a component.
 * @param {string} code
 * @param {string} output
 */
function componentize(code, output) {
  const folder = mkdtempSync(join(tmpdir(), "cofferdam-js-"));
  try {
    writeFileSync(join(folder, BUNDLE_NAME), code);
    mkdirSync(dirname(output), { recursive: true });
    const world = ["--wit", join(SDK, "wit"), "--world-name", "functions"];
    const backend = ["--backend", "qjs", "--backend-qjs-disable-async"];
    const failure = runTool("jco", ["componentize", BUNDLE_NAME, ...world, ...backend, "--out", output], folder);
    if (failure === undefined) return;
    const thrown = failure.split(LOAD_FAILURE)[1];
    throw new BuildError(thrown ? `the module failed as it loaded: ${decodeURI(thrown)}` : `jco failed:\n${failure}`);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

const [folder, output, ...extra] = process.argv.slice(2);
if (!folder || !output || extra.length > 0) {
  console.error("usage: node build.js PROJECT_DIR OUTPUT.wasm");
  process.exit(2);
}
try {
  const project = readProject(folder);
  if (project.usesLibrary) refreshLibrary(project.folder);
  componentize(await bundle(project), resolve(output));
} catch (error) {
  if (!(error instanceof BuildError)) throw error;
  console.error(`error: ${error.message.trimEnd()}`);
  process.exitCode = 1;
}
