// Turns an `expression` into a function of a row.

import type { AbiType } from "../src/wire/type.js";
import type { Request } from "./request.js";
import { IDENTIFIER, isVariableName, orThrow, type Script } from "./script.js";

const QUOTED = /"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'/g;

/** Every name that may be a variable in the code. One too many costs only time. */
function namesIn(code: string): Set<string> {
  // In a template, a comment or a regular expression, a quote need not start a string.
  const unquoted = /[`/]/.test(code) ? code : code.replace(QUOTED, '""');
  const isMember = (at: number): boolean => unquoted[at - 1] === "." && unquoted[at - 2] !== ".";
  return new Set([...unquoted.matchAll(IDENTIFIER)].filter((name) => !isMember(name.index)).map(([name]) => name));
}

/** Gives the function, and the part of `row` that it needs. */
export function compileExpression(
  script: Script,
  row: AbiType,
  { args, checksNames }: Request,
): [fn: Function, input: AbiType] {
  const result = `return (${script.code}\n)`;
  const close = (fn: string): Function => orThrow(script.compile(`return ${fn}`, "args"))(args);
  if (!row.fields) return [close(`function (__row) { with (__row) ${result} }`), row];
  const names = namesIn(script.code);
  const fields = row.fields.filter(({ name }) => names.has(name!) && isVariableName(name!));
  const text = script.code.trim();
  if (checksNames && fields.length === 0 && isFreeName(text)) {
    throw new ReferenceError(
      `there is no field \`${text}\`; the row has ${row.fields.map(({ name }) => name).join(", ")}`,
    );
  }
  return [close(`function ({${fields.map(({ name }) => name)}}) { ${result} }`), { ...row, fields }];
}

/** For a combine, an expression works on a group's `values`. */
export function compileReduction(script: Script, args: object): Function {
  return orThrow(script.compile(`return (values) => (${script.code}\n)`, "args"))(args);
}

/** Whether the text is a name that only a field could give a meaning. */
export function isFreeName(text: string): boolean {
  return isVariableName(text) && text !== "args" && !(text in globalThis);
}
