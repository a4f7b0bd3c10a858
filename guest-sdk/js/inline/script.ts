// Compiles inline code, and keeps track of where its lines stand in the user's file.

import { setLocator, userStack } from "../src/runtime/stack.js";
import type { Request } from "./request.js";

/** QuickJS gives all generated code this one name, the SDK's too. So inline code starts far down, to be told apart. */
const GENERATED = "<input>";
const PADDING = "\n".repeat(100);
/** `new Function` puts two lines before the body. */
const FIRST_LINE = PADDING.length + 3;

/** The script of this instance, which serves one function. */
let current: Script | undefined;

export class Script {
  readonly code: string;
  readonly filename: string;
  readonly firstLine: number;
  private readonly lastLine: number;

  constructor({ code, filename, line }: Request) {
    this.code = code.trimEnd();
    this.filename = filename;
    this.firstLine = line;
    this.lastLine = line + this.code.split("\n").length - 1;
    current = this;
    setLocator((file, generatedLine) => {
      if (file !== GENERATED || generatedLine < FIRST_LINE) return undefined;
      return `${filename}:${Math.min(line + generatedLine - FIRST_LINE, this.lastLine)}`;
    });
  }

  /** `body` must keep the code's lines where they are. Gives the error, and does not throw it. */
  compile(body: string, ...parameters: string[]): Function | Error {
    try {
      return new Function(...parameters, PADDING + body);
    } catch (error) {
      return error as Error;
    }
  }

  /** An error whose stack is the code's first line. */
  site(): Error {
    return Object.assign(new Error(), { stack: `at ${GENERATED}:${FIRST_LINE}:1` });
  }
}

/** The line in the user's file at which something was thrown, or else the code's first line. */
export function lineOf(thrown: unknown): number | undefined {
  const [, line] = (thrown instanceof Error && /:(\d+)\)?$/m.exec(userStack(thrown))) || [];
  return line ? Number(line) : current?.firstLine;
}

export function orThrow(compiled: Function | Error): Function {
  if (compiled instanceof Error) throw compiled;
  return compiled;
}

export const IDENTIFIER = /[\p{ID_Start}$_][\p{ID_Continue}$]*/gu;

export function isVariableName(name: string): boolean {
  try {
    return name.match(IDENTIFIER)?.[0] === name && Boolean(new Function(name, ""));
  } catch {
    // It is a reserved word.
    return false;
  }
}
