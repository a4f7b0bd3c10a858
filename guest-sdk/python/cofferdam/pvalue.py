"""Rows, tagged outputs and the views of a side input."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from cofferdam._params import SideInput
from cofferdam._rows import Row

__all__ = ["AsDict", "AsIter", "AsList", "AsMultiMap", "AsSingleton", "Row", "TaggedOutput"]

Tag_co = TypeVar("Tag_co", bound=str, covariant=True)
Value_co = TypeVar("Value_co", covariant=True)


@dataclass
class TaggedOutput(Generic[Tag_co, Value_co]):
    """A value for the output `tag`. As a hint, `TaggedOutput[Literal["short"], Word]` declares that output."""

    tag: Tag_co
    value: Value_co

    def __post_init__(self) -> None:
        if not isinstance(self.tag, str):
            raise TypeError(f"a tag must be a string, not {self.tag!r}")


# Each of these is the default of a parameter that takes the side input of its name, as in `rates=AsDict()`.
AsSingleton: Any = SideInput.viewed_as("singleton")
AsList: Any = SideInput.viewed_as("list")
AsIter: Any = AsList
AsDict: Any = SideInput.viewed_as("dict")
AsMultiMap: Any = SideInput.viewed_as("multimap")
