import { existsSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { BuildError, readManifest, SDK } from "./tools.js";

const DEFAULT_ENTRIES = ["index.ts", "index.js", "src/index.ts", "src/index.js"];

/** @typedef {ReturnType<typeof readProject>} Project */

/** @param {string} path */
export function readProject(path) {
  const { name, version, license, main, dependencies, devDependencies } = readManifest(path);
  const folder = realpathSync(path);
  /** @type {string[]} */
  const candidates = main ? [main] : DEFAULT_ENTRIES;
  const entry = candidates.map((file) => join(folder, file)).find((file) => existsSync(file));
  if (!entry) throw new BuildError(`${folder} has no ${candidates.join(" or ")}; set "main" in its package.json`);
  const text = (/** @type {unknown} */ value) => (typeof value === "string" ? value : undefined);
  const sdk = `javascript ${readManifest(SDK).version}`;
  return {
    folder,
    entry,
    about: { name: text(name), version: text(version), license: text(license), sdk },
    usesLibrary: "cofferdam" in { ...dependencies, ...devDependencies },
  };
}
