import type { StateStore } from "../runtime/host.js";
import { binaryOf, bytesOf } from "../wire/text.js";

export interface PendingTimer {
  scope: string;
  family: number;
  tag: string;
  time: bigint;
  outputTime: bigint | null;
}

/** The host's state and timers, in memory. */
export class MemoryState implements StateStore {
  /** For each item of the current call, text that stands for its key and window. */
  private scopes: string[] = [];
  private readonly cells = new Map<string, Map<string, Uint8Array>>();
  private journal: { item: number; undo: () => void }[] = [];
  private appended = 0;
  readonly timers = new Map<string, PendingTimer>();

  startCall(scopes: string[]): void {
    this.scopes = scopes;
    this.journal = [];
  }

  get(item: number, cell: number, key: Uint8Array): Uint8Array | undefined {
    return this.cell(item, cell).get(binaryOf(key));
  }

  put(item: number, cell: number, key: Uint8Array, value: Uint8Array): void {
    this.change(item, this.cell(item, cell), binaryOf(key), value);
  }

  remove(item: number, cell: number, key: Uint8Array): void {
    this.change(item, this.cell(item, cell), binaryOf(key));
  }

  append(item: number, cell: number, value: Uint8Array): void {
    this.change(item, this.cell(item, cell), String(this.appended++).padStart(16, "0"), value);
  }

  scan(item: number, cell: number, after: Uint8Array | null, most: number): [Uint8Array, Uint8Array][] {
    const [entries, last] = [this.cell(item, cell), after && binaryOf(after)];
    const keys = [...entries.keys()].filter((key) => last === null || key > last).sort();
    return keys.slice(0, most).map((key) => [bytesOf(key), entries.get(key)!]);
  }

  clear(item: number, cell: number): void {
    const entries = this.cell(item, cell);
    for (const key of entries.keys()) this.change(item, entries, key);
  }

  setTimer(item: number, family: number, tag: string, time: bigint, outputTime: bigint | null): void {
    const scope = this.scopes[item]!;
    this.change(item, this.timers, JSON.stringify([scope, family, tag]), { scope, family, tag, time, outputTime });
  }

  clearTimer(item: number, family: number, tag: string): void {
    this.change(item, this.timers, JSON.stringify([this.scopes[item], family, tag]));
  }

  undo(item: number): void {
    while (this.journal.at(-1)?.item === item) this.journal.pop()!.undo();
  }

  /** Removes and gives the earliest timer. */
  takeTimer(): PendingTimer | undefined {
    const [first] = [...this.timers].sort(([, a], [, b]) => Number(a.time - b.time));
    if (first) this.timers.delete(first[0]);
    return first?.[1];
  }

  private cell(item: number, cell: number): Map<string, Uint8Array> {
    const name = `${cell} ${this.scopes[item]}`;
    if (!this.cells.has(name)) this.cells.set(name, new Map());
    return this.cells.get(name)!;
  }

  /** Sets an entry, or without a value removes it. */
  private change<T>(item: number, entries: Map<string, T>, key: string, value?: T): void {
    const write = (to?: T): void => void (to === undefined ? entries.delete(key) : entries.set(key, to));
    const before = entries.get(key);
    this.journal.push({ item, undo: () => write(before) });
    write(value);
  }
}
