// The web's TextEncoder and TextDecoder, for UTF-8.

import { binaryOf, bytesOf, decodeUtf8, encodeUtf8 } from "../wire/text.js";

const TAIL = "[\\x80-\\xbf]";
const START_OF_3 = `(?:\\xe0[\\xa0-\\xbf]|\\xed[\\x80-\\x9f]|[\\xe1-\\xec\\xee\\xef]${TAIL})`;
const START_OF_4 = `(?:\\xf0[\\x90-\\xbf]|\\xf4[\\x80-\\x8f]|[\\xf1-\\xf3]${TAIL})`;
const WHOLE = `[\\xc2-\\xdf]${TAIL}|${START_OF_3}${TAIL}|${START_OF_4}${TAIL}{2}`;
const UNFINISHED = `${START_OF_3}|${START_OF_4}${TAIL}?|[\\xc2-\\xf4]`;
const SEQUENCE = new RegExp(`(${WHOLE})|${UNFINISHED}|[\\x80-\\xff]`, "g");
const UNFINISHED_END = new RegExp(`(?:${UNFINISHED})$`);

export class TextEncoder {
  readonly encoding = "utf-8";

  encode(text = ""): Uint8Array {
    return bytesOf(encodeUtf8(String(text)));
  }

  encodeInto(text: string, into: Uint8Array): { read: number; written: number } {
    const binary = encodeUtf8(text).slice(0, into.length).replace(UNFINISHED_END, "");
    into.set(bytesOf(binary));
    return { read: decodeUtf8(binary).length, written: binary.length };
  }
}

export class TextDecoder {
  readonly encoding = "utf-8";
  readonly fatal: boolean;
  readonly ignoreBOM: boolean;
  /** The start of a character that a streamed chunk cut short. */
  private pending = "";
  private isAtStart = true;

  constructor(label = "utf-8", { fatal = false, ignoreBOM = false } = {}) {
    if (!/^utf-?8$/i.test(label.trim())) throw new RangeError(`TextDecoder has only UTF-8 here, not "${label}"`);
    this.fatal = fatal;
    this.ignoreBOM = ignoreBOM;
  }

  decode(input: ArrayBuffer | ArrayBufferView = new Uint8Array(), { stream = false } = {}): string {
    const isView = ArrayBuffer.isView(input);
    if (!isView && !(input instanceof ArrayBuffer)) throw new TypeError("decode takes a typed array or an ArrayBuffer");
    const bytes = isView ? new Uint8Array(input.buffer, input.byteOffset, input.byteLength) : new Uint8Array(input);
    const binary = this.pending + binaryOf(bytes);
    this.pending = (stream && UNFINISHED_END.exec(binary.slice(-3))?.[0]) || "";
    const text = this.decodeWhole(binary.slice(0, binary.length - this.pending.length));
    const skipsMark = this.isAtStart && !this.ignoreBOM && text.startsWith("\ufeff");
    this.isAtStart = !stream || (this.isAtStart && text === "");
    return skipsMark ? text.slice(1) : text;
  }

  private decodeWhole(binary: string): string {
    try {
      return decodeUtf8(binary);
    } catch {
      if (this.fatal) throw new TypeError("the bytes are not UTF-8");
      return binary.replace(SEQUENCE, (_, whole?: string) => (whole ? decodeUtf8(whole) : "\ufffd"));
    }
  }
}
