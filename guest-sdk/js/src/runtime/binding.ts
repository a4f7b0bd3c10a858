// Fits a function to the pipeline that uses it.

import type { DoOptions, OutputOption } from "../api/context.js";
import * as t from "../api/t.js";
import { coercer } from "../wire/coerce.js";
import { type AbiType, expectType, type Field, StructType, Type, typeFromAbi } from "../wire/type.js";
import type { Definition } from "./definition.js";

export interface Config {
  function: string;
  args?: Record<string, unknown>;
  input: AbiType;
  /** The type of the one value that the pipeline gives the function, if it has `inputs: {element: FIELD}`. */
  element?: AbiType;
  partitions?: number;
  tags?: string[];
}

export interface Binding extends Definition {
  args: unknown;
  partitions: number | undefined;
  input: Type;
  /** For open rows that pass through: converts the fields that the function declared, which the host cannot. */
  refine: ((row: object) => object) | undefined;
  key: Type | undefined;
  /** By tag, with the main output first. */
  outputs: Map<string, Type>;
}

/** Changes with the encoding of accumulators and state. */
const ENCODING = "js-1";

const entries = <T>(record: Record<string, T> = {}): [string, T][] => Object.entries(record);

export const isStateful = ({ state, timers }: DoOptions): boolean => entries(state).length + entries(timers).length > 0;

export function bind(definition: Definition, config: Config): Binding {
  const { options } = definition;
  const input = inputType(definition, config);
  const resolve = (option: OutputOption): Type => {
    if (typeof option !== "function") return option;
    if (input.kind === "any") return t.any;
    if (input instanceof StructType) return expectType(option(input), "what `output` returns");
    throw new TypeError(`its output follows from its input's fields, but the input is ${input.kind}`);
  };
  const main = resolve(mainOutput(definition));
  const listed = definition.kind === "do" ? (config.tags ?? []).map((tag): Field => [tag, main]) : [];
  const tagged = options.outputs ? entries(options.outputs).map(([tag, type]): Field => [tag, resolve(type)]) : listed;
  const outputs = new Map([["", main], ...tagged]);
  const key = options.key ?? (isStateful(options) ? t.any : undefined);
  const fit = options.input?.passesThrough && input.kind === "any" ? coercer(options.input, "the row") : undefined;
  const refine = fit && ((row: object) => Object.assign(row, fit(row)));
  const args = readArgs(options, config.args);
  return { ...definition, args, partitions: config.partitions, input, refine, key, outputs };
}

function mainOutput({ kind, options }: Definition): OutputOption {
  return kind === "filter" ? t.bool : (options.output ?? t.any);
}

function inputType({ kind, options: { input } }: Definition, { input: offered, element }: Config): Type {
  if (!input) return typeFromAbi(element ?? offered, "plain");
  if (!input.passesThrough) return input;
  if (offered.type === "any" && kind !== "combine") return t.any;
  if (offered.type !== "struct") throw new TypeError(`it passes fields through, but its input is ${offered.type}`);
  const all = typeFromAbi(offered, "exact");
  return all.with({ fields: [...new Map([...all.fields, ...input.fields])] });
}

function readArgs({ args: declared }: DoOptions, given: Record<string, unknown> = {}): unknown {
  if (!declared) return given;
  const read = ([name, type]: Field): unknown => {
    if (!Object.hasOwn(given, name) && !type.isNullable) throw new TypeError(`the argument \`${name}\` is missing`);
    return coercer(type, `the argument \`${name}\``)(Object.hasOwn(given, name) ? given[name] : null);
  };
  return Object.fromEntries(entries(declared).map((field) => [field[0], read(field)]));
}

export function abilitiesOf({
  kind,
  options,
  takesBatches,
  ignoresContext,
}: Omit<Definition, "instantiate">): string[] {
  const abilities = kind === "combine" || ignoresContext ? [] : ["timestamps", "windows", "panes"];
  if (kind === "do") abilities.push("set-timestamps");
  if (takesBatches) abilities.push("batches");
  if (options.key || isStateful(options)) abilities.push("keys");
  if (entries(options.sideInputs).length > 0) abilities.push("side-inputs");
  return isStateful(options) ? [...abilities, "state"] : abilities;
}

/** A function's entry in the reply to `describe`. */
export function describeFunction(definition: Definition): object {
  const { kind, options } = definition;
  const outputs = [["", mainOutput(definition)], ...entries(options.outputs)];
  const abilities = abilitiesOf(definition);
  return {
    kind,
    doc: options.doc,
    args: options.args && Object.keys(options.args).map((name) => ({ name })),
    // `cofferdam call` offers a function what it lists here, and to pass fields through it needs the whole row.
    input: options.input?.passesThrough ? undefined : options.input,
    outputs: outputs.filter(([, type]) => type instanceof Type).map(([tag, type]) => ({ tag, type })),
    abilities,
    requires: abilities.filter((ability) => ["batches", "keys", "side-inputs", "state"].includes(ability)),
  };
}

/** The reply to `bind`. */
export function describeBinding(binding: Binding): object {
  const { sideInputs, state, timers, version = "" } = binding.options;
  const fingerprint = `${ENCODING}/${version}`;
  return {
    input: binding.input,
    key: binding.key,
    outputs: [...binding.outputs].map(([tag, type]) => ({ tag, type })),
    side_inputs: entries(sideInputs).map(([name, { view, type }]) => ({
      name,
      view,
      type,
      ...((view === "dict" || view === "multimap") && { can_look_up: true }),
    })),
    state: entries(state).map(([name, { shape }]) => ({ name, fingerprint: `${fingerprint}/${digest(shape)}` })),
    timers: entries(timers).map(([name, domain]) => ({ name, domain })),
    abilities: abilitiesOf(binding),
    fingerprint,
  };
}

/** The 64-bit FNV-1a hash of a value's JSON. */
function digest(value: unknown): string {
  const step = (hash: bigint, character: string): bigint =>
    BigInt.asUintN(64, (hash ^ BigInt(character.codePointAt(0)!)) * 0x100000001b3n);
  return [...JSON.stringify(value)].reduce(step, 0xcbf29ce484222325n).toString(16);
}
