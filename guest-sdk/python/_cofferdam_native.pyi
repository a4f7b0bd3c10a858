"""The module that `native/` builds. It exists only in the interpreter, and in the SDK's own tests."""

from collections.abc import Callable, Iterator
from typing import Any, Self

class Column(Iterator[Any]):
    """The values in some buffers. Each is made anew whenever it is asked for."""

    def __new__(
        cls,
        kind: str,
        rows: int,
        validity: bytes,
        slots: bytes,
        data: bytes,
        children: tuple[Column, ...],
        container: type,
        names: tuple[str, ...],
        converters: tuple[Callable[[Any], Any], ...],
        /,
    ) -> Self:
        """`slots` has the bits, the numbers or the offsets. The kinds `tuple` and `dict` give instances of `container`.

        The `converters` are applied in turn, to a value that is not None.
        """
    def __next__(self) -> Any: ...
    def __len__(self) -> int: ...
    def __getitem__(self, row: int, /) -> Any: ...

class Packer:
    """Writes flat values into buffers."""

    def __new__(
        cls,
        capacity: int,
        container: type | None,
        names: tuple[str, ...],
        fields: tuple[tuple[type, bool], ...],
        on_close: Callable[[Packer], None],
        collect: Callable[[Any], None],
        /,
    ) -> Self:
        """`fields` has each field's class, and whether it may be None. With no `container`, a value is the one field.

        At the first value that is otherwise, it calls `on_close` and empties itself. `collect` gets the rest.
        """
    def add(self, value: Any, /) -> None: ...
    def buffers(self) -> list[bytes]: ...
    def __len__(self) -> int: ...

def classes_of(values: list[Any], /) -> set[type]: ...
def pack_validity(values: list[Any], /) -> bytes: ...
def pack_bools(values: list[Any], /) -> bytes: ...
def pack_int32s(values: list[Any], /) -> bytes: ...
def pack_int64s(values: list[Any], /) -> bytes: ...
def pack_float64s(values: list[Any], /) -> bytes: ...
def pack_strings(values: list[Any], /) -> tuple[bytes, bytes]:
    """The offsets and the data, of strings or of bytes."""

def columns_of_tuples(rows: list[Any], width: int, /) -> list[list[Any]] | None:
    """None unless each row is a tuple of that width."""

def columns_of_dicts(rows: list[Any], names: tuple[Any, ...], /) -> list[list[Any]] | None:
    """None unless each row is a plain dict whose keys are these strings, in order."""

def collector(values: list[Any], copy: Callable[[Any], Any], /) -> Callable[[Any], None]:
    """A function that appends to `values`. `copy` gets what is not a scalar, nor a tuple or a dict of scalars."""

def truth_collector(values: list[Any], /) -> Callable[[Any], None]: ...
def speed_up_named_tuple(cls: type, fields: tuple[str, ...], /) -> None: ...
def speed_up_row(cls: type, class_of: Callable[[tuple[str, ...]], type], /) -> None: ...
def quick_dumps(dumps: Callable[[Any], bytes], /) -> Callable[[Any], bytes]:
    """Pickles small built-in values itself, and hands any other to `dumps`."""

def quick_loads(loads: Callable[[bytes], Any], /) -> Callable[[bytes], Any]: ...
def install_allocator() -> None: ...
