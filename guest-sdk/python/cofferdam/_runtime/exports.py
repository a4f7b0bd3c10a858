"""The functions that a module offers."""

import re
from abc import ABC, abstractmethod
from types import FunctionType, ModuleType
from typing import Any

from cofferdam._host import StateStore
from cofferdam._runtime import failures
from cofferdam._runtime.binding import Binding
from cofferdam._runtime.definition import Definition, IncompleteError, kind_of_class
from cofferdam._runtime.failures import UsageError
from cofferdam._wire.types import Json


class Export(ABC):
    """One function of a component."""

    name: str

    @abstractmethod
    def describe(self) -> Json:
        """Its entry in the descriptor."""

    @abstractmethod
    def bind(self, config: Json, store: StateStore) -> Binding: ...

    def bind_failure(self, error: BaseException, config: Json) -> Json:
        """The host shows no stack for a failure in `bind`, so the message tells the place."""
        where = "".join(f" ({place.file}, line {place.line})" for place in failures.places(error)[-1:])
        return failures.describe(error) | {"message": failures.headline(error) + where}


class _Declared(Export):
    def __init__(self, name: str, definition: Definition) -> None:
        self.name, self._definition = name, definition

    def describe(self) -> Json:
        return {"name": self.name, **self._definition.describe()}

    def bind(self, config: Json, store: StateStore) -> Binding:
        return Binding(self._definition, config, store, unwraps=True)


def find(module: ModuleType) -> dict[str, Export]:
    """Those that the module's `__all__` lists, or else all that have a public name in it."""
    members = vars(module)
    public = members.get("__all__") or [name for name in members if not name.startswith("_")]
    found: dict[str, Export] = {}
    for name in public:
        export = _export(name, members[name], members)
        if export and found.setdefault(export.name, export) is not export:
            raise UsageError(f"two functions of `{module.__name__}` would both be called `{export.name}`")
    if not found:
        raise UsageError(
            f"`{module.__name__}` has no functions: it needs a DoFn, a CombineFn, a PartitionFn, or a function that "
            "is marked with `@beam.Map` or the like"
        )
    return found


def _export(name: str, value: Any, members: dict[str, Any]) -> Export | None:
    if isinstance(value, Export):
        return value
    kind = vars(value).get("_cofferdam_kind") if isinstance(value, FunctionType) else kind_of_class(value)
    is_class = isinstance(value, type)
    is_only_imported = is_class and value.__name__ == name and not failures.is_users_module(value.__module__)
    if kind is None or is_only_imported:
        return None
    try:
        return _Declared(_snake_case(name) if is_class else name, Definition(kind, value))
    except IncompleteError:
        if is_class and any(isinstance(other, type) and value in other.__mro__[1:] for other in members.values()):
            return None
        raise


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()
