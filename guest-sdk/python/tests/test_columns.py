import enum
import math
import struct
import unittest
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Annotated, Any, NamedTuple, NotRequired, TypedDict

from cofferdam import Duration, Row, Timestamp
from cofferdam._wire import cbor, cbor_decode
from cofferdam._wire.decode import decode
from cofferdam._wire.encode import encode
from cofferdam._wire.hints import type_of
from cofferdam._wire.keys import canonical
from cofferdam.typehints import Float32, Int32, scale

Price = Annotated[Decimal, scale(2)]


class Point(NamedTuple):
    x: int
    label: str | None


class Entry(TypedDict):
    day: date
    note: NotRequired[str]


@dataclass(kw_only=True)
class Tree:
    size: int
    branches: "list[Tree]"


class Colour(enum.StrEnum):
    RED = "red"


def round_trip(hint: Any, values: list[Any]) -> list[Any]:
    ty = type_of(hint)
    return list(decode(ty, len(values), encode(ty, values)))


class ColumnsTest(unittest.TestCase):
    def test_the_buffers_are_in_arrows_layout(self) -> None:
        buffers = encode(type_of(list[str | None] | None), [["é", None], None, []])
        offsets = struct.Struct("<4i").pack(0, 2, 2, 2), struct.Struct("<3i").pack(0, 2, 2)
        self.assertEqual(buffers, [b"\x05", offsets[0], b"\x01", offsets[1], "é".encode()])

    def test_every_hint_round_trips_with_nulls_and_with_no_rows(self) -> None:
        cases: list[tuple[Any, list[Any]]] = [
            (bool, [True, False, True] * 3),
            (Int32, [-(2**31), 2**31 - 1]),
            (int, [-(2**63), 2**63 - 1]),
            (Float32, [0.5, -math.inf]),
            (float, [-0.0, math.nan]),
            (str, ["", "a\0b", "😀"]),
            (bytes, [b"", b"\xff"]),
            (Timestamp, [Timestamp(micros=-(2**63)), Timestamp(-0.000001)]),
            (datetime, [datetime(1969, 1, 1, microsecond=1, tzinfo=UTC)]),
            (date, [date.min, date.max]),
            (Price, [Decimal("-" + "9" * 36 + ".99"), Decimal("1.50")]),
            (Decimal, [Decimal("1.125"), Decimal(7)]),
            (set[int], [{1}, set()]),
            (tuple[str, ...], [("a",), ()]),
            (tuple[str, int], [("a", 1)]),
            (dict[tuple[int, ...], list[int]], [{(1, 2): [3]}, {}]),
            (Point, [Point(1, None), Point(2, "b")]),
            (Entry, [{"day": date(2024, 2, 29), "note": None}]),
            (Tree, [Tree(size=1, branches=[])]),
        ]
        for hint, values in cases:
            for column in (values, [None, *values], []):
                with self.subTest(hint=hint, column=column):
                    self.assertEqual(repr(round_trip(hint | None, column)), repr(column))

    def test_a_struct_takes_any_shape_of_row(self) -> None:
        rows = [Row(label="a", x=1), {"x": 2}, (3, "c")]
        self.assertEqual(round_trip(Point, rows), [(1, "a"), (2, None), (3, "c")])

    def test_a_misfit_is_named(self) -> None:
        cases: list[tuple[Any, Any, str]] = [
            (int, "7", "'7' does not fit int64"),
            (int, 1.0, "1.0 does not fit int64"),
            (int, None, "None does not fit int64"),
            (Int32, 2**31, "2147483648 does not fit int32"),
            (Float32, 1e300, "1e+300 does not fit float32"),
            (Price, Decimal("0.001"), "Decimal('0.001') does not fit decimal(2)"),
            (list[str], "abc", "'abc' does not fit list<string>"),
            (Point, {"label": "a"}, "field `x`: None does not fit int64"),
            (Point, (1,), "(1,) does not fit {x: int64, label: string}"),
            (Any, [1j], "1j does not fit any pipeline type"),
        ]
        for hint, value, message in cases:
            with self.subTest(message), self.assertRaises(TypeError) as caught:
                round_trip(hint, [value])
            self.assertEqual(str(caught.exception), message)

    def test_any_round_trips_in_mixed_and_in_uniform_columns(self) -> None:
        values: list[Any] = [None, True, 0, 255, -(2**64) - 1, 10**38 - 1, -0.0, "", "é" * 200, b"\0", date(1, 1, 1)]
        values += [Timestamp(-0.5), Decimal("-1.50"), [[], [1]], {"a": {"b" * 30: 1}}, {1: 2, (3,): 4}, {}]
        columns: list[list[Any]] = [values, *([value] * 2 for value in values), [{1: 0}, {True: 0}]]
        for column in columns:
            self.assertEqual(repr(round_trip(Any, column)), repr(column))

    def test_any_takes_other_classes_as_plain_values(self) -> None:
        values = [Row(a=1), Point(1, None), Tree(size=1, branches=[]), (1,), {2}, range(2), Colour.RED, Duration(1.5)]
        plain = [{"a": 1}, {"x": 1, "label": None}, {"size": 1, "branches": []}, [1], [2], [0, 1], "red", 1.5]
        self.assertEqual(round_trip(Any, values), plain)
        self.assertEqual([round_trip(Any, [value])[0] for value in values], plain)

    def test_cbor_is_as_the_abi_gives_it(self) -> None:
        self.assertEqual(cbor.encode(Decimal("1.25")).hex(), "c48221187d")
        self.assertEqual(cbor_decode.decode(bytes.fromhex("d903e9a201202501"), 0), (Timestamp(-0.999999), 8))

    def test_a_value_that_holds_itself_is_refused(self) -> None:
        loop: dict[str, Any] = {}
        loop["next"] = loop
        self.assertRaisesRegex(ValueError, "nests more than 64 deep", round_trip, Any, [loop])

    def test_equal_keys_have_equal_bytes_and_others_do_not(self) -> None:
        self.assertEqual(len({canonical(key) for key in (1, 1.0, True, Decimal("1.00"))}), 1)
        self.assertEqual(canonical(frozenset([0, 8])), canonical(frozenset([8, 0])))
        different = [1, "1", b"1", (1,), frozenset([1]), 1.5, None, math.inf, 10**400]
        self.assertEqual(len(set(map(canonical, different))), len(different))
