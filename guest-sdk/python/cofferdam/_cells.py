"""State and timers as a function uses them. Nothing is cached, so each method is one call to the host or a few."""

import pickle
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from cofferdam._host import StateStore
from cofferdam._wire.keys import canonical
from cofferdam.coders import Coder
from cofferdam.transforms.core import CombineFn
from cofferdam.utils.timestamp import Timestamp, TimestampTypes

_PAGE_ENTRIES = 1024
_LATEST = 2**63 - 1
_TAG_BYTES = 1024


@dataclass
class Cursor:
    """The row or timer at hand, which picks the key and the window."""

    store: StateStore
    item: int | None = None

    def position(self) -> int:
        if self.item is None:
            raise RuntimeError("state and timers can be used only in `process` and in a timer's method")
        return self.item


@dataclass
class Cell:
    """A sorted map of bytes, for the item at hand."""

    cursor: Cursor
    index: int

    def get(self, key: bytes) -> bytes | None:
        return self.cursor.store.get(self.cursor.position(), self.index, key)

    def put(self, key: bytes, value: bytes) -> None:
        self.cursor.store.put(self.cursor.position(), self.index, key, value)

    def values(self) -> Iterator[bytes]:
        after = None
        while page := self.cursor.store.scan(self.cursor.position(), self.index, after, _PAGE_ENTRIES):
            yield from (value for _, value in page)
            after = page[-1][0]


class RuntimeState:
    def __init__(self, cell: Cell, coder: Coder) -> None:
        self._cell, self._coder, self._store = cell, coder, cell.cursor.store

    def clear(self) -> None:
        self._store.clear(self._cell.cursor.position(), self._cell.index)

    def _encode(self, value: Any) -> bytes:
        encoded = self._coder.encode(value)
        # The bindings would trap on anything else.
        if not isinstance(encoded, bytes):
            raise TypeError(f"{type(self._coder).__name__}.encode must return bytes")
        return encoded


class ReadModifyWriteRuntimeState(RuntimeState):
    def read(self) -> Any:
        """The value, or None."""
        stored = self._cell.get(b"")
        return None if stored is None else self._coder.decode(stored)

    def write(self, value: Any) -> None:
        self._cell.put(b"", self._encode(value))


class CombiningValueRuntimeState(RuntimeState):
    def __init__(self, cell: Cell, coder: Coder, combine_fn: CombineFn) -> None:
        super().__init__(cell, coder)
        self._fn = combine_fn

    def add(self, value: Any) -> None:
        self._cell.put(b"", self._encode(self._fn.compact(self._fn.add_input(self._accumulator(), value))))

    def read(self) -> Any:
        return self._fn.extract_output(self._accumulator())

    def _accumulator(self) -> Any:
        stored = self._cell.get(b"")
        return self._fn.create_accumulator() if stored is None else self._coder.decode(stored)


class BagRuntimeState(RuntimeState):
    def add(self, value: Any) -> None:
        self._store.append(self._cell.cursor.position(), self._cell.index, self._encode(value))

    def read(self) -> list[Any]:
        """The values, in the order in which they were added."""
        return list(map(self._coder.decode, self._cell.values()))


class _KeyedState(RuntimeState):
    def remove(self, key: Any) -> None:
        self._store.remove(self._cell.cursor.position(), self._cell.index, canonical(key))

    def __contains__(self, key: Any) -> bool:
        return self._cell.get(canonical(key)) is not None


class SetRuntimeState(_KeyedState):
    def add(self, value: Any) -> None:
        self._cell.put(canonical(value), self._encode(value))

    def read(self) -> set[Any]:
        return set(map(self._coder.decode, self._cell.values()))


class MapRuntimeState(_KeyedState):
    """A key's canonical bytes cannot be read back, so each entry's value holds the key as well."""

    def put(self, key: Any, value: Any) -> None:
        self._cell.put(canonical(key), pickle.dumps((key, self._encode(value))))

    def get(self, key: Any, default: Any = None) -> Any:
        stored = self._cell.get(canonical(key))
        return default if stored is None else self._coder.decode(pickle.loads(stored)[1])

    def read(self) -> dict[Any, Any]:
        return {key: self._coder.decode(value) for key, value in map(pickle.loads, self._cell.values())}


class RuntimeTimer:
    def __init__(self, cursor: Cursor, family: int) -> None:
        self._cursor, self._family = cursor, family

    def set(
        self, timestamp: TimestampTypes, dynamic_timer_tag: str = "", output_timestamp: "TimestampTypes | None" = None
    ) -> None:
        """Sets the timer of this tag, in place of any that was set."""
        time = _micros(timestamp)
        output_time = None if output_timestamp is None else _micros(output_timestamp)
        self._cursor.store.set_timer(self._cursor.position(), self._family, _tag(dynamic_timer_tag), time, output_time)

    def clear(self, dynamic_timer_tag: str = "") -> None:
        self._cursor.store.clear_timer(self._cursor.position(), self._family, _tag(dynamic_timer_tag))


def _micros(time: TimestampTypes) -> int:
    return max(-_LATEST, min(Timestamp.of(time).micros, _LATEST))


def _tag(tag: str) -> str:
    if not isinstance(tag, str) or len(tag.encode()) > _TAG_BYTES:
        raise ValueError(f"a timer's tag must be a string of at most 1 KiB, not {tag!r:.80}")
    return tag
