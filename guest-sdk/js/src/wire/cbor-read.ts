// CBOR to values. It comes from the host or from this SDK, so it is trusted to be well formed.

import { Decimal } from "../values/decimal.js";
import { CalendarDate, Timestamp } from "../values/time.js";
import { ARRAY, BYTES, type Dialect, MAP, NEGATIVE, TAG, TAGGED, TEXT, UNSIGNED } from "./cbor-write.js";
import { bytesIn, decimalIn, integerIn, mapIn } from "./forms.js";
import { DIALECTS, native, type Read } from "./native.js";
import { binaryOf, decodeUtf8 } from "./text.js";
import type { Form } from "./type.js";

/** Gives a function that reads the value at a position in `data`. */
export function cborReader(data: Uint8Array, dialect: Dialect): Read {
  if (!native) return interpretedReader(data, dialect);
  const { readCbor } = native;
  const code = DIALECTS[dialect];
  const fallback = fallbackReader(data, dialect);
  return (start) => readCbor(data, start, code, fallback);
}

/** For the items that native code does not know. It costs nothing until there is one. */
export function fallbackReader(data: Uint8Array, dialect: Dialect): Read {
  let read: Read | undefined;
  return (start) => (read ??= interpretedReader(data, dialect))(start);
}

export function interpretedReader(data: Uint8Array, dialect: Dialect): Read {
  const form: Form = dialect === "stored" || dialect === "key" ? "plain" : dialect;
  const binary = binaryOf(data);
  const view = new DataView(data.buffer, data.byteOffset, data.length);
  let at = 0;

  function read(): any {
    const first = data[at++]!;
    const major = first & 0xe0;
    if (major > TAGGED) return simple(first);
    let size = first & 31;
    if (size === 27) {
      const long = view.getBigUint64((at += 8) - 8);
      if (major <= NEGATIVE) return integerIn(form, major === UNSIGNED ? long : ~long);
      size = Number(long);
    } else if (size > 23) {
      const start = at;
      at += 1 << (size - 24);
      size = size === 24 ? data[start]! : size === 25 ? view.getUint16(start) : view.getUint32(start);
    }
    switch (major) {
      case TEXT:
        return decodeUtf8(binary.substring(at, (at += size)));
      case UNSIGNED:
        return form === "exact" ? BigInt(size) : size;
      case ARRAY: {
        const items = [];
        for (let i = 0; i < size; i++) items[i] = read();
        return items;
      }
      case MAP:
        return map(size, form);
      case NEGATIVE:
        return form === "exact" ? BigInt(-1 - size) : -1 - size;
      case BYTES:
        return bytesIn(form, binary.substring(at, (at += size)));
      default:
        return tagged(size);
    }
  }

  function map(size: number, mapForm: Form): object {
    const entries: [unknown, unknown][] = [];
    let hasTextKeys = true;
    for (let i = 0; i < size; i++) {
      hasTextKeys &&= (data[at]! & 0xe0) === TEXT;
      entries[i] = [read(), read()];
    }
    return mapIn(mapForm, entries, hasTextKeys);
  }

  /** The size in the head of an item whose type is already known. */
  function readSize(): number {
    const size = data[at++]! & 31;
    if (size < 24) return size;
    let long = 0;
    for (let left = 1 << (size - 24); left > 0; left--) long = long * 256 + data[at++]!;
    return long;
  }

  function tagged(tag: number): unknown {
    switch (tag) {
      case TAG.set:
        return new Set(read());
      case TAG.map:
        return map(readSize(), "exact");
      case TAG.bignum:
      case TAG.bignum + 1: {
        let size = 0n;
        for (let left = readSize(); left > 0; left--) size = (size << 8n) | BigInt(data[at++]!);
        return tag === TAG.bignum ? size : ~size;
      }
      case TAG.timestamp: {
        let micros = 0n;
        for (let left = readSize(); left > 0; left--)
          micros += (Number(read()) === 1 ? 1_000_000n : 1n) * BigInt(read());
        return Timestamp.fromMicros(micros);
      }
      case TAG.date:
        return CalendarDate.fromDays(Number(read()));
      case TAG.decimal: {
        const [exponent, units] = read();
        return decimalIn(form, new Decimal(BigInt(units), -Number(exponent)));
      }
      case TAG.typedArray: {
        const [name, bytes] = read();
        return new (globalThis as any)[name](bytes.buffer);
      }
      default:
        throw new TypeError(`the CBOR tag ${tag} is unknown`);
    }
  }

  function simple(first: number): unknown {
    if (first === 0xfb) return view.getFloat64((at += 8) - 8);
    if (first === 0xfa) return view.getFloat32((at += 4) - 4);
    if (first === 0xf9) return halfFloat(view.getUint16((at += 2) - 2));
    return [false, true, null, undefined][first - 0xf4];
  }

  return (start) => {
    at = start;
    return read();
  };
}

function halfFloat(bits: number): number {
  const [sign, exponent, fraction] = [bits & 0x8000 ? -1 : 1, (bits >> 10) & 31, bits & 1023];
  if (exponent === 31) return fraction === 0 ? sign * Infinity : NaN;
  return sign * (exponent === 0 ? fraction * 2 ** -24 : (1024 + fraction) * 2 ** (exponent - 25));
}
