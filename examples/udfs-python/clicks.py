"""The two functions of the clicks job."""

from collections.abc import Iterable
from typing import NamedTuple

import cofferdam as beam


class Click(NamedTuple):
    ts: int
    user: str
    url: str
    bytes: int


class Parsed(NamedTuple):
    ts: int
    user: str
    section: str
    bytes: int


class BadUrl(ValueError):  # noqa: N818 - dead letters show this name, which is the same in every language
    pass


@beam.Map
def parse_click(click: Click) -> Parsed:
    """Takes the site section from a click's URL."""
    ts, user, url, size = click
    if not url.startswith("/"):
        raise BadUrl(f"the URL does not start with a slash: {url}")
    return Parsed(ts, user, url.split("/", 2)[1], size)


class CountDistinct(beam.CombineFn):
    """Counts the distinct strings, exactly."""

    def create_accumulator(self) -> set[str]:
        return set()

    def add_input(self, seen: set[str], value: str) -> set[str]:
        seen.add(value)
        return seen

    def merge_accumulators(self, accumulators: Iterable[set[str]]) -> set[str]:
        return set().union(*accumulators)

    def extract_output(self, seen: set[str]) -> int:
        return len(seen)
