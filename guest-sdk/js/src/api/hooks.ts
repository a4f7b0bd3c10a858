import type * as c from "./context.js";

/** Values for the main output, beside any that were emitted. */
type Yielded<O> = Iterable<c.OutputOf<O>> | null | undefined | void;

export type Process<O> = (row: c.InputOf<O>, context: c.DoContext<O>) => Yielded<O>;

export interface DoFn<O = {}> {
  /** Runs once for each instance. The host may drop an instance between any two bundles. */
  setup?(context: c.SetupContext<O>): void;
  startBundle?(context: c.BundleContext<O>): void;
  process(row: c.InputOf<O>, context: c.DoContext<O>): Yielded<O>;
  onTimer?(timer: c.FiredTimer<O>, context: c.DoContext<O>): Yielded<O>;
  finishBundle?(context: c.FinishContext<O>): Yielded<O>;
  /** Runs when the job has ended well. */
  teardown?(): void;
}

/** An accumulator is plain data: primitives, arrays, objects, sets, maps, typed arrays, dates and decimals. */
export interface CombineFn<In = any, Accumulator = any, Out = any, Context = c.BundleContext> {
  setup?(context: Omit<Context, "sideInputs">): void;
  createAccumulator(context: Context): Accumulator;
  /** Returns the new accumulator, or changes this one and returns nothing. */
  addInput(accumulator: Accumulator, value: In, context: Context): Accumulator | void;
  /** Gets at least one accumulator, and may change any of them. */
  mergeAccumulators(accumulators: Accumulator[], context: Context): Accumulator;
  /** Shrinks an accumulator before it leaves the sandbox. */
  compact?(accumulator: Accumulator, context: Context): Accumulator;
  extractOutput(accumulator: Accumulator, context: Context): Out;
  teardown?(): void;
}
