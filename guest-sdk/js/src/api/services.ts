// What the host offers a function.

import { type Host, host } from "../runtime/host.js";
import { userStack } from "../runtime/stack.js";
import { showBriefly } from "../values/show.js";

let counters = new Map<string, number>();

/** Adds to a counter. It is summed inside the sandbox, so it is cheap enough for every row. */
export function count(name: string, amount: number | bigint = 1): void {
  const total = (counters.get(name) ?? 0) + Number(amount);
  if (typeof name !== "string" || !Number.isSafeInteger(total)) {
    throw new TypeError(`count takes a name and an integer, not ${showBriefly(name)} and ${showBriefly(amount)}`);
  }
  if (host) counters.set(name, total);
}

/** @internal */
export function flushCounters(): void {
  for (const [name, total] of counters) host?.services.count(name.toWellFormed(), BigInt(total));
  counters.clear();
}

/** @internal Gives a function that takes back all that is counted from now on. */
export function counterSavepoint(): () => void {
  const saved = new Map(counters);
  return () => void (counters = saved);
}

/** Ends this instance at once, whatever `catch` is around it. The row's dead letter has the kind `trap`. */
export function abort(message = "the function aborted"): never {
  const error = new Error(message);
  if (!host) throw error;
  host.services.reportPanic(JSON.stringify({ message: error.message, class: "abort", stack: userStack(error) }));
  return host.trap();
}

function granted(name: string): [services: Host["services"], size: number] {
  if (!host) throw new Error(`the file \`${name}\` can be read only while a job runs, so not at a module's top level`);
  const size = host.services.fileSize(String(name).toWellFormed());
  if (size === null || size === undefined) throw new Error(`there is no file \`${name}\`; grant it under \`files\``);
  return [host.services, Number(size)];
}

/** The read-only files that the pipeline grants under `files`. */
export const files = {
  size(name: string): number {
    return granted(name)[1];
  },

  /** The whole file, or up to `length` bytes of it from `offset` on. */
  bytes(name: string, offset = 0, length = Infinity): Uint8Array {
    const [services, size] = granted(name);
    if (!Number.isSafeInteger(offset) || offset < 0 || !(length >= 0)) {
      throw new RangeError(`cannot read ${length} bytes from the offset ${offset}`);
    }
    const bytes = new Uint8Array(Math.max(0, Math.min(length, size - offset)));
    for (let done = 0; done < bytes.length;) {
      const piece = services.readFile(String(name), BigInt(offset + done), Math.min(bytes.length - done, 1 << 20));
      if (piece.length === 0) return bytes.subarray(0, done);
      bytes.set(piece, done);
      done += piece.length;
    }
    return bytes;
  },

  text(name: string): string {
    return new TextDecoder().decode(files.bytes(name));
  },
};
