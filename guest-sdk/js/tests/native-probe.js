// Runs in the real engine, for `native.test.ts`. Each function gives what went wrong, which should be nothing.

import { CalendarDate, Decimal, map, t, Timestamp } from "cofferdam";
import { Cursor } from "../src/runtime/cursor.js";
import { Failures } from "../src/runtime/failure.js";
import { Fold, foldEach, mapEach } from "../src/runtime/loops.js";
import { show } from "../src/values/show.js";
import { accumulatorBuilder, cellBuilder, lastingBuilder } from "../src/wire/builder.js";
import { cborReader, interpretedReader } from "../src/wire/cbor-read.js";
import { writeCbor } from "../src/wire/cbor-write.js";
import { checker } from "../src/wire/check.js";
import { coercer } from "../src/wire/coerce.js";
import { native } from "../src/wire/native.js";
import { Parts } from "../src/wire/parts.js";
import { binaryOf, bytesOf } from "../src/wire/text.js";

const long = "é".repeat(2000);
const nested = (/** @type {number} */ depth) => JSON.parse("[".repeat(depth) + "]".repeat(depth));
const without = (/** @type {any} */ owner, /** @type {any} */ key) => (owner.delete?.(key) ?? delete owner[key], owner);
const edges = [0, 23, 24, 255, 256, 65535, 65536, 2 ** 31, 2 ** 32, 2 ** 53 - 1, 2 ** 53];

/** Each is made anew for each use, since reading some of them changes how the engine holds them. */
// prettier-ignore
const samples = () => [
  null, undefined, true, false, -0, 0.1, NaN, Infinity, 1e300, ...edges.flatMap((n) => [n, -n, -n - 1, n - 1]),
  ...[0n, 8n, 31n, 32n, 56n, 63n, 64n, 100n].flatMap((bits) => [-1n, 0n].flatMap((n) => [2n ** bits + n, n - 2n ** bits])),
  "", "a", "1234567", "12345678", "123456789", "a\0b", "é", "ÿ€", "😀", "\ud83d", "a\ude00\ud83db", "\ufeffx", "x".repeat(300),
  long + long + long + long + long + "€", long.slice(3), `€${long}`.slice(1), "2024-02-29", "1.25",
  new Date(-1), new Date(NaN), new Date(8.64e15), new Timestamp(5), CalendarDate.fromDays(-1), CalendarDate.fromDays(2 ** 31 - 1),
  ...[-1n, -1000n, 1_700_000_000_123_456n, 2n ** 63n - 1n].map(Timestamp.fromMicros),
  new Decimal(-125n, 2), new Decimal(10n ** 37n, 2), new Decimal(-(2n ** 40n), 0),
  Uint8Array.of(), Uint8Array.of(0, 255, 7).subarray(1), Float64Array.of(1.5), Symbol.iterator, Math.abs,
  [], [1, 2], ["a", null], ["a", 1], [, 1], new Array(2), [[1], [new Decimal(1n, 1)]], nested(64), nested(65),
  new Set(["b", "a"]), without(new Set([1, 2n, 3]), 3), new Map([["a", 1]]), new Map([[null, 1]]), new Map(JSON.parse('[["a", 1], [2, 1]]')),
  {}, { a: 1, b: "x" }, { b: "x", a: 1 }, { b: "x" }, { a: 1, b: 2 }, { a: 1.5, b: "x" }, { a: 2n ** 40n, b: null, c: [] },
  { b: "x", 2: 1, 1: 2 }, { b: 1, 4000000000: 2 }, { é: 1, "Ã©": 2, "€": 3, "": 4 }, { ["__proto__"]: 1 }, { constructor: "x", a: 1 },
  { __proto__: null, a: 1, b: "x" }, { __proto__: { a: 1, b: "x" } }, { get a() { return 1; }, b: "x" }, { [Symbol.iterator]: 1, a: 1 },
  without({ c: 1, a: 1, b: "x" }, "c"), Object.defineProperty({ b: "x" }, "a", { value: 1 }), new Proxy({ a: 1, b: "x" }, {}),
  new (class Pair { a = 1; b = "x"; })(), new (class Wrapped { toJSON() { return 1; } })(),
];

