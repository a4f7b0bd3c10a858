"""Columns to values. The work on each value is done by a native `Column`, which this module describes the type to."""

from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from _cofferdam_native import Column
from cofferdam._rows import RecordMaker, TupleMaker, hashable, make_record, only_field, record_class, row_maker
from cofferdam._wire import cbor_decode, scalars
from cofferdam._wire.types import Type
from cofferdam.utils.timestamp import Timestamp

Converter = Callable[[Any], Any]

_DECIMAL_BYTES = 16
# The kinds that cross as another, and what makes a value of that.
_CARRIED: dict[str, tuple[str, Converter]] = {
    "timestamp": ("int64", Timestamp._exactly),
    "date": ("int32", scalars.from_days),
    "any": ("bytes", lambda data: cbor_decode.decode(data, 0)[0]),
}


def decode(ty: Type, rows: int, buffers: Sequence[bytes]) -> Column:
    return _column(ty, rows, iter(buffers))


def refine(declared: Type, learned: Type) -> Type:
    """A type that is laid out as `learned`, and gives the same values as `declared` would."""
    if declared.kind != "any":
        return replace(declared, children=tuple(map(refine, declared.children, learned.children)))
    children = tuple(refine(Type("any"), child) for child in learned.children)
    if learned.kind != "struct":
        return replace(learned, children=children, convert=declared.convert)
    make = RecordMaker(record_class(learned.names), learned.names, declared.convert)
    return replace(learned, children=children, convert=make)


def _column(ty: Type, rows: int, buffers: Iterator[bytes], *after: Converter) -> Column:
    """`after` has converters to apply after the type's own."""
    validity = next(buffers)
    if ty.kind == "struct":
        return _struct(ty, rows, validity, buffers, after)
    kind = ty.kind
    slots = next(buffers)
    data = next(buffers) if kind in ("string", "bytes", "any") else b""
    children: tuple[Column, ...] = ()
    make: Converter | None = None
    if kind in _CARRIED:
        kind, make = _CARRIED[kind]
    elif kind == "decimal":
        kind, data = "bytes", slots
        slots = array("i", range(0, len(data) + 1, _DECIMAL_BYTES)).tobytes()
        make = partial(_decimal, ty.scale)
    elif kind == "list":
        children = (_column(ty.children[0], _last_offset(slots), buffers),)
    elif kind == "map":
        entries = _last_offset(slots)
        pair = (_column(ty.children[0], entries, buffers, hashable), _column(ty.children[1], entries, buffers))
        kind, children = "list", (Column("tuple", entries, b"", b"", b"", pair, tuple, (), ()),)
        make = None if ty.convert else make_record
    converters = tuple(filter(None, (make, ty.convert, *after)))
    return Column(kind, rows, validity, slots, data, children, object, (), converters)


def _struct(ty: Type, rows: int, validity: bytes, buffers: Iterator[bytes], after: tuple[Converter, ...]) -> Column:
    make = ty.convert or row_maker(ty.names)
    if make is only_field and len(ty.children) == 1 and not validity:
        return _column(ty.children[0], rows, buffers, *after)
    fields = tuple(_column(child, rows, buffers) for child in ty.children)
    if isinstance(make, RecordMaker):
        converters = (make.then, *after) if make.then else after
        return Column("dict", rows, validity, b"", b"", fields, make.cls, make.names, converters)
    if isinstance(make, TupleMaker):
        return Column("tuple", rows, validity, b"", b"", fields, make.cls, (), after)
    return Column("tuple", rows, validity, b"", b"", fields, tuple, (), after if make is tuple else (make, *after))


def _last_offset(offsets: bytes) -> int:
    return int.from_bytes(offsets[-4:], "little")


def _decimal(scale: int, units: bytes) -> Any:
    return scalars.from_units(int.from_bytes(units, "little", signed=True), scale)
