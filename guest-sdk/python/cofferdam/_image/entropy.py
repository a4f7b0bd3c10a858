"""Keeps `random` from repeating the numbers of the build.

The generator takes a new seed from the host at its first use in each call. So instances differ, and under
`deterministic` the host sees that the function draws numbers, and seeds them by the row.
"""

import random
from typing import Any


class _Generator(random.Random):
    _is_stale = True
    # A function that chose a seed keeps its sequence.
    _is_pinned = False

    def seed(self, a: Any = None, version: int = 2) -> None:
        self._is_pinned = a is not None
        self._is_stale, self.gauss_next = a is None, None
        if self._is_pinned:
            super().seed(a, version)

    def setstate(self, state: tuple[Any, ...]) -> None:
        self._is_pinned, self._is_stale = True, False
        super().setstate(state)

    def getstate(self) -> tuple[Any, ...]:
        self._refresh()
        return super().getstate()

    def random(self) -> float:
        if self._is_stale:
            self._refresh()
        return super().random()

    def getrandbits(self, k: int, /) -> int:
        if self._is_stale:
            self._refresh()
        return super().getrandbits(k)

    def _refresh(self) -> None:
        if self._is_stale:
            self._is_stale = False
            super().seed(random.SystemRandom().getrandbits(128))

    def expire(self) -> None:
        if not self._is_pinned:
            self.seed()


_generator = _Generator()
expire = _generator.expire


def install() -> None:
    """The module's functions are the methods of one hidden generator, which this replaces."""
    for name in random.__all__:
        if isinstance(getattr(getattr(random, name), "__self__", None), random.Random):
            setattr(random, name, getattr(_generator, name))
