"""Side inputs: which view a parameter wants, and the values that the host has loaded."""

from dataclasses import replace
from inspect import Parameter
from typing import Any, get_args, get_origin

from cofferdam import _params
from cofferdam._rows import hashable, only_field
from cofferdam._runtime import inputs
from cofferdam._runtime.failures import UsageError
from cofferdam._runtime.lookup import Lookup
from cofferdam._runtime.outputs import element_hint
from cofferdam._wire.hints import MAPS, alternatives, type_of
from cofferdam._wire.parts import Parts
from cofferdam._wire.types import Json, Type

_VIEWS = {"map": "dict", "list": "list"}


class _MultiMap(dict[Any, list[Any]]):
    def __missing__(self, key: Any) -> list[Any]:
        return []


class SideInput:
    def __init__(self, parameter: Parameter, offered: Type) -> None:
        self.name, hint = parameter.name, parameter.annotation
        marker = parameter.default if isinstance(parameter.default, _params.SideInput) else _params.SideInput()
        if marker.view is None and inputs.is_untyped(type_of(hint)):
            raise UsageError(
                f"the side input `{self.name}` needs a view: give the parameter a type hint, or a default such as "
                "`beam.pvalue.AsList()`, `AsDict()` or `AsSingleton()`"
            )
        self.view = marker.view or _VIEWS.get(type_of(hint).kind, "singleton")
        self._default = marker.default_value
        # `frozenset[str]` and the like are loaded as lists.
        self._convert = type_of(hint).convert if self.view == "list" else None
        self.ty = self._entry_type(hint) if self.view in ("dict", "multimap") else self._row_type(hint, offered)
        self._values: dict[int, Any] = {}
        self._loading: dict[int, list[Any]] = {}

    def _row_type(self, hint: Any, offered: Type) -> Type:
        hint = element_hint(hint) if self.view == "list" else hint
        if not inputs.is_untyped(type_of(hint)) or len(offered.names) != 1:
            return inputs.choose_row(hint, offered, unwraps=True)
        # Asked for one of these kinds, the host would give the whole row and not its one field.
        only = offered.children[0]
        return replace(offered, convert=only_field) if only.kind in ("any", "map", "struct") else only

    def _entry_type(self, hint: Any) -> Type:
        mapping = alternatives(hint)[0]
        key, value = (get_origin(mapping) in MAPS and get_args(mapping)) or (Any, Any)
        value = element_hint(value) if self.view == "multimap" else value
        return Type.struct({"key": type_of(key), "value": type_of(value)}, convert=tuple)

    def to_json(self) -> Json:
        described = {"name": self.name, "view": self.view, "type": self.ty.to_json()}
        return described | {"can_look_up": True} if self.view in ("dict", "multimap") else described

    def load(self, config: Json, parts: Parts) -> None:
        if "keys" in config:
            self._values[config["id"]] = Lookup(config["id"], config["keys"], self.ty, self.view == "multimap")
            return
        self._loading.setdefault(config["id"], []).extend(parts.column("rows", self.ty))
        if config["last"]:
            self._values[config["id"]] = self._assemble(self._loading.pop(config["id"]))

    def unload(self, config: Json) -> None:
        self._values.pop(config["id"], None)

    def value(self, ids: Json) -> Any:
        return self._values[ids[self.name]]

    def _assemble(self, rows: list[Any]) -> Any:
        if self.view == "list":
            return self._convert(rows) if self._convert else rows
        if self.view == "singleton":
            if len(rows) > 1 or (not rows and self._default is Parameter.empty):
                raise UsageError(f"the singleton side input `{self.name}` has {len(rows)} rows")
            return rows[0] if rows else self._default
        if self.view == "multimap":
            lists = _MultiMap()
            for key, value in rows:
                lists.setdefault(hashable(key), []).append(value)
            return lists
        entries: dict[Any, Any] = {}
        for key, value in rows:
            if (key := hashable(key)) in entries:
                raise UsageError(f"the dict side input `{self.name}` repeats the key {key!r}")
            entries[key] = value
        return entries
