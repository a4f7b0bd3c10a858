"""A function's outputs: their types from its hints, and their values as parts of a reply."""

from collections import abc
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import NoneType
from typing import Any, Literal, get_args, get_origin

import _cofferdam_native as native
from cofferdam._rows import TupleMaker
from cofferdam._runtime.failures import Errors
from cofferdam._wire import scalars
from cofferdam._wire.copies import copier
from cofferdam._wire.encode import encode, encode_learning
from cofferdam._wire.hints import alternatives, type_of, type_of_union
from cofferdam._wire.parts import Part
from cofferdam._wire.shapes import Shape
from cofferdam._wire.types import BOOL, INT32, TIMESTAMP, Json, Type
from cofferdam.pvalue import TaggedOutput
from cofferdam.transforms.window import TimestampedValue
from cofferdam.utils.timestamp import Timestamp
from cofferdam.utils.windowed_value import WindowedValue

TIMED = (TimestampedValue, WindowedValue)


@dataclass
class Declared:
    by_tag: dict[str, Type]
    # The type of a tag that only the pipeline names.
    other_tags: Type | None = None
    has_times: bool = False


def element_hint(hint: Any) -> Any:
    """`T` for `Iterator[T]`, `list[T] | None` and the like."""
    members = [member for member in alternatives(hint) if member is not NoneType]
    origin = get_origin(members[0]) if len(members) == 1 else None
    is_iterable = isinstance(origin, type) and issubclass(origin, abc.Iterable)
    return next(iter(get_args(members[0])), Any) if is_iterable else Any


def declare(kind: str, returned: list[Any], given: Mapping[str, Any], *, yields_batches: bool = False) -> Declared:
    """`returned` has the hints of the methods' results, and `given` has hints by tag that override it.

    With `yields_batches`, the first method gives lists of outputs.
    """
    if kind == "filter":
        return Declared({"": BOOL})
    members: dict[str | None, list[Any]] = {"": [], None: []}
    declared = Declared({})

    def collect(hint: Any, tag: str | None, is_batch: bool = False) -> None:
        for member in alternatives(hint):
            origin, args = get_origin(member) or member, get_args(member) or (str, Any)
            if origin is TaggedOutput:
                for name in get_args(args[0]) if get_origin(args[0]) is Literal else [None]:
                    collect(args[1], name, is_batch)
            elif is_batch:
                collect(element_hint(member), tag)
            elif origin in TIMED:
                declared.has_times = True
                collect(args[-1], tag)
            else:
                members.setdefault(tag, []).append(member)

    for position, hint in enumerate(returned):
        if hint is not NoneType:
            collect(element_hint(hint) if kind in ("do", "flat-map") else hint, "", yields_batches and position == 0)
    if others := members.pop(None):
        declared.other_tags = type_of_union(others)
    declared.by_tag = {str(tag): type_of_union(hints) for tag, hints in members.items()}
    declared.by_tag |= {tag: type_of(hint) for tag, hint in given.items()}
    return declared


def to_json(types: Mapping[str, Type]) -> list[Json]:
    return [{"tag": tag, "type": ty.to_json()} for tag, ty in types.items()]


def speed_up_constructors(ty: Type) -> None:
    """For the named tuples in an output's type, unless they have a constructor of their own."""
    if isinstance(ty.convert, TupleMaker):
        cls: Any = ty.convert.cls
        is_generated = getattr(cls.__new__, "__globals__", {}).get("__name__", "").startswith("namedtuple_")
        if is_generated and cls.__init__ is object.__init__ and type(cls) is type:
            native.speed_up_named_tuple(cls, getattr(cls, "_fields", ()))
    for child in ty.children:
        speed_up_constructors(child)


@dataclass
class Output:
    """What one call has given on one tag."""

    ty: Type
    tag: str = ""
    # Whether the host takes an `any` in the type that its values share.
    learns: bool = False
    values: list[Any] = field(default_factory=list)
    parents: list[int] = field(default_factory=list)
    # The new times, by position.
    times: dict[int, Timestamp] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # Adds a copy of a value to `values`, and nothing to `parents`.
        self.collect = native.collector(self.values, copier(self.ty) or (lambda value: value))

    def add(self, value: Any, parent: int, time: Timestamp | None) -> None:
        if time is not None:
            scalars.to_micros(time)
        self.collect(value)
        if time is not None:
            self.times[len(self.values) - 1] = time
        self.parents.append(parent)

    def add_all(self, values: list[Any], parent: int) -> None:
        collect = self.collect
        try:
            for value in values:
                collect(value)
        finally:
            self.parents += [parent] * (len(self.values) - len(self.parents))

    def all_fit_from(self, start: int) -> bool:
        try:
            self._encode(self.values[start:])
        except Exception:
            return False
        return True

    def truncate(self, length: int) -> None:
        for position in range(length, len(self.values) if self.times else 0):
            self.times.pop(position, None)
        del self.values[length:], self.parents[length:]

    def parts(self, errors: Errors, one_each_of: int | None = None) -> list[Part]:
        """A value that does not fit fails its row.

        With `one_each_of`, the values stand for those of that many rows which have not failed, and have no parents.
        """
        kept: abc.Sequence[int] = range(len(self.values))
        parents = self.parents
        try:
            parts = self._encode(self.values)
        except Exception:
            kept = self._fitting(errors, self.parents if one_each_of is None else errors.others(one_each_of))
            parts = self._encode([self.values[at] for at in kept])
            parents = [parents[at] for at in kept] if one_each_of is None else []
        if one_each_of is None:
            parts.append(Part.column(f"parents:{self.tag}", INT32, parents))
        if self.times:
            parts.append(Part.column(f"timestamps:{self.tag}", TIMESTAMP.or_null(), list(map(self.times.get, kept))))
        return parts

    def _encode(self, values: list[Any]) -> list[Part]:
        ty, buffers = encode_learning(self.ty, values) if self.learns else (self.ty, encode(self.ty, values))
        return self.parts_of(ty, len(values), buffers)

    def parts_of(self, ty: Type, rows: int, buffers: list[bytes]) -> list[Part]:
        """For buffers that are laid out in `ty`, which may be a learned type."""
        label = f"out:{self.tag}"
        column = Part(label, rows, buffers)
        return [column] if ty is self.ty else [column, Part.document(f"type:{label}", ty.to_json())]

    def shape(self) -> Shape | None:
        """That of the first value, if it has one that the host takes."""
        try:
            shape = Shape.of(self.values[0], self.ty)
        except Exception:
            # There is no value, or its row has been blamed.
            return None
        return shape if shape and (self.learns or shape.ty is self.ty) else None

    def _fitting(self, errors: Errors, parents: list[int]) -> list[int]:
        def blame(at: int, error: Exception) -> None:
            # What `finish_bundle` gives belongs to no row.
            if parents[at] < 0:
                raise error
            errors.add(parents[at], error)

        return self._search(list(range(len(self.values))), blame)

    def _search(self, positions: list[int], blame: Callable[[int, Exception], None]) -> list[int]:
        try:
            encode(self.ty, [self.values[at] for at in positions])
        except Exception as error:
            if len(positions) == 1:
                blame(positions[0], error)
                return []
        else:
            return positions
        half = len(positions) // 2
        return self._search(positions[:half], blame) + self._search(positions[half:], blame)
