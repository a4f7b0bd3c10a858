// Joins a project, its packages and the SDK into one JavaScript module.

import { isBuiltin } from "node:module";
import { join } from "node:path";
import { build, formatMessages } from "esbuild";
import { placesOf } from "./places.js";
import { BuildError, SDK } from "./tools.js";

export const BUNDLE_NAME = "cofferdam-bundle.js";
/** Stands on both sides of what the module's top level threw, so that it can be found in jco's output. */
export const LOAD_FAILURE = "<load-failure>";

/** @param {import("./project.js").Project} project */
function entryCode({ entry, about }) {
  return `
    import "./sandbox/globals.ts";
    import { component } from "./sandbox/component.ts";
    import { failureOf } from "./runtime/failure.ts";
    let loaded;
    try {
      loaded = component(require(${JSON.stringify(entry)}), ${JSON.stringify(about)});
    } catch (thrown) {
      const failure = failureOf(thrown);
      const text = [failure.message, ...(failure.stack?.split("\\n") ?? [])].join("\\n    ");
      throw new Error("${LOAD_FAILURE}" + encodeURI(text) + "${LOAD_FAILURE}");
    }
    export const guest = loaded;`;
}

/**
 * esbuild's advice is about flags that a user cannot set.
 * @param {import("esbuild").Message} message
 */
function withAdvice(message) {
  const [, path] = /^Could not resolve "([^.].*)"/.exec(message.text) ?? [];
  if (!path) return message;
  const advice = isBuiltin(path) ? "Node's own modules do not exist in the sandbox." : "Has `npm install` been run?";
  return { ...message, notes: [{ text: advice, location: null }] };
}

/** @param {import("./project.js").Project} project */
export async function bundle(project) {
  const built = await build({
    stdin: { contents: entryCode(project), resolveDir: join(SDK, "src"), sourcefile: join(SDK, "src", "entry.js") },
    absWorkingDir: project.folder,
    outfile: BUNDLE_NAME,
    write: false,
    bundle: true,
    format: "esm",
    target: "es2024",
    supported: { "top-level-await": false },
    // A package's build for browsers is the one that does without Node's modules.
    platform: "browser",
    alias: { cofferdam: join(SDK, "src", "index.ts") },
    external: ["cofferdam:*"],
    define: { "process.env.NODE_ENV": '"production"', global: "globalThis" },
    // A dead letter names its error's class, which the bundler would otherwise rename on a clash.
    keepNames: true,
    sourcemap: "external",
    sourcesContent: false,
    // The table of places will stand on this first line.
    banner: { js: "//" },
    logLevel: "silent",
  }).catch(async (/** @type {import("esbuild").BuildFailure} */ failure) => {
    if (!failure.errors) throw failure;
    const messages = await formatMessages(failure.errors.map(withAdvice), { kind: "error" });
    throw new BuildError(`the project does not compile\n\n${messages.join("")}`);
  });
  for (const warning of await formatMessages(built.warnings, { kind: "warning" })) process.stderr.write(warning);
  const output = (/** @type {string} */ ending) =>
    built.outputFiles.find(({ path }) => path.endsWith(ending))?.text ?? "";
  const places = { bundle: BUNDLE_NAME, ...placesOf(JSON.parse(output(".map")), project.folder) };
  return `const COFFERDAM_PLACES = ${JSON.stringify(places)}; ${output(".js")}`;
}
