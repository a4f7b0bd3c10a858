// What a function may declare, and the types that follow from its declarations.

import type { Timestamp } from "../values/time.js";
import type { ReadOf, Shape, StructType, Type, WriteOf } from "../wire/type.js";
import type { SideInput } from "./side.js";
import type { StateSpec } from "./state.js";

export interface CommonOptions {
  /** One line, which `cofferdam inspect` shows. */
  doc?: string;
  /** The default is the whole row, as the pipeline has it. */
  input?: Type;
  /** The pipeline's `args`. Only a nullable one may be left out. Without this, they come unchecked. */
  args?: Shape;
  sideInputs?: Record<string, SideInput>;
}

export interface RowOptions extends CommonOptions {
  /** The row's key: the type of its one field, or a struct of its fields. */
  key?: Type;
}

/** A type, or a function from the type of the input row to a type. The default is `t.any`. */
export type OutputOption = Type | ((input: StructType) => Type);

export interface MapOptions extends RowOptions {
  output?: OutputOption;
}

export interface DoOptions extends MapOptions {
  /** The tagged outputs. Without this, they are those that the pipeline lists, and have the type of `output`. */
  outputs?: Record<string, OutputOption>;
  state?: Record<string, StateSpec>;
  /** Each family of timers, with the clock that it follows. */
  timers?: Record<string, "event" | "processing">;
  /** Change this when the meaning of stored values changes, so that old ones are not read as new. */
  version?: string | number;
}

export interface CombineOptions extends CommonOptions, Pick<DoOptions, "version"> {
  output?: Type;
}

type Option<O, Name extends string, Default = any> = O extends Record<Name, infer Value> ? Value : Default;
type Written<T> = T extends (input: never) => infer Result ? WriteOf<Result> : WriteOf<T>;

export type InputOf<O> = ReadOf<Option<O, "input">>;
export type OutputOf<O> = Written<Option<O, "output">>;
export type ArgsOf<O> = O extends { args: infer A } ? { [K in keyof A]: ReadOf<A[K]> } : Record<string, any>;

export interface Window {
  readonly start: Timestamp;
  readonly end: Timestamp;
}

export interface Pane {
  readonly timing: "EARLY" | "ON_TIME" | "LATE" | "UNKNOWN";
  readonly isFirst: boolean;
  readonly isLast: boolean;
  readonly index: number;
  readonly nonspeculativeIndex: number;
}

export interface SetupContext<O = {}> {
  readonly args: ArgsOf<O>;
}

export interface BundleContext<O = {}> extends SetupContext<O> {
  readonly sideInputs: O extends { sideInputs: infer S }
    ? { readonly [K in keyof S]: S[K] extends SideInput<infer Value> ? Value : never }
    : {};
}

/** One object serves all rows, so take what you need from it while a row is at hand. */
export interface Context<O = {}> extends BundleContext<O> {
  /** The row's event time. Reading it fails a row that has none. */
  readonly timestamp: Timestamp;
  readonly hasTimestamp: boolean;
  /** Null in the global window. */
  readonly window: Window | null;
  readonly pane: Pane;
  readonly key: ReadOf<Option<O, "key">>;
}

export interface PartitionContext<O = {}> extends Context<O> {
  /** How many outputs the Partition transform has. */
  readonly partitions: number;
}

export interface EmitOptions {
  /** A new event time, in place of the row's. */
  timestamp?: Date;
  /** In `finishBundle`: the `origin` of the row whose time and window the value takes. The default is the last row. */
  origin?: number;
}

type Tagged<O> = Option<O, "outputs", Record<string, Option<O, "output">>>;

export interface FinishContext<O = {}> extends BundleContext<O> {
  readonly emit: (value: OutputOf<O>, options?: EmitOptions) => void;
  readonly emitTo: <Tag extends keyof Tagged<O>>(
    tag: Tag,
    value: Written<Tagged<O>[Tag]>,
    options?: EmitOptions,
  ) => void;
}

export interface TimerFamily {
  /** Replaces any timer with the same tag. `outputTime` is the event time of what its firing emits. */
  set(time: Date, options?: { tag?: string; outputTime?: Date }): void;
  /** Sets an event-time timer for when the window expires. */
  setAtExpiry(options?: { tag?: string; outputTime?: Date }): void;
  clear(tag?: string): void;
}

export interface DoContext<O = {}> extends Context<O>, FinishContext<O> {
  /** Stands for this row until its bundle ends. */
  readonly origin: number;
  readonly state: O extends { state: infer S }
    ? { readonly [K in keyof S]: S[K] extends StateSpec<infer Handle> ? Handle : never }
    : {};
  readonly timers: { readonly [K in keyof Option<O, "timers", {}>]: TimerFamily };
}

export interface FiredTimer<O = {}> {
  readonly name: keyof Option<O, "timers">;
  readonly tag: string;
  /** What it was set to. Null at the end of the global window. */
  readonly time: Timestamp | null;
}
