// Builds a column of a reply. Each value is checked and copied as it is added, so a misfit fails its own row.

import * as t from "../api/t.js";
import { writeCbor } from "./cbor-write.js";
import type { Cell, Check } from "./check.js";
import { type Add, native, planOf } from "./native.js";
import { columnPart, type Part } from "./parts.js";
import type { Type } from "./type.js";

export interface Builder {
  /** If it throws, it has added nothing. It needs no `this`. */
  readonly add: Add;
  /** Keeps only so many values. */
  truncate(rows: number): void;
  /** Leaves the builder empty. */
  take(label: string): Part;
}

/** For a column that a function has for as long as it runs, since the engine never frees its own builders. */
export function lastingBuilder(type: Type, check: Check, plan = planOf(type)): Builder {
  const add = native?.builder(plan, check);
  if (!add) return cellBuilder(type, check);
  return {
    add,
    truncate: (rows) => native!.truncate(add, rows),
    take(label) {
      const [rows, ...buffers] = native!.take(add);
      return { label, rows, buffers };
    },
  };
}

/** A column of `bytes` has the same buffers as one of `any`. */
export function accumulatorBuilder(): Builder {
  return lastingBuilder(t.bytes, (accumulator) => writeCbor(accumulator, "stored"), planOf(t.any, "stored"));
}

export function cellBuilder(type: Type, check: Check): Builder {
  let cells: Cell[] = [];
  return {
    add: (value) => void cells.push(check(value)),
    truncate: (rows) => void (cells.length = rows),
    take(label) {
      const taken = cells;
      cells = [];
      return columnPart(label, type, taken);
    },
  };
}
