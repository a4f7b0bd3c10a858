"""The type in which a function asks for its rows."""

from dataclasses import replace
from operator import itemgetter
from typing import Any

from cofferdam._rows import OpenRow
from cofferdam._wire.hints import type_of
from cofferdam._wire.types import ANY, Type

only_field = itemgetter(0)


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


def _open_row(value: Any) -> Any:
    return OpenRow(value) if isinstance(value, dict) else value


def _unwrap_open_row(value: Any) -> Any:
    return value["element"] if isinstance(value, dict) and value.keys() == {"element"} else _open_row(value)