const pair = t.struct({ a: t.integer, b: t.string.nullable(), constructor: t.string.nullable() });
const SCALARS = [t.bool, t.int32, t.int64, t.float32, t.float64, t.string, t.bytes, t.timestamp, t.date, t.decimal(2)];
const TYPES = [...SCALARS, t.any, t.exactAny, pair, t.map(t.string, t.any), t.struct({})];

/** Text that differs if the values do, in their types or in the order of their keys. @param {unknown} value */
const fingerprint = (value) => writeCbor([value].flat(), "stored");

/** @param {import("../src/wire/builder.js").Builder} builder @param {unknown[]} values */
function fill(builder, values) {
  const errors = values.map((value, at) => {
    try {
      return builder.add(value);
    } catch (error) {
      return `${at}: ${error}`;
    }
  });
  const part = builder.take("");
  return { part, text: JSON.stringify([errors, part.rows, part.buffers.map(binaryOf)]) };
}

function* columns() {
  if (!native) yield "the engine has no native code";
  for (const base of TYPES) {
    /** @type {[import("cofferdam").Type, (value: unknown) => unknown][]} */
    const uses = [
      [base, (value) => value],
      // These two fail part of the way through a row.
      [t.struct({ n: t.string, value: base, m: t.bool }).nullable(), (value) => value && { n: "n", value, m: true }],
      [t.list(base.nullable()), (value) => [null, value, value]],
    ];
    for (const [type, wrap] of uses) {
      const check = checker(type, "it");
      const builder = lastingBuilder(type, check);
      const { part, text } = fill(builder, samples().map(wrap));
      if (text !== fill(cellBuilder(type, check), samples().map(wrap)).text) yield `written: ${JSON.stringify(type)}`;
      if (fill(builder, []).text !== fill(cellBuilder(type, check), []).text) yield `empty: ${JSON.stringify(type)}`;
      const coerce = coercer(type, "it");
      const fitting = samples().flatMap((value) => {
        try {
          return [coerce(wrap(value))];
        } catch {
          return [];
        }
      });
      // A column that has one rare value is read by JavaScript, so each value is also read alone.
      const alone = fitting.flatMap((value) => new Parts([fill(builder, [value]).part]).column("", type));
      for (const read of [new Parts([part]).column("", type), alone]) {
        if (fill(builder, read).text !== fill(builder, fitting).text) yield `read: ${JSON.stringify(type)}`;
      }
    }
  }
}

function* cbor() {
  const stored = cellBuilder(t.bytes, (value) => writeCbor(value, "stored"));
  if (fill(accumulatorBuilder(), samples()).text !== fill(stored, samples()).text) yield "accumulators";
  for (const dialect of /** @type {const} */ (["plain", "exact", "beam", "stored"])) {
    for (const value of samples().flatMap((value) => [value, { a: [value], b: 1 }])) {
      let bytes;
      try {
        bytes = bytesOf(writeCbor([value], dialect));
      } catch {
        continue;
      }
      const [quick, slow] = [cborReader, interpretedReader].map((reader) => reader(bytes, dialect)(0));
      if (fingerprint(quick) !== fingerprint(slow)) yield `${dialect}: ${show(value)}`;
    }
  }
}

