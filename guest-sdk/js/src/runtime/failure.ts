import * as t from "../api/t.js";
import { showBriefly } from "../values/show.js";
import { type Builder, lastingBuilder } from "../wire/builder.js";
import { checker } from "../wire/check.js";
import type { Part } from "../wire/parts.js";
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

let errors: Builder | undefined;

/** The items of one call that failed. */
export class Failures {
  private readonly rows: (Failure & { index: number })[] = [];

  constructor(private readonly site?: Error) {}

  add(index: number, thrown: unknown): void {
    abandonTurn();
    const failure = failureOf(thrown, this.site);
    this.rows.push({ index, message: failure.message, class: failure.class, stack: failure.stack });
  }

  parts(): Part[] {
    if (this.rows.length === 0) return [];
    errors ??= lastingBuilder(ERROR_ROW, checker(ERROR_ROW, "a failure"));
    // Batches do not fail in the order of their rows.
    for (const row of this.rows.sort((first, second) => first.index - second.index)) errors.add(row);
    return [errors.take("errors")];
  }
}
