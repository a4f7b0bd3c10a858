"""What the adapters share: a function whose schemas are known before it runs, as an engine's plan needs them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from cofferdam.host._errors import FailedError, InvalidError
from cofferdam.host._fitting import Rules
from cofferdam.host._function import Function
from cofferdam.host._results import Result, Rows

# A dead letter's fields after `element`. Its `index` would mean nothing where an engine picks the batches.
FAILURE = pa.schema((name, pa.string()) for name in ("msg", "stack", "kind", "class", "function"))


class Output(NamedTuple):
    rows: pa.Table
    # For each row, the position of the input row that it came from.
    parents: pa.Array


def outputs_of(result: Result, tags: Sequence[str]) -> list[Rows]:
    tagged = result.tagged
    return [result.rows, *(tagged[tag] for tag in tags)]


def check_tags(function: Function, result: Result, tags: Sequence[str], help: str) -> None:
    """An output that the caller does not name would be lost."""
    if sorted(tags) != sorted(result.tagged):
        raise InvalidError(
            f"`{function.name}` has the tagged outputs {list(result.tagged)}, and this takes {list(tags)}\n"
            f"  help: {help}"
        )


def untyped_error(function: Function) -> InvalidError:
    return InvalidError(
        f"`{function.name}` does not declare the type of its results, which is needed before it runs\n"
        "  help: give inline code an `output_type`, or a component's function a type hint"
    )


def uncaught_error(function: Function, failure: dict[str, Any], element: object, help: str) -> FailedError:
    """The error for a failure that nothing takes as a dead letter."""
    return FailedError(
        f"`{function.name}` failed ({failure['kind']}): {failure['msg']}\n  row: {element!r:.1000}\n  help: {help}"
    )


def unfit_failure(function: str, reason: str) -> dict[str, Any]:
    return {"msg": f"its result holds {reason}", "stack": "", "kind": "invalid", "class": None, "function": function}


class Signature:
    """The schemas of a function's outputs in one engine, from a call on no rows. It turns later results into those."""

    def __init__(
        self, function: Function, empty: Result, tags: Sequence[str], rules: Rules, taken: Sequence[str] = ()
    ) -> None:
        # A filter gives the caller's own rows, which the engine has already held.
        self._is_filter = function.kind == "filter"
        outputs = outputs_of(empty, tags)
        if not self._is_filter and not all(rows.is_typed for rows in outputs):
            raise untyped_error(function)
        self._name = function.name
        self._rules = rules
        self._tags = tags
        self._declared = [pa.table(rows).schema for rows in outputs]
        self.schemas: list[pa.Schema] = [
            schema if self._is_filter else pa.schema(rules.rename(schema, taken)) for schema in self._declared
        ]

    def read(self, result: Result) -> tuple[list[Output], Output]:
        """The outputs, and the failures in the order of the input. A row with a result that does not fit has failed."""
        outputs = [Output(pa.table(rows), _parents(rows)) for rows in outputs_of(result, self._tags)]
        failures = Output(pa.table(result.dead).select(FAILURE.names), _parents(result.dead))
        if self._is_filter:
            return outputs, failures
        if [output.rows.schema for output in outputs] != self._declared:
            raise FailedError(f"`{self._name}` has changed the type of its results since the job was planned")
        if unfit := _unfit_parents(outputs, self._rules):
            failed = pa.array(unfit, pa.int64())
            outputs = [_without(output, failed) for output in outputs]
            failures = self._add_failures(failures, unfit)
        return [_renamed(output, schema) for output, schema in zip(outputs, self.schemas, strict=True)], failures

    def _add_failures(self, failures: Output, reasons: dict[int, str]) -> Output:
        added = [unfit_failure(self._name, reason) for reason in reasons.values()]
        rows = pa.concat_tables([failures.rows, pa.Table.from_pylist(added, FAILURE)])
        parents = pa.concat_arrays([failures.parents, pa.array(reasons, pa.int64())])
        order = pc.sort_indices(parents)
        return Output(rows.take(order), parents.take(order))


class TableFunction:
    """A function on tables of one schema, for an engine of data frames. It can be pickled."""

    def __init__(
        self, function: Function, schema: pa.Schema, tags: Sequence[str], keep: Sequence[str], rules: Rules
    ) -> None:
        if function.kind == "combine":
            raise InvalidError(
                f"`{function.name}` is a CombineFn, and this calls a function on each row\n"
                "  help: call the CombineFn itself on a group's rows"
            )
        for name in keep:
            if name not in schema.names:
                raise InvalidError(f"`keep` names `{name}`, and the columns are {schema.names}")
        self.function = function
        # A filter keeps every column as it is.
        self._keep = [] if function.kind == "filter" else list(dict.fromkeys(keep))
        self._tags = list(tags)
        nothing = pa.Table.from_batches([], schema)
        empty = function(nothing)
        check_tags(function, empty, tags, "list each in `tags`")
        self._signature = Signature(function, empty, tags, rules, self._keep)
        # What it gives for no rows.
        self.nothing = self._tables(nothing, empty)

    def __call__(self, table: pa.Table) -> list[pa.Table]:
        """The main output, those of the tags, and the dead letters."""
        return self._tables(table, self.function(table))

    def outcomes(self, table: pa.Table) -> pa.Table:
        """The same rows in one table. It has a column of structs for each output, and a row has a value in only one."""
        names = ["row", *(f"row_{tag}" for tag in self._tags), "dead"]
        parts = [pa.table({name: as_structs(rows)}) for name, rows in zip(names, self(table), strict=True)]
        return pa.concat_tables(parts, promote_options="default")

    def _tables(self, table: pa.Table, result: Result) -> list[pa.Table]:
        outputs, failures = self._signature.read(result)
        tables = []
        for rows, parents in outputs:
            for position, name in enumerate(self._keep):
                rows = rows.add_column(position, table.field(name), table[name].take(parents))
            tables.append(rows)
        return [*tables, failures.rows.add_column(0, "element", as_structs(table).take(failures.parents))]


def as_structs(table: pa.Table) -> pa.ChunkedArray:
    return pa.chunked_array([batch.to_struct_array() for batch in table.to_batches()], pa.struct(table.schema))


def _parents(rows: Rows) -> pa.Array:
    return pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(rows.indexes)])


def _unfit_parents(outputs: Sequence[Output], rules: Rules) -> dict[int, str]:
    reasons: dict[int, str] = {}
    for rows, parents in outputs:
        start = 0
        for batch in rows.to_batches():
            for positions, reason in rules.find_unfit(batch.to_struct_array()):
                reasons |= dict.fromkeys(parents.slice(start).take(positions).to_pylist(), reason)
            start += len(batch)
    return reasons


def _without(output: Output, parents: pa.Array) -> Output:
    is_kept = pc.invert(pc.is_in(output.parents, parents))
    return Output(output.rows.filter(is_kept), output.parents.filter(is_kept))


def _renamed(output: Output, schema: pa.Schema) -> Output:
    batches = [batch.to_struct_array().view(pa.struct(schema)) for batch in output.rows.to_batches()]
    return Output(pa.Table.from_batches(map(pa.RecordBatch.from_struct_array, batches), schema), output.parents)
