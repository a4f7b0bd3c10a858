"""Stand-ins for what the host gives a function, so that a unit test can call its methods directly."""

from collections import defaultdict
from typing import Any

from cofferdam import _host
from cofferdam._cells import Cell, Cursor, RuntimeTimer
from cofferdam.transforms.userstate import StateSpec
from cofferdam.utils.timestamp import Timestamp

__all__ = ["Timer", "state", "take_counters"]


class MemoryStore:
    """The state and timers of one key and window."""

    def __init__(self) -> None:
        self.cells: dict[int, dict[bytes, bytes]] = defaultdict(dict)
        self.timers: dict[tuple[int, str], int] = {}
        self.undone: list[int] = []

    def get(self, item: int, cell: int, key: bytes) -> bytes | None:
        return self.cells[cell].get(key)

    def put(self, item: int, cell: int, key: bytes, value: bytes) -> None:
        self.cells[cell][key] = value

    def remove(self, item: int, cell: int, key: bytes) -> None:
        self.cells[cell].pop(key, None)

    def append(self, item: int, cell: int, value: bytes) -> None:
        self.put(item, cell, len(self.cells[cell]).to_bytes(8), value)

    def scan(self, item: int, cell: int, after: bytes | None, most: int) -> list[tuple[bytes, bytes]]:
        return sorted(entry for entry in self.cells[cell].items() if after is None or entry[0] > after)[:most]

    def clear(self, item: int, cell: int) -> None:
        self.cells[cell].clear()

    def set_timer(self, item: int, family: int, tag: str, time: int, output_time: int | None) -> None:
        self.timers[family, tag] = time

    def clear_timer(self, item: int, family: int, tag: str) -> None:
        self.timers.pop((family, tag), None)

    def undo(self, item: int) -> None:
        """Only takes note, since there is no journal here."""
        self.undone.append(item)


def state(spec: StateSpec) -> Any:
    """An empty cell, to pass for `DoFn.StateParam(spec)`."""
    return spec._open(Cell(Cursor(MemoryStore(), item=0), 0))


class Timer(RuntimeTimer):
    """A family of timers that never fire, to pass for a `DoFn.TimerParam`."""

    def __init__(self) -> None:
        self._store = MemoryStore()
        super().__init__(Cursor(self._store, item=0), 0)

    @property
    def times(self) -> dict[str, Timestamp]:
        """When each tag's timer is set to fire."""
        return {tag: Timestamp(micros=time) for (_, tag), time in self._store.timers.items()}


def take_counters() -> dict[str, int]:
    """What has been counted since this was last called."""
    counted = dict(_host.counters)
    _host.counters.clear()
    return counted
