"""Makes plain functions and CombineFns of the SDK from code that has another shape."""

from collections.abc import Callable
from typing import Any

from cofferdam._runtime.failures import UsageError
from cofferdam._wire.types import Json
from cofferdam.transforms.combiners import ToListCombineFn
from cofferdam.transforms.core import CombineFn, DoFn
from cofferdam.transforms.window import NonMergingWindowFn, WindowFn


def spread(target: Any, args: Json) -> Callable[[Any], Any]:
    """For MapTuple and FlatMapTuple, whose function takes the row's fields in order."""
    return lambda row: target(*row, **args)


def assigner(windows: WindowFn) -> Callable[..., Any]:
    if hasattr(windows, "merge") and not isinstance(windows, NonMergingWindowFn):
        raise UsageError("custom windows cannot merge: derive from NonMergingWindowFn, or use `type: sessions`")
    return lambda row, time=DoFn.TimestampParam: windows.assign(WindowFn.AssignContext(time, row))


def of_whole_group(function: Callable[[list[Any]], Any]) -> CombineFn:
    class WholeGroup(ToListCombineFn):
        def extract_output(self, accumulator: Any) -> Any:
            return function(accumulator)

    return WholeGroup()
