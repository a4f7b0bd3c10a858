"""State and timers, which the host keeps for each key and window."""

from collections.abc import Callable
from typing import Any, TypeVar

from cofferdam._cells import (
    BagRuntimeState,
    Cell,
    CombiningValueRuntimeState,
    MapRuntimeState,
    ReadModifyWriteRuntimeState,
    RuntimeState,
    RuntimeTimer,
    SetRuntimeState,
)
from cofferdam.coders import Coder
from cofferdam.transforms.core import CombineFn
from cofferdam.transforms.timeutil import TimeDomain

__all__ = [
    "BagRuntimeState",
    "BagStateSpec",
    "CombiningValueRuntimeState",
    "CombiningValueStateSpec",
    "MapRuntimeState",
    "MapStateSpec",
    "ReadModifyWriteRuntimeState",
    "ReadModifyWriteStateSpec",
    "RuntimeTimer",
    "SetRuntimeState",
    "SetStateSpec",
    "StateSpec",
    "TimeDomain",
    "TimerSpec",
    "on_timer",
]

Method = TypeVar("Method", bound=Callable[..., Any])


class StateSpec:
    """Declares a cell of state. A method takes it with the default `DoFn.StateParam(spec)`."""

    _runtime: type[RuntimeState]

    def __init__(self, name: str, coder: Coder | None = None) -> None:
        if not isinstance(name, str):
            raise TypeError(f"a state's name must be a string, not {name!r}")
        if not isinstance(coder, Coder | None):
            raise TypeError(f"the state `{name}` needs an instance of a coder, not {coder!r}")
        self.name, self.coder = name, coder or Coder()

    def _open(self, cell: Cell) -> Any:
        return self._runtime(cell, self.coder)


class ReadModifyWriteStateSpec(StateSpec):
    _runtime = ReadModifyWriteRuntimeState


class BagStateSpec(StateSpec):
    _runtime = BagRuntimeState


class SetStateSpec(StateSpec):
    _runtime = SetRuntimeState


class MapStateSpec(StateSpec):
    _runtime = MapRuntimeState

    def __init__(self, name: str, key_coder: Coder | None = None, value_coder: Coder | None = None) -> None:
        super().__init__(name, value_coder)


class CombiningValueStateSpec(StateSpec):
    _runtime = CombiningValueRuntimeState

    def __init__(self, name: str, coder: Any = None, combine_fn: Any = None) -> None:
        # As in Beam, the coder may be left out.
        if combine_fn is None:
            coder, combine_fn = None, coder
        self.combine_fn = CombineFn.maybe_from_callable(combine_fn)
        super().__init__(name, coder or self.combine_fn.get_accumulator_coder())

    def _open(self, cell: Cell) -> Any:
        return CombiningValueRuntimeState(cell, self.coder, self.combine_fn)


class TimerSpec:
    """Declares a family of timers. A method takes it with the default `DoFn.TimerParam(spec)`."""

    def __init__(self, name: str, time_domain: str) -> None:
        if time_domain not in (TimeDomain.WATERMARK, TimeDomain.REAL_TIME):
            raise ValueError(f"a timer is on TimeDomain.WATERMARK or TimeDomain.REAL_TIME, not {time_domain!r}")
        self.name, self.time_domain = name, time_domain


def on_timer(timer_spec: TimerSpec) -> Callable[[Method], Method]:
    """Marks the method that runs when a timer of this family fires."""
    if not isinstance(timer_spec, TimerSpec):
        raise TypeError(f"`on_timer` takes a TimerSpec, not {timer_spec!r}")

    def mark(method: Method) -> Method:
        vars(method)["_cofferdam_timer"] = timer_spec
        return method

    return mark
