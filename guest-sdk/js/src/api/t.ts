// The schema builder, which users know as `t`.

import type { Decimal, DecimalLike } from "../values/decimal.js";
import type { CalendarDate, Timestamp } from "../values/time.js";
import { expectType, type Shape, StructType, Type } from "../wire/type.js";

export const bool: Type<boolean> = new Type("bool");
export const int32: Type<number> = new Type("int32");
/** An int64 as a bigint. */
export const int64: Type<bigint, bigint | number> = new Type("int64");
/** An int64 as a number. A value beyond 2^53 fails its row, and never loses digits. */
export const integer: Type<number, number | bigint> = new Type("int64", "safe");
export const float32: Type<number> = new Type("float32");
export const float64: Type<number> = new Type("float64");
export const string: Type<string> = new Type("string");
export const bytes: Type<Uint8Array, Uint8Array | string> = new Type("bytes");
export const timestamp: Type<Timestamp, Date | string> = new Type("timestamp");
export const date: Type<CalendarDate, Date | string> = new Type("date");
/** Any value, much as JSON would give it. An integer beyond 2^53 is a bigint, and a whole number is an integer. */
export const any: Type<any> = new Type("any", "plain").nullable();
/** Any value, with nothing lost: an integer is a bigint, a number is a float, and a map or a struct is a `Map`. */
export const exactAny: Type<unknown> = new Type("any").nullable();

/** A number of up to 38 digits, `scale` of them after the point. */
export function decimal(scale: number): Type<Decimal, DecimalLike> {
  if (!Number.isInteger(scale) || scale < 0 || scale > 38) {
    throw new RangeError(`a decimal's scale must be from 0 to 38, not ${scale}`);
  }
  return new Type("decimal").with({ scale });
}

export function list<Read, Write>(element: Type<Read, Write>): Type<Read[], readonly Write[] | ReadonlySet<Write>> {
  return new Type("list").with({ fields: [["element", expectType(element, "a list's element")]] });
}

export function map<K, V, KeyWrite, Write>(
  key: Type<K, KeyWrite>,
  value: Type<V, Write>,
): Type<Map<K, V>, ReadonlyMap<KeyWrite, Write> | (K extends string ? Record<string, Write> : never)> {
  const presentKey = expectType(key, "a map's key").with({ isNullable: false });
  return new Type("map").with({
    fields: Object.entries({ key: presentKey, value: expectType(value, "a map's value") }),
  });
}

export function struct<S extends Shape>(fields: S): StructType<S> {
  return new StructType("struct").extend(fields) as never;
}
