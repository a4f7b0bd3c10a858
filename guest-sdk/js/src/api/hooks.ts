import type * as c from "./context.js";

/** Any hook may be async. */
export type Awaitable<T> = T | PromiseLike<T>;

export type Many<O> = Iterable<Awaitable<c.OutputOf<O>>> | AsyncIterable<c.OutputOf<O>> | null | undefined;

/** Values for the main output, beside any that were emitted. */
type Yielded<O> = Awaitable<Many<O> | void>;

export type Process<O> = (row: c.InputOf<O>, context: c.DoContext<O>) => Yielded<O>;

/** The hooks that any DoFn may have. */
interface Lifecycle<O> {
  /** Runs once for each instance. The host may drop an instance between any two bundles. */
  setup?(context: c.SetupContext<O>): Awaitable<void>;
  startBundle?(context: c.BundleContext<O>): Awaitable<void>;
  finishBundle?(context: c.FinishContext<O>): Yielded<O>;
  /** Runs when the job has ended well. */
  teardown?(): Awaitable<void>;
}

export interface DoFn<O = {}> extends Lifecycle<O> {
  process(row: c.InputOf<O>, context: c.DoContext<O>): Yielded<O>;
  onTimer?(timer: c.FiredTimer<O>, context: c.DoContext<O>): Yielded<O>;
}

type Batch<O> = readonly c.OutputOf<O>[];

export interface BatchDoFn<O = {}> extends Lifecycle<O> {
  /** Gets rows that share their time, window and pane. If it fails, it gets each half again, down to the bad row. */
  processBatch(
    rows: c.InputOf<O>[],
    context: c.DoContext<O>,
  ): Awaitable<Batch<O> | void> | Generator<Batch<O>> | AsyncGenerator<Batch<O>>;
}

/** An accumulator is plain data: primitives, arrays, objects, sets, maps, typed arrays, dates and decimals. */
export interface CombineFn<In = any, Accumulator = any, Out = any, Context = c.BundleContext> {
  setup?(context: Omit<Context, "sideInputs">): Awaitable<void>;
  createAccumulator(context: Context): Awaitable<Accumulator>;
  /** Returns the new accumulator, or changes this one and returns nothing. */
  addInput(accumulator: Accumulator, value: In, context: Context): Awaitable<Accumulator | void>;
  /** Gets at least one accumulator, and may change any of them. */
  mergeAccumulators(accumulators: Accumulator[], context: Context): Awaitable<Accumulator>;
  /** Shrinks an accumulator before it leaves the sandbox. */
  compact?(accumulator: Accumulator, context: Context): Awaitable<Accumulator>;
  extractOutput(accumulator: Accumulator, context: Context): Awaitable<Out>;
  teardown?(): Awaitable<void>;
}
