"""Exceptions, as the host wants to hear of them."""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from cofferdam._wire.parts import Part
from cofferdam._wire.types import INT32, STRING, Json, Type

# The host cuts a long stack at its end, where the frames that matter are.
_MOST_FRAMES = 30
_MOST_CHARACTERS = 8192
_NOT_THE_USERS = sys.stdlib_module_names | {"cofferdam", "cofferdam_inline"}
_ERRORS = Type.struct({"index": INT32, "message": STRING, "class": STRING, "stack": replace(STRING, nullable=True)})

# The line of code that the SDK has generated around the user's.
NO_LINE = 0

# How an exception from the user's code becomes a message.
Spell = Callable[[object], str]


class UsageError(Exception):
    """A mistake in how a function is declared or used. Its message says all."""


class Place(NamedTuple):
    file: str
    line: int
    function: str

    def __str__(self) -> str:
        return f'File "{self.file}", line {self.line}, in {self.function}'


def is_users_module(name: object) -> bool:
    return str(name).partition(".")[0] not in _NOT_THE_USERS


def places(error: BaseException) -> list[Place]:
    """The frames in the project and its dependencies, outermost first."""
    found = []
    entry = error.__traceback__
    while entry:
        if is_users_module(entry.tb_frame.f_globals.get("__name__")):
            code = entry.tb_frame.f_code
            # Methods that `dataclasses` generates borrow the globals of the user's module.
            if code.co_filename != "<string>" and (line := entry.tb_lineno) != NO_LINE:
                found.append(Place(code.co_filename, line, code.co_name))
        entry = entry.tb_next
    return found


def message_of(error: BaseException, spell: Spell = str) -> str:
    try:
        text = spell(error)
    except Exception:
        text = ""
    return text[:_MOST_CHARACTERS].encode(errors="backslashreplace").decode() or type(error).__name__


def headline(error: BaseException) -> str:
    """The last line of a traceback, for where the host shows only a message."""
    return message_of(error) if isinstance(error, UsageError) else f"{type(error).__name__}: {message_of(error)}"


def describe(error: BaseException, fallback: Place | None = None, spell: Spell = str) -> Json:
    """`fallback` is for an error that no frame of the user's was running in, such as a result that does not fit."""
    return dict(zip(("message", "class", "stack"), _texts(error, fallback, spell), strict=True))


def _texts(error: BaseException, fallback: Place | None, spell: Spell) -> tuple[str, str, str | None]:
    """The message, the class and the stack."""
    found = places(error)
    if not found:
        return message_of(error), type(error).__name__, str(fallback) if fallback else None
    return message_of(error, spell), type(error).__name__, _stack_of(tuple(found[-_MOST_FRAMES:]))


# Bad rows mostly fail in a few places.
@lru_cache(maxsize=64)
def _stack_of(frames: tuple[Place, ...]) -> str:
    return "\n".join(map(str, frames))


class Errors:
    """The items of one call that have failed."""

    def __init__(self, fallback: Place | None, spell: Spell) -> None:
        self._fallback, self._spell = fallback, spell
        self._by_index: dict[int, tuple[int, str, str, str | None]] = {}

    def __len__(self) -> int:
        return len(self._by_index)

    def add(self, index: int, error: BaseException) -> None:
        if index not in self._by_index:
            self._by_index[index] = (index, *_texts(error, self._fallback, self._spell))

    def others(self, count: int) -> list[int]:
        """The indexes below `count` that have not failed."""
        return [index for index in range(count) if index not in self._by_index]

    def parts(self) -> list[Part]:
        rows = sorted(self._by_index.values())
        return [Part.column("errors", _ERRORS, rows)] if rows else []
