// Runs a CombineFn on many groups at once.

import { accumulatorBuilder, lastingBuilder } from "../wire/builder.js";
import { cborReader } from "../wire/cbor-read.js";
import { checker } from "../wire/check.js";
import type { Part } from "../wire/parts.js";
import { numbers, readColumn } from "../wire/read.js";
import type { Binding } from "./binding.js";
import type { Hooks } from "./definition.js";
import { Failures } from "./failure.js";
import type { Operations } from "./guest.js";
import { promises, settle } from "./jobs.js";
import { Fold, foldEach } from "./loops.js";

/** Fills the slot of a group that failed, which the host ignores. */
const IGNORED = null;

/** How to read an accumulator, and where each starts. Their column of `bytes` is the last two of `buffers`. */
function storedIn({ buffers }: Part): [read: (start: number) => unknown, starts: Int32Array] {
  return [cborReader(buffers.at(-1)!, "stored"), numbers(Int32Array, buffers.at(-2)!)];
}

/** Where each group starts and ends, in a column of lists. */
function boundsOf({ buffers }: Part): Int32Array {
  return numbers(Int32Array, buffers[1]!);
}

export function combineOperations(binding: Binding, hooks: Hooks, sideInputs: object): Operations {
  const context = { args: binding.args, sideInputs };
  const resultType = binding.outputs.get("")!;
  const results = lastingBuilder(resultType, checker(resultType, "the result"));
  const accumulators = accumulatorBuilder();
  const store = hooks.compact
    ? (accumulator: unknown) => accumulators.add(settle(hooks.compact(accumulator, context)))
    : accumulators.add;

  return {
    add(request) {
      const groups = request.get("groups");
      const bounds = boundsOf(groups);
      const values = readColumn(binding.input, bounds[groups.rows]!, groups.buffers.slice(2));
      const failures = new Failures(binding.site);
      accumulators.truncate(0);
      const fold = new Fold();
      for (let group = 1, count = groups.rows; group <= count; group++) {
        fold.accumulator = hooks.createAccumulator(context);
        if (promises.areUsed) fold.accumulator = settle(fold.accumulator);
        if (foldEach(fold, bounds[group]!, hooks, values, context, failures)) store(fold.accumulator);
        else accumulators.add(IGNORED);
      }
      return [accumulators.take("accumulators"), ...failures.parts()];
    },

    merge(request) {
      const groups = request.get("groups");
      const bounds = boundsOf(groups);
      const [read, starts] = storedIn(groups);
      const failures = new Failures(binding.site);
      accumulators.truncate(0);
      for (let group = 0, count = groups.rows; group < count; group++) {
        try {
          const parts = [];
          for (let at = bounds[group]!, end = bounds[group + 1]!; at < end; at++) parts.push(read(starts[at]!));
          store(settle(hooks.mergeAccumulators(parts, context)));
        } catch (thrown) {
          failures.add(group, thrown);
          accumulators.add(IGNORED);
        }
      }
      return [accumulators.take("accumulators"), ...failures.parts()];
    },

    extract(request) {
      const column = request.get("accumulators");
      const [read, starts] = storedIn(column);
      const failures = new Failures(binding.site);
      results.truncate(0);
      for (let index = 0, count = column.rows; index < count; index++) {
        try {
          const result = hooks.extractOutput(read(starts[index]!), context);
          results.add(promises.areUsed ? settle(result) : result);
        } catch (thrown) {
          failures.add(index, thrown);
        }
      }
      return [results.take("out:"), ...failures.parts()];
    },
  };
}
