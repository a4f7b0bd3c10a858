from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from operator import is_
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Type:
    """A pipeline type. It can stand wherever a type hint can."""

    kind: str
    nullable: bool = False
    scale: int = 0
    # A list's element, a map's key and value, or a struct's fields.
    children: tuple["Type", ...] = ()
    names: tuple[str, ...] = ()
    # Makes the Python value that a hint asked for. For a struct, it takes a tuple of the fields' values.
    convert: Callable[[Any], Any] | None = field(default=None, compare=False, repr=False)

    @staticmethod
    def struct(fields: Mapping[str, "Type"], convert: Callable[[Any], Any] | None = None) -> "Type":
        return Type("struct", children=tuple(fields.values()), names=tuple(fields), convert=convert)

    @staticmethod
    def list_of(element: "Type") -> "Type":
        return Type("list", children=(element,))

    @property
    def fields(self) -> dict[str, "Type"]:
        """A struct's fields. Any other type has none."""
        return dict(zip(self.names, self.children, strict=False))

    def with_fields(self, /, **hints: Any) -> "Type":
        """This struct with more fields, or with new types for some. Open rows stay open."""
        from cofferdam._wire.hints import type_of

        if self.kind == "any":
            return self
        if self.kind != "struct":
            raise TypeError(f"{self} has no fields")
        return Type.struct(self.fields | {name: type_of(hint) for name, hint in hints.items()})

    def with_children(self, children: list["Type"]) -> "Type":
        return self if all(map(is_, children, self.children)) else replace(self, children=tuple(children))

    def or_null(self) -> "Type":
        return replace(self, nullable=True)

    @staticmethod
    def from_json(json: Json) -> "Type":
        kind = json["type"]
        if kind not in _KINDS:
            raise ValueError(f"there is no type `{kind}`")
        fields = json.get("fields", ())
        children = tuple(map(Type.from_json, fields or (json[key] for key in _CHILD_KEYS.get(kind, ()))))
        names = tuple(field["name"] for field in fields)
        return Type(kind, json.get("nullable", False), json.get("scale", 0), children, names)

    def to_json(self) -> Json:
        json: Json = {"type": self.kind, "nullable": self.nullable}
        if self.kind == "decimal":
            json["scale"] = self.scale
        if self.kind == "struct":
            json["fields"] = [{"name": name, **child.to_json()} for name, child in self.fields.items()]
        keys = _CHILD_KEYS.get(self.kind, ())
        return json | {key: child.to_json() for key, child in zip(keys, self.children, strict=False)}

    def __str__(self) -> str:
        if self.kind == "struct":
            return f"{{{', '.join(f'{name}: {child}' for name, child in self.fields.items())}}}"
        if self.children:
            return f"{self.kind}<{', '.join(map(str, self.children))}>"
        return f"decimal({self.scale})" if self.kind == "decimal" else self.kind


_CHILD_KEYS = {"list": ("element",), "map": ("key", "value")}
_KINDS = {"bool", "int32", "int64", "float32", "float64", "timestamp", "date", "decimal", "string", "bytes", "any"}
_KINDS |= {"list", "map", "struct"}

ANY = Type("any", nullable=True)
BOOL = Type("bool")
BYTES = Type("bytes")
INT32 = Type("int32")
INT64 = Type("int64")
STRING = Type("string")
TIMESTAMP = Type("timestamp")
