"""The rows or timers of one call, and what the host sent beside each."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

from _cofferdam_native import Column
from cofferdam._params import PerItem
from cofferdam._rows import hashable
from cofferdam._runtime.binding import Binding
from cofferdam._wire.parts import Parts
from cofferdam._wire.types import BOOL, INT32, INT64, STRING, TIMESTAMP, Type
from cofferdam.transforms.window import GlobalWindow, IntervalWindow
from cofferdam.utils.timestamp import MIN_TIMESTAMP
from cofferdam.utils.windowed_value import PaneInfo, PaneInfoTiming, WindowedValue

_GLOBAL = GlobalWindow()
_WINDOW = Type.struct({"start": TIMESTAMP, "end": TIMESTAMP}, lambda bounds: IntervalWindow(*bounds))
_TIMING = replace(STRING, convert=PaneInfoTiming.from_string)
_PANE = Type.struct(
    {"is_first": BOOL, "is_last": BOOL, "timing": _TIMING, "index": INT64, "nonspeculative_index": INT64},
    lambda values: PaneInfo(*values),
)
_TIMER = Type.struct({"family": INT32, "tag": STRING, "time": TIMESTAMP})


class Bundle:
    def __init__(self, binding: Binding, parts: Parts, *, of_timers: bool = False) -> None:
        self._binding, self._parts = binding, parts
        self._label = "timers" if of_timers else "rows"
        self._type = _TIMER if of_timers else binding.layouts.of(parts, "rows")
        self.count = parts.rows(self._label)
        self._columns: dict[PerItem, list[Any]] = {}
        if of_timers:
            self._columns[PerItem.TIMER_TAG] = [timer.tag for timer in self.items]
            self._columns[PerItem.TIMESTAMP] = [timer.time or _GLOBAL.max_timestamp() for timer in self.items]

    def values(self) -> Column:
        """The items, each of which is made anew when it is asked for."""
        return self._parts.values(self._label, self._type)

    @cached_property
    def items(self) -> list[Any]:
        return list(self.values())

    def column(self, wanted: PerItem) -> list[Any]:
        if wanted not in self._columns:
            self._columns[wanted] = self._decode(wanted) if self.count else []
        return self._columns[wanted]

    def _decode(self, wanted: PerItem) -> list[Any]:
        if wanted is PerItem.ELEMENT:
            return self.items
        if wanted is PerItem.TIMESTAMP:
            return [time or MIN_TIMESTAMP for time in self._parts.column("timestamps", TIMESTAMP)]
        if wanted is PerItem.WINDOW:
            return [window or _GLOBAL for window in self._parts.column("windows", _WINDOW)]
        if wanted is PerItem.PANE:
            return self._parts.column("panes", _PANE)
        if wanted is PerItem.KEY and (ty := self._binding.key):
            keys = self._parts.column("keys", ty)
            return list(map(hashable, keys)) if ty.kind == "any" else keys
        columns = map(self.column, (PerItem.ELEMENT, PerItem.TIMESTAMP, PerItem.WINDOW, PerItem.PANE))
        return [WindowedValue(row, time, [window], pane) for row, time, window, pane in zip(*columns, strict=True)]

    def needs_cursor(self, name: str) -> bool:
        """Whether the method `name` takes more of an item than the item itself."""
        signature = self._binding.definition.methods[name]
        return len(signature.leading) != 1 or bool(signature.marked(PerItem))

    def caller(self, name: str) -> Callable[..., Any]:
        """The method `name`, to be called on the item that the binding's cursor is at."""
        fn, signature = self._binding.method(name), self._binding.definition.methods[name]
        if not self.needs_cursor(name):
            return fn
        cursor, leading = self._binding.cursor, len(signature.leading)
        columns = [(parameter, self.column(wanted)) for parameter, wanted in signature.marked(PerItem).items()]

        def call(item: Any) -> Any:
            at = cursor.position()
            positional = (item, self._binding.partitions)[:leading]
            return fn(*positional, **{parameter: column[at] for parameter, column in columns})

        return call
