// Columns to JavaScript values, a column at a time.

import { Decimal } from "../values/decimal.js";
import { CalendarDate, Timestamp } from "../values/time.js";
import { cborReader } from "./cbor-read.js";
import { bytesIn, decimalIn, integerIn, mapIn } from "./forms.js";
import { binaryOf, decodeStrings, splitText } from "./text.js";
import type { Type } from "./type.js";

/** Takes the column's buffers off the front of `buffers`. `parent` is the validity of the struct that holds it. */
export function readColumn(type: Type, rows: number, buffers: Uint8Array[], parent?: Uint8Array): any[] {
  const own = buffers.shift()!;
  const validity = own.length === 0 ? parent : parent ? own.map((byte, at) => byte & parent[at]!) : own;
  const values = readValues(type, rows, buffers, validity);
  if (own.length > 0) {
    for (let row = 0; row < rows; row++) if (!(own[row >> 3]! & (1 << (row & 7)))) values[row] = null;
  }
  return values;
}

function readValues(type: Type, rows: number, buffers: Uint8Array[], validity?: Uint8Array): unknown[] {
  const { kind, form } = type;
  if (kind === "struct") {
    const columns = type.fields.map(([, field]) => readColumn(field, rows, buffers, validity));
    return rowMaker(type)(rows, ...columns);
  }
  const first = buffers.shift()!;
  switch (kind) {
    case "bool":
      return Array.from({ length: rows }, (_, row) => isSet(first, row));
    case "int32":
      return Array.from(numbers(Int32Array, first));
    case "float32":
      return Array.from(numbers(Float32Array, first));
    case "float64":
      return Array.from(numbers(Float64Array, first));
    case "int64":
      return form === "exact" ? Array.from(numbers(BigInt64Array, first)) : plainIntegers(type, first, validity);
    case "timestamp":
      return Array.from(numbers(BigInt64Array, first), (micros) => Timestamp.fromMicros(micros));
    case "date":
      return Array.from(numbers(Int32Array, first), (days) => CalendarDate.fromDays(days));
    case "decimal": {
      const halves = numbers(BigInt64Array, first);
      const units = (row: number): bigint => (halves[2 * row + 1]! << 64n) + BigInt.asUintN(64, halves[2 * row]!);
      return Array.from({ length: rows }, (_, row) => decimalIn(form, new Decimal(units(row), type.scale)));
    }
  }
  const offsets = numbers(Int32Array, first);
  switch (kind) {
    case "string":
      return decodeStrings(buffers.shift()!, offsets);
    case "bytes":
      return splitText(binaryOf(buffers.shift()!), offsets).map((binary) => bytesIn(form, binary));
    case "any": {
      const read = cborReader(buffers.shift()!, form);
      return Array.from({ length: rows }, (_, row) => (!validity || isSet(validity, row) ? read(offsets[row]!) : null));
    }
    case "list":
      return splitList(readColumn(type.child(0), offsets[rows]!, buffers), offsets);
    case "map": {
      const [keys, values] = type.fields.map(([, child]) => readColumn(child, offsets[rows]!, buffers));
      const entries = keys!.map((key, at): [unknown, unknown] => [key, values![at]]);
      return splitList(entries, offsets).map((some) => mapIn(form, some, type.child(0).kind === "string"));
    }
  }
}

const isSet = (bits: Uint8Array, at: number): boolean => (bits[at >> 3]! & (1 << (at & 7))) !== 0;

interface NumberArray<A> {
  new (buffer: ArrayBufferLike): A;
}

export function numbers<A>(View: NumberArray<A>, bytes: Uint8Array): A {
  return new View((bytes.length === bytes.buffer.byteLength ? bytes : bytes.slice()).buffer);
}

function plainIntegers(type: Type, bytes: Uint8Array, validity?: Uint8Array): unknown[] {
  const values: unknown[] = Array.from(numbers(BigInt64Array, bytes));
  for (let row = 0, rows = values.length; row < rows; row++) {
    const number = Number(values[row]);
    if (number <= 9007199254740991 && number >= -9007199254740991) values[row] = number;
    else if (!validity || isSet(validity, row)) values[row] = integerIn(type.form, values[row] as bigint);
  }
  return values;
}

function splitList<T>(elements: T[], offsets: Int32Array): T[][] {
  const lists: T[][] = [];
  for (let row = 0, rows = offsets.length - 1; row < rows; row++) {
    lists[row] = elements.slice(offsets[row], offsets[row + 1]);
  }
  return lists;
}

type RowMaker = (rows: number, ...columns: unknown[][]) => object[];
const rowMakers = new WeakMap<Type, RowMaker>();

/** Generates the loop that makes a struct's objects, since a literal is twice as quick as setting keys in turn. */
function rowMaker(type: Type): RowMaker {
  if (!rowMakers.has(type)) {
    // A literal's `__proto__` is an own field only if its key is computed.
    const key = (name: string): string => (name === "__proto__" ? `["__proto__"]` : JSON.stringify(name));
    const fields = type.fields.map(([name], at) => `${key(name)}: c${at}[i]`);
    const body = `const rows = []; for (let i = 0; i < n; i++) rows[i] = {${fields}}; return rows;`;
    rowMakers.set(type, new Function("n", ...fields.map((_, at) => `c${at}`), body) as RowMaker);
  }
  return rowMakers.get(type)!;
}
