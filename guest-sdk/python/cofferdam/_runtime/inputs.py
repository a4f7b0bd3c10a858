"""The type in which a function asks for its rows."""

import json
from dataclasses import replace
from typing import Any

from cofferdam._rows import OpenRow, RecordMaker, only_field
from cofferdam._wire.decode import refine
from cofferdam._wire.hints import type_of
from cofferdam._wire.parts import Parts
from cofferdam._wire.types import ANY, Type


def is_untyped(wanted: Type) -> bool:
    return wanted.kind == "any" and wanted.convert is None


def choose(hint: Any, offered: Type) -> Type:
    """A function with no hint takes what the pipeline has, so that nothing is converted."""
    wanted = type_of(hint)
    if is_untyped(wanted):
        return offered
    is_tuple = wanted.kind == "struct" and wanted.convert is tuple
    if is_tuple and len(wanted.names) == len(offered.names) and set(wanted.names) != set(offered.names):
        return replace(wanted, names=offered.names)
    return wanted


def choose_row(hint: Any, offered: Type, unwraps: bool) -> Type:
    """With `unwraps`, an untyped function gets the bare value from which the host made the row `{element: value}`."""
    if not is_untyped(type_of(hint)):
        return choose(hint, offered)
    if offered.kind == "any":
        return replace(ANY, convert=_unwrap_open_row if unwraps else _open_row)
    return replace(offered, convert=only_field) if unwraps and offered.names == ("element",) else offered


class Layouts:
    """The type in which each call has its input. The host may lay an `any` out in a type that it has learned."""

    def __init__(self, declared: Type) -> None:
        self._declared = declared
        self._last = (b"", declared)

    def of(self, parts: Parts, label: str) -> Type:
        if f"type:{label}" not in parts:
            return self._declared
        text = parts.text(f"type:{label}")
        if text != self._last[0]:
            self._last = (text, _with_open_rows(refine(self._declared, Type.from_json(json.loads(text)))))
        return self._last[1]


def _with_open_rows(ty: Type) -> Type:
    """Makes each open row at once, and not as a copy of a map."""
    make = ty.convert
    if isinstance(make, RecordMaker) and make.then in (_open_row, _unwrap_open_row):
        is_unwrapped = make.then is _unwrap_open_row and ty.names == ("element",)
        return replace(ty, convert=only_field if is_unwrapped else RecordMaker(OpenRow, ty.names))
    return ty


def _open_row(value: Any) -> Any:
    return OpenRow(value) if isinstance(value, dict) else value


def _unwrap_open_row(value: Any) -> Any:
    return value["element"] if isinstance(value, dict) and value.keys() == {"element"} else _open_row(value)
