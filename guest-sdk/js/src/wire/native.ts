// The functions that the build adds to the sandbox's engine, from `native/`. They convert common values several times
// as quickly as JavaScript can. Node has none of them, so the modules beside this one can also do all the work alone.
//
// A function whose result may be undefined has declined its task, and left it to those modules.

import { CalendarDate, Timestamp } from "../values/time.js";
import type { Dialect } from "./cbor-write.js";
import type { Check } from "./check.js";
import type { Kind, Type } from "./type.js";

export type Numbers = Int32Array | BigInt64Array | Float32Array | Float64Array;
export type Add = (value: unknown) => void;
/** Reads the CBOR item at a position. */
export type Read = (start: number) => any;
type Plan = [name: string, kind: number, isNullable: boolean, dialect: number, ...children: Plan[]];

interface Native {
  /** Takes what `Known` lists in `native/values.h`. */
  learn(...known: object[]): void;
  numbers(column: Numbers): any[];
  /** Gives numbers, if all are safe integers. */
  integers(column: BigInt64Array): number[] | undefined;
  bools(bits: Uint8Array, rows: number): boolean[];
  strings(text: Uint8Array, offsets: Int32Array): string[];
  /** Takes days, or microseconds. */
  times(column: Int32Array | BigInt64Array): Date[] | undefined;
  /** Makes objects that have the keys of `example`, with a column for each key. */
  objects(example: object, rows: number, columns: unknown[][]): object[] | undefined;
  setNulls(values: unknown[], validity: Uint8Array): unknown[] | undefined;
  readCbor(data: Uint8Array, start: number, dialect: number, fallback: Read): any;
  readCborColumn(
    data: Uint8Array,
    offsets: Int32Array,
    validity: Uint8Array | undefined,
    dialect: number,
    fallback: Read,
  ): unknown[];
  writeCbor(value: unknown, dialect: number): Uint8Array | undefined;
  /** A builder is never freed. It is known by its `add`. */
  builder(plan: Plan, check: Check): Add | undefined;
  truncate(builder: Add, rows: number): void;
  take(builder: Add): [rows: number, ...buffers: Uint8Array[]];
  /** These two start at their first argument's `index`, and keep that at the row in hand. See `runtime/loops.ts`. */
  mapEach(
    cursor: object,
    end: number,
    process: Function,
    hooks: object,
    columns: unknown[][],
    context: object,
    add: Add,
    promises: object,
    settle: Function,
  ): true | undefined;
  foldEach(
    fold: object,
    end: number,
    addInput: Function,
    hooks: object,
    values: unknown[],
    context: object,
    promises: object,
    settle: Function,
  ): true | undefined;
}

export const native: Native | undefined = Reflect.get(globalThis, "__cofferdamNative");

native?.learn(
  Timestamp.fromMicros(0n),
  CalendarDate.fromDays(0),
  Uint8Array,
  Set,
  Set.prototype.add,
  Map,
  Map.prototype.set,
);

/** As `Dialect` in `native/native.h`. A `key` is read as any stored value is, and only JavaScript writes one. */
export const DIALECTS: Record<Dialect, number> = { plain: 0, safe: 0, beam: 0, exact: 1, stored: 2, key: 2 };

/** As `Kind` in `native/builder.c`. */
const KINDS: Kind[] = [
  "bool",
  "int32",
  "date",
  "float32",
  "int64",
  "timestamp",
  "float64",
  "decimal",
  "string",
  "bytes",
  "any",
  "list",
  "map",
  "struct",
];

export function planOf(type: Type, dialect: Dialect = type.form, name = ""): Plan {
  const children = type.fields.map(([field, child]) => planOf(child, child.form, field));
  return [name, KINDS.indexOf(type.kind), type.isNullable, DIALECTS[dialect], ...children];
}
