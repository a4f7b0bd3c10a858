// The six kinds of function. A module exports what these return, and a pipeline knows each by its export's name.

import { define, type FunctionKind, register } from "../runtime/definition.js";
import type * as c from "./context.js";
import type { Awaitable, BatchDoFn, CombineFn, DoFn, Many, Process } from "./hooks.js";

/** A function that a pipeline can use. */
export interface Defined<O = {}> {
  /** Only the compiler sees this. */
  readonly options?: O;
}

/** It is still a plain function, so a test can call it, with as much of a context as it uses. */
export interface RowFunction<O, Result, Context = c.Context<O>> extends Defined<O> {
  (row: c.InputOf<O>, context?: Partial<Context>): Result;
}

type Body<O, Result, Context = c.Context<O>> = (row: c.InputOf<O>, context: Context) => Result;
type Class<O, Instance> = new (args: c.ArgsOf<O>) => Instance;

function defined(kind: FunctionKind, parameters: any[]): any {
  const [options, body] = parameters.length > 1 ? parameters : [{}, parameters[0]];
  const definition = define(kind, options, body);
  if (kind === "do" || kind === "combine") return register({}, definition);
  return register((row: unknown, context = {}) => body(row, context), definition);
}

/** Gives one value for each row. */
export function map(fn: Body<{}, any>): RowFunction<{}, any>;
export function map<O extends c.MapOptions>(options: O, fn: Body<O, c.OutputOf<O>>): RowFunction<O, c.OutputOf<O>>;
export function map<O extends c.MapOptions>(
  options: O,
  fn: Body<O, Awaitable<c.OutputOf<O>>>,
): RowFunction<O, Awaitable<c.OutputOf<O>>>;
export function map(...parameters: unknown[]): unknown {
  return defined("map", parameters);
}

/** Gives any number of values for each row, as an array or from a generator. */
export function flatMap<Result extends Awaitable<Many<{}>>>(fn: Body<{}, Result>): RowFunction<{}, Result>;
export function flatMap<O extends c.MapOptions, Result extends Awaitable<Many<O>>>(
  options: O,
  fn: Body<O, Result>,
): RowFunction<O, Result>;
export function flatMap(...parameters: unknown[]): unknown {
  return defined("flat-map", parameters);
}

/** Keeps the rows for which it gives a truthy value. */
export function filter(fn: Body<{}, unknown>): RowFunction<{}, unknown>;
export function filter<O extends c.RowOptions>(options: O, fn: Body<O, unknown>): RowFunction<O, unknown>;
export function filter(...parameters: unknown[]): unknown {
  return defined("filter", parameters);
}

type Choice = number | bigint | string | null;

/** Gives the index or the name of each row's output. */
export function partition<Result extends Awaitable<Choice>>(
  fn: Body<{}, Result, c.PartitionContext>,
): RowFunction<{}, Result, c.PartitionContext>;
export function partition<O extends c.RowOptions, Result extends Awaitable<Choice>>(
  options: O,
  fn: Body<O, Result, c.PartitionContext<O>>,
): RowFunction<O, Result, c.PartitionContext<O>>;
export function partition(...parameters: unknown[]): unknown {
  return defined("partition", parameters);
}

/** An object of hooks may have any other members, which its hooks reach through `this`. */
type DoBody<O> =
  | Process<O>
  | Class<O, DoFn<O> | BatchDoFn<O>>
  | ((DoFn<O> | BatchDoFn<O>) & { [member: string]: any } & ThisType<any>);

/** The general function: any number of outputs, a lifecycle, state and timers. A class is made with the arguments. */
export function doFn(fn: DoBody<{}>): Defined;
export function doFn<O extends c.DoOptions>(options: O, fn: DoBody<O>): Defined<O>;
export function doFn(...parameters: unknown[]): unknown {
  return defined("do", parameters);
}

type Combining<O, Accumulator> = CombineFn<c.InputOf<O>, Accumulator, c.OutputOf<O>, c.BundleContext<O>>;
type CombineBody<O, Accumulator> =
  | (Combining<O, Accumulator> & ThisType<any>)
  | Class<O, Combining<O, Accumulator>>
  | ((values: c.InputOf<O>[], context: c.BundleContext<O>) => Awaitable<c.OutputOf<O>>);

/** Reduces a group to one value. A plain function gets all of the group's values at once. */
export function combineFn<Accumulator>(fn: CombineBody<{}, Accumulator>): Defined;
export function combineFn<O extends c.CombineOptions, Accumulator>(
  options: O,
  fn: CombineBody<O, Accumulator>,
): Defined<O>;
export function combineFn(...parameters: unknown[]): unknown {
  return defined("combine", parameters);
}
