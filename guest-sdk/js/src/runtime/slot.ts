import { cborReader } from "../wire/cbor-read.js";
import { writeCbor } from "../wire/cbor-write.js";
import { DIALECTS, native } from "../wire/native.js";
import { hasReordered, inInsertionOrder } from "../wire/sets.js";
import { bytesOf } from "../wire/text.js";
import type { Cursor } from "./cursor.js";
import { host } from "./host.js";

const ONLY_KEY: Uint8Array = new Uint8Array(0);
const PAGE_ENTRIES = 1024;

const encode = (value: unknown): Uint8Array =>
  native?.writeCbor(value, DIALECTS.stored) ?? bytesOf(writeCbor(value, "stored"));
const decode = (bytes: Uint8Array): any => cborReader(bytes, "stored")(0);

/** One cell of the host's state, for the key and window of the row or timer at hand, with values in place of bytes. */
export class Slot {
  constructor(
    readonly name: string,
    private readonly cell: number,
    private readonly cursor: Cursor,
  ) {}

  private get item(): number {
    return this.cursor.item("state");
  }

  /** The bytes under which a member or a map's key is kept. `fit` converts it to the cell's type. */
  key(value: unknown, fit: (value: unknown) => unknown): Uint8Array {
    const encodeKey = (): Uint8Array => bytesOf(writeCbor(fit(value), "key"));
    if (typeof value !== "object") return encodeKey();
    const key = encodeKey();
    if (!hasReordered()) return key;
    // A checkpoint may hold a `Set` in the order in which it was filled, and that entry must still be found.
    const unsorted = inInsertionOrder(encodeKey);
    return this.has(unsorted) ? unsorted : key;
  }

  has(key: Uint8Array): boolean {
    return Boolean(host!.state.get(this.item, this.cell, key));
  }

  get(key = ONLY_KEY): any {
    const bytes = host!.state.get(this.item, this.cell, key);
    return bytes ? decode(bytes) : undefined;
  }

  put(value: unknown, key = ONLY_KEY): void {
    host!.state.put(this.item, this.cell, key, encode(value));
  }

  append(value: unknown): void {
    host!.state.append(this.item, this.cell, encode(value));
  }

  remove(key: Uint8Array): void {
    host!.state.remove(this.item, this.cell, key);
  }

  clear(): void {
    host!.state.clear(this.item, this.cell);
  }

  keys(): Generator<any> {
    return this.scan((key) => decode(key));
  }

  values(): Generator<any> {
    return this.scan((_, value) => decode(value));
  }

  entries(): Generator<[any, any]> {
    return this.scan((key, value) => [decode(key), decode(value)]);
  }

  private *scan<T>(pick: (key: Uint8Array, value: Uint8Array) => T): Generator<T> {
    for (let after: Uint8Array | null = null; ;) {
      const page = host!.state.scan(this.item, this.cell, after, PAGE_ENTRIES);
      if (page.length === 0) return;
      for (const [key, value] of page) yield pick(key, value);
      after = page.at(-1)![0];
    }
  }
}
