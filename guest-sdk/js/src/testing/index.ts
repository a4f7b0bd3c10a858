// `cofferdam/testing`: runs a function through its whole lifecycle in Node, with the checks and globals of a pipeline.

import type { Pane } from "../api/context.js";
import type { Defined } from "../api/functions.js";
import * as t from "../api/t.js";
import { TIMER } from "../runtime/bundles.js";
import { withOwnQueue } from "../runtime/jobs.js";
import { OPTIONAL_TIME } from "../runtime/outputs.js";
import { END_OF_TIME, PANE, WINDOW } from "../runtime/row-context.js";
import { Timestamp } from "../values/time.js";
import { writeCbor } from "../wire/cbor-write.js";
import { coercer } from "../wire/coerce.js";
import type { Part } from "../wire/parts.js";
import type { ReadOf, Type, WriteOf } from "../wire/type.js";
import { enterSandbox } from "./globals.js";
import { type Outcome, Session, valuesPart } from "./session.js";

export type { Outcome };

export interface RunOptions {
  args?: Record<string, unknown>;
  /** The pipeline's type of the rows, for a function that passes fields through. */
  input?: Type;
  /** Each side input's rows. Those of a dict or a multimap are `{key, value}`. */
  sideInputs?: Record<string, readonly unknown[]>;
  files?: Record<string, Uint8Array | string>;
  /** The default is 2. */
  partitions?: number;
  /** The tags that the pipeline lists. */
  tags?: string[];
  /** These four have an item for each row. */
  keys?: readonly unknown[];
  timestamps?: readonly (Date | null)[];
  windows?: readonly ({ start: Date; end: Date } | null)[];
  panes?: readonly Pane[];
}

/** A row or a timer, with all that the host sends beside it. */
interface Item {
  key: unknown;
  time: Timestamp | null;
  window: { start: Date; end: Date } | null;
  pane: Pane;
}

const ONLY_PANE: Pane = { timing: "UNKNOWN", isFirst: true, isLast: true, index: 0, nonspeculativeIndex: 0 };
const MOST_FIRINGS = 10_000;

/**
 * Gives the rows to `fn` as one bundle, then fires its timers in order of time. A CombineFn gets them as one group.
 * A failure that would end a job is thrown.
 */
export function run<O>(
  fn: Defined<O>,
  rows: readonly (O extends { input: infer T } ? WriteOf<T> : unknown)[],
  options: RunOptions = {},
): Outcome<O extends { output: infer T } ? ReadOf<T> : any> {
  const leave = enterSandbox();
  try {
    return withOwnQueue(() => runLifecycle(fn, rows, options));
  } finally {
    leave();
  }
}

function runLifecycle(fn: Defined<unknown>, rows: readonly unknown[], options: RunOptions): Outcome {
  const { args, tags, partitions = 2, input = t.any } = options;
  const session = new Session(fn, { args, tags, partitions, input: input.toJSON() }, options.files);
  for (const [name, { type }] of Object.entries(session.binding.options.sideInputs ?? {})) {
    if (!options.sideInputs?.[name]) throw new Error(`the function needs \`sideInputs.${name}\``);
    session.load(name, type, options.sideInputs[name]);
  }
  if (session.binding.kind === "combine") combine(session, rows);
  else processRows(session, rows, options);
  session.call("teardown", []);
  return session.outcome;
}

function processRows(
  session: Session,
  rows: readonly unknown[],
  { keys, timestamps, windows, panes }: RunOptions,
): void {
  const { input, key: keyType, options } = session.binding;
  if (keyType && keys?.length !== rows.length) throw new Error("the function needs `keys`, with one for each row");
  const items = rows.map((_, row): Item => ({
    key: keyType && coercer(keyType, `keys[${row}]`)(keys![row]),
    time: timestamps?.[row] ? Timestamp.from(timestamps[row]) : null,
    window: windows?.[row] ?? null,
    pane: panes?.[row] ?? ONLY_PANE,
  }));
  bundle(session, "process", valuesPart("rows", input, rows), items, [...rows.keys()]);

  const owners = new Map(items.map((item) => [scopeOf(item), item]));
  const domains = Object.values(options.timers ?? {});
  for (let firings = 0, timer; (timer = session.state.takeTimer()); firings++) {
    if (firings === MOST_FIRINGS) throw new Error(`timers are still being set after ${MOST_FIRINGS} have fired`);
    const owner = owners.get(timer.scope)!;
    const isEventTime = domains[timer.family] === "event";
    const expiry = owner.window ? Timestamp.from(owner.window.end).micros - 1n : END_OF_TIME;
    const micros = isEventTime && timer.time > expiry ? expiry : timer.time;
    const time = micros === END_OF_TIME ? null : Timestamp.fromMicros(micros);
    const outputTime =
      timer.outputTime === null ? (isEventTime ? time : owner.time) : Timestamp.fromMicros(timer.outputTime);
    bundle(session, "timers", valuesPart("timers", TIMER, [{ ...timer, time }]), [{ ...owner, time: outputTime }]);
  }
}

const scopeOf = ({ key, window }: Item): string => writeCbor([key, window], "key");

function bundle(session: Session, operation: string, subject: Part, items: Item[], rows?: number[]): void {
  const each = <Name extends keyof Item>(name: Name): Item[Name][] => items.map((item) => item[name]);
  const { key, takesBatches } = session.binding;
  session.state.startCall(items.map(scopeOf));
  const reply = session.call(operation, [
    subject,
    valuesPart("timestamps", OPTIONAL_TIME, each("time")),
    valuesPart("windows", WINDOW, each("window")),
    valuesPart("panes", PANE, each("pane")),
    ...(key ? [valuesPart("keys", key, each("key"))] : []),
    ...(takesBatches ? [valuesPart("batches", t.int32, firstsOfBatches(items))] : []),
  ]);
  session.collect(reply, each("time"), rows);
}

/** For each item, the position of the first one with the same time, window and pane. */
function firstsOfBatches(items: Item[]): number[] {
  const firsts = new Map<string, number>();
  return items.map(({ time, window, pane }, position) => {
    const shared = writeCbor([time, window, pane], "key");
    if (!firsts.has(shared)) firsts.set(shared, position);
    return firsts.get(shared)!;
  });
}

/** Adds the values in two halves, so that merging is tested too. As in a pipeline, rejected ones are left out. */
function combine(session: Session, values: readonly unknown[]): void {
  const add = (groups: (readonly unknown[])[]) =>
    session.call("add", [valuesPart("groups", t.list(session.binding.input), groups)]);
  session.collect(add([values]), [], [...values.keys()]);
  const rejected = new Set(session.outcome.errors.map((error) => error.index));
  const good = values.filter((_, index) => !rejected.has(index));
  const halves = add([good.slice(0, good.length >> 1), good.slice(good.length >> 1)]).column("accumulators", t.bytes);
  const merged = session.call("merge", [valuesPart("groups", t.list(t.bytes), [halves])]);
  session.collect(merged.has("errors") ? merged : session.call("extract", [merged.get("accumulators")]), [null]);
}