/** Objects that share a cached shape must not see each other's changes. */
function* objects() {
  const make = (/** @type {number} */ n) => /** @type {any} */ ({ a: n, b: n, c: n, d: n, e: n });
  const [first, second, third] = [1, 2, 3].map(make);
  delete first.b;
  Object.freeze(second);
  third.f = 3;
  const twice = JSON.parse('[{"a": 1, "a": 2}, {"a": 1, "a": 3}]');
  const seen = [first, second, third, make(4), twice, Object.isFrozen(make(5)), "a,b,c,d,e,f,g,h".split(",").join("")];
  const expected =
    "[{a: 1, c: 1, d: 1, e: 1}, {a: 2, b: 2, c: 2, d: 2, e: 2}, {a: 3, b: 3, c: 3, d: 3, e: 3, f: 3}, " +
    '{a: 4, b: 4, c: 4, d: 4, e: 4}, [{a: 2}, {a: 3}], false, "abcdefgh"]';
  if (show(seen) !== expected) yield show(seen);
  const ordinary = { value: 1, writable: true, enumerable: true, configurable: true };
  const closed = [Object.preventExtensions([]), Object.defineProperty([], "length", { writable: false })];
  if (closed.some((array) => Reflect.defineProperty(array, 0, ordinary))) yield "a closed array grew";
  if (Reflect.defineProperty(Object.preventExtensions({}), "a", ordinary)) yield "a closed object grew";
  // These evict every cached shape several times.
  for (let n = 0; n < 5000; n++) {
    if (Object.keys({ a: n, [`key${n}`]: n }).join() !== `a,key${n}`) yield `the keys of object ${n}`;
  }
  const members = new Set(Array.from({ length: 1000 }, (_, n) => n));
  if (!members.has(999.5 - 0.5) || members.has(1000) || !members.has(-0)) yield "a set of integers";
}

/** A regular expression and `lastIndexOf` take the engine's own ways. */
function* strings() {
  for (const text of ["", "/", "a//b/", "aéaéé", "a€/b", "aaab", long.slice(1)]) {
    for (const part of ["/", "//", "é", "aé", "aab", "€"]) {
      for (const limit of [undefined, 0, 1, 2, 9, -1]) {
        if (show(text.split(part, limit)) !== show(text.split(RegExp(part), limit))) yield `split ${part} ${limit}`;
        const starts = Array.from({ length: 9 }, (_, at) => Math.max(limit ?? 0, 0) + at);
        const first = starts.find((at) => text.lastIndexOf(part, at) === at) ?? -1;
        if (text.indexOf(part, limit) !== first) yield `indexOf ${part} ${limit}`;
      }
    }
  }
}

/** This moves some 15 MiB along each way, so a reference that is never given back runs the instance out of memory. */
function* leaks() {
  const type = t.struct({ text: t.string, time: t.timestamp, pieces: t.list(t.string), rest: t.any });
  const rows = lastingBuilder(type, checker(type, "it"));
  const accumulators = accumulatorBuilder();
  for (let n = 0; n < 150; n++) {
    const text = `é${n}${"x".repeat(100_000)}`;
    const rest = { [text]: new Map([[1, text]]), bytes: n % 4 ? null : Uint8Array.of(1) };
    const row = { text: text + text, time: n % 2 ? new Date(n) : "2024-01-01", pieces: text.split("é"), rest };
    const failures = new Failures();
    const cursor = Object.assign(new Cursor(), { count: 2 });
    const process = (/** @type {object} */ row) => ({ ...row });
    mapEach(cursor, { process }, [[row, { ...row, rest: Math.abs }]], {}, rows.add, failures);
    const [read] = new Parts([rows.take("")]).column("", type);
    const fold = new Fold();
    const addInput = (/** @type {unknown} */ _, /** @type {unknown} */ value) => new Set([value]);
    foldEach(fold, 2, { addInput }, [row.pieces, read], {}, failures);
    accumulators.add(fold.accumulator);
    const [stored] = cborReader(/** @type {Uint8Array} */ (accumulators.take("").buffers[2]), "stored")(0);
    if (stored.text !== row.text) yield `row ${n} changed`;
  }
}

export const faults = map({ input: t.struct({ of: t.string }), output: t.list(t.string) }, ({ of }) => [
  ...Reflect.get({ columns, cbor, objects, strings, leaks }, of)(),
]);
