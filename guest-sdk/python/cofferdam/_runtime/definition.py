"""What can be known of a function from its code alone."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from cofferdam import _params
from cofferdam._params import PerItem
from cofferdam._runtime import outputs, reach
from cofferdam._runtime.failures import UsageError
from cofferdam._runtime.signature import Signature
from cofferdam._runtime.stateful import Declarations
from cofferdam._wire.hints import type_of
from cofferdam._wire.types import ANY, Json
from cofferdam.transforms.core import CombineFn, DoFn, PartitionFn

Kind = TypeVar("Kind")
# Does what calling a function on each row would, and hands each result to its second argument.
Loop = Callable[[Iterator[Any], Callable[[Any], None]], None]

BASES: dict[str, type] = {"do": DoFn, "combine": CombineFn, "partition": PartitionFn}
# A plain function stands as the one method of this name.
PLAIN = "__call__"
# Each kind's methods, with how many parameters are passed by position. The first method takes the input.
_METHODS = {
    "do": {"process": 1, "process_batch": 1, "setup": 0, "start_bundle": 0, "finish_bundle": 0, "teardown": 0},
    "partition": {"partition_for": 2},
    "combine": {
        "add_input": 2,
        "add_inputs": 2,
        "setup": 0,
        "create_accumulator": 0,
        "merge_accumulators": 1,
        "compact": 1,
        "extract_output": 1,
        "teardown": 0,
    },
}
_STAND_INS = {"add_input": "add_inputs", "process": "process_batch"}
_ABILITIES = {
    PerItem.TIMESTAMP: ["timestamps"],
    PerItem.WINDOW: ["windows"],
    PerItem.PANE: ["panes"],
    PerItem.KEY: ["keys"],
    PerItem.WINDOWED_VALUE: ["timestamps", "windows", "panes"],
}


def kind_of_class(target: Any) -> str | None:
    """The kind of a DoFn, a CombineFn or a PartitionFn, as a class or as an instance."""
    cls = target if isinstance(target, type) else type(target)
    return next((kind for kind, base in BASES.items() if issubclass(cls, base)), None)


class Definition:
    def __init__(
        self, kind: str, target: Any, *, input_hint: Any = None, output_hint: Any = None, loop: Loop | None = None
    ) -> None:
        self.kind, self.target = kind, target
        self.loop = loop
        self.is_plain = kind_of_class(target) is None
        self.is_class = isinstance(target, type) and not self.is_plain
        self.constructor = Signature.read(target, 0) if self.is_class else Signature()
        self.methods = {PLAIN: _read_plain(kind, target)} if self.is_plain else _read_methods(kind, target)
        self.takes_batches = "process_batch" in self.methods
        first_method = PLAIN if self.is_plain else next(iter(_METHODS[kind]))
        self.main_name = "process_batch" if self.takes_batches else first_method
        main = getattr(target, self.main_name, None)
        self.yields_batches: bool = getattr(main, "_cofferdam_yields_batches", self.takes_batches)
        self.main = self.methods.get(self.main_name, Signature())
        self.state = Declarations(self.methods, None if self.is_plain else target)
        self._check_markers()
        self.input_hint = input_hint or getattr(target, "_cofferdam_input", None) or self._declared_input()
        self.result = self.methods.get("extract_output", self.main)
        given = getattr(target, "_cofferdam_outputs", {}) | ({"": output_hint} if output_hint else {})
        # These emit on the same outputs as `process`, so their hints count too.
        emitters = [self.methods[name] for name in ("finish_bundle", *self.state.callbacks) if name in self.methods]
        hinted = [method.result for method in emitters if method.result is not Any]
        self.outputs = outputs.declare(kind, [self.result.result, *hinted], given, yields_batches=self.yields_batches)
        self.sets_times = kind in ("map", "flat-map", "do") and (self.outputs.has_times or reach.may_set_times(target))

    def marked(self, marker: type[Kind]) -> Iterator[Kind]:
        return (found for method in self.methods.values() for found in method.marked(marker).values())

    def abilities(self) -> list[str]:
        found = [ability for wanted in self.marked(PerItem) for ability in _ABILITIES.get(wanted, ())]
        if self.sets_times:
            # `finish_bundle` names a window, and the host wants a row that is in it.
            found += ["set-timestamps", *(["timestamps", "windows"] if "finish_bundle" in self.methods else [])]
        if any(method.unmarked() or method.marked(_params.SideInput) for method in self.methods.values()):
            found.append("side-inputs")
        return sorted({*found, *self._requirements()})

    def _requirements(self) -> list[str]:
        return ["batches"] if self.takes_batches else ["state"] if self.state else []

    def argument_names(self) -> list[str] | None:
        """None if it takes any."""
        if (self.main if self.is_plain else self.constructor).takes_any_name:
            return None
        signatures = [self.constructor, *self.methods.values()]
        return list(dict.fromkeys(each.name for signature in signatures for each in signature.unmarked()))

    def describe(self) -> Json:
        described: Json = {"kind": self.kind, "abilities": self.abilities()}
        described["requires"] = self._requirements()
        if doc := self.target.__doc__:
            described["doc"] = inspect.cleandoc(doc).partition("\n")[0]
        if (names := self.argument_names()) is not None:
            described["args"] = [{"name": name} for name in names]
        if (wanted := type_of(self.input_hint)) != ANY:
            described["input"] = wanted.to_json()
        return described | {"outputs": outputs.to_json(self.outputs.by_tag)}

    def _declared_input(self) -> Any:
        if self.takes_batches:
            return outputs.element_hint(self.main.element_hint(0))
        if self.kind != "combine":
            return self.main.element_hint(0)
        return outputs.element_hint(self.main.element_hint(0)) if self.is_plain else self.main.element_hint(1)

    def _check_markers(self) -> None:
        if self.takes_batches and self.state:
            raise UsageError(f"`{self.main.name}` takes rows of many keys, so its DoFn cannot have state or timers")
        for name, method in self.methods.items():
            for unsupported in method.marked(_params.Unsupported).values():
                raise UsageError(f"`{method.name}` takes DoFn.{unsupported.name}, but {unsupported.reason}")
            is_timer = name in self.state.callbacks
            has_item = self.kind != "combine" and (name == self.main_name or is_timer)
            for parameter, marker in method.marked(_params.Marker).items():
                if isinstance(marker, (_params.State, _params.Timer)):
                    is_allowed = has_item and self.kind == "do"
                elif isinstance(marker, PerItem) and name == "process_batch":
                    is_allowed = marker in (PerItem.TIMESTAMP, PerItem.WINDOW, PerItem.PANE)
                elif isinstance(marker, PerItem):
                    only_for = {PerItem.TIMER_TAG: True, PerItem.ELEMENT: False, PerItem.WINDOWED_VALUE: False}
                    is_allowed = has_item and only_for.get(marker, is_timer) == is_timer
                else:
                    is_allowed = name not in ("setup", "teardown") or isinstance(marker, _params.SetupContext)
                if not is_allowed:
                    what = marker.value if isinstance(marker, PerItem) else f"{type(marker).__name__}Param"
                    raise UsageError(
                        f"`{method.name}` cannot take `{parameter}`: there is no DoFn.{what} where it runs"
                    )


def _read_plain(kind: str, fn: Any) -> Signature:
    signature = Signature.read(fn, 1)
    if not signature.leading and PerItem.ELEMENT not in signature.marked(PerItem).values():
        raise UsageError(f"`{signature.name}` has no parameter for its input")
    return signature


def _read_methods(kind: str, target: Any) -> dict[str, Signature]:
    """Only those that the class overrides."""
    cls = target if isinstance(target, type) else type(target)
    timers = {name: 0 for name in dir(cls) if hasattr(inspect.getattr_static(cls, name), "_cofferdam_timer")}
    methods = {}
    for name, leading in (_METHODS[kind] | timers).items():
        # As in Beam, a class that has both gets its rows one at a time.
        if name == "process_batch" and "process" in methods:
            continue
        found = inspect.getattr_static(cls, name)
        if found is not vars(BASES[kind]).get(name):
            methods[name] = Signature.read(found.__get__(cls, cls) if hasattr(found, "__get__") else found, leading)
    needed = {"combine": ["create_accumulator", "add_input", "merge_accumulators", "extract_output"]}
    for name in needed.get(kind, list(_METHODS[kind])[:1]):
        if name not in methods and _STAND_INS.get(name) not in methods:
            raise IncompleteError(f"`{cls.__name__}` has no method `{name}`")
    return methods


class IncompleteError(UsageError):
    """A class lacks a method. It may be meant only as a base for others."""
