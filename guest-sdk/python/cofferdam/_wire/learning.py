"""Finds the type that the values of an `any` column share, so that they can cross as a typed column.

The host makes the same `any` values of that column as their CBOR would have given, and does so far more quickly.
"""

from datetime import date, datetime
from types import NoneType
from typing import Any

import _cofferdam_native as native
from cofferdam._wire.types import ANY, Type
from cofferdam.utils.timestamp import Timestamp

# What lies deeper is rare, and stays CBOR.
MOST_LEVELS = 6
# A column costs far more than a value, so maps that hold data in their keys stay CBOR.
_MOST_FIELDS = 256
_MOST_NAME_BYTES = 200
_KINDS = {
    bool: "bool",
    int: "int64",
    float: "float64",
    str: "string",
    bytes: "bytes",
    date: "date",
    datetime: "timestamp",
    Timestamp: "timestamp",
}
_TYPES: dict[type, Type] = {cls: Type(kind, nullable=True) for cls, kind in _KINDS.items()}
_LIST = Type.list_of(ANY).or_null()


class Learner:
    """Serves the columns of one part."""

    def __init__(self) -> None:
        self._fields_left = _MOST_FIELDS

    def type_of(self, values: list[Any], classes: set[type]) -> tuple[Type, list[list[Any]] | None]:
        """The type's outermost level, with `any` inside it. For a struct, also its present rows' fields."""
        present = classes - {NoneType}
        if len(present) != 1:
            return ANY, None
        (cls,) = present
        if cls in (list, tuple):
            return _LIST, None
        if cls is not dict and not issubclass(cls, tuple):
            return _TYPES.get(cls, ANY), None
        rows = [value for value in values if value is not None] if NoneType in classes else values
        names = tuple(rows[0] if cls is dict else getattr(cls, "_fields", ()))
        if not 0 < len(names) <= self._fields_left or not all(map(_is_name, names)) or len(set(names)) < len(names):
            return ANY, None
        columns = native.columns_of_dicts(rows, names) if cls is dict else native.columns_of_tuples(rows, len(names))
        if columns is None:
            return ANY, None
        self._fields_left -= len(names)
        return Type("struct", nullable=True, children=(ANY,) * len(names), names=names), columns


def _is_name(key: Any) -> bool:
    return type(key) is str and len(key.encode()) <= _MOST_NAME_BYTES
