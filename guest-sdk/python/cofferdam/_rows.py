"""The shapes in which a function sees a struct."""

import collections
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from cofferdam._attributes import let_fields_hide, no_such_field

# The descriptor of a named tuple's field. Unlike a property, it does not go through `__getitem__`.
_field_getter = vars(collections)["_tuplegetter"]


class Row(tuple[Any, ...]):
    """Named fields, as in `Row(user="ann", bytes=3)`. It is a named tuple that can also be read as a dict."""

    __slots__ = ()
    _fields: tuple[str, ...] = ()

    def __new__(cls, /, **fields: Any) -> "Row":
        return tuple.__new__(row_class(tuple(fields)), fields.values())

    def _asdict(self) -> dict[str, Any]:
        return dict(zip(self._fields, self, strict=True))

    as_dict = _asdict

    def _replace(self, /, **changes: Any) -> "Row":
        if unknown := changes.keys() - self._fields:
            raise ValueError(f"the row has no field `{min(unknown)}`")
        return Row(**self._asdict() | changes)

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self._fields else default

    def keys(self) -> tuple[str, ...]:
        return self._fields

    def values(self) -> tuple[Any, ...]:
        return tuple(self)

    def items(self) -> Iterator[tuple[str, Any]]:
        return zip(self._fields, self, strict=True)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            if key not in self._fields:
                raise KeyError(key)
            key = self._fields.index(key)
        return tuple.__getitem__(self, key)

    def __contains__(self, name: object) -> bool:
        return name in self._fields

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Row) and self._fields != other._fields:
            return False
        return tuple.__eq__(self, other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = tuple.__hash__

    def __repr__(self) -> str:
        return f"Row({', '.join(f'{name}={value!r}' for name, value in Row.items(self))})"

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore_row, (self._fields, tuple(self))

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    else:
        __dict__ = property(_asdict)


let_fields_hide(Row, "count", "index", "items", "keys", "values")


@lru_cache(maxsize=1024)
def row_class(names: tuple[str, ...]) -> type[Row]:
    # A field hides a method of its name, such as `count` or `values`, but not one that the SDK relies on.
    visible = (pair for pair in enumerate(names) if not (pair[1].startswith("_") and hasattr(Row, pair[1])))
    getters = {name: _field_getter(index, None) for index, name in visible}
    return type("Row", (Row,), {**getters, "__slots__": (), "_fields": names})


class TupleMaker(partial[Any]):
    """Makes an instance of `cls` from its items. The decoder knows this class, and does the same without a call."""

    cls: type

    @staticmethod
    def of(cls: type) -> "TupleMaker":
        maker = TupleMaker(tuple.__new__, cls)
        maker.cls = cls
        return maker


def row_maker(names: tuple[str, ...]) -> Callable[[Iterable[Any]], Row]:
    """The quickest way from a row's values to the row."""
    return TupleMaker.of(row_class(names))


# Makes of a row its one value. The decoder knows this too.
only_field = itemgetter(0)


# Stored state names it, in pickles, so it must keep its module, its name and its parameters.
def _restore_row(names: tuple[str, ...], values: tuple[Any, ...]) -> Row:
    return tuple.__new__(row_class(names), values)


# Stored state names it.
class Record(dict[Any, Any]):
    """A map that has no type hint. It may have begun as a dict or as a row, so it can be read as either."""

    __slots__ = ()

    @property
    def _fields(self) -> tuple[Any, ...]:
        return tuple(self)

    def _asdict(self) -> dict[Any, Any]:
        return dict(dict.items(self))

    as_dict = _asdict

    def __getattr__(self, name: str) -> Any:
        if name in self:
            return self[name]
        raise no_such_field(name)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (), None, None, iter(dict.items(self))


let_fields_hide(Record, "as_dict", *(name for name in vars(dict) if not name.startswith("_") and name != "get"))


# Stored state names it.
class RecordWithGet(Record):
    """A map that may have a field called `get`. Any other keeps the quicker `get` of a dict."""

    __slots__ = ()


let_fields_hide(RecordWithGet, "get")


def make_record(pairs: Iterable[tuple[Any, Any]]) -> Record:
    record = Record(pairs)
    return RecordWithGet(record) if "get" in record else record


def record_class(names: tuple[str, ...]) -> type[Record]:
    return RecordWithGet if "get" in names else Record


@dataclass(frozen=True)
class RecordMaker:
    """Makes a map from a struct's values, and hands it to `then`. The decoder knows this class."""

    cls: type[dict[Any, Any]]
    names: tuple[str, ...]
    then: Callable[[Any], Any] | None = None

    def __call__(self, values: Iterable[Any]) -> Any:
        record = self.cls(zip(self.names, values, strict=True))
        return self.then(record) if self.then else record


# Stored state names it.
class OpenRow(RecordWithGet):
    """A whole row that has no schema. As in a `Row`, each field has a position."""

    __slots__ = ()

    def __missing__(self, key: Any) -> Any:
        if isinstance(key, int):
            return list(dict.values(self))[key]
        raise KeyError(key)


def hashable(value: Any) -> Any:
    """A decoded value in a form that can be a dict's key."""
    if type(value) is list:
        return tuple(map(hashable, value))
    if isinstance(value, dict):
        names = tuple(value)
        values = tuple(map(hashable, dict.values(value)))
        return _restore_row(names, values) if all(type(name) is str for name in names) else _FrozenMap(value)
    if isinstance(value, Row):
        return _restore_row(value._fields, tuple(map(hashable, value)))
    return value


# Stored state names it.
class _FrozenMap(dict[Any, Any]):
    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self))
