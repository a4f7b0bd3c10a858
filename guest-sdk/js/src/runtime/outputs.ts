import type { EmitOptions } from "../api/context.js";
import * as t from "../api/t.js";
import { showBriefly } from "../values/show.js";
import { type Builder, cellBuilder, lastingBuilder } from "../wire/builder.js";
import { type Cell, checker } from "../wire/check.js";
import { columnPart, type Part } from "../wire/parts.js";
import type { Type } from "../wire/type.js";
import type { Binding } from "./binding.js";
import type { Cursor } from "./cursor.js";
import { promises, wait } from "./jobs.js";

export const OPTIONAL_TIME = t.timestamp.nullable();
const checkTime = checker(t.timestamp, "`timestamp`");

function waitingFor(values: AsyncIterable<unknown>): Iterable<unknown> {
  const iterator = values[Symbol.asyncIterator]();
  return { [Symbol.iterator]: () => ({ next: () => wait(iterator.next()), return: () => wait(iterator.return?.()) }) };
}

/** What one call has emitted to one tag. */
class Output {
  readonly values: Builder;
  parents: number[] = [];
  /** Sparse, since most outputs inherit their time. */
  private times: Cell[] = [];

  constructor(
    private readonly tag: string,
    type: Type,
    newBuilder: typeof cellBuilder,
  ) {
    this.values = newBuilder(type, checker(type, tag ? `the output \`${tag}\`` : "the output"));
  }

  add(value: unknown, parent: number, time?: Date): void {
    const micros = time === undefined ? undefined : checkTime(time);
    this.values.add(value);
    if (micros !== undefined) this.times[this.parents.length] = micros;
    this.parents.push(parent);
  }

  truncate(count: number): void {
    this.values.truncate(count);
    this.parents.length = count;
    this.times.length = Math.min(this.times.length, count);
  }

  take(): Part[] {
    const { tag, parents, times } = this;
    if (parents.length === 0) return [];
    this.parents = [];
    this.times = [];
    const parts = [this.values.take(`out:${tag}`), columnPart(`parents:${tag}`, t.int32, parents)];
    if (times.length === 0) return parts;
    const everyTime = parents.map((_, at) => times[at] ?? null);
    return [...parts, columnPart(`timestamps:${tag}`, OPTIONAL_TIME, everyTime)];
  }
}

/** The outputs of a DoFn or a flat map. */
export class Outputs {
  private readonly byTag = new Map<string, Output>();
  private readonly main: Output;

  constructor(
    private readonly binding: Binding,
    private readonly cursor: Cursor,
  ) {
    for (const [tag, type] of binding.outputs) this.byTag.set(tag, new Output(tag, type, lastingBuilder));
    this.main = this.byTag.get("")!;
  }

  readonly emit = (value: unknown, options?: EmitOptions): void => {
    this.main.add(value, this.parent(options), options?.timestamp);
  };

  readonly emitTo = (tag: string, value: unknown, options?: EmitOptions): void => {
    (this.byTag.get(tag) ?? this.unlisted(tag)).add(value, this.parent(options), options?.timestamp);
  };

  /** Takes what a hook returned. */
  emitAll(values: any): void {
    if (values === undefined || values === null) return;
    const { index } = this.cursor;
    if (index >= 0 && Array.isArray(values) && !promises.areUsed) {
      const { values: builder, parents } = this.main;
      for (let at = 0; at < values.length; at++) {
        builder.add(values[at]);
        parents.push(index);
      }
      return;
    }
    // A string is iterable, but whoever returns one did not mean its characters.
    if (typeof values !== "object" || !(Symbol.iterator in values)) {
      if (values[Symbol.asyncIterator]) return this.emitAll(waitingFor(values));
      throw new TypeError(`the result must be an array, a generator or nothing, not ${showBriefly(values)}`);
    }
    for (const value of values) this.main.add(promises.areUsed ? wait(value) : value, this.parent());
  }

  /** Takes what `processBatch` returned: an array of values, or a generator of such arrays. */
  emitBatches(batches: any): void {
    if (typeof batches !== "object" || batches === null || Array.isArray(batches)) return this.emitAll(batches);
    if (batches[Symbol.asyncIterator]) return this.emitBatches(waitingFor(batches));
    if (!(Symbol.iterator in batches)) return this.emitAll(batches);
    for (const batch of batches) {
      if (!Array.isArray(batch)) throw new TypeError(`\`processBatch\` must yield arrays, not ${showBriefly(batch)}`);
      this.emitAll(batch);
    }
  }

  /** Gives a function that takes back all that is emitted from now on. */
  savepoint(): () => void {
    const counts = new Map([...this.byTag].map(([tag, output]) => [tag, output.parents.length]));
    return () => this.byTag.forEach((output, tag) => output.truncate(counts.get(tag) ?? 0));
  }

  take(): Part[] {
    const parts = [...this.byTag.values()].flatMap((output) => output.take());
    for (const tag of this.byTag.keys()) if (!this.binding.outputs.has(tag)) this.byTag.delete(tag);
    return parts;
  }

  private parent(options?: EmitOptions): number {
    const { index, count, isFinishing, last } = this.cursor;
    if (index >= 0) return index;
    if (!isFinishing) throw new Error("only `process`, `onTimer` and `finishBundle` can emit");
    if (count === 0) throw new Error("a bundle with no rows cannot emit");
    const origin = options?.origin ?? last;
    if (Number.isInteger(origin) && origin >= 0 && origin < count) return -1 - origin;
    throw new RangeError(`${showBriefly(origin)} is not the origin of a row in this bundle`);
  }

  /** The host decides whether a tag that the pipeline does not list is an error. */
  private unlisted(tag: string): Output {
    if (this.binding.options.outputs || typeof tag !== "string" || !tag.isWellFormed()) {
      throw new Error(`there is no output ${showBriefly(tag)}`);
    }
    const output = new Output(tag, this.binding.outputs.get("")!, cellBuilder);
    this.byTag.set(tag, output);
    return output;
  }
}
