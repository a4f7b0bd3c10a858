"""What a function or a method takes and gives."""

import inspect
import sys
import typing
from collections.abc import Callable
from dataclasses import dataclass, field
from inspect import Parameter
from types import SimpleNamespace
from typing import Any, TypeVar

from cofferdam._params import Marker, PerItem
from cofferdam._runtime.failures import Place, UsageError, is_users_module

Kind = TypeVar("Kind")

_POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_UNEVALUATED: dict[str, Any] = {}
if sys.version_info >= (3, 14):
    import annotationlib

    _UNEVALUATED["annotation_format"] = annotationlib.Format.FORWARDREF


@dataclass
class Signature:
    name: str = ""
    # The hints of the parameters that are passed by position, such as the row's.
    leading: list[Any] = field(default_factory=list)
    # The others, which are passed by name. Their annotations have been evaluated.
    named: list[Parameter] = field(default_factory=list)
    takes_any_name: bool = False
    result: Any = Any
    place: Place | None = None

    @staticmethod
    def read(fn: Callable[..., Any], leading: int) -> "Signature":
        """At most the first `leading` parameters are taken as passed by position."""
        name = getattr(fn, "__qualname__", type(fn).__name__)
        if inspect.iscoroutinefunction(fn) or inspect.isasyncgenfunction(fn):
            raise UsageError(f"`{name}` is async, and the sandbox has no event loop")
        try:
            found = inspect.signature(fn, **_UNEVALUATED)
        except ValueError:
            # Some built-in functions do not say.
            return Signature(name, [Any] * leading, takes_any_name=True)
        source = inspect.unwrap(fn)
        signature = Signature(name, result=_evaluate(found.return_annotation, source), place=_place(source))
        for parameter in found.parameters.values():
            signature._add(parameter.replace(annotation=_evaluate(parameter.annotation, source)), leading)
        return signature

    def _add(self, parameter: Parameter, leading: int) -> None:
        is_marked = isinstance(parameter.default, Marker) and parameter.default is not PerItem.ELEMENT
        room = 0 if self.named else leading - len(self.leading)
        if parameter.kind is Parameter.VAR_KEYWORD:
            self.takes_any_name = True
        elif parameter.kind is Parameter.VAR_POSITIONAL:
            self.leading += [Any] * room
        elif room and parameter.kind in _POSITIONAL and not is_marked:
            self.leading.append(parameter.annotation)
        elif parameter.kind is not Parameter.POSITIONAL_ONLY:
            self.named.append(parameter)
        elif parameter.default is Parameter.empty:
            raise UsageError(f"`{self.name}` takes `{parameter.name}` only by position, so nothing can give it")

    def marked(self, marker: type[Kind]) -> dict[str, Kind]:
        """The parameters whose default is of this class."""
        return {each.name: each.default for each in self.named if isinstance(each.default, marker)}

    def unmarked(self) -> list[Parameter]:
        """The parameters that an argument or a side input may fill."""
        return [each for each in self.named if not isinstance(each.default, Marker)]

    def element_hint(self, position: int) -> Any:
        marked = (each.annotation for each in self.named if each.default is PerItem.ELEMENT)
        return self.leading[position] if position < len(self.leading) else next(marked, Any)


def _evaluate(annotation: Any, fn: Any) -> Any:
    if annotation is Parameter.empty:
        return Any
    holder = SimpleNamespace(__annotations__={"hint": annotation})
    try:
        return typing.get_type_hints(holder, getattr(fn, "__globals__", {}), include_extras=True)["hint"]
    except NameError:
        # The name is imported only for a type checker.
        return Any


def _place(fn: Any) -> Place | None:
    code = getattr(fn, "__code__", None)
    if code is None or not is_users_module(fn.__module__):
        return None
    return Place(code.co_filename, code.co_firstlineno, code.co_name)
