"""Turns the arguments of `bind` and `setup` into a function of the SDK."""

import inspect
from types import FunctionType
from typing import Any

from cofferdam._host import StateStore
from cofferdam._runtime import failures
from cofferdam._runtime.binding import Binding
from cofferdam._runtime.definition import BASES, Definition, kind_of_class
from cofferdam._runtime.exports import Export
from cofferdam._runtime.failures import UsageError
from cofferdam._wire.hints import type_of
from cofferdam._wire.types import ANY, Json, Type
from cofferdam.transforms.window import WindowFn
from cofferdam_inline import adapters, callables, expressions
from cofferdam_inline.script import PlacedError, Script

_FORMS = ("expression", "callable", "source")
_ARGUMENTS = (*_FORMS, "name", "filename", "line", "output_type", "spread", "check_names", "args")


class InlineExport(Export):
    def __init__(self, kind: str) -> None:
        self.name = kind

    def describe(self) -> Json:
        """The abilities depend on the code, so the reply to `bind` has them."""
        doc = f"Runs Python code as a `{self.name}` function."
        return {"name": self.name, "kind": self.name, "doc": doc, "args": [{"name": name} for name in _ARGUMENTS]}

    def bind(self, config: Json, store: StateStore) -> Binding:
        given = {name: value for name, value in config["args"].items() if value is not None}
        forms = [form for form in _FORMS if form in given]
        if len(forms) != 1 or ("name" in given) != ("source" in given):
            raise UsageError("give exactly one of `expression`, `callable`, or `source` with `name`")
        script, args = _script(given, str(given[forms[0]])), given.get("args", {})
        if not isinstance(args, dict):
            raise UsageError(f"`args` must be a mapping of names to values, not {args!r}")
        output = Type.from_json(given["output_type"]) if "output_type" in given else None
        output = ANY if output and output.kind == "any" else output
        if "expression" in given and self.name == "combine":
            definition, args = Definition(self.name, expressions.combiner(script, args), output_hint=output), {}
        elif "expression" in given:
            offered, checks_names = Type.from_json(config["input"]), bool(given.get("check_names"))
            # An expression names the field `element` as it does any other.
            config = config | {"element": None}
            compiled, args = expressions.compile_function(script, offered, args, checks_names), {}
            kept = compiled.field_type if self.name in ("map", "partition") else None
            definition = Definition(
                self.name, compiled.function, input_hint=compiled.input, output_hint=output or kept, loop=compiled.loop
            )
        else:
            target, args = self._prepare(callables.load(script, given.get("name")), args)
            if given.get("spread"):
                target, args = adapters.spread(target, args), {}
            definition = Definition(self._kind_of(target), target, output_hint=output)
            if definition.is_plain and definition.kind in ("map", "filter", "partition"):
                definition = _without_loose_hints(definition, output)
        # Pipelines that come from Beam look for the class in a dead letter's `msg`.
        return Binding(definition, config | {"args": args}, store, unwraps=False, spell=repr)

    def _prepare(self, target: Any, args: Json) -> tuple[Any, Json]:
        """Returns what is to run, and the arguments that are still to be given to it."""
        if kind_of_class(target) is None and self._makes_the_function(target, args):
            target, args = target(**args), {}
        if isinstance(target, WindowFn):
            target = adapters.assigner(target)
        kind = kind_of_class(target)
        if kind and kind != self.name:
            raise UsageError(f"the code gives a {BASES[kind].__name__}, where a `{self.name}` function is needed")
        if kind is None and not callable(target):
            raise UsageError(f"the code gives {target!r:.80}, which cannot be called")
        return target, args

    def _kind_of(self, target: Any) -> str:
        """As in a component, a ParDo also takes a function that is marked `@beam.Map`."""
        marked = vars(target).get("_cofferdam_kind", self.name) if isinstance(target, FunctionType) else self.name
        if marked != self.name and not (self.name == "do" and marked in ("map", "flat-map")):
            raise UsageError(f"the code gives a `{marked}` function, where a `{self.name}` function is needed")
        return str(marked)

    def _makes_the_function(self, target: Any, args: Json) -> bool:
        if isinstance(target, type) and any("__call__" in vars(cls) for cls in target.__mro__):
            return True
        if isinstance(target, type) and issubclass(target, WindowFn):
            return True
        if self.name != "combine" or not args:
            return False
        # Beam calls a combine's `type` with its `config`. A function that needs more than that takes the values too.
        try:
            inspect.signature(target).bind(**args)
        except (TypeError, ValueError):
            return False
        return True

    def bind_failure(self, error: BaseException, config: Json) -> Json:
        script = _script(config["args"], "")
        lines = [place.line for place in failures.places(error) if place.file == script.filename]
        line, shown = lines[-1] if lines else script.line, error
        if isinstance(error, PlacedError):
            line, shown = error.line, error.error
        return failures.describe(shown) | {"message": failures.headline(shown), "line": line}


def _without_loose_hints(hinted: Definition, output: Type | None) -> Definition:
    """Beam ignores hints here, so real code has ones that are not quite true. Only a class of named fields counts."""
    taken, given = type_of(hinted.input_hint), hinted.outputs.by_tag[""]
    input_hint = hinted.input_hint if taken.kind == "struct" else Any
    output_hint = output or (None if given.kind == "struct" else ANY)
    return Definition(hinted.kind, hinted.target, input_hint=input_hint, output_hint=output_hint)


def _script(args: Json, text: str) -> Script:
    line = args.get("line")
    return Script(text, str(args.get("filename") or "<inline>"), line if isinstance(line, int) and line > 0 else 1)
