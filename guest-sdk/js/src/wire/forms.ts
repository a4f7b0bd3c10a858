// The values of the forms other than `exact`. See `Form`.

import type { Decimal } from "../values/decimal.js";
import { bytesOf, decodeUtf8 } from "./text.js";
import type { Form } from "./type.js";

export function integerIn(form: Form, integer: bigint): number | bigint {
  if (form === "exact") return integer;
  const number = Number(integer);
  if (Number.isSafeInteger(number)) return number;
  if (form === "safe") throw new RangeError(`${integer} is too large for t.integer; t.int64 can hold it`);
  return integer;
}

export function bytesIn(form: Form, binary: string): Uint8Array | string {
  try {
    if (form === "beam") return decodeUtf8(binary);
  } catch {
    // They are not text, so they stay bytes.
  }
  return bytesOf(binary);
}

export function decimalIn(form: Form, decimal: Decimal): Decimal | number {
  return form === "beam" && decimal.compare(decimal.valueOf()) === 0 ? decimal.valueOf() : decimal;
}

export function mapIn(form: Form, entries: [unknown, unknown][], hasTextKeys: boolean): object {
  return form !== "exact" && hasTextKeys ? Object.fromEntries(entries) : new Map(entries);
}
