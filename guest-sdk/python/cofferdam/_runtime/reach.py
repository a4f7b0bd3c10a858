"""Whether a function can give its outputs new times.

The host must know before the first row, and Beam's functions do not say. Claiming it for all would cost every one of
them its merged windows, so the code that the function can reach is searched for the names that set a time.
"""

import inspect
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

from cofferdam._runtime.failures import is_users_module
from cofferdam.transforms.window import GlobalWindows, TimestampedValue
from cofferdam.utils.windowed_value import WindowedValue

_CLASSES = (TimestampedValue, WindowedValue, GlobalWindows)
_NAMES = {"with_value", *(cls.__name__ for cls in _CLASSES)}


def may_set_times(target: Any) -> bool:
    pending, seen = [target], {}
    while pending:
        item = pending.pop()
        if any(item is cls for cls in _CLASSES):
            return True
        if id(item) in seen:
            continue
        seen[id(item)] = item
        if not isinstance(item, FunctionType):
            pending += _members(item)
        elif is_users_module(item.__globals__.get("__name__")):
            names = set(_names(item.__code__))
            if names & _NAMES:
                return True
            pending += _used_by(item, names)
    return False


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _used_by(function: FunctionType, names: set[str]) -> Iterator[Any]:
    for name in names:
        yield (value := function.__globals__.get(name))
        if isinstance(value, ModuleType):
            yield from map(vars(value).get, names)
    for cell in function.__closure__ or ():
        with suppress(ValueError):
            yield cell.cell_contents


def _members(item: Any) -> list[Any]:
    if isinstance(item, type):
        return [member for cls in item.__mro__ if is_users_module(cls.__module__) for member in vars(cls).values()]
    if isinstance(item, (staticmethod, classmethod)) or inspect.ismethod(item):
        return [item.__func__]
    return [item.func] if isinstance(item, partial) else [type(item)]
