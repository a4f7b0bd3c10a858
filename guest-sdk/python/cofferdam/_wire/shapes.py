"""The shape of a flat result, by which a native `Packer` writes results into their columns as they come.

A function's results nearly always look alike, so each call expects the shape of a result of the last one. That is only
a guess. At the first result of another shape, those that were packed become values again, and take the general path.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from _cofferdam_native import Packer
from cofferdam._rows import RecordMaker, TupleMaker
from cofferdam._wire.decode import decode
from cofferdam._wire.encode import encode_learning
from cofferdam._wire.types import Type

_CLASSES = {"bool": bool, "int64": int, "float64": float, "string": str}


@dataclass(frozen=True)
class Shape:
    # The type in which the results are laid out. It is the declared one itself, unless that has an `any`.
    ty: Type
    # The class of a row. None stands for a scalar.
    container: type | None

    @staticmethod
    def of(value: Any, declared: Type) -> "Shape | None":
        """`value` must fit the `declared` type."""
        ty, _ = encode_learning(declared, [value])
        if ty.kind != "struct" or not ty.names:
            return Shape(ty, None) if ty.kind in _CLASSES else None
        cls = type(value)
        is_in_order = cls in (tuple, dict) or (issubclass(cls, tuple) and getattr(cls, "_fields", None) == ty.names)
        return Shape(ty, cls) if is_in_order and all(field.kind in _CLASSES for field in ty.children) else None

    def packer(self, capacity: int, values: list[Any], collect: Callable[[Any], None]) -> Packer:
        """If it closes, it moves what it holds to `values`, and gives all further results to `collect`."""
        fields = tuple((_CLASSES[field.kind], field.nullable) for field in self.ty.children or (self.ty,))
        # The keys in a function's code are interned, and the same string is the quickest to compare.
        names = tuple(map(sys.intern, self.ty.names))

        def on_close(packer: Packer) -> None:
            values.extend(self._unpack(packer))

        return Packer(capacity, self.container, names, fields, on_close, collect)

    def _unpack(self, packer: Packer) -> list[Any]:
        make: Callable[[Any], Any] | None = None
        if self.container:
            make = RecordMaker(dict, self.ty.names) if self.container is dict else TupleMaker.of(self.container)
        return list(decode(replace(self.ty, convert=make), len(packer), packer.buffers()))
