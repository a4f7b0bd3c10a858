"""The cells and timer families that a DoFn declares."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from cofferdam import _params, coders
from cofferdam._cells import Cell, Cursor, RuntimeTimer
from cofferdam._runtime.failures import UsageError
from cofferdam._runtime.signature import Signature
from cofferdam._wire.types import Json
from cofferdam.transforms.timeutil import TimeDomain
from cofferdam.transforms.userstate import CombiningValueStateSpec, StateSpec, TimerSpec

Spec = TypeVar("Spec", StateSpec, TimerSpec)


class Declarations:
    def __init__(self, methods: Mapping[str, Signature], owner: Any) -> None:
        cells = [param.state_spec for method in methods.values() for param in method.marked(_params.State).values()]
        timers = [param.timer_spec for method in methods.values() for param in method.marked(_params.Timer).values()]
        fired = {name: getattr(getattr(owner, name, None), "_cofferdam_timer", None) for name in methods}
        handlers = [(spec, name) for name, spec in fired.items() if spec]
        self.cells = _in_order(cells, StateSpec)
        self.timers = _in_order([*timers, *(spec for spec, _ in handlers)], TimerSpec)
        # The name of each family's method.
        self.callbacks = []
        for timer in self.timers:
            names = [name for spec, name in handlers if spec is timer]
            if len(names) != 1:
                raise UsageError(f"the timer `{timer.name}` needs one method with `@on_timer`, and has {len(names)}")
            self.callbacks.append(names[0])

    def __bool__(self) -> bool:
        return bool(self.cells or self.timers)

    def open(self, param: _params.State | _params.Timer, cursor: Cursor) -> Any:
        if isinstance(param, _params.Timer):
            return RuntimeTimer(cursor, self.timers.index(param.timer_spec))
        return param.state_spec._open(Cell(cursor, self.cells.index(param.state_spec)))

    def run_hook(self, name: str) -> None:
        """Sets up or tears down the CombineFns of combining cells."""
        for spec in self.cells:
            if isinstance(spec, CombiningValueStateSpec):
                getattr(spec.combine_fn, name)()

    def to_json(self) -> Json:
        domains = {TimeDomain.WATERMARK: "event", TimeDomain.REAL_TIME: "processing"}
        return {
            "state": [{"name": spec.name, "fingerprint": _fingerprint(spec)} for spec in self.cells],
            "timers": [{"name": spec.name, "domain": domains[spec.time_domain]} for spec in self.timers],
        }


def _fingerprint(spec: StateSpec) -> str:
    return f"{spec._runtime.__name__} {coders.fingerprint(spec.coder)}"


def _in_order(specs: Iterable[Spec], expected: type[Spec]) -> list[Spec]:
    by_name: dict[str, Spec] = {}
    for spec in specs:
        if not isinstance(spec, expected):
            raise UsageError(f"a parameter's default needs a {expected.__name__}, and was given {spec!r}")
        if by_name.setdefault(spec.name, spec) is not spec:
            raise UsageError(f"two {expected.__name__}s have the name `{spec.name}`")
    return [by_name[name] for name in sorted(by_name)]
