import assert from "node:assert/strict";
import { test } from "node:test";
import { count, doFn, state, t, Timestamp } from "cofferdam";
import { run } from "cofferdam/testing";

test("a bad row costs only itself, and the others are neither emitted, counted nor changed twice", () => {
  const input = t.struct({ n: t.integer, seen: t.list(t.integer) });
  const halve = doFn(
    { input, output: t.int32, outputs: { seen: t.integer } },
    {
      processBatch(rows, { emitTo }) {
        count("rows", rows.length);
        for (const row of rows) emitTo("seen", row.seen.push(row.n));
        if (rows.some((row) => row.n < 0)) throw new RangeError("negative");
        return rows.map((row) => row.n / 2);
      },
    },
  );
  const { output, tagged, counters, errors } = run(
    halve,
    [2, -2, 4, 6, 7, 8].map((n) => ({ n, seen: [] })),
  );
  assert.deepEqual([output, tagged, counters], [[1, 2, 3, 4], { seen: [1, 1, 1, 1] }, { rows: 4 }]);
  assert.deepEqual(
    errors.map(({ index, message }) => [index, message]),
    [
      [1, "negative"],
      [4, "the output must be an int32, not 3.5"],
    ],
  );
});

test("a batch's rows share their time, and a generator yields arrays", () => {
  const pairs = doFn(
    class {
      *processBatch(rows: number[]) {
        if (rows.some((row) => row < 0)) throw "negative";
        yield [rows];
      }
    },
  );
  const timestamps = [1, 2, 1, 2, 1].map((second) => Timestamp.fromSeconds(second));
  const outcome = run(pairs, [1, -2, 3, 4, -5], { timestamps });
  assert.deepEqual(outcome.output, [[1], [3], [4]]);
  assert.deepEqual(outcome.timestamps, [timestamps[0], timestamps[0], timestamps[1]]);
  assert.deepEqual(
    outcome.errors.map(({ index }) => index),
    [1, 4],
  );
  assert.deepEqual(run(pairs, [1, 2, 3]).output, [[1, 2, 3]]);
});

test("`processBatch` has no keys, and is no hook beside `process`", () => {
  const message = "a batch has rows of many keys, so `processBatch` cannot go with `state`";
  assert.throws(() => doFn({ state: { n: state.value() } }, { processBatch() {} }), { message });
  const both = doFn({ process: (row: number) => [row + 1], processBatch: () => [0] });
  assert.deepEqual(run(both, [1]).output, [2]);
});

test("a function that gathers rows until `finishBundle` gives each good row once, at its own time", () => {
  const gather = doFn(
    class {
      gathered: number[] = [];
      startBundle() {
        this.gathered = [];
      }
      processBatch(rows: number[]) {
        this.gathered.push(...rows);
        if (rows.some((row) => row < 0)) throw "negative";
      }
      finishBundle() {
        return this.gathered;
      }
    },
  );
  const timestamps = [1, 2, 2, 2, 2].map((second) => Timestamp.fromSeconds(second));
  const outcome = run(gather, [1, 2, -3, 4, 5], { timestamps });
  assert.deepEqual(outcome.output, [1, 2, 4, 5]);
  assert.deepEqual(outcome.timestamps, timestamps.slice(0, 4));
  assert.deepEqual(
    outcome.errors.map(({ index }) => index),
    [2],
  );
});
