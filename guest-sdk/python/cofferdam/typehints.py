"""Hints for the pipeline types that Python has no name for, and Beam's decorators."""

import typing
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from cofferdam._wire.types import Type

__all__ = ["Float32", "Int32", "Type", "scale", "with_input_types", "with_output_types"]

Target = TypeVar("Target")

Int32 = Annotated[int, Type("int32")]
Float32 = Annotated[float, Type("float32")]


def scale(digits: int) -> Type:
    """The digits after a decimal's point, as in `Annotated[Decimal, scale(2)]`."""
    if not 0 <= digits <= 38:
        raise ValueError(f"a decimal's scale is from 0 to 38, not {digits}")
    return Type("decimal", scale=digits)


def with_input_types(element: Any, *others: Any, **named: Any) -> Callable[[Target], Target]:
    """Stands for a hint on the element. Only the first type is used."""
    return _setting("_cofferdam_input", element)


def with_output_types(main: Any, **tagged: Any) -> Callable[[Target], Target]:
    """Gives the type of each value on the main output, and on each tagged one."""
    return _setting("_cofferdam_outputs", {"": main, **tagged})


def _setting(attribute: str, value: Any) -> Callable[[Target], Target]:
    def decorate(target: Target) -> Target:
        setattr(target, attribute, value)
        return target

    return decorate


def __getattr__(name: str) -> Any:
    """Beam's own `List`, `KV` and the like are those of `typing`."""
    if name == "KV":
        return tuple
    if name in typing.__all__:
        return getattr(typing, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
