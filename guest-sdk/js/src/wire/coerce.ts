import { Decimal } from "../values/decimal.js";
import { CalendarDate, Timestamp } from "../values/time.js";
import { cborReader } from "./cbor-read.js";
import { type Cell, checker } from "./check.js";
import { bytesIn, integerIn, mapIn } from "./forms.js";
import { bytesOf } from "./text.js";
import type { Type } from "./type.js";

/** Gives a function that checks one value and returns it as a function would read it: `5` as an int64 is `5n`. */
export function coercer(type: Type, owner: string): (value: unknown) => any {
  const check = checker(type, owner);
  return (value) => valueOf(type, check(value));
}

function valueOf(type: Type, cell: Cell): unknown {
  if (cell === null) return null;
  switch (type.kind) {
    case "int64":
      return integerIn(type.form, cell);
    case "float32":
      return Math.fround(cell);
    case "bytes":
      return bytesIn(type.form, cell);
    case "timestamp":
      return Timestamp.fromMicros(cell);
    case "date":
      return CalendarDate.fromDays(cell);
    case "decimal":
      return new Decimal(cell, type.scale);
    case "any":
      return cborReader(bytesOf(cell), type.form)(0);
    case "list":
      return cell.map((element: Cell) => valueOf(type.child(0), element));
    case "map": {
      const entries = cell.map((pair: Cell[]) => pair.map((half, at) => valueOf(type.child(at), half)));
      return mapIn(type.form, entries, type.child(0).kind === "string");
    }
    case "struct":
      return Object.fromEntries(type.fields.map(([name, field], at) => [name, valueOf(field, cell[at])]));
    default:
      return cell;
  }
}
