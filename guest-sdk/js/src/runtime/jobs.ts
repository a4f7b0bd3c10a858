// The queue of promise jobs, and how the runtime waits for an async function.
//
// A sandbox has no timers and no I/O, so only a queued job can settle a promise. To wait is therefore to run the queue
// dry. Each call of a hook is a *turn*, which ends with an empty queue, so that no row pays for another's work or errors.

import { showBriefly } from "../values/show.js";

export interface Turn {
  /** The turn's hook failed, so whatever it still waits for must never go on. */
  isAbandoned: boolean;
}

/** The engine's own class. The runtime cannot run its jobs, so the sandbox's `Promise` is another. */
export const NativePromise = Promise;

/** They are unused until this instance first makes one. Till then, the loops over rows skip all of this module. */
export const promises = { areUsed: false };

let queue: (() => void)[] = [];
/** The reason of each rejected promise that has no handler yet. */
let rejections = new Map<object, unknown>();
let turn: Turn | undefined;
let onWork: (() => void) | undefined;

export class UnhandledRejection extends Error {
  constructor(reason: unknown) {
    super(`a promise was rejected, and nothing handled it: ${reason instanceof Error ? reason : showBriefly(reason)}`);
    if (reason instanceof Error) this.stack = reason.stack;
  }
}

export class UnsettledPromise extends Error {
  constructor() {
    super("the function waits for a promise that can never settle: a sandbox has no timers and no I/O");
  }
}

export function notePromise(): void {
  promises.areUsed = true;
}

export function currentTurn(): Turn {
  return (turn ??= { isAbandoned: false });
}

/** The job must not throw. */
export function enqueue(job: () => void): void {
  if (queue.push(job) === 1) onWork?.();
}

export function noteRejected(promise: object, reason: unknown): void {
  rejections.set(promise, reason);
  onWork?.();
}

export function noteHandled(promise: object): void {
  rejections.delete(promise);
}

export function runJobs(): void {
  while (queue.length > 0) {
    const jobs = queue;
    queue = [];
    for (let at = 0; at < jobs.length; at++) jobs[at]!();
  }
}

function throwUnhandled(): void {
  if (rejections.size === 0) return;
  const [reason] = rejections.values();
  rejections.clear();
  throw new UnhandledRejection(reason);
}

/** Does what `await` does. */
export function wait(value: any): any {
  if (typeof value?.then !== "function") return value;
  if (value instanceof NativePromise) refuseNative();
  let outcome: (() => unknown) | undefined;
  value.then(
    (result: unknown) => (outcome = () => result),
    (reason: unknown) =>
      (outcome = () => {
        throw reason;
      }),
  );
  runJobs();
  if (outcome) return outcome();
  throwUnhandled();
  throw new UnsettledPromise();
}

export function refuseNative(): never {
  throw new TypeError(
    "an async function that was not compiled for the sandbox cannot run: " +
      "`eval` and `Function` cannot make one, and a test needs `node --import cofferdam/register --test`",
  );
}

/** Ends the turn of a hook that returned `result`, and gives what that settles to. */
export function settle(result?: unknown): any {
  if (!promises.areUsed) return result;
  const value = wait(result);
  runJobs();
  throwUnhandled();
  turn = undefined;
  return value;
}

/** Ends the turn of a hook that failed. Its jobs still run, since later rows may share a promise that they settle. */
export function abandonTurn(): void {
  if (!promises.areUsed) return;
  runJobs();
  rejections.clear();
  if (turn) turn.isAbandoned = true;
  turn = undefined;
}

/** For tests, whose own promises belong to no turn: `listener` is told when the queue needs to be run. */
export function listenForWork(listener: () => void): void {
  onWork = listener;
}

/** For tests: runs `body` with a queue of its own, apart from the test's jobs. */
export function withOwnQueue<T>(body: () => T): T {
  const outer = { queue, rejections, turn, onWork };
  queue = [];
  rejections = new Map();
  turn = undefined;
  onWork = undefined;
  // A promise of the engine's would not set this, and `wait` must see it to refuse it.
  promises.areUsed = true;
  try {
    return body();
  } finally {
    ({ queue, rejections, turn, onWork } = outer);
  }
}
