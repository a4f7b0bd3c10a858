"""Lists of values to columns. A value that does not fit fails its whole column, and the caller then looks for it."""

import math
from array import array
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal
from itertools import accumulate, chain
from types import NoneType
from typing import Any

import _cofferdam_native as native
from cofferdam._wire import cbor, learning, scalars
from cofferdam._wire.scalars import misfit
from cofferdam._wire.types import ANY, Type
from cofferdam.utils.timestamp import Timestamp

_TEXT = (str, bytes, bytearray)
# For each kind: the classes that it takes, and their subclasses that it does not.
_RULES: dict[str, tuple[Any, Any]] = {
    "bool": (bool, ()),
    "int32": (int, ()),
    "int64": (int, ()),
    "float32": ((int, float), ()),
    "float64": ((int, float), ()),
    "timestamp": ((Timestamp, datetime, int, float), bool),
    "date": (date, datetime),
    "decimal": ((Decimal, int, float), ()),
    "string": (str, ()),
    "bytes": ((bytes, bytearray), ()),
    "any": (object, ()),
    "list": (Collection, (*_TEXT, Mapping)),
    "map": (Mapping, ()),
    "struct": (object, (*_TEXT, int, float, list, set)),
}
_PACKERS: dict[str, Callable[[list[Any]], bytes]] = {
    "bool": native.pack_bools,
    "int32": native.pack_int32s,
    "int64": native.pack_int64s,
    "float32": lambda numbers: _pack_float32s(numbers),
    "float64": native.pack_float64s,
    "timestamp": lambda times: native.pack_int64s([None if time is None else _micros(time) for time in times]),
    "date": lambda days: native.pack_int32s([None if day is None else scalars.to_days(day) for day in days]),
}


def encode(ty: Type, values: Sequence[Any]) -> list[bytes]:
    encoder = _Encoder(None)
    encoder.column(ty, values if type(values) is list else list(values))
    return encoder.buffers


def encode_learning(ty: Type, values: list[Any]) -> tuple[Type, list[bytes]]:
    """Lays each `any` out in the type that its values share, if they do. Returns the type that came of that too."""
    encoder = _Encoder(learning.Learner())
    return encoder.column(ty, values), encoder.buffers


def takes(ty: Type, cls: type) -> bool:
    """Whether a column of this type can hold instances of `cls`, which is not that of None."""
    taken, refused = _RULES[ty.kind]
    return issubclass(cls, taken) and not issubclass(cls, refused)


