// The SDK for writing Cofferdam functions. Its manual is `docs/javascript-functions.md`.

export type {
  ArgsOf,
  BundleContext,
  CombineOptions,
  Context,
  DoContext,
  DoOptions,
  EmitOptions,
  FinishContext,
  FiredTimer,
  InputOf,
  MapOptions,
  OutputOf,
  Pane,
  PartitionContext,
  RowOptions,
  SetupContext,
  TimerFamily,
  Window,
} from "./api/context.js";
export { combineFn, type Defined, doFn, filter, flatMap, map, partition, type RowFunction } from "./api/functions.js";
export type { BatchDoFn, CombineFn, DoFn } from "./api/hooks.js";
export { abort, count, files } from "./api/services.js";
export * as side from "./api/side.js";
export * as state from "./api/state.js";
export * as t from "./api/t.js";
export { Decimal } from "./values/decimal.js";
export { CalendarDate, Timestamp } from "./values/time.js";
export type { ReadOf as Infer, StructType, Type } from "./wire/type.js";
