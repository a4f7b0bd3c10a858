// Cells to columns, a column at a time. In the sandbox, only the small columns come this way: see `builder.ts`.

import type { Cell } from "./check.js";
import { bytesOf, encodeUtf8, offsetsOf } from "./text.js";
import type { Type } from "./type.js";

/** Adds the column's buffers to `buffers`. */
export function writeColumn(type: Type, cells: Cell[], buffers: Uint8Array[]): void {
  const add = (...views: ArrayBufferView[]): void => {
    for (const view of views) buffers.push(new Uint8Array(view.buffer, view.byteOffset, view.byteLength));
  };
  if (cells.includes(null)) {
    const filler = blank(type);
    add(bits(cells.map((cell) => cell !== null)));
    cells = cells.map((cell) => cell ?? filler);
  } else {
    add(new Uint8Array(0));
  }
  switch (type.kind) {
    case "bool":
      return add(bits(cells));
    case "int32":
    case "date":
      return add(filled(Int32Array, cells));
    case "int64":
    case "timestamp":
      return add(filled(BigInt64Array, cells));
    case "float32":
      return add(filled(Float32Array, cells));
    case "float64":
      return add(filled(Float64Array, cells));
    case "decimal":
      return add(filled(BigInt64Array, cells.flatMap(halves)));
    case "string":
    case "bytes":
    case "any": {
      const binaries = type.kind === "string" ? cells.map(encodeUtf8) : cells;
      return add(offsetsOf(binaries), bytesOf(binaries.join("")));
    }
    case "list":
      add(offsetsOf(cells));
      return writeColumn(type.child(0), cells.flat(), buffers);
    case "map":
      add(offsetsOf(cells));
      return writeFields(type, cells.flat(), buffers);
    case "struct":
      return writeFields(type, cells, buffers);
  }
}

function writeFields(type: Type, tuples: Cell[][], buffers: Uint8Array[]): void {
  for (let at = 0; at < type.fields.length; at++) {
    const cells: Cell[] = [];
    for (let row = 0, rows = tuples.length; row < rows; row++) cells[row] = tuples[row]![at];
    writeColumn(type.child(at), cells, buffers);
  }
}

const halves = (units: bigint): bigint[] => [units, units >> 64n];

/** `set` is four times as quick as a constructor, which goes through an iterator. */
function filled<A extends { set(cells: Cell[]): void }>(View: new (length: number) => A, cells: Cell[]): A {
  const view = new View(cells.length);
  view.set(cells);
  return view;
}

function bits(flags: boolean[]): Uint8Array {
  const bytes = new Uint8Array((flags.length + 7) >> 3);
  for (let at = 0, count = flags.length; at < count; at++) if (flags[at]) bytes[at >> 3]! |= 1 << (at & 7);
  return bytes;
}

/** What stands in a null's slot. */
function blank({ kind, fields }: Type): Cell {
  if (kind === "struct") return fields.map(([, field]) => blank(field));
  if (kind === "list" || kind === "map") return [];
  if (kind === "int64" || kind === "timestamp" || kind === "decimal") return 0n;
  if (kind === "any") return "\xf6";
  return kind === "string" || kind === "bytes" ? "" : 0;
}
