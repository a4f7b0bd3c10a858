"""The native module's short cuts, and learned types, must give what the general paths give."""

import pickle
import unittest
from datetime import date
from decimal import Decimal
from typing import Any, NamedTuple

import _cofferdam_native as native
import cofferdam as beam
from cofferdam._rows import OpenRow
from cofferdam._runtime.outputs import speed_up_constructors
from cofferdam._wire.decode import decode, refine
from cofferdam._wire.encode import encode, encode_learning
from cofferdam._wire.hints import type_of
from cofferdam._wire.parts import Part
from cofferdam._wire.types import ANY, INT64, STRING, Type
from cofferdam_build import native_library
from driver import Instance, row_type


class NativeTest(unittest.TestCase):
    def test_the_compiled_library_is_of_these_sources(self) -> None:
        self.assertTrue(native_library.is_current(), "run `./x python-native`")

    def test_strings_of_every_length_keep_every_character(self) -> None:
        texts = [
            "a" * at + odd + "a" * (length - at) for length in range(40) for at in range(length + 1) for odd in "bé"
        ]
        texts += ["", "\0", "\0\0", *texts[:100]]
        self.assertEqual(list(decode(STRING, len(texts), encode(STRING, texts))), texts)

    def test_a_row_that_is_kept_does_not_change(self) -> None:
        ty = row_type(n=int, text=str)
        rows = [(n, f"row {n}") for n in range(9)]
        seen = [(hash(row), row if row.n % 3 == 0 else None) for row in decode(ty, 9, encode(ty, rows))]
        self.assertEqual(seen, [(hash(row), row if row[0] % 3 == 0 else None) for row in rows])

    def test_buffers_that_are_too_short_are_refused(self) -> None:
        with self.assertRaisesRegex(ValueError, "not those of a int64 column of 2 rows"):
            decode(INT64, 2, [b"", bytes(8)])
        with self.assertRaisesRegex(ValueError, "offsets are out of order"):
            list(decode(STRING, 1, [b"", b"\0\0\0\0\2\0\0\0", b"a"]))

    def test_a_named_tuple_is_made_as_before(self) -> None:
        class Point(NamedTuple):
            x: int
            y: int = 9

        speed_up_constructors(type_of(list[Point]))
        points = [Point(1, 2), Point(1, y=2), Point(y=2, x=1), Point(1)]
        self.assertEqual((points, {type(point) for point in points}), ([(1, 2)] * 3 + [(1, 9)], {Point}))
        self.assertEqual(hash(points[0]), hash((1, 2)))
        with self.assertRaisesRegex(TypeError, "multiple values for argument 'x'"):
            Point(1, x=2)  # type: ignore[misc]
        type.__setattr__(Point, "__new__", lambda cls, x, y: "changed")
        self.assertEqual(Point(1, 2), "changed")

    def test_quick_pickles_are_ordinary_ones(self) -> None:
        dumps, loads = native.quick_dumps(pickle.dumps), native.quick_loads(pickle.loads)
        shrunk = {"a", "b", "é"}
        shrunk.remove("a")
        plain: list[Any] = [None, True, -1, 2**31, -(2**63), 0.1, b"x", shrunk, [set(), [[]], {"k": [1.5, False]}]]
        other: list[Any] = [2**63, "\ud800", "x" * 256, [0] * 999, [None] * 999, beam.Row(n=1), frozenset({1})]
        for value in plain + other:
            with self.subTest(ascii(value)):
                copies = [loads(dumps(value)), pickle.loads(dumps(value)), loads(pickle.dumps(value, 5))]
                self.assertEqual([(type(copy), copy) for copy in copies], [(type(value), value)] * 3)
        for value in plain:
            native.quick_loads(self.fail)(native.quick_dumps(self.fail)(value))
        one, same = loads(dumps([[]] * 2))
        self.assertIs(one, same)

    def test_a_learned_type_has_the_values_that_cbor_would(self) -> None:
        cases: list[tuple[list[Any], str]] = [
            ([1, None, -(2**63)], "int64"),
            ([1, 2**63], "any"),
            ([1, True], "any"),
            ([1, 1.0], "any"),
            ([None], "any"),
            ([Decimal("1.5")], "any"),
            ([date(2026, 1, 2), None], "date"),
            ([("é", ""), (), None], "list<string>"),
            ([{"a": 1.5, "get": [b"x"]}, None, {"a": None, "get": []}], "{a: float64, get: list<bytes>}"),
            ([beam.Row(a={"b": True}), beam.Row(a={"b": 0})], "{a: {b: any}}"),
            ([{"a": 1, "b": 2}, {"b": 2, "a": 1}], "any"),
            ([{1: 1}], "any"),
            ([{}], "any"),
            ([{"n" * 201: 1}], "any"),
        ]
        for values, name in cases:
            with self.subTest(ascii(values)):
                learned, buffers = encode_learning(ANY, values)
                self.assertEqual(str(learned), name)
                through_cbor = list(decode(ANY, len(values), encode(ANY, values)))
                typed = list(decode(refine(ANY, learned), len(values), buffers))
                self.assertEqual(repr(typed), repr(through_cbor))
                self.assertEqual(list(map(type, typed)), list(map(type, through_cbor)))

    def test_types_are_learned_only_for_a_host_that_has_them(self) -> None:
        half = beam.Map(lambda row: row.n / 2 if row.n else "\ud800")
        self.assertFalse("type:out:" in Instance.of(half, row_type(n=int)).process([(1,)]).parts)
        reply = Instance.of(half, row_type(n=int), abilities=["learned-types"]).process([(1,), (0,)])
        self.assertEqual(reply.parts.document("type:out:")["type"], "float64")
        self.assertEqual([(row, cls) for row, _, cls in reply.errors()], [(1, "UnicodeEncodeError")])

    def test_packed_results_are_those_of_the_general_path(self) -> None:
        class Line(NamedTuple):
            n: int | None
            text: str

        def values_of(instance: Instance, indexes: list[int]) -> tuple[str, list[Any]]:
            reply = instance.process([(index,) for index in indexes])
            ty = instance.outputs[""]
            if "type:out:" in reply.parts:
                ty = refine(ty, Type.from_json(reply.parts.document("type:out:")))
            return repr(reply.parts.column("out:", ty)), reply.errors()

        # In each list, the first result sets the shape.
        cases: list[tuple[Any, list[Any]]] = [
            (Any, [-1, None, 2**63, True, "a"]),
            (Any, [True, False, None, 1]),
            (float, [0.5, 1, None]),
            (Decimal, [1, None]),
            (str, ["é", "", "long" * 99, "\ud800"]),
            (Any, [{"a": 1, "b": "x"}, {"a": None, "b": None}, {"b": "x", "a": 1}, {"a": 1}, {"a": 1, "b": []}, None]),
            (Line, [Line(1, "a"), Line(None, ""), (2, "b"), (1, None), {"n": 1, "text": "c"}]),
            (Line, [{"n": 1, "text": "c"}, {"text": "d", "n": 2}]),
        ]
        for hint, results in cases:
            for last in range(len(results)):
                with self.subTest(ascii(results[last])):
                    pick = beam.with_output_types(hint)(beam.Map(lambda row, results=results: results[row.n]))
                    warm, cold = (Instance.of(pick, row_type(n=int), abilities=["learned-types"]) for _ in range(2))
                    warm.process([(0,)] * 3)
                    indexes = [0, 99, *[0] * 8, last, 99, 0]
                    self.assertEqual(values_of(warm, indexes), values_of(cold, indexes))

    def test_open_rows_in_a_learned_type_are_open_rows(self) -> None:
        instance = Instance.of(beam.Map(lambda row: [type(row) is OpenRow, row]))
        for name, wanted in (("n", [True, {"n": 4}]), ("element", [False, 4])):
            learned = Type.struct({name: INT64})
            parts = Part.column("rows", learned, [(4,)]), Part.document("type:rows", learned.to_json())
            self.assertEqual(instance.run("process", *parts).out(), [wanted])