class _Encoder:
    def __init__(self, learner: learning.Learner | None) -> None:
        self.buffers: list[bytes] = []
        self._learner = learner

    def column(self, ty: Type, values: list[Any], level: int = 0, depth_left: int = cbor.MAX_DEPTH) -> Type:
        """Returns the type that it wrote. `depth_left` is for CBOR, and so counts only the levels that were learned."""
        classes = native.classes_of(values)
        for cls in classes:
            if not (ty.nullable if cls is NoneType else takes(ty, cls)):
                raise misfit(next(value for value in values if type(value) is cls), ty)
        has_nulls = NoneType in classes
        self.buffers.append(native.pack_validity(values) if has_nulls else b"")
        if ty.kind == "any":
            return self._any(ty, values, classes, level, depth_left)
        if ty.kind == "struct":
            rows = [value for value in values if value is not None] if has_nulls else values
            return self._struct(ty, values, _fields_of(ty, rows, classes - {NoneType}), level, depth_left)
        if ty.children:
            return self._collections(ty, values, has_nulls, level, depth_left)
        try:
            self._scalars(ty, values)
        except OverflowError:
            if ty.kind not in ("int32", "int64", "float32", "float64"):
                raise
            raise misfit(max(filter(None, values), key=abs), ty.kind) from None
        return ty

    def _scalars(self, ty: Type, values: list[Any]) -> None:
        if ty.kind in _PACKERS:
            self.buffers.append(_PACKERS[ty.kind](values))
        elif ty.kind == "decimal":
            units = [0 if value is None else scalars.to_units(value, ty.scale) for value in values]
            self.buffers.append(b"".join([number.to_bytes(16, "little", signed=True) for number in units]))
        else:
            self.buffers += native.pack_strings(values)

    def _any(self, ty: Type, values: list[Any], classes: set[type], level: int, depth_left: int) -> Type:
        learned, fields = ANY, None
        if self._learner and level < learning.MOST_LEVELS:
            learned, fields = self._learner.type_of(values, classes)
            learned = learned if ty.nullable else replace(learned, nullable=False)
        if fields is not None:
            return self._struct(learned, values, fields, level, depth_left - 1)
        if learned.kind == "list":
            return self._collections(learned, values, NoneType in classes, level, depth_left - 1)
        if learned.kind != "any":
            try:
                self._scalars(learned, values)
            except OverflowError:
                # CBOR has larger integers.
                pass
            else:
                return learned
        self.buffers += native.pack_strings(cbor.encode_each(values, depth_left))
        return ty

    def _collections(self, ty: Type, values: list[Any], has_nulls: bool, level: int, depth_left: int) -> Type:
        if has_nulls:
            values = [() if value is None else value for value in values]
        self.buffers.append(native.pack_int32s(list(accumulate(map(len, values), initial=0))))
        children = [self.column(ty.children[0], list(chain.from_iterable(values)), level + 1, depth_left)]
        if ty.kind == "map":
            items = [entries[key] for entries in values for key in entries]
            children.append(self.column(ty.children[1], items, level + 1, depth_left))
        return ty.with_children(children)

    def _struct(self, ty: Type, rows: list[Any], fields: Iterable[list[Any]], level: int, depth_left: int) -> Type:
        """`fields` has the values of only those rows that are not None."""
        children = []
        for name, child, values in zip(ty.names, ty.children, fields, strict=True):
            try:
                if len(values) < len(rows):
                    if not child.nullable and NoneType in native.classes_of(values):
                        raise misfit(None, child)
                    rest = iter(values)
                    child, values = child.or_null(), [None if row is None else next(rest) for row in rows]
                children.append(self.column(child, values, level + 1, depth_left))
            except TypeError as error:
                raise TypeError(f"field `{name}`: {error}") from None
        return ty.with_children(children)


def _micros(time: Any) -> int:
    return scalars.to_micros(Timestamp(time) if isinstance(time, (int, float)) else time)


def _pack_float32s(numbers: list[Any]) -> bytes:
    wide = memoryview(native.pack_float64s(numbers)).cast("d").tolist()
    packed = array("f", wide)
    for narrow, number, given in zip(packed, wide, numbers, strict=True):
        if math.isinf(narrow) and not math.isinf(number):
            raise misfit(given, "float32")
    return packed.tobytes()


def _fields_of(ty: Type, rows: list[Any], classes: set[type]) -> list[list[Any]]:
    """Each field's values."""
    if classes == {dict} and (fields := native.columns_of_dicts(rows, tuple(rows[0]))) is not None:
        by_name = dict(zip(rows[0], fields, strict=True))
        return [by_name.get(name) or [None] * len(rows) for name in ty.names]
    is_in_order = all(cls is tuple or getattr(cls, "_fields", None) == ty.names for cls in classes)
    if is_in_order and (fields := native.columns_of_tuples(rows, len(ty.names))) is not None:
        return fields
    return list(map(list, zip(*[field_values(ty, row) for row in rows], strict=True)))


def field_values(ty: Type, row: Any) -> Sequence[Any]:
    """A nullable field may be missing from a dict or a row. An object of another class must have every field."""
    if type(row) is dict:
        return list(map(row.get, ty.names))
    if isinstance(row, tuple):
        if getattr(row, "_fields", None) == ty.names:
            return row
        if not hasattr(row, "_fields"):
            if len(row) != len(ty.names):
                raise misfit(row, ty)
            return row
        row = dict(zip(row._fields, row, strict=True))
    if isinstance(row, (dict, Mapping)):
        return [row[name] if name in row else None for name in ty.names]  # noqa: SIM401 - `get` is slow on an open row
    try:
        return [getattr(row, name) for name in ty.names]
    except AttributeError:
        raise misfit(row, ty) from None
