"""What a call gives."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from cofferdam.host import _native


class Rows:
    """The rows of one output, in the order of the input.

    Any Arrow library takes them without a copy, as in `pyarrow.table(rows)` or `polars.DataFrame(rows)`, and as often
    as it likes. Iterating gives dicts.
    """

    __slots__ = ("_rows",)

    def __init__(self, rows: _native.Rows) -> None:
        self._rows = rows

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._rows.stream()

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return iter(self.to_pylist())

    def __repr__(self) -> str:
        return f"<cofferdam.host.Rows: {len(self):,}>"

    def to_pylist(self) -> list[dict[str, Any]]:
        return self._rows.to_pylist()

    @property
    def indexes(self) -> Sequence[int]:
        """For each row, the index of the input row that it came from, or -1 for a CombineFn's whole group."""
        return memoryview(self._rows.parents()).cast("q")

    @property
    def new_times(self) -> Mapping[int, int]:
        """The event times that a DoFn has set, in microseconds since the epoch, by the position of the row."""
        return self._rows.new_times()

    @property
    def is_typed(self) -> bool:
        """Whether their Arrow schema is the same in every call on such input. Otherwise it comes from their values."""
        return self._rows.is_typed


class Result:
    """What a function made of some rows."""

    __slots__ = ("_outcome",)

    def __init__(self, outcome: _native.Outcome) -> None:
        self._outcome = outcome

    @property
    def rows(self) -> Rows:
        """The main output. A result that is not a row is the field `element`. A filter gives the rows that it keeps."""
        return Rows(self._outcome.rows)

    @property
    def dead(self) -> Rows:
        """One for each row that failed: `index`, `element`, `msg`, `stack`, `kind`, `class` and `function`."""
        return Rows(self._outcome.dead)

    @property
    def tagged(self) -> Mapping[str, Rows]:
        """A DoFn's other outputs."""
        return {tag: Rows(rows) for tag, rows in self._outcome.tagged}

    def __repr__(self) -> str:
        return f"<cofferdam.host.Result: rows {len(self.rows):,}, dead {len(self.dead):,}>"


class Partial:
    """What a CombineFn has made of a part of a group."""

    __slots__ = ("accumulator", "dead")

    def __init__(self, outcome: _native.Outcome) -> None:
        # None if merging failed, and so the whole group has. The last dead letter then says why.
        self.accumulator: bytes | None = outcome.accumulator
        self.dead: Rows = Rows(outcome.dead)
