// The loops that call a user's function for each row. Native code runs them where it can.
//
// Each loop stops at the first row that throws. That row is then blamed, and the loop starts again behind it.

import { type Add, native } from "../wire/native.js";
import type { Cursor } from "./cursor.js";
import type { Hooks } from "./definition.js";
import type { Failures } from "./failure.js";
import { promises, settle } from "./jobs.js";

/** Calls `process` with each row's value in each of the columns, and then the context. Adds each result. */
export function mapEach(
  cursor: Cursor,
  hooks: Hooks,
  columns: unknown[][],
  context: object,
  add: Add,
  failures: Failures,
): void {
  const { count } = cursor;
  for (cursor.index = 0; cursor.index < count; cursor.index++) {
    try {
      if (native?.mapEach(cursor, count, hooks.process, hooks, columns, context, add, promises, settle)) return;
      add(settle(hooks.process(...columns.map((column) => column[cursor.index]), context)));
    } catch (thrown) {
      failures.add(cursor.index, thrown);
    }
  }
}

/** How far the values of a call have been added. Native code knows the two properties by their order. */
export class Fold {
  index = 0;
  accumulator: unknown;
}

/** Adds the values up to `end` to the accumulator. Tells whether it took them all. */
export function foldEach(
  fold: Fold,
  end: number,
  hooks: Hooks,
  values: unknown[],
  context: object,
  failures: Failures,
): boolean {
  let tookAll = true;
  for (; fold.index < end; fold.index++) {
    try {
      if (native?.foldEach(fold, end, hooks.addInput, hooks, values, context, promises, settle)) break;
      const result = settle(hooks.addInput(fold.accumulator, values[fold.index], context));
      if (result !== undefined) fold.accumulator = result;
    } catch (thrown) {
      failures.add(fold.index, thrown);
      tookAll = false;
    }
  }
  return tookAll;
}
