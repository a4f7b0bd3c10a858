"""The pipeline type for a type hint. A hint that names none gives `any`."""

import dataclasses
import typing
from collections import abc
from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal
from functools import partial
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NewType, Union, get_args, get_origin

from cofferdam._rows import TupleMaker
from cofferdam._wire.types import ANY, BOOL, BYTES, INT64, STRING, TIMESTAMP, Type
from cofferdam.utils.timestamp import Timestamp

_SCALARS: dict[Any, Type] = {
    bool: BOOL,
    int: INT64,
    float: Type("float64"),
    str: STRING,
    bytes: BYTES,
    Timestamp: TIMESTAMP,
    datetime: replace(TIMESTAMP, convert=partial(Timestamp.to_utc_datetime, has_tz=True)),
    date: Type("date"),
    # With no scale to go by, each value carries its own.
    Decimal: Type("any", convert=lambda number: Decimal(str(number))),
}
_LISTS = (list, abc.Sequence, abc.MutableSequence, abc.Collection, abc.Iterable)
_SETS: dict[Any, Any] = {set: set, frozenset: frozenset, abc.Set: set, abc.MutableSet: set}
MAPS = (dict, abc.Mapping, abc.MutableMapping)


def alternatives(hint: Any) -> list[Any]:
    """The members of a union, or else the hint alone."""
    hint = _resolve_alias(hint)
    if get_origin(hint) in (Union, UnionType):
        return [member for arg in get_args(hint) for member in alternatives(arg)]
    return [NoneType if hint is None else hint]


def type_of(hint: Any, enclosing: tuple[Any, ...] = ()) -> Type:
    """`enclosing` has the hints that this one is inside, so that a recursive type ends in `any`."""
    return ANY if hint in enclosing else type_of_union(alternatives(hint), (*enclosing, hint))


def type_of_union(members: list[Any], enclosing: tuple[Any, ...] = ()) -> Type:
    types = [_type_of_member(member, enclosing) for member in members if member is not NoneType]
    if not types or any(other != types[0] for other in types):
        return ANY
    return types[0].or_null() if NoneType in members else types[0]


def _resolve_alias(hint: Any) -> Any:
    if isinstance(hint, NewType):
        return _resolve_alias(hint.__supertype__)
    return _resolve_alias(hint.__value__) if type(hint).__name__ == "TypeAliasType" else hint


def _type_of_member(hint: Any, enclosing: tuple[Any, ...]) -> Type:
    if isinstance(hint, Type):
        return hint
    origin, args = get_origin(hint) or hint, get_args(hint)
    inner = partial(type_of, enclosing=enclosing)
    if origin is Annotated:
        given, plain = next((note for note in args[1:] if isinstance(note, Type)), None), inner(args[0])
        return replace(given, nullable=plain.nullable) if given else plain
    if origin in (typing.Required, typing.NotRequired):
        return inner(args[0])
    if origin is Literal:
        return type_of_union([type(value) for value in args])
    if origin in _LISTS or origin in _SETS:
        return replace(Type.list_of(inner(args[0]) if args else ANY), convert=_SETS.get(origin))
    if origin in MAPS:
        key, value = map(inner, args) if args else (ANY, ANY)
        return Type("map", children=(replace(key, nullable=False), value), convert=dict)
    if origin is tuple and args:
        if args[-1] is ...:
            return replace(Type.list_of(inner(args[0])), convert=tuple)
        names = ("key", "value") if len(args) == 2 else [f"field_{index}" for index in range(len(args))]
        return Type.struct(dict(zip(names, map(inner, args), strict=True)), convert=tuple)
    if not isinstance(origin, type):
        return ANY
    return _SCALARS.get(origin) or _type_of_class(origin, inner)


def _type_of_class(cls: Any, inner: abc.Callable[[Any], Type]) -> Type:
    is_named_tuple = issubclass(cls, tuple) and bool(getattr(cls, "_fields", ()))
    if not (is_named_tuple or typing.is_typeddict(cls) or dataclasses.is_dataclass(cls)):
        return ANY
    hints = typing.get_type_hints(cls, include_extras=True)
    if is_named_tuple:
        return Type.struct({name: inner(hints.get(name, Any)) for name in cls._fields}, TupleMaker.of(cls))
    if typing.is_typeddict(cls):
        fields = {name: inner(hint) for name, hint in hints.items()}
        fields |= {name: fields[name].or_null() for name in cls.__optional_keys__}
        return Type.struct(fields, lambda values: dict(zip(fields, values, strict=True)))
    declared = dataclasses.fields(cls)
    # A field that the constructor does not take is one that the class works out, so it may be missing from an input.
    fields = {field.name: inner(hints[field.name]) for field in declared}
    fields |= {field.name: fields[field.name].or_null() for field in declared if not field.init}
    if all(field.init and not field.kw_only for field in declared):
        return Type.struct(fields, lambda values: cls(*values))
    return Type.struct(
        fields, lambda values: cls(**{f.name: value for f, value in zip(declared, values, strict=True) if f.init})
    )
