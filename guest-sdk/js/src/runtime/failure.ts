import * as t from "../api/t.js";
import { showBriefly } from "../values/show.js";
import { columnPart, type Part } from "../wire/parts.js";
import { abandonTurn } from "./jobs.js";
import { userStack } from "./stack.js";

export interface Failure {
  message: string;
  class: string | null;
  stack: string | null;
}

export const ERROR_ROW = t.struct({
  index: t.int32,
  message: t.string,
  class: t.string.nullable(),
  stack: t.string.nullable(),
});

/** `site` is where the function was defined. It stands in when the error arose outside the user's code. */
export function failureOf(thrown: unknown, site?: Error): Failure {
  const isError = thrown instanceof Error;
  const message = isError ? String(thrown.message) : typeof thrown === "string" ? thrown : showBriefly(thrown);
  const stack = (isError && userStack(thrown)) || (site && userStack(site).split("\n")[0]) || null;
  return { message: message.toWellFormed(), class: isError ? classOf(thrown) : null, stack };
}

/** A subclass that sets no `name` inherits its parent's, which would hide it. */
function classOf(error: Error): string {
  const className = error.constructor?.name;
  const setsName = Object.hasOwn(error, "name") || Object.hasOwn(Object.getPrototypeOf(error), "name");
  return String(setsName || !className ? error.name : className);
}

/** The items of one call that failed. */
export class Failures {
  private readonly cells: [index: number, ...failure: unknown[]][] = [];

  constructor(private readonly site?: Error) {}

  add(index: number, thrown: unknown): void {
    abandonTurn();
    const failure = failureOf(thrown, this.site);
    this.cells.push([index, failure.message, failure.class, failure.stack]);
  }

  parts(): Part[] {
    // Batches do not fail in the order of their rows.
    this.cells.sort(([first], [second]) => first - second);
    return this.cells.length > 0 ? [columnPart("errors", ERROR_ROW, this.cells)] : [];
  }
}
