"""Beam's plain combiners."""

import heapq
import math
import random
from collections.abc import Callable, Iterable
from itertools import chain
from operator import itemgetter
from typing import Any

from cofferdam._rows import hashable
from cofferdam.transforms.core import CombineFn
from cofferdam.utils.timestamp import MIN_TIMESTAMP


class CountCombineFn(CombineFn):
    """The number of values."""

    def create_accumulator(self) -> int:
        return 0

    def add_input(self, count: int, element: Any) -> int:
        return count + 1

    def merge_accumulators(self, counts: Iterable[int]) -> int:
        return sum(counts)

    def extract_output(self, count: int) -> int:
        return count


class MeanCombineFn(CombineFn):
    """The mean of some numbers, or NaN for none."""

    def create_accumulator(self) -> tuple[Any, int]:
        return 0, 0

    def add_input(self, mean: tuple[Any, int], element: Any) -> tuple[Any, int]:
        return mean[0] + element, mean[1] + 1

    def merge_accumulators(self, means: Iterable[tuple[Any, int]]) -> tuple[Any, int]:
        totals, counts = zip(*means, strict=True)
        return sum(totals), sum(counts)

    def extract_output(self, mean: tuple[Any, int]) -> float:
        return float(mean[0] / mean[1]) if mean[1] else math.nan


class ToListCombineFn(CombineFn):
    """A list of the values, in no set order."""

    def create_accumulator(self) -> list[Any]:
        return []

    def add_input(self, values: list[Any], element: Any) -> list[Any]:
        values.append(element)
        return values

    def merge_accumulators(self, lists: Iterable[list[Any]]) -> list[Any]:
        return list(chain.from_iterable(lists))

    def extract_output(self, values: list[Any]) -> Any:
        return values


class ConcatListCombineFn(ToListCombineFn):
    """One list from values that are lists."""

    def add_input(self, values: list[Any], element: Any) -> list[Any]:
        if not isinstance(element, list):
            raise TypeError(f"{element!r} is not a list")
        values.extend(element)
        return values


class ToSetCombineFn(CombineFn):
    """The distinct values."""

    def create_accumulator(self) -> set[Any]:
        return set()

    def add_input(self, members: set[Any], element: Any) -> set[Any]:
        members.add(hashable(element))
        return members

    def merge_accumulators(self, sets: Iterable[set[Any]]) -> set[Any]:
        return set().union(*sets)

    def extract_output(self, members: set[Any]) -> Any:
        return members


class ToDictCombineFn(CombineFn):
    """A dict from pairs. Which value a repeated key keeps is not defined."""

    def create_accumulator(self) -> dict[Any, Any]:
        return {}

    def add_input(self, entries: dict[Any, Any], element: Any) -> dict[Any, Any]:
        key, value = element
        entries[hashable(key)] = value
        return entries

    def merge_accumulators(self, dicts: Iterable[dict[Any, Any]]) -> dict[Any, Any]:
        return {key: value for entries in dicts for key, value in entries.items()}

    def extract_output(self, entries: dict[Any, Any]) -> Any:
        return entries


class TopCombineFn(ToListCombineFn):
    """The `n` greatest values, greatest first, or with `reverse` the least, least first."""

    def __init__(self, n: int, key: Callable[[Any], Any] | None = None, reverse: bool = False) -> None:
        if not isinstance(n, int) or n < 0:
            raise ValueError(f"`n` must be a count, not {n!r}")
        self._n, self._key = n, key
        self._select = heapq.nsmallest if reverse else heapq.nlargest

    def add_input(self, values: list[Any], element: Any) -> list[Any]:
        rank = self._key(element) if self._key else element
        # A value with no order, such as None, fails here, and so is not taken for the fault of the next one.
        max(rank, rank)
        values.append(element)
        # Selecting only once the list has doubled keeps the cost of a value near constant.
        return self.compact(values) if len(values) > 2 * self._n + 32 else values

    def compact(self, values: list[Any]) -> list[Any]:
        return self._select(self._n, values, key=self._key)

    def extract_output(self, values: list[Any]) -> Any:
        return self.compact(values)


class Largest(TopCombineFn):
    """The `n` greatest values, greatest first."""


class Smallest(TopCombineFn):
    """The `n` least values, least first."""

    def __init__(self, n: int) -> None:
        super().__init__(n, reverse=True)


class SampleCombineFn(TopCombineFn):
    """`n` of the values, each as likely as any other."""

    def __init__(self, n: int) -> None:
        super().__init__(n, key=itemgetter(0))

    def add_input(self, drawn: list[Any], element: Any) -> list[Any]:
        return super().add_input(drawn, (random.random(), element))

    def extract_output(self, drawn: list[Any]) -> Any:
        return [element for _, element in self.compact(drawn)]


class LatestCombineFn(CombineFn):
    """From pairs of a value and a time, the value with the latest time."""

    def create_accumulator(self) -> tuple[Any, Any]:
        return None, MIN_TIMESTAMP

    def add_input(self, latest: tuple[Any, Any], element: Any) -> tuple[Any, Any]:
        value, time = element
        return latest if time < latest[1] else (value, time)

    def merge_accumulators(self, pairs: Iterable[tuple[Any, Any]]) -> tuple[Any, Any]:
        return max(pairs, key=itemgetter(1))

    def extract_output(self, latest: tuple[Any, Any]) -> Any:
        return latest[0]


class TupleCombineFn(CombineFn):
    """Runs several combiners at once, each on its own position of the values."""

    def __init__(self, *combiners: Any, merge_accumulators_batch_size: int | None = None) -> None:
        self._combiners = [CombineFn.maybe_from_callable(combiner) for combiner in combiners]

    def _each(self, method: str, *columns: Iterable[Any]) -> list[Any]:
        return [getattr(fn, method)(*values) for fn, *values in zip(self._combiners, *columns, strict=True)]

    def setup(self) -> None:
        self._each("setup")

    def create_accumulator(self) -> list[Any]:
        return self._each("create_accumulator")

    def add_input(self, parts: list[Any], element: Any) -> list[Any]:
        return self._each("add_input", parts, element)

    def merge_accumulators(self, accumulators: Iterable[list[Any]]) -> list[Any]:
        return self._each("merge_accumulators", zip(*accumulators, strict=True))

    def compact(self, parts: list[Any]) -> list[Any]:
        return self._each("compact", parts)

    def extract_output(self, parts: list[Any]) -> Any:
        return tuple(self._each("extract_output", parts))

    def teardown(self) -> None:
        self._each("teardown")

    def with_common_input(self) -> "SingleInputTupleCombineFn":
        return SingleInputTupleCombineFn(*self._combiners)


class SingleInputTupleCombineFn(TupleCombineFn):
    """Runs several combiners at once, all on the same values."""

    def add_input(self, parts: list[Any], element: Any) -> list[Any]:
        return super().add_input(parts, [element] * len(parts))
