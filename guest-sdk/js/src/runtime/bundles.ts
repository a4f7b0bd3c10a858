// Runs a function on rows or timers. One call is one bundle, unless the function takes batches.

import * as t from "../api/t.js";
import { lastingBuilder } from "../wire/builder.js";
import { checker } from "../wire/check.js";
import type { Part, Parts } from "../wire/parts.js";
import { runBatches } from "./batches.js";
import { type Binding, isStateful } from "./binding.js";
import { Cursor } from "./cursor.js";
import type { Hooks } from "./definition.js";
import { Failures } from "./failure.js";
import type { Operations } from "./guest.js";
import { host } from "./host.js";
import { NativePromise, promises, refuseNative, settle, wait } from "./jobs.js";
import { mapEach } from "./loops.js";
import { OPTIONAL_TIME, Outputs } from "./outputs.js";
import { rowContext } from "./row-context.js";

export const TIMER = t.struct({ family: t.int32, tag: t.string, time: OPTIONAL_TIME });

/** Works on a call's rows, and gives the parts that did not go through `Outputs`. */
type Run = (request: Parts, failures: Failures) => Part[];

function truthOf(result: unknown): boolean {
  if (result instanceof NativePromise) refuseNative();
  return Boolean(result);
}

export function bundleOperations(binding: Binding, hooks: Hooks, sideInputs: object): Operations {
  const cursor = new Cursor();
  const outputs = new Outputs(binding, cursor);
  const context = rowContext(binding, cursor, outputs, sideInputs);
  const { input, refine } = binding;
  const hasState = isStateful(binding.options);

  function call(request: Parts, count: number, run: Run): Part[] {
    const failures = new Failures(binding.site);
    cursor.reset(request, count);
    try {
      return [...run(request, failures), ...outputs.take(), ...failures.parts()];
    } finally {
      cursor.reset();
    }
  }

  function bundle<T>(last: number, run: () => T): T {
    cursor.isFinishing = false;
    settle(hooks.startBundle?.(context));
    const result = run();
    Object.assign(cursor, { index: -1, isFinishing: true, last });
    outputs.emitAll(wait(hooks.finishBundle?.(context)));
    settle();
    return result;
  }

  function asOneBundle(run: Run): Run {
    return (request, failures) => bundle(cursor.count - 1, () => run(request, failures));
  }

  function oneForEach(): Run {
    const type = binding.outputs.get("")!;
    const results = lastingBuilder(type, binding.kind === "filter" ? truthOf : checker(type, "the result"));
    // A row that does not fit must fail in its own turn.
    const caller = refine ? { process: (row: object) => hooks.process(refine(row), context) } : hooks;
    return (request, failures) => {
      const columns = binding.takesFields ? request.fields("rows", input) : [request.column("rows", input)];
      results.truncate(0);
      mapEach(cursor, caller, columns, context, results.add, failures);
      return [results.take("out:")];
    };
  }

  function manyForEach(hook: "process" | "onTimer", items: any[], failures: Failures): Part[] {
    const fit = hook === "process" ? refine : undefined;
    for (let index = 0, count = items.length; index < count; index++) {
      cursor.index = index;
      try {
        const result = hooks[hook](fit ? fit(items[index]) : items[index], context);
        if (result !== undefined) outputs.emitAll(promises.areUsed ? wait(result) : result);
        if (promises.areUsed) settle();
      } catch (thrown) {
        failures.add(index, thrown);
        if (hasState) host!.state.undo(index);
      }
    }
    return [];
  }

  const eachRow: Run = (request, failures) => manyForEach("process", request.column("rows", input), failures);
  const eachBatch: Run = (request, failures) => {
    runBatches(request, binding, outputs, failures, bundle, (rows, first) => {
      cursor.index = first;
      outputs.emitBatches(wait(hooks.processBatch(rows, context)));
      settle();
    });
    return [];
  };
  const givesMany = binding.kind === "do" || binding.kind === "flat-map";
  const run = binding.takesBatches ? eachBatch : asOneBundle(givesMany ? eachRow : oneForEach());

  return {
    process: (request) => call(request, request.get("rows").rows, run),
    timers(request) {
      const names = Object.keys(binding.options.timers ?? {});
      const fired = request
        .column("timers", TIMER)
        .map(({ family, tag, time }) => ({ name: names[family], tag, time }));
      const eachTimer = asOneBundle((_, failures) => manyForEach("onTimer", fired, failures));
      return call(request, fired.length, eachTimer);
    },
  };
}
