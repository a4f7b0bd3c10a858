"""The defaults that mark a parameter as one for the SDK to fill."""

import enum
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from inspect import Parameter
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cofferdam.transforms.userstate import StateSpec, TimerSpec


class Marker:
    """The base of all such defaults."""


class PerItem(Marker, enum.Enum):
    """Something of the row or the timer at hand."""

    ELEMENT = "ElementParam"
    TIMESTAMP = "TimestampParam"
    WINDOW = "WindowParam"
    PANE = "PaneInfoParam"
    WINDOWED_VALUE = "WindowedValueParam"
    KEY = "KeyParam"
    TIMER_TAG = "DynamicTimerTagParam"


@dataclass(frozen=True)
class SideInput(Marker):
    # None leaves the view to the parameter's type hint.
    view: str | None = None
    default_value: Any = Parameter.empty

    @classmethod
    def viewed_as(cls, view: str) -> Callable[..., "SideInput"]:
        return lambda default_value=Parameter.empty: cls(view, default_value)


@dataclass(frozen=True)
class State(Marker):
    state_spec: "StateSpec"


@dataclass(frozen=True)
class Timer(Marker):
    timer_spec: "TimerSpec"


@dataclass(frozen=True, eq=False)
class Context(Marker):
    context_manager_constructor: Callable[..., AbstractContextManager[Any]]
    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)
    name: str | None = None

    def create(self) -> AbstractContextManager[Any]:
        return self.context_manager_constructor(*self.args, **self.kwargs)


class SetupContext(Context):
    """Entered before `setup`, and left after `teardown`."""


class BundleContext(Context):
    """Entered before `start_bundle`, and left after `finish_bundle`."""


@dataclass(frozen=True)
class Unsupported(Marker):
    """One of Beam's markers that this SDK lacks. A function that uses it is refused, with the reason."""

    name: str
    reason: str

    def __call__(self, *args: Any, **kwargs: Any) -> "Unsupported":
        return self
