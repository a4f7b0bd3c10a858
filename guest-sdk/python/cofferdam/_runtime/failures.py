"""Exceptions, as the host wants to hear of them."""

import sys
from collections.abc import Callable
from dataclasses import replace
from types import FrameType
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


def _is_users(frame: FrameType) -> bool:
    # Methods that `dataclasses` generates borrow the globals of the user's module.
    return is_users_module(frame.f_globals.get("__name__")) and frame.f_code.co_filename != "<string>"


def places(error: BaseException) -> list[Place]:
    """The frames in the project and its dependencies, outermost first."""
    found = []
    entry = error.__traceback__
    while entry:
        # Working out a line takes time, and most frames are the SDK's.
        if _is_users(entry.tb_frame) and entry.tb_lineno != NO_LINE:
            code = entry.tb_frame.f_code
            found.append(Place(code.co_filename, entry.tb_lineno, code.co_name))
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
    found = places(error)
    stack = "\n".join(map(str, found[-_MOST_FRAMES:])) or (fallback and str(fallback))
    return {
        "message": message_of(error, spell if found else str),
        "class": type(error).__name__,
        "stack": stack,
    }


class Errors:
    """The items of one call that have failed."""

    def __init__(self, fallback: Place | None, spell: Spell) -> None:
        self._fallback, self._spell = fallback, spell
        self._by_index: dict[int, Json] = {}

    def __len__(self) -> int:
        return len(self._by_index)

    def add(self, index: int, error: BaseException) -> None:
        if index not in self._by_index:
            self._by_index[index] = {"index": index, **describe(error, self._fallback, self._spell)}

    def others(self, count: int) -> list[int]:
        """The indexes below `count` that have not failed."""
        return [index for index in range(count) if index not in self._by_index]

    def parts(self) -> list[Part]:
        rows = [self._by_index[index] for index in sorted(self._by_index)]
        return [Part.column("errors", _ERRORS, rows)] if rows else []
