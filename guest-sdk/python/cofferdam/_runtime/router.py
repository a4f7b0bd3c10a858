"""Sends each output of a DoFn or a flat map where its tag, its time and its window say."""

from typing import Any

import _cofferdam_native as native
from cofferdam._params import PerItem
from cofferdam._runtime.binding import Binding
from cofferdam._runtime.bundle import Bundle
from cofferdam._runtime.failures import Errors
from cofferdam._runtime.outputs import TIMED, Output
from cofferdam._wire.parts import Part
from cofferdam._wire.types import ANY
from cofferdam.pvalue import TaggedOutput
from cofferdam.transforms.window import GlobalWindow
from cofferdam.utils.timestamp import MIN_TIMESTAMP, Timestamp
from cofferdam.utils.windowed_value import WindowedValue

WRAPPERS = (TaggedOutput, *TIMED)
_END_OF_TIME = GlobalWindow().max_timestamp()

# How many values each tag had at some moment.
Marks = dict[str, int]


def iterable(results: Any) -> Any:
    """The outputs in what a function returned."""
    if results is None:
        return ()
    if isinstance(results, (str, bytes, dict)) or hasattr(results, "_fields"):
        raise TypeError(f"the function returned one {type(results).__name__}; yield it, or return it in a list")
    return results


class Router:
    def __init__(self, binding: Binding, bundle: Bundle) -> None:
        self._binding = binding
        self._bundle = bundle
        self.outputs = {tag: binding.output(ty, tag) for tag, ty in binding.outputs.items()}
        self._rows: dict[Any, int] = {}

    def route(self, value: Any, parent: int) -> None:
        """What `finish_bundle` gives has the parent `-1 - row`."""
        tag, timed = "", None
        while isinstance(value, WRAPPERS):
            if isinstance(value, TaggedOutput):
                tag = value.tag
            elif self._binding.definition.sets_times:
                timed = value
            else:
                name = type(value).__name__
                raise TypeError(f"a function that gives a {name} must say so, as in `-> Iterator[{name}[T]]`")
            value = value.value
        time = timed and timed.timestamp
        if parent < 0 and isinstance(timed, WindowedValue):
            row, time = self._find_row(timed)
            parent = -1 - row
        # Beam's first and last instants mean "no time".
        self._output(tag).add(value, parent, time if time and MIN_TIMESTAMP < time < _END_OF_TIME else None)

    def route_batch(self, batch: Any, parent: int) -> None:
        """`batch` is a list of outputs, which may have a tag as a whole."""
        tag, batch = (batch.tag, batch.value) if isinstance(batch, TaggedOutput) else ("", batch)
        if not isinstance(batch, list):
            raise TypeError(
                f"the function gave a {type(batch).__name__} where a batch is needed; yield a list of outputs, or mark "
                "`process_batch` with `@beam.DoFn.yields_elements`"
            )
        if any(issubclass(cls, WRAPPERS) for cls in native.classes_of(batch)):
            for value in batch:
                self.route(TaggedOutput(tag, value) if tag else value, parent)
        else:
            self._output(tag).add_all(batch, parent)

    def finish_bundle(self, last_row: int | None) -> None:
        self._binding.cursor.item = None
        for value in iterable(self._binding.run_hook("finish_bundle")):
            # The host sends an empty bundle only to test a function, and there is no row to give these a window.
            if last_row is not None:
                self.route(value, -1 - last_row)

    def parts(self, errors: Errors) -> list[Part]:
        return [part for output in self.outputs.values() if output.values for part in output.parts(errors)]

    def marks(self) -> Marks:
        return {tag: len(output.values) for tag, output in self.outputs.items()}

    def all_fit_since(self, marks: Marks) -> bool:
        return all(output.all_fit_from(marks.get(tag, 0)) for tag, output in self.outputs.items())

    def take_back(self, marks: Marks) -> None:
        for tag, output in self.outputs.items():
            output.truncate(marks.get(tag, 0))

    def _output(self, tag: str) -> Output:
        # The host decides what becomes of a tag that it does not know.
        return self.outputs.get(tag) or self.outputs.setdefault(tag, self._binding.output(ANY, tag))

    def _find_row(self, windowed: WindowedValue[Any]) -> tuple[int, Timestamp | None]:
        """A row in the value's window, and the value's time unless it is that row's."""
        if not self._rows:
            columns = self._bundle.column(PerItem.WINDOW), self._bundle.column(PerItem.TIMESTAMP)
            for row, (window, time) in enumerate(zip(*columns, strict=True)):
                self._rows[window] = self._rows[window, time] = row
        if len(windowed.windows) != 1 or (window := windowed.windows[0]) not in self._rows:
            raise ValueError(f"`finish_bundle` must name the one window of a row of its bundle, not {windowed.windows}")
        if (window, windowed.timestamp) in self._rows:
            return self._rows[window, windowed.timestamp], None
        return self._rows[window], windowed.timestamp
