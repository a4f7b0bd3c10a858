// Links the SDK's native code into the engine.
//
// Both are position-independent modules. The native code's data goes behind the engine's, and its function pointers
// behind the engine's part of the table. What it imports from `quickjs` are the engine's functions, and what it exports
// takes the place of the engine's function of that name.

import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { SDK } from "./tools.js";

export const NATIVE = join(SDK, "native");
export const NATIVE_TEXT = join(NATIVE, "native.wat");

/** The engine has no names, so these are positions among the functions that it defines. `engine.js` pins its digest. */
const FUNCTIONS = {
  register_bindings: 171,
  js_free_rt: 589,
  js_malloc: 592,
  js_realloc: 595,
  JS_CallInternal: 612,
  js_free_value_rt: 614,
  JS_NewCFunction3: 629,
  JS_NewObjectFromShape: 631,
  JS_DefineProperty: 634,
  js_free_shape0: 637,
  JS_NewAtomLen: 704,
  JS_NewStringLen: 706,
  JS_FreeAtom: 713,
  JS_ToStringInternal: 721,
  JS_NewObjectClass: 726,
  JS_ValueToAtomInternal: 765,
  JS_NewBigInt64: 803,
  map_hash_key: 1036,
  js_string_indexOf: 1344,
  js_string_split: 1349,
};
/** What the engine's `dylink.0` section asks for. Its data is aligned to 16 bytes, and so is the native code's. */
const ENGINE_BYTES = 146_016;
const ENGINE_POINTERS = 725;
/** Binaryen's names for what the engine imports. */
const MEMORY = "mimport$0";
const TABLE = "timport$0";
const STACK_POINTER = "gimport$0";
const MEMORY_BASE = "gimport$1";
const TABLE_BASE = "gimport$2";

export const nativeSources = () =>
  readdirSync(NATIVE)
    .filter((name) => /\.[ch]$/.test(name))
    .sort();

/** The first line of `native.wat`, by which a test can tell that it is out of date. */
export function nativeHeading() {
  const hash = createHash("sha256");
  for (const name of nativeSources()) hash.update(readFileSync(join(NATIVE, name)));
  return `;; Made by \`npm run native\` from the C files beside it, whose digest was ${hash.digest("hex")}.\n`;
}

/**
 * The native code, with the engine's names for all that they share. The engine calls a wrapper under its own function's
 * name, so only the originals of the wrapped functions keep their names from C.
 */
function renamedText() {
  // Binaryen gives a segment's data only if its offset is a constant.
  const text = readFileSync(NATIVE_TEXT, "utf8").replace(/(?<=^\(data \S+ )\(.*?\)/m, "(i32.const 0)");
  const names = new Map([["__stack_pointer", STACK_POINTER]]);
  const wrapped = new Map();
  for (const [name, position] of Object.entries(FUNCTIONS)) {
    const isWrapped = text.includes(`(export "${name}"`);
    names.set(isWrapped ? `wrap_${name}` : name, String(position));
    if (isWrapped) wrapped.set(name, String(position));
  }
  return { text: text.replace(/(?<=\$)[\w$]+/g, (name) => names.get(name) ?? name), wrapped };
}

/**
 * Adds the native code to `engine`. Gives the instructions that must run before the engine starts, and a function that
 * makes the emitted module ask for the room that it now needs.
 * @param {typeof import("binaryen").default} binaryen
 * @param {import("binaryen").default.Module} engine
 */
export function link(binaryen, engine) {
  const { i32, global } = engine;
  const { text, wrapped } = renamedText();
  const native = binaryen.parseText(text);

  for (const [name, position] of wrapped) {
    const { params, results, vars, body } = binaryen.getFunctionInfo(engine.getFunction(position));
    engine.addFunction(name, params, results, vars, body);
    engine.removeFunction(position);
  }
  for (let at = 0; at < native.getNumFunctions(); at++) {
    const { name, base, params, results, vars, body } = binaryen.getFunctionInfo(native.getFunctionByIndex(at));
    if (!base) engine.addFunction(name, params, results, vars, engine.copyExpression(body));
  }

  const dataStart = () => i32.add(global.get(MEMORY_BASE, binaryen.i32), i32.const(ENGINE_BYTES));
  const tableStart = () => i32.add(global.get(TABLE_BASE, binaryen.i32), i32.const(ENGINE_POINTERS));
  engine.addGlobal("__memory_base", binaryen.i32, false, dataStart());
  engine.addGlobal("__table_base", binaryen.i32, false, tableStart());
  const pointers = binaryen.getElementSegmentInfo(native.getElementSegmentByIndex(0)).data;
  engine.addActiveElementSegment(TABLE, "native", pointers, tableStart());
  // Binaryen's API cannot add a data segment, and nearly all of the data is zeros.
  const data = [...dataOf(native)];
  const stores = data.flatMap((byte, at) => (byte ? [i32.store8(at, 1, dataStart(), i32.const(byte), MEMORY)] : []));
  return {
    prologue: [...stores, engine.call("__wasm_apply_data_relocs", [], binaryen.none)],
    withRoom: (/** @type {Uint8Array} */ wasm) =>
      withSizes(wasm, ENGINE_BYTES + data.length, ENGINE_POINTERS + pointers.length),
  };
}

/** Binaryen's declarations lack this method. @param {any} module */
function dataOf(module) {
  return new Uint8Array(module.getDataSegmentInfo(module.getDataSegmentByIndex(0)).data);
}

/**
 * The module starts with its `dylink.0` section. The sizes in that are LEB128 numbers, of three bytes and of two.
 * @param {Uint8Array} wasm
 * @param {number} bytes
 * @param {number} pointers
 */
function withSizes(wasm, bytes, pointers) {
  const start = Buffer.from(wasm.subarray(0, 32)).indexOf("dylink.0") + "dylink.0".length + 2;
  wasm.set([bytes | 0x80, (bytes >> 7) | 0x80, bytes >> 14], start);
  wasm.set([pointers | 0x80, pointers >> 7], start + 4);
  return wasm;
}
