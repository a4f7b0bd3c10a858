// A user's function as the runtime sees it, and the checks that catch a wrong one when it is defined.

import type { DoOptions } from "../api/context.js";
import { SideInput } from "../api/side.js";
import { StateSpec } from "../api/state.js";
import { showBriefly } from "../values/show.js";
import { expectType } from "../wire/type.js";
import { argumentsSeen } from "./parameters.js";

export type FunctionKind = "map" | "filter" | "partition" | "flat-map" | "do" | "combine";

/** An object with the methods of a `DoFn` or of a `CombineFn`. */
export type Hooks = Record<string, any>;

export interface Definition {
  kind: FunctionKind;
  options: DoOptions;
  instantiate(args: unknown): Hooks;
  /** Whether it has `processBatch` in place of `process`. */
  takesBatches?: boolean;
  /** Whether `process` takes the row's fields in order, in place of the row. It then gives one value for each row. */
  takesFields?: boolean;
  /** Whether the function is known never to read its context. */
  ignoresContext?: boolean;
  /** Its stack is where the function was defined. */
  site?: Error;
}

const COMMON = ["doc", "input", "args", "sideInputs"];
const OPTIONS: Record<FunctionKind, string[]> = {
  map: [...COMMON, "key", "output"],
  filter: [...COMMON, "key"],
  partition: [...COMMON, "key"],
  "flat-map": [...COMMON, "key", "output"],
  do: [...COMMON, "key", "output", "outputs", "state", "timers", "version"],
  combine: [...COMMON, "output", "version"],
};
const COMBINE_HOOKS = ["createAccumulator", "addInput", "mergeAccumulators", "extractOutput"];

const definitions = new WeakMap<object, Definition>();

export function definitionOf(value: unknown): Definition | undefined {
  return definitions.get(value as object);
}

export function register<T extends object>(value: T, definition: Definition): T {
  definitions.set(value, definition);
  return value;
}

export function isClass(value: unknown): value is new (args: unknown) => Hooks {
  if (typeof value !== "function" || !value.prototype) return false;
  const hasHook = ["process", "processBatch", ...COMBINE_HOOKS].some((hook) => hook in value.prototype);
  return hasHook || !Object.getOwnPropertyDescriptor(value, "prototype")!.writable;
}

/** `body` is a function, a class or an object. */
export function define(kind: FunctionKind, options: DoOptions, body: unknown): Definition {
  checkOptions(kind, options);
  const takesBatches = kind === "do" && hasOnlyProcessBatch(isClass(body) ? body.prototype : body);
  if (takesBatches) checkBatchOptions(options);
  const ignoresContext = typeof body === "function" && !isClass(body) && argumentsSeen(body) < 2;
  const definition = { kind, options, takesBatches, ignoresContext, site: new Error() };
  const checked = (hooks: Hooks): Hooks => checkHooks(definition, hooks);
  if (isClass(body)) return { ...definition, instantiate: (args) => checked(new body(args)) };
  if (typeof body !== "function" && (typeof body !== "object" || body === null)) {
    throw new TypeError(`expected a function, a class or an object, not ${showBriefly(body)}`);
  }
  const asHooks = kind === "combine" ? gathering : (process: Function) => ({ process });
  const hooks = checked(typeof body === "function" ? asHooks(body) : body);
  return { ...definition, instantiate: () => hooks };
}

/** A CombineFn that keeps every value, so that `reduce` need not be associative. */
function gathering(reduce: Function): Hooks {
  return {
    createAccumulator: () => [],
    addInput: (values: unknown[], value: unknown) => void values.push(value),
    mergeAccumulators: (lists: unknown[][]) => lists.flat(),
    extractOutput: reduce,
  };
}

/** Beside `process`, a method named `processBatch` is the function's own business. */
function hasOnlyProcessBatch(hooks: any): boolean {
  return typeof hooks?.processBatch === "function" && !("process" in hooks);
}

function checkBatchOptions(options: DoOptions): void {
  const refused = (["key", "state", "timers"] as const).find((name) => options[name] !== undefined);
  if (refused) throw new TypeError(`a batch has rows of many keys, so \`processBatch\` cannot go with \`${refused}\``);
}

function checkHooks({ kind, options, takesBatches }: Omit<Definition, "instantiate">, hooks: Hooks): Hooks {
  const process = takesBatches ? "processBatch" : "process";
  const timerHooks = Object.keys(options.timers ?? {}).length > 0 ? ["onTimer"] : [];
  const needed = kind === "combine" ? COMBINE_HOOKS : [process, ...timerHooks];
  const missing = needed.find((name) => typeof hooks[name] !== "function");
  if (missing) throw new TypeError(`this ${kind === "combine" ? "CombineFn" : "DoFn"} needs the method \`${missing}\``);
  return hooks;
}

function checkOptions(kind: FunctionKind, options: DoOptions): void {
  const unknown = Object.keys(options).find((name) => !OPTIONS[kind].includes(name));
  if (unknown) throw new TypeError(`\`${unknown}\` is not an option of a ${kind}; it has ${OPTIONS[kind].join(", ")}`);
  const { input, key, output, args = {}, outputs = {} } = options;
  for (const [name, type] of Object.entries({ input, key })) if (type !== undefined) expectType(type, `\`${name}\``);
  for (const [name, type] of Object.entries(args)) expectType(type, `the argument \`${name}\``);
  for (const [name, type] of Object.entries({ output, ...outputs })) {
    if (type !== undefined && typeof type !== "function") expectType(type, `\`${name}\``);
  }
  expectAll(options.sideInputs, (value) => value instanceof SideInput, "a side input, such as side.list(…)");
  expectAll(options.state, (value) => value instanceof StateSpec, "state, such as state.value(…)");
  expectAll(options.timers, (value) => value === "event" || value === "processing", `"event" or "processing"`);
}

function expectAll(entries: object = {}, isRight: (value: unknown) => boolean, expected: string): void {
  for (const [name, value] of Object.entries(entries)) {
    if (!isRight(value)) throw new TypeError(`\`${name}\` must be ${expected}, not ${showBriefly(value)}`);
  }
}
