import assert from "node:assert/strict";
import { test } from "node:test";
import { CalendarDate, Decimal, t, Timestamp, type Type } from "cofferdam";
import { valuesPart } from "../src/testing/session.js";
import { cborReader } from "../src/wire/cbor-read.js";
import { type Dialect, writeCbor } from "../src/wire/cbor-write.js";
import { checker } from "../src/wire/check.js";
import { coercer } from "../src/wire/coerce.js";
import { Parts } from "../src/wire/parts.js";

const hexOf = (value: unknown, dialect: Dialect) => Buffer.from(writeCbor(value, dialect), "latin1").toString("hex");
const fromHex = (hex: string, dialect: Dialect) => cborReader(Uint8Array.from(Buffer.from(hex, "hex")), dialect)(0);

test("a column has the ABI's layout", () => {
  const type = t.struct({ name: t.string.nullable(), flags: t.list(t.bool) });
  const { buffers } = valuesPart("", type, [{ name: "é", flags: [false, true] }, { flags: [true] }]);
  assert.deepEqual(
    buffers.map((buffer) => Buffer.from(buffer).toString("hex")),
    ["", "01", "000000000200000002000000", "c3a9", "", "000000000200000003000000", "", "06"],
  );
});

const LARGEST_UNITS = 10n ** 38n - 1n;
const SAMPLES: [Type, unknown[]][] = [
  [t.bool, [true, false, true, true, false, false, true, false, true]],
  [t.int32, [0, -(2 ** 31), 2 ** 31 - 1]],
  [t.int64, [0n, -(2n ** 63n), 2n ** 63n - 1n]],
  [t.integer, [-1, Number.MAX_SAFE_INTEGER]],
  [t.float32, [1.5, -0, NaN]],
  [t.float64, [0.1, -0, NaN, -Infinity, 5e-324]],
  [t.string, ["é", "", "a\0b", "", "%41😀", "\ufeffx", "end"]],
  [t.string, ["a".repeat(16_383), "é", `${"b".repeat(40_000)}é`, "é".repeat(20_000), "c", "é"]],
  [t.bytes, [Uint8Array.of(), Uint8Array.of(0, 255)]],
  [t.timestamp, [Timestamp.fromMicros(-1n), Timestamp.fromMicros(2n ** 63n - 1n)]],
  [t.date, [CalendarDate.fromDays(-1), CalendarDate.fromDays(2 ** 31 - 1)]],
  [t.decimal(2), [new Decimal(-LARGEST_UNITS, 2), new Decimal(LARGEST_UNITS, 2), new Decimal(-1n, 2)]],
  [t.list(t.list(t.string.nullable())), [[], [[], ["a", null]]]],
  [t.map(t.int64, t.struct({ a: t.any })), [new Map(), new Map([[2n, { a: [1] }]])]],
  [t.struct({ ["__proto__"]: t.int32, 'a"\n': t.bool }), [{ ["__proto__"]: 1, 'a"\n': true }]],
  [t.any, [1, -1.5, -0, 2n ** 60n, { a: [null] }, new Map([[1, "x"]]), new Decimal(LARGEST_UNITS, 38)]],
  [t.exactAny, [1n, 1, new Map([["2", CalendarDate.fromDays(3)]]), Timestamp.fromMicros(-1n), Uint8Array.of(1)]],
];

for (const [type, values] of SAMPLES) {
  test(`${type.form} ${type.kind} values come back as they were`, () => {
    for (const column of [[], values, [null, ...values, null]]) {
      assert.deepEqual(new Parts([valuesPart("", type.nullable(), column)]).column("", type), column);
    }
    for (const value of values) assert.deepEqual(coercer(type, "it")(value), value);
  });
}

test("a misfit is named by its path", () => {
  const misfits: [Type, unknown, string][] = [
    [t.struct({ a: t.struct({ b: t.list(t.int32) }) }), { a: { b: [1.5] } }, "`a.b[]` in it must be an int32, not 1.5"],
    [t.struct({ a: t.int64 }), { a: 2n ** 63n }, "`a` in it must be an int64, not 9223372036854775808n"],
    [t.struct({ a: t.string }), {}, "`a` in it must be a string, not undefined"],
    [t.struct({ a: t.any }), [1], "it must be a struct, not [1]"],
    [t.int64, 2 ** 53, "it must be an int64, not 9007199254740992"],
    [t.decimal(2), 0.1 + 0.2, "it must be a decimal of scale 2, not 0.30000000000000004"],
    [t.timestamp, new Date(NaN), "it must be a timestamp, not Invalid Date"],
    [t.timestamp, 5, "it must be a timestamp, not 5"],
    [t.any, { f: Math.abs }, "[function abs] is not data"],
    [t.any, 10n ** 38n, `1${"0".repeat(38)} has over 38 digits`],
  ];
  for (const [type, value, message] of misfits) assert.throws(() => checker(type, "it")(value), { message });
});

test("CBOR is as the ABI says", () => {
  const pairs: [unknown, string][] = [
    [[23n, 24n, -257n, 2n ** 32n], "841718183901001b0000000100000000"],
    [1, "fb3ff0000000000000"],
    [Timestamp.fromMicros(-1n), "d903e9a20120251a000f423f"],
    [CalendarDate.fromDays(-1), "d86420"],
    [new Decimal(-(2n ** 64n) - 1n, 2), "c48221c349010000000000000000"],
  ];
  for (const [value, hex] of pairs) assert.deepEqual([hexOf(value, "exact"), fromHex(hex, "exact")], [hex, value]);
  assert.deepEqual(fromHex("84f93e00f98001f97c00fa3fc00000", "plain"), [1.5, -(2 ** -24), Infinity, 1.5]);
});

test("stored values keep their JavaScript types, and equal keys have equal bytes", () => {
  const value = [1, 1n, -(2n ** 70n), undefined, new Set([-0.5]), new Map([["a", { b: 2 }]]), Float64Array.of(1.5)];
  assert.deepEqual(fromHex(hexOf(value, "stored"), "stored"), value);
  assert.equal(hexOf({ a: -0, b: 1 }, "key"), hexOf({ b: 1, a: 0 }, "key"));
  const message = "Sketch {} would lose its class; store plain data in its place";
  assert.throws(() => hexOf(new (class Sketch {})(), "stored"), { message });
});
