// Bytes and text. An interpreter's loop over bytes is slow, so all of the work here is done by built-in functions,
// on "binary" strings that have one character for each byte.

interface Base64Bytes {
  fromBase64?(text: string): Uint8Array;
  prototype: { toBase64?(this: Uint8Array): string };
}

// QuickJS has these two. Node, where users run their tests, may not.
const { fromBase64, prototype } = Uint8Array as Base64Bytes;
const { toBase64 } = prototype;

const NOT_ASCII = /[^\0-\x7f]/;
/** The engine keeps a way back for each character of a match, so long text is scanned in windows of this size. */
const WINDOW = 16_384;
const ASCII_RUN = /[\0-\x7f]*/y;

export function binaryOf(bytes: Uint8Array): string {
  return toBase64 ? atob(toBase64.call(bytes)) : Array.from(bytes, (byte) => String.fromCharCode(byte)).join("");
}

export function bytesOf(binary: string): Uint8Array {
  return fromBase64 ? fromBase64(btoa(binary)) : Uint8Array.from(binary, (byte) => byte.charCodeAt(0));
}

const encodeWide = (text: string): string => unescape(encodeURI(text.toWellFormed()));
const decodeWide = (binary: string): string => decodeURIComponent(escape(binary));

/** Gives binary. Half a surrogate pair becomes U+FFFD. */
export function encodeUtf8(text: string): string {
  return NOT_ASCII.test(text) ? encodeWide(text) : text;
}

/** Takes binary, and throws a `URIError` if it is not UTF-8. */
export function decodeUtf8(binary: string): string {
  return NOT_ASCII.test(binary) ? decodeWide(binary) : binary;
}

export function offsetsOf(items: readonly { length: number }[]): Int32Array {
  const count = items.length;
  const offsets = new Int32Array(count + 1);
  for (let row = 0, end = 0; row < count;) {
    end += items[row++]!.length;
    offsets[row] = end;
  }
  return offsets;
}

export function splitText(joined: string, offsets: Int32Array): string[] {
  const pieces: string[] = [];
  for (let row = 0, start = 0, count = offsets.length - 1; row < count; row++) {
    pieces[row] = joined.substring(start, (start = offsets[row + 1]!));
  }
  return pieces;
}

export function decodeStrings(data: Uint8Array, offsets: Int32Array): string[] {
  const joined = binaryOf(data);
  const strings = splitText(joined, offsets);
  convertWide(strings, joined, offsets, decodeWide);
  return strings;
}

/** Overwrites the strings that are not ASCII with their binary. */
export function encodeStrings(strings: string[]): [offsets: Int32Array, data: Uint8Array] {
  const joined = strings.join("");
  const offsets = offsetsOf(strings);
  if (!convertWide(strings, joined, offsets, encodeWide)) return [offsets, bytesOf(joined)];
  return [offsetsOf(strings), bytesOf(strings.join(""))];
}

/** Converts the strings that are not ASCII, found by one scan of their whole text. Tells whether there were any. */
function convertWide(strings: string[], joined: string, ends: Int32Array, convert: (text: string) => string): boolean {
  let row = 0;
  for (let start = 0; start < joined.length; start += WINDOW) {
    const window = joined.substring(start, start + WINDOW);
    while (ends[row]! - start < window.length) {
      ASCII_RUN.lastIndex = Math.max(0, ends[row]! - start);
      ASCII_RUN.test(window);
      if (ASCII_RUN.lastIndex === window.length) break;
      const position = start + ASCII_RUN.lastIndex;
      while (ends[row + 1]! <= position) row++;
      strings[row] = convert(strings[row]!);
      row++;
    }
  }
  return row > 0;
}
