import { Parts } from "../wire/parts.js";
import type { Type } from "../wire/type.js";

/** Where an instance is in its current call. The context and the state handles all read it. */
export class Cursor {
  /** The position of the row or timer at hand, or -1 in any other hook. Native code needs it to come first. */
  index = -1;
  /** How many rows or timers the call has. */
  count = 0;
  /** Whether `finishBundle` is running. */
  isFinishing = false;
  /** The position of the last row of the bundle that is finishing. */
  last = -1;
  private request = new Parts([]);
  private readonly columns = new Map<string, unknown[]>();

  reset(request = new Parts([]), count = 0): void {
    Object.assign(this, { request, count, index: -1, isFinishing: false });
    this.columns.clear();
  }

  item(wanted: string): number {
    if (this.index < 0) throw new Error(`only \`process\` and \`onTimer\` can use ${wanted}`);
    return this.index;
  }

  /** The item's value in an optional part. A part is decoded only if it is used. */
  value<T>(label: string, type: Type<T, any>): T {
    const index = this.item(label);
    if (!this.columns.has(label)) this.columns.set(label, this.request.column(label, type));
    return this.columns.get(label)![index] as T;
  }
}
