// The loop for a function that takes a row's fields as its parameters, as an inline expression does. It goes straight
// over the columns, and makes no object for a row.

import type { Add } from "../wire/native.js";
import type { Failures } from "./failure.js";
import { promises, settle } from "./jobs.js";

export type FieldLoop = (rows: number, columns: unknown[][], failures: Failures) => void;

/** The code depends only on the number of fields, so no name of the user's is in it. */
export function fieldLoop(process: Function, width: number, add: Add): FieldLoop {
  const columns = Array.from({ length: width }, (_, at) => `column${at}`);
  const code = `return (rows, [${columns}], failures) => {
    for (var row = 0, result; row < rows; row++) {
      try {
        result = process(${columns.map((column) => `${column}[row]`)});
        add(promises.areUsed ? settle(result) : result);
      } catch (thrown) {
        failures.add(row, thrown);
      }
    }
  }`;
  return new Function("process, add, promises, settle", code)(process, add, promises, settle);
}
