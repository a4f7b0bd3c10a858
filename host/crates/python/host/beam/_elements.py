"""Turns a function's results into Beam's elements, with a schema where the function declares their type."""

import keyword
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from decimal import Decimal
from typing import Any, Optional

import pyarrow as pa
from apache_beam.typehints.row_type import RowTypeConstraint
from apache_beam.utils.timestamp import Timestamp

from cofferdam.host._fitting import Rules
from cofferdam.host._function import Function
from cofferdam.host._results import Result, Rows
from cofferdam.host._tables import FAILURE, Signature, check_tags, outputs_of

Failure = dict[str, Any]
# Elements or failures, each after the position of the input that it came from.
Placed = list[tuple[int, Any]]

# Beam's coder would round a longer decimal.
_DIGITS = 28
_PLAIN_TYPES: list[tuple[Callable[[pa.DataType], bool], type]] = [
    (pa.types.is_boolean, bool),
    (pa.types.is_integer, int),
    (pa.types.is_floating, float),
    (pa.types.is_string, str),
    (pa.types.is_binary, bytes),
    (pa.types.is_timestamp, Timestamp),
    (pa.types.is_date, date),
    (pa.types.is_decimal, Decimal),
]


class Elements:
    """Reads the results of one function. One that is not a row is a bare value, and a row with no type is a dict."""

    def __init__(self, function: Function, tags: Sequence[str]) -> None:
        self._tags = tags
        empty = function([])
        check_tags(function, empty, tags, "list each in `with_outputs`, or under `outputs` in YAML")
        self.is_typed = function.kind != "filter" and all(rows.is_typed for rows in outputs_of(empty, tags))
        self._signature = (
            Signature(function, empty, tags, Rules(_identifier, digits=_DIGITS)) if self.is_typed else None
        )
        self._kinds = [_element_kind(schema) for schema in self._signature.schemas] if self._signature else []
        self._converters: list[Callable[[Any], Any]] | None = None

    def types(self) -> list[Any]:
        """Beam's type of each output's elements."""
        if not self.is_typed:
            return [Any] * (1 + len(self._tags))
        return [_hint(kind) if pa.types.is_struct(kind) else nullable(_hint(kind)) for kind in self._kinds]

    def read(self, result: Result) -> tuple[list[Placed], Placed]:
        """The elements of each output, and the failures."""
        if self._signature is None:
            outputs = [
                list(zip(rows.indexes, map(_bare, rows), strict=True)) for rows in outputs_of(result, self._tags)
            ]
            return outputs, failures_of(result.dead)
        if self._converters is None:
            self._converters = [_converter(kind) for kind in self._kinds]
        tables, failures = self._signature.read(result)
        outputs = []
        for (rows, parents), convert in zip(tables, self._converters, strict=True):
            values = map(convert, map(_bare, rows.to_pylist()))
            outputs.append(list(zip(parents.to_pylist(), values, strict=True)))
        return outputs, list(zip(failures.parents.to_pylist(), failures.rows.to_pylist(), strict=True))

    def __getstate__(self) -> dict[str, Any]:
        # They hold the classes that Beam generates for rows, which each process must make for itself.
        return vars(self) | {"_converters": None}


def failures_of(dead: Rows) -> Placed:
    failures = [{name: letter[name] for name in FAILURE.names} for letter in dead]
    return list(zip(dead.indexes, failures, strict=True))


def is_row_type(hint: Any) -> bool:
    return isinstance(hint, RowTypeConstraint) or RowTypeConstraint.from_user_type(hint) is not None


def nullable(hint: Any) -> Any:
    return Optional[hint]  # noqa: UP045 (Beam's row types have no `|`)


def _bare(row: Any) -> Any:
    return row["element"] if isinstance(row, dict) and len(row) == 1 and "element" in row else row


def _element_kind(schema: pa.Schema) -> pa.DataType:
    return schema.field(0).type if schema.names == ["element"] else pa.struct(schema)


def _identifier(name: str) -> str:
    """Beam's rows are named tuples, whose fields are the parameters of generated code."""
    spelled = "".join(sign if f"x{sign}".isidentifier() else "_" for sign in unicodedata.normalize("NFKC", name))
    if not spelled.isidentifier() or spelled.startswith("_"):
        return f"field{spelled}"
    return f"{spelled}_" if keyword.iskeyword(spelled) else spelled


def _hint(kind: pa.DataType) -> Any:
    if pa.types.is_struct(kind):
        return RowTypeConstraint.from_fields([(field.name, nullable(_hint(field.type))) for field in kind])
    if pa.types.is_map(kind):
        return Mapping[_hint(kind.key_type), nullable(_hint(kind.item_type))]  # type: ignore[misc]
    if pa.types.is_list(kind):
        return Sequence[nullable(_hint(kind.value_type))]  # type: ignore[misc]
    return next(hint for is_kind, hint in _PLAIN_TYPES if is_kind(kind))


def _converter(kind: pa.DataType) -> Callable[[Any], Any]:
    """From the values that pyarrow gives to those that the hint promises."""
    if pa.types.is_struct(kind):
        row_type = _hint(kind).user_type
        fields = [(field.name, _converter(field.type)) for field in kind]
        return lambda row: None if row is None else row_type(*[convert(row[name]) for name, convert in fields])
    if pa.types.is_map(kind):
        key = _converter(kind.key_type)
        item = _converter(kind.item_type)
        return lambda pairs: None if pairs is None else {key(left): item(right) for left, right in pairs}
    if pa.types.is_list(kind):
        item = _converter(kind.value_type)
        return lambda items: None if items is None else list(map(item, items))
    if pa.types.is_timestamp(kind):
        return lambda time: None if time is None else Timestamp.from_utc_datetime(time)
    return lambda value: value
