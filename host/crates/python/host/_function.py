"""A function that is ready to be called."""

import dataclasses
import functools
import json
import os
from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Self

from cofferdam.host import _native
from cofferdam.host._binary import binary
from cofferdam.host._errors import InvalidError
from cofferdam.host._results import Partial, Result
from cofferdam.host._types import Data, Kind, RowContext

if TYPE_CHECKING:
    from cofferdam.host._component import Component


@dataclasses.dataclass(frozen=True)
class Recipe:
    """All that another process needs to make the same function."""

    # None for inline code.
    component: "Component | None"
    name: str
    kind: Kind
    # The keys of a pipeline's `fn`, and those of the transform around it.
    setting: dict[str, Any]
    config: dict[str, Any]
    secrets: dict[str, str]
    threads: int | None


class Function:
    """A sandboxed function, from `Component.function` or `inline`.

    Any number of threads may call it at once, and none holds the GIL meanwhile. It keeps its instances between calls.
    It can be pickled, with its component inside, to be sent to a cluster's workers.
    """

    def __init__(self, recipe: Recipe) -> None:
        if recipe.threads is not None and recipe.threads < 1:
            raise InvalidError(f"`threads` must be at least 1, and is {recipe.threads}")
        self._recipe = recipe
        threads = recipe.threads or len(os.sched_getaffinity(0))
        if recipe.component is None:
            library, loaded, setting = _interpreters(), None, recipe.setting
        else:
            library, loaded, place = recipe.component._parts()
            setting = recipe.setting | place
        config = to_json(recipe.config | {"fn": without_none(setting)})
        self._native = library.function(loaded, recipe.name, config, recipe.secrets, threads)

    @property
    def name(self) -> str:
        return self._recipe.name

    @property
    def kind(self) -> Kind:
        return self._recipe.kind

    @property
    def counters(self) -> dict[str, int]:
        """What it has counted in all calls so far."""
        return self._native.counters()

    def __call__(self, data: Data, *, contexts: Sequence[RowContext] | None = None) -> Result:
        """Calls it on each row of Arrow data, or on each of a list of dicts. A CombineFn takes all as one group.

        Without `contexts`, which has one for each row, rows have no event time, and are in the global window.
        """
        return Result(self._native.call(data, contexts))

    def add(self, data: Data) -> Partial:
        """Has a CombineFn fold some of a group's rows into an accumulator."""
        return Partial(self._native.add(data))

    def merge(self, accumulators: Iterable[bytes]) -> Partial:
        """Has a CombineFn make one accumulator of any number."""
        return Partial(self._native.merge(list(accumulators)))

    def extract(self, accumulator: bytes) -> Result:
        """Has a CombineFn give an accumulator's result."""
        return Result(self._native.extract(accumulator))

    def with_threads(self, threads: int) -> "Function":
        """The same function, whose calls use at most so many threads each. An engine that has its own wants 1."""
        return self if threads == self._recipe.threads else Function(dataclasses.replace(self._recipe, threads=threads))

    def close(self) -> None:
        """Runs the teardown of its instances, and frees them. A later call starts new ones."""
        self._native.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return Function, (self._recipe,)

    def __repr__(self) -> str:
        return f"<cofferdam.host.Function: {self.name}, a {self.kind}>"


@functools.cache
def _interpreters() -> _native.Library:
    """All inline code shares one compiled copy of each interpreter."""
    return _native.Library(binary())


def without_none(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value is not None}


def to_json(config: dict[str, Any]) -> str:
    return json.dumps(without_none(config), default=_spell)


def _spell(value: object) -> object:
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    raise TypeError(f"a setting must be JSON, and this one holds a value of the type {type(value).__name__}")
