// The QuickJS that components are made from: that of componentize-qjs, with the SDK's native code linked into it,
// and changed so that builds are reproducible.
//
// A component is a snapshot of the engine's memory. As the engine starts, it seeds its hash tables and its random
// numbers from WASI's clocks and `insecure-seed`, and componentize-qjs has no option to fix those. So each of these
// imports gets a wrapper, which gives zero until the engine has started. A module's top level then sees the real time.

import { createHash, randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { link, NATIVE_TEXT } from "./link.js";
import { SDK } from "./tools.js";

/** The default engine of `componentize({sync: true})`. It changes with the version of componentize-qjs. */
const ORIGINAL = { bytes: 1_431_857, sha256: "1781cbe19b0426a008e0d8d1d13e5d3389d6675f4f0ec6bb6cb2d52213b8b97d" };
const WASM_MAGIC = Buffer.from("\0asm\x01\0\0\0");

/** @param {Uint8Array} bytes */
const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");

/** The changed engine. It is kept beside the tools, since making it takes longer than a build. */
export async function engine() {
  const sources = [new URL(import.meta.url), new URL("link.js", import.meta.url), NATIVE_TEXT];
  const digest = sha256(Buffer.concat(sources.map((source) => readFileSync(source))));
  const path = join(SDK, "node_modules", ".cache", `quickjs-${digest}.wasm`);
  if (!existsSync(path)) {
    const unfinished = `${path}.${randomUUID()}`;
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(unfinished, await changed(originalEngine()));
    renameSync(unfinished, path);
  }
  return readFileSync(path);
}

/** componentize-qjs ships its engines only inside its native addon. */
function originalEngine() {
  const require = createRequire(import.meta.url);
  require("componentize-qjs");
  const addon = readFileSync(Object.keys(require.cache).find((path) => /componentize-qjs.*\.node$/.test(path)) ?? "");
  for (let at = addon.indexOf(WASM_MAGIC); at >= 0; at = addon.indexOf(WASM_MAGIC, at + 1)) {
    const module = addon.subarray(at, at + ORIGINAL.bytes);
    if (sha256(module) === ORIGINAL.sha256) return module;
  }
  throw new Error("componentize-qjs does not hold the engine that this SDK pins");
}

/** @param {Uint8Array} original */
async function changed(original) {
  const { default: binaryen } = await import("binaryen");
  const module = binaryen.readBinary(original);
  const { i32, i64, local, global } = module;
  const { prologue, withRoom } = link(binaryen, module);
  module.addGlobal("started", binaryen.i32, true, i32.const(0));

  const functions = Array.from({ length: module.getNumFunctions() }, (_, at) => module.getFunctionByIndex(at));
  for (const { name, module: from, base, params, results } of functions.map(binaryen.getFunctionInfo)) {
    if (!from || !base || !/^wasi:(clocks\/.* now|random\/.* insecure-seed)$/.test(`${from} ${base}`)) continue;
    // An import returns one number, or else writes 16 bytes at the address that it is given.
    const takesAddress = params === binaryen.i32;
    const address = () => local.get(0, binaryen.i32);
    const zero = () => i64.const(0n);
    const real = module.call(`real-${name}`, takesAddress ? [address()] : [], results);
    const fixed = takesAddress
      ? module.block(null, [i64.store(0, 8, address(), zero()), i64.store(8, 8, address(), zero())])
      : zero();
    module.removeFunction(name);
    module.addFunctionImport(`real-${name}`, from, base, params, results);
    // Whatever is seeded after the start is seeded during the build too, so only the clocks ever tell the truth.
    const body = base === "now" ? module.if(global.get("started", binaryen.i32), real, fixed) : fixed;
    module.addFunction(name, params, results, [], body);
  }

  const initialize = binaryen.getExportInfo(module.getExport("wit_dylib_initialize")).value;
  const start = module.block(null, [
    ...prologue,
    module.call(initialize, [local.get(0, binaryen.i32)], binaryen.none),
    global.set("started", i32.const(1)),
  ]);
  module.addFunction("start-engine", binaryen.i32, binaryen.none, [], start);
  module.removeExport("wit_dylib_initialize");
  module.addFunctionExport("start-engine", "wit_dylib_initialize");
  return withRoom(module.emitBinary());
}
