// Columns to JavaScript values, a column at a time.

import { Decimal } from "../values/decimal.js";
import { CalendarDate, Timestamp } from "../values/time.js";
import { fallbackReader } from "./cbor-read.js";
import { bytesIn, decimalIn, integerIn, mapIn } from "./forms.js";
import { DIALECTS, native, type Numbers } from "./native.js";
import { binaryOf, decodeUtf8, splitText } from "./text.js";
import type { Type } from "./type.js";

/** Takes the column's buffers off the front of `buffers`. `parent` is the validity of the struct that holds it. */
export function readColumn(type: Type, rows: number, buffers: Uint8Array[], parent?: Uint8Array): any[] {
  const own = buffers.shift()!;
  const validity = own.length === 0 ? parent : parent ? own.map((byte, at) => byte & parent[at]!) : own;
  const values = readValues(type, rows, buffers, validity);
  if (own.length === 0) return values;
  return native?.setNulls(values, own) ?? values.map((value, row) => (isSet(own, row) ? value : null));
}

/** Reads each field of a struct, whose own validity has been taken off `buffers`. */
export function readFields(type: Type, rows: number, buffers: Uint8Array[], validity?: Uint8Array): any[][] {
  return type.fields.map(([, field]) => readColumn(field, rows, buffers, validity));
}

function readValues(type: Type, rows: number, buffers: Uint8Array[], validity?: Uint8Array): unknown[] {
  const { kind, form } = type;
  if (kind === "struct") return objectsOf(type, rows, readFields(type, rows, buffers, validity));
  const first = buffers.shift()!;
  switch (kind) {
    case "bool":
      return native?.bools(first, rows) ?? Array.from({ length: rows }, (_, row) => isSet(first, row));
    case "int32":
      return arrayOf(numbers(Int32Array, first));
    case "float32":
      return arrayOf(numbers(Float32Array, first));
    case "float64":
      return arrayOf(numbers(Float64Array, first));
    case "int64": {
      const integers = numbers(BigInt64Array, first);
      if (form === "exact") return arrayOf(integers);
      const read = (integer: bigint, row: number) => (isPresent(validity, row) ? integerIn(form, integer) : null);
      return native?.integers(integers) ?? arrayOf(integers).map(read);
    }
    case "timestamp": {
      const times = numbers(BigInt64Array, first);
      return native?.times(times) ?? Array.from(times, (micros) => Timestamp.fromMicros(micros));
    }
    case "date": {
      const dates = numbers(Int32Array, first);
      return native?.times(dates) ?? Array.from(dates, (days) => CalendarDate.fromDays(days));
    }
    case "decimal": {
      const halves = numbers(BigInt64Array, first);
      const units = (row: number): bigint => (halves[2 * row + 1]! << 64n) + BigInt.asUintN(64, halves[2 * row]!);
      return Array.from({ length: rows }, (_, row) => decimalIn(form, new Decimal(units(row), type.scale)));
    }
  }
  const offsets = numbers(Int32Array, first);
  switch (kind) {
    case "string": {
      const text = buffers.shift()!;
      return native?.strings(text, offsets) ?? splitText(binaryOf(text), offsets).map(decodeUtf8);
    }
    case "bytes":
      return splitText(binaryOf(buffers.shift()!), offsets).map((binary) => bytesIn(form, binary));
    case "any": {
      const data = buffers.shift()!;
      const read = fallbackReader(data, form);
      if (native) return native.readCborColumn(data, offsets, validity, DIALECTS[form], read);
      return Array.from({ length: rows }, (_, row) => (isPresent(validity, row) ? read(offsets[row]!) : null));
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
const isPresent = (validity: Uint8Array | undefined, row: number): boolean => !validity || isSet(validity, row);
const arrayOf = (column: Numbers): any[] => native?.numbers(column) ?? Array.from<number | bigint>(column);

interface NumberArray<A> {
  new (buffer: ArrayBufferLike): A;
}

export function numbers<A>(View: NumberArray<A>, bytes: Uint8Array): A {
  return new View((bytes.length === bytes.buffer.byteLength ? bytes : bytes.slice()).buffer);
}

function splitList<T>(elements: T[], offsets: Int32Array): T[][] {
  const lists: T[][] = [];
  for (let row = 0, rows = offsets.length - 1; row < rows; row++) {
    lists[row] = elements.slice(offsets[row], offsets[row + 1]);
  }
  return lists;
}

function objectsOf(type: Type, rows: number, columns: unknown[][]): object[] {
  const objectAt = (row: number) => Object.fromEntries(type.fields.map(([name], at) => [name, columns[at]![row]]));
  return native?.objects(objectAt(0), rows, columns) ?? Array.from({ length: rows }, (_, row) => objectAt(row));
}
