"""A function joined to one transform: its instance, its types, and what fills each of its parameters."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from inspect import Parameter
from typing import Any

from cofferdam import _params
from cofferdam._cells import Cursor
from cofferdam._host import StateStore
from cofferdam._params import PerItem
from cofferdam._rows import only_field
from cofferdam._runtime import inputs, outputs
from cofferdam._runtime.definition import PLAIN, Definition
from cofferdam._runtime.failures import Spell, UsageError
from cofferdam._runtime.side_inputs import SideInput
from cofferdam._runtime.signature import Signature
from cofferdam._wire.hints import type_of
from cofferdam._wire.parts import Parts
from cofferdam._wire.shapes import Shape
from cofferdam._wire.types import ANY, Json, Type


class Binding:
    def __init__(
        self, definition: Definition, config: Json, store: StateStore, *, unwraps: bool, spell: Spell = str
    ) -> None:
        self.spell = spell
        self.definition, self.cursor = definition, Cursor(store)
        self._args: Json = config.get("args", {})
        self._check_argument_names()
        offered_sides = {name: Type.from_json(json) for name, json in config.get("side_inputs", {}).items()}
        # What a plain partition function's second parameter is called is the user's choice.
        self._counts: dict[str, int | None] = {}
        self.partitions = config.get("partitions")
        self.side_inputs: dict[str, SideInput] = {}
        for method in definition.methods.values():
            self._plan(method, offered_sides)
        self._plan(definition.constructor, {})
        target = definition.target
        self.instance = target(**self._arguments(definition.constructor)) if definition.is_class else target
        offered, hint = Type.from_json(config.get("element") or config["input"]), definition.input_hint
        takes_value = definition.kind == "combine" or bool(config.get("element"))
        self.input = inputs.choose(hint, offered) if takes_value else inputs.choose_row(hint, offered, unwraps)
        self.layouts = inputs.Layouts(Type.list_of(self.input) if definition.kind == "combine" else self.input)
        self.outputs = self._output_types(config.get("tags", []))
        # What the results of a map's next call are expected to look like.
        self.shape: Shape | None = None
        self._host_learns = "learned-types" in config.get("abilities", ())
        keys = (p for method in definition.methods.values() for p in method.named if p.default is PerItem.KEY)
        self.key = next((type_of(parameter.annotation) for parameter in keys), None)
        self._contexts: dict[_params.Context, Any] = {}
        self._side_input_ids: Json = {}
        self._lifetime = ExitStack()

    def _check_argument_names(self) -> None:
        known = self.definition.argument_names()
        if known is not None and (unknown := [name for name in self._args if name not in known]):
            takes = f"it takes {', '.join(f'`{name}`' for name in known)}" if known else "it takes none"
            raise UsageError(f"the function has no argument `{unknown[0]}`; {takes}")

    def _plan(self, method: Signature, offered_sides: dict[str, Type]) -> None:
        for position, parameter in enumerate(method.named):
            name, is_side = parameter.name, isinstance(parameter.default, _params.SideInput)
            if is_side or (name in offered_sides and parameter in method.unmarked()):
                # For one that the pipeline lacks, the host has the better message.
                self.side_inputs.setdefault(name, SideInput(parameter, offered_sides.get(name, ANY)))
            elif parameter.default is Parameter.empty and name not in self._args:
                if self.definition.is_plain and self.definition.kind == "partition" and position == 0:
                    self._counts[name] = self.partitions
                    continue
                ways = "`args`" if method is self.definition.constructor else "`args` or `side_inputs`"
                raise UsageError(f"`{method.name}` needs `{name}`: give it under {ways}")

    def _arguments(self, method: Signature) -> Json:
        named = {parameter.name for parameter in method.unmarked()}
        if method.takes_any_name and (method is self.definition.constructor or self.definition.is_plain):
            elsewhere = {each.name for other in self.definition.methods.values() for each in other.unmarked()}
            named |= self._args.keys() - elsewhere
        return {name: value for name, value in self._args.items() if name in named}

    def _output_types(self, tags: list[str]) -> dict[str, Type]:
        declared = self.definition.outputs
        types = dict(declared.by_tag)
        infer = getattr(self.instance, "infer_output_type", None)
        seen = self.input.children[0] if self.input.convert is only_field else self.input
        if infer and (inferred := infer(seen)) is not None:
            types[""] = type_of(inferred)
        if self.definition.kind not in ("do", "flat-map"):
            return {"": types[""]}
        # A function that names its tags has no others, and the host refuses a pipeline that lists one.
        is_open = len(types) == 1 or declared.other_tags is not None
        return types | {tag: declared.other_tags or ANY for tag in tags if is_open and tag not in types}

    def to_json(self) -> Json:
        json: Json = {"input": self.input.to_json(), "outputs": outputs.to_json(self.outputs)}
        json["side_inputs"] = [side.to_json() for side in self.side_inputs.values()]
        if self.key:
            json["key"] = self.key.to_json()
        return json | (self.definition.state.to_json() if self.definition.state else {})

    def output(self, ty: Type, tag: str = "") -> outputs.Output:
        return outputs.Output(ty, tag, learns=self._host_learns)

    def method(self, name: str) -> Callable[..., Any]:
        """The method, with all that is the same for each item of the current call filled in."""
        fn: Callable[..., Any] = self.instance if name == PLAIN else getattr(self.instance, name)
        signature = self.definition.methods.get(name)
        if signature is None:
            return fn
        keywords = self._arguments(signature) | self._counts
        for parameter in signature.named:
            if parameter.name in self.side_inputs:
                keywords[parameter.name] = self.side_inputs[parameter.name].value(self._side_input_ids)
            elif isinstance(parameter.default, _params.Context):
                keywords[parameter.name] = self._contexts[parameter.default]
            elif isinstance(parameter.default, (_params.State, _params.Timer)):
                keywords[parameter.name] = self.definition.state.open(parameter.default, self.cursor)
        return partial(fn, **keywords) if keywords else fn

    def run_hook(self, name: str) -> Any:
        return self.method(name)() if name in self.definition.methods else None

    def setup(self) -> None:
        for ty in self.outputs.values():
            outputs.speed_up_constructors(ty)
        self._enter(_params.SetupContext, self._lifetime)
        self.definition.state.run_hook("setup")
        self.run_hook("setup")

    def teardown(self) -> None:
        with self._lifetime:
            self.run_hook("teardown")
            self.definition.state.run_hook("teardown")

    @contextmanager
    def call(self, parts: Parts) -> Iterator[None]:
        """The span of one data operation."""
        if self.side_inputs:
            self._side_input_ids = parts.document("side-inputs")
        with ExitStack() as stack:
            self._enter(_params.BundleContext, stack)
            yield

    def _enter(self, marker: type[_params.Context], stack: ExitStack) -> None:
        for context in dict.fromkeys(self.definition.marked(marker)):
            self._contexts[context] = stack.enter_context(context.create())
