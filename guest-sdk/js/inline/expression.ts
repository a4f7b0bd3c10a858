// Turns an `expression` into a function of a row.

import type { AbiType } from "../src/wire/type.js";
import { absentFields, mayBeField, separateGlobals } from "./globals.js";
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

/** Gives the function, and the part of `row` that it needs. It takes a typed row's fields in order, or an open row. */
export function compileExpression(
  script: Script,
  row: AbiType,
  { args, checksNames }: Request,
): [fn: Function, input: AbiType] {
  const { code, ambiguous } = separateGlobals(script.code, Object.keys(args).length > 0);
  const result = `return (${code}\n)`;
  const close = (fn: string): Function => {
    // `with` slows every name that passes through it, so most expressions do without.
    const scope = ambiguous.length > 0 ? "with (__absent)" : "";
    return orThrow(script.compile(`${scope} return ${fn}`, "args", "__absent"))(args, absentFields(ambiguous, code));
  };
  if (!row.fields) {
    // A row that lacks the field `constructor` must not offer the one that every object inherits.
    const inherits = ambiguous.some((name) => name in Object.prototype);
    const variables = inherits ? "{ __proto__: null, ...__row }" : "__row";
    return [close(`(__row) => { with (${variables}) ${result} }`), row];
  }
  const names = namesIn(script.code);
  const fields = row.fields.filter(({ name }) => names.has(name!) && isVariableName(name!));
  const text = script.code.trim();
  if (checksNames && fields.length === 0 && isFreeName(text)) {
    throw new ReferenceError(
      `there is no field \`${text}\`; the row has ${row.fields.map(({ name }) => name).join(", ")}`,
    );
  }
  return [close(`(${fields.map(({ name }) => name)}) => { ${result} }`), { ...row, nullable: false, fields }];
}

/** For a combine, an expression works on a group's `values`. */
export function compileReduction(script: Script, args: object): Function {
  return orThrow(script.compile(`return (values) => (${script.code}\n)`, "args"))(args);
}

/** Whether the text is a name that only a field could give a meaning. */
export function isFreeName(text: string): boolean {
  return isVariableName(text) && text !== "args" && (mayBeField(text) || !(text in globalThis));
}
