// Runs `processBatch`, so that a bad row costs only itself.
//
// A batch that fails is taken back, with all that it emitted and counted. Each half then runs alone, down to the single
// row that is blamed. The function may have changed its rows before it failed, so the halves get fresh copies.
// Each run is a bundle of its own, so that a function which gathers rows until `finishBundle` gives none twice.

import { counterSavepoint } from "../api/services.js";
import * as t from "../api/t.js";
import { Decimal } from "../values/decimal.js";
import { CalendarDate, Timestamp } from "../values/time.js";
import type { Parts } from "../wire/parts.js";
import type { Binding } from "./binding.js";
import type { Failures } from "./failure.js";
import { abandonTurn } from "./jobs.js";
import type { Outputs } from "./outputs.js";

/** `first` is the position of the batch's first row, whose time, window and pane the others share. */
type Process = (rows: unknown[], first: number) => void;
/** Calls `run` between `startBundle` and `finishBundle`. `last` is the position of the bundle's last row. */
type Bundle = <T>(last: number, run: () => T) => T;

export function runBatches(
  request: Parts,
  binding: Binding,
  outputs: Outputs,
  failures: Failures,
  bundle: Bundle,
  process: Process,
) {
  const { input, refine } = binding;
  const rows = request.column("rows", input);
  let untouched: unknown[] | undefined;

  function succeeds(positions: number[], batch: unknown[]): boolean {
    try {
      process(refine ? batch.map((row) => refine(row as object)) : batch, positions[0]!);
      return true;
    } catch (thrown) {
      if (positions.length === 1) failures.add(positions[0]!, thrown);
      else abandonTurn();
      return false;
    }
  }

  function attempt(positions: number[], batch: unknown[]): void {
    const undo = [outputs.savepoint(), counterSavepoint()];
    if (bundle(positions.at(-1)!, () => succeeds(positions, batch))) return;
    for (const takeBack of undo) takeBack();
    if (positions.length === 1) return;
    const originals = (untouched ??= request.column("rows", input));
    const middle = positions.length >> 1;
    for (const half of [positions.slice(0, middle), positions.slice(middle)]) {
      attempt(
        half,
        half.map((position) => copyOf(originals[position])),
      );
    }
  }

  if (rows.length === 0) return bundle(-1, () => {});
  if (!request.has("batches")) return attempt([...rows.keys()], rows);
  const batches = new Map<number, number[]>();
  request.column("batches", t.int32).forEach((first, position) => {
    if (first === position) batches.set(first, []);
    batches.get(first)!.push(position);
  });
  for (const positions of batches.values()) {
    attempt(
      positions,
      positions.map((position) => rows[position]),
    );
  }
}

/** A deep copy of a value that has come from a column. */
function copyOf(value: any): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (Object.getPrototypeOf(value) === Object.prototype) {
    const copy = { ...value };
    for (const key in copy) if (typeof copy[key] === "object") copy[key] = copyOf(copy[key]);
    return copy;
  }
  if (Array.isArray(value)) return value.map(copyOf);
  if (value instanceof Map) return new Map([...value].map(copyOf) as [unknown, unknown][]);
  if (value instanceof Timestamp) return Timestamp.from(value);
  if (value instanceof CalendarDate) return CalendarDate.from(value);
  return value instanceof Decimal ? new Decimal(value.units, value.scale) : (value as Uint8Array).slice();
}
