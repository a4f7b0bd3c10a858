// Makes a function of the SDK's from a request.

import type { DoOptions } from "../src/api/context.js";
import * as t from "../src/api/t.js";
import type { Config } from "../src/runtime/binding.js";
import { define, type Definition, definitionOf, type FunctionKind, isClass } from "../src/runtime/definition.js";
import { argumentsSeen } from "../src/runtime/parameters.js";
import { type AbiType, type Form, typeFromAbi } from "../src/wire/type.js";
import { loadCallable, loadNamed } from "./callable.js";
import { compileExpression, compileReduction, isFreeName } from "./expression.js";
import type { Request } from "./request.js";
import { Script } from "./script.js";

type Row = Record<string, unknown>;

const givesOneValue = (kind: FunctionKind): boolean => ["map", "filter", "partition"].includes(kind);

/** The kinds that Beam YAML has get its values. The others often hand whole rows on, which must keep their types. */
const formFor = (kind: FunctionKind): Form => (givesOneValue(kind) ? "beam" : "plain");

export function definitionFor(kind: FunctionKind, request: Request, config: Config): Definition {
  const script = new Script(request);
  const definition =
    request.style === "expression"
      ? ofExpression(kind, request, rowOfExpression(config), script)
      : ofValue(kind, request, config.element ?? config.input, script);
  const output = request.outputType ? { output: typeFromAbi(request.outputType, "plain") } : {};
  return { ...definition, options: { ...definition.options, ...output }, site: script.site() };
}

/** An expression knows the value of `inputs: {element: FIELD}` as `element`. Typed rows already have that field. */
function rowOfExpression({ input, element }: Config): AbiType {
  return element && !input.fields ? { type: "struct", fields: [{ ...element, name: "element" }] } : input;
}

function ofExpression(kind: FunctionKind, request: Request, row: AbiType, script: Script): Definition {
  const { args, outputType } = request;
  if (kind === "combine") return define(kind, { input: typeFromAbi(row, "plain") }, compileReduction(script, args));
  const copy = kind === "map" && fieldCopy(script.code.trim(), row, outputType ? "plain" : "exact");
  if (copy) return define(kind, ...copy);
  const [fn, input] = compileExpression(script, row, request);
  const options = { input: typeFromAbi(input, formFor(kind)) };
  const takesFields = Boolean(input.fields) && givesOneValue(kind);
  const process = takesFields || !input.fields ? fn : (item: Row) => fn(...fieldsOf(item, input));
  return { ...define(kind, options, process), takesFields, ignoresContext: true };
}

const fieldsOf = (item: Row, { fields = [] }: AbiType): unknown[] => fields.map(({ name }) => item[name!]);

/** An expression that is only a field's name gives that field as it is, even if no variable could have the name. */
function fieldCopy(name: string, row: AbiType, form: Form): [DoOptions, Function] | undefined {
  const field = row.fields?.find((field) => field.name === name);
  if (field) {
    const input = typeFromAbi({ ...row, fields: [field] }, form);
    return [{ input, output: input.child(0) }, (picked: Row) => picked[name]];
  }
  if (row.type !== "any" || form !== "exact" || !isFreeName(name)) return undefined;
  const pick = (open: unknown): unknown => {
    if (open instanceof Map && open.has(name)) return open.get(name);
    throw new ReferenceError(`${name} is not defined`);
  };
  return [{ input: t.exactAny, output: t.exactAny }, pick];
}

function ofValue(kind: FunctionKind, { style, name, spread, args }: Request, row: AbiType, script: Script): Definition {
  const value = style === "source" ? loadNamed(script, name) : loadCallable(script);
  const defined = definitionOf(value);
  if (defined) {
    const suits = defined.kind === kind || (kind === "do" && ["map", "flat-map"].includes(defined.kind));
    if (!suits) throw new TypeError(`the code gives a ${defined.kind} function, and a ${kind} is needed here`);
    return defined.kind === "map" && kind === "do" ? asDoFn(defined) : { ...defined, kind };
  }
  const input = typeFromAbi(row, formFor(kind));
  if (typeof value !== "function" || isClass(value)) return define(kind, { input }, value);
  if (spread) return define(kind, { input }, (item: Row) => value(...fieldsOf(item, row), args));
  const seen = argumentsSeen(value);
  if (seen < 2) return define(kind, { input }, value);
  if (seen === 2) return define(kind, { input }, (item: unknown) => value(item, args));
  return define(kind, { input }, (item: unknown, context: unknown) => value(item, args, context));
}

function asDoFn(map: Definition): Definition {
  const instantiate = (args: unknown) => {
    const hooks = map.instantiate(args);
    return { process: (row: unknown, context: unknown) => [hooks.process(row, context)] };
  };
  return { ...map, kind: "do", instantiate };
}
