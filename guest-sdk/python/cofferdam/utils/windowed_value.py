"""A value with its time, windows and pane."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from cofferdam.utils.timestamp import Timestamp, TimestampTypes

Value = TypeVar("Value")

_TIMINGS = ("EARLY", "ON_TIME", "LATE", "UNKNOWN")


class PaneInfoTiming:
    EARLY, ON_TIME, LATE, UNKNOWN = range(4)

    @staticmethod
    def to_string(value: int) -> str:
        return _TIMINGS[value]

    @staticmethod
    def from_string(value: str) -> int:
        return _TIMINGS.index(value)


@dataclass(frozen=True)
class PaneInfo:
    """Which firing of its window a row came from."""

    is_first: bool
    is_last: bool
    timing: int
    index: int
    nonspeculative_index: int


PANE_INFO_UNKNOWN = PaneInfo(True, True, PaneInfoTiming.UNKNOWN, 0, 0)


@dataclass(init=False)
class WindowedValue(Generic[Value]):
    """What `finish_bundle` yields, to say where an output belongs."""

    value: Value
    timestamp: Timestamp
    windows: tuple[Any, ...]
    pane_info: PaneInfo

    def __init__(
        self, value: Value, timestamp: TimestampTypes, windows: Iterable[Any], pane_info: PaneInfo = PANE_INFO_UNKNOWN
    ) -> None:
        self.value, self.timestamp = value, Timestamp.of(timestamp)
        self.windows, self.pane_info = tuple(windows), pane_info

    def with_value(self, new_value: Any) -> "WindowedValue[Any]":
        return WindowedValue(new_value, self.timestamp, self.windows, self.pane_info)
