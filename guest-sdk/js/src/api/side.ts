// Declarations of side inputs, which users know as `side`.

import { showBriefly } from "../values/show.js";
import { expectType, type Type } from "../wire/type.js";
import * as t from "./t.js";

export class SideInput<Value = any> {
  /** @internal */
  constructor(
    /** @internal */ readonly view: "singleton" | "list" | "dict" | "multimap",
    /** @internal */ readonly type: Type,
    readonly assemble: (rows: any[], name: string) => Value,
  ) {
    expectType(type, "a side input's row");
  }
}

/** The one row. Several rows fail the job, and so does none unless there is a `default`. */
export function singleton<T = any>(type: Type<T, any> = t.any, options: { default?: T } = {}): SideInput<T> {
  return new SideInput("singleton", type, (rows, name) => {
    if (rows.length === 1) return rows[0];
    if (rows.length === 0 && "default" in options) return options.default;
    throw new Error(`the side input \`${name}\` must have one row, and it has ${rows.length}`);
  });
}

export function list<T = any>(type: Type<T, any> = t.any): SideInput<readonly T[]> {
  return new SideInput("list", type, (rows) => rows);
}

/** Rows of a key and a value. A repeated key fails the job. */
export function dict<K = any, V = any>(key?: Type<K, any>, value?: Type<V, any>): SideInput<ReadonlyMap<K, V>> {
  return new SideInput("dict", entryType(key, value), (rows, name) => {
    const entries = new Map<K, V>();
    for (const row of rows) {
      if (entries.has(row.key)) throw new Error(`the side input \`${name}\` repeats the key ${showBriefly(row.key)}`);
      entries.set(row.key, row.value);
    }
    return entries;
  });
}

/** Rows of a key and a value, with each key's values in an array. */
export function multimap<K = any, V = any>(
  key?: Type<K, any>,
  value?: Type<V, any>,
): SideInput<ReadonlyMap<K, readonly V[]>> {
  return new SideInput("multimap", entryType(key, value), (rows) => {
    const entries = new Map<K, V[]>();
    for (const row of rows) entries.get(row.key)?.push(row.value) ?? entries.set(row.key, [row.value]);
    return entries;
  });
}

function entryType(key: Type = t.any, value: Type = t.any): Type {
  const entry = t.struct({ key, value });
  if (["bytes", "timestamp", "date", "decimal", "list", "map", "struct"].includes(key.kind)) {
    throw new TypeError(`a Map cannot look up a ${key.kind}, so a side input's key must be a string, number or bool`);
  }
  return entry;
}
