import type { DoContext, PartitionContext, TimerFamily } from "../api/context.js";
import * as t from "../api/t.js";
import { checker } from "../wire/check.js";
import type { Binding } from "./binding.js";
import type { Cursor } from "./cursor.js";
import { host } from "./host.js";
import { OPTIONAL_TIME, type Outputs } from "./outputs.js";
import { Slot } from "./slot.js";

export const WINDOW = t.struct({ start: t.timestamp, end: t.timestamp }).nullable();
// Columns are read by position, so these fields can have JavaScript's names.
export const PANE = t.struct({
  isFirst: t.bool,
  isLast: t.bool,
  timing: t.string,
  index: t.integer,
  nonspeculativeIndex: t.integer,
});
export const END_OF_TIME = 2n ** 63n - 1n;

const checkTime = checker(t.timestamp, "a timer's time");
const checkOutputTime = checker(OPTIONAL_TIME, "`outputTime`");
const checkTag = checker(t.string, "a timer's tag");

export function rowContext(binding: Binding, cursor: Cursor, outputs: Outputs, sideInputs: object): object {
  const { state = {}, timers = {} } = binding.options;
  const refuseEmit = (): never => {
    throw new Error(`a ${binding.kind} returns its result; only a DoFn can emit`);
  };
  return {
    args: binding.args as {},
    partitions: binding.partitions!,
    sideInputs,
    emit: binding.kind === "do" ? outputs.emit : refuseEmit,
    emitTo: binding.kind === "do" ? outputs.emitTo : refuseEmit,
    state: Object.fromEntries(
      Object.entries(state).map(([name, spec], cell) => [name, spec.open(new Slot(name, cell, cursor))]),
    ),
    timers: Object.fromEntries(Object.keys(timers).map((name, family) => [name, timerFamily(family, cursor)])),
    get origin() {
      return cursor.item("an origin");
    },
    get hasTimestamp() {
      return cursor.value("timestamps", OPTIONAL_TIME) !== null;
    },
    get timestamp() {
      const timestamp = cursor.value("timestamps", OPTIONAL_TIME);
      if (timestamp === null) throw new Error("the row has no timestamp; give it one with AssignTimestamps");
      return timestamp;
    },
    get window() {
      return cursor.value("windows", WINDOW);
    },
    get pane() {
      return cursor.value("panes", PANE) as DoContext["pane"];
    },
    get key() {
      if (!binding.key) throw new Error("to read the key, declare its type with the option `key`");
      return cursor.value("keys", binding.key);
    },
  } satisfies DoContext & PartitionContext;
}

function timerFamily(family: number, cursor: Cursor): TimerFamily {
  const set = (micros: bigint, { tag = "", outputTime }: { tag?: string; outputTime?: Date } = {}): void =>
    host!.state.setTimer(
      cursor.item("timers"),
      family,
      checkTag(tag).toWellFormed(),
      micros,
      checkOutputTime(outputTime),
    );
  return {
    set: (time, options) => set(checkTime(time), options),
    setAtExpiry: (options) => set(END_OF_TIME, options),
    clear: (tag = "") => host!.state.clearTimer(cursor.item("timers"), family, checkTag(tag).toWellFormed()),
  };
}
