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
