"""The windows that a function sees, and the way to give an output a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from functools import total_ordering
from typing import Any, Generic, TypeVar

from cofferdam.utils.timestamp import MAX_TIMESTAMP, MIN_TIMESTAMP, Duration, Timestamp, TimestampTypes
from cofferdam.utils.windowed_value import WindowedValue

__all__ = [
    "MAX_TIMESTAMP",
    "MIN_TIMESTAMP",
    "BoundedWindow",
    "Duration",
    "GlobalWindow",
    "GlobalWindows",
    "IntervalWindow",
    "NonMergingWindowFn",
    "Timestamp",
    "TimestampedValue",
    "WindowFn",
    "WindowedValue",
]

Value = TypeVar("Value")

_GLOBAL_END = MAX_TIMESTAMP - 24 * 60 * 60


@dataclass(init=False, order=True, unsafe_hash=True)
class TimestampedValue(Generic[Value]):
    """An output with a new event time. It moves to the windows of that time."""

    value: Value
    timestamp: Timestamp

    def __init__(self, value: Value, timestamp: TimestampTypes) -> None:
        self.value, self.timestamp = value, Timestamp.of(timestamp)


@total_ordering
@dataclass(unsafe_hash=True)
class BoundedWindow:
    start: Timestamp
    end: Timestamp

    def max_timestamp(self) -> Timestamp:
        return self.end.predecessor()

    def __lt__(self, other: "BoundedWindow") -> bool:
        return (self.end, self.start) < (other.end, other.start)


class IntervalWindow(BoundedWindow):
    def __init__(self, start: TimestampTypes, end: TimestampTypes) -> None:
        super().__init__(Timestamp.of(start), Timestamp.of(end))

    def __repr__(self) -> str:
        return f"[{float(self.start)}, {float(self.end)})"


class GlobalWindow(BoundedWindow):
    def __init__(self) -> None:
        super().__init__(MIN_TIMESTAMP, _GLOBAL_END)

    def __repr__(self) -> str:
        return "GlobalWindow"


class WindowFn(ABC):
    """Custom windows, as the inline `fn` of a WindowInto."""

    @dataclass
    class AssignContext:
        timestamp: Timestamp
        element: Any = None

    @abstractmethod
    def assign(self, assign_context: AssignContext) -> Iterable[IntervalWindow]: ...


class NonMergingWindowFn(WindowFn):
    pass


class GlobalWindows:
    @staticmethod
    def windowed_value(value: Value, timestamp: TimestampTypes = MIN_TIMESTAMP) -> WindowedValue[Value]:
        return WindowedValue(value, timestamp, [GlobalWindow()])
