"""Takes an element's time, window and pane to a function, and brings back the times that a DoFn sets."""

from collections.abc import Sequence

from apache_beam.transforms.window import IntervalWindow, TimestampedValue
from apache_beam.utils.timestamp import Timestamp
from apache_beam.utils.windowed_value import WindowedValue

from cofferdam.host._fitting import UNFIT_TIME, Rules
from cofferdam.host._function import Function
from cofferdam.host._results import Rows
from cofferdam.host._tables import unfit_failure
from cofferdam.host._types import RowContext
from cofferdam.host.beam._elements import Placed

_TIMES = Rules().times()


def context_of(windowed: WindowedValue) -> RowContext:
    """Beam's times at either end of its range stand for none, as before any is assigned or after a global grouping."""
    [window] = windowed.windows
    bounds = (window.start.micros, window.end.micros) if isinstance(window, IntervalWindow) else None
    time = windowed.timestamp.micros
    pane = windowed.pane_info
    return RowContext(
        time if time in _TIMES else None,
        bounds if bounds and all(bound in _TIMES for bound in bounds) else None,
        (pane.timing, pane.is_first, pane.is_last, pane.index, pane.nonspeculative_index),
    )


def with_new_times(
    function: Function, given: Sequence[Rows], outputs: list[Placed], failures: Placed
) -> tuple[list[Placed], Placed]:
    """Makes a TimestampedValue of each element that has a new time. One outside the calendar fails its input."""
    if not any(rows.new_times for rows in given):
        return outputs, failures
    unfit = set()
    timed = []
    for rows, elements in zip(given, outputs, strict=True):
        # The results of an input that has failed since they were given are not among the elements.
        parents = {parent for parent, _ in elements}
        new_times = rows.new_times
        times = [new_times.get(position) for position, parent in enumerate(rows.indexes) if parent in parents]
        placed = []
        for (parent, element), time in zip(elements, times, strict=True):
            if time is not None and time not in _TIMES:
                unfit.add(parent)
            placed.append((parent, element if time is None else TimestampedValue(element, Timestamp(micros=time))))
        timed.append(placed)
    kept = [[(parent, element) for parent, element in placed if parent not in unfit] for placed in timed]
    return kept, failures + [(parent, unfit_failure(function.name, UNFIT_TIME)) for parent in unfit]
