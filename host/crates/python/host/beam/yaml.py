"""Sandboxed functions in Apache Beam YAML.

providers:
  - type: python
    config: {}
    transforms:
      SandboxedParDo: cofferdam.host.beam.yaml.ParDo
      SandboxedCombine: cofferdam.host.beam.yaml.Combine
"""

from collections.abc import Mapping, Sequence
from typing import Any

import apache_beam as beam
from apache_beam.typehints.row_type import RowTypeConstraint
from apache_beam.typehints.schemas import named_fields_from_element_type

from cofferdam.host import _component
from cofferdam.host._errors import InvalidError
from cofferdam.host._function import Function
from cofferdam.host._tables import untyped_error
from cofferdam.host._types import Kind
from cofferdam.host.beam import _combine, _par_do
from cofferdam.host.beam._elements import Elements, is_row_type

__all__ = ["Combine", "ParDo"]

_SHARED_KEYS = ("args", "inputs", "files", "deterministic", "partitions", "output_type")
_COMPONENT_KEYS = ("path", "name", "sha256", "signed_by", "argv", "flat_map", *_SHARED_KEYS)
_INLINE_KEYS = ("callable", "language", "kind", *_SHARED_KEYS)
# `use_subprocess` changes nothing, since every function is isolated.
_ERROR_KEYS = ("output", "main_tag", "threshold", "timeout", "use_subprocess")


class ParDo(beam.PTransform):  # type: ignore[misc]
    """Calls a sandboxed function on each row.

    Args:
        fn: A component's `path` and the function's `name`, or inline code as `callable`.
        outputs: The tags of the function's other outputs.
        limits: What the function may use.
        error_handling: Its `output` names the output of dead letters.
    """

    def __init__(
        self,
        fn: Mapping[str, Any],
        outputs: Sequence[str] | None = None,
        limits: Mapping[str, Any] | None = None,
        error_handling: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__()
        self._tags = _listed(outputs)
        self._errors = _checked("error_handling", error_handling or {}, _ERROR_KEYS)
        self._function = _function(fn, "map", limits, self._errors, self._tags)

    def expand(self, rows: beam.PCollection) -> Any:
        if self._function.kind != "filter" and not Elements(self._function, self._tags).is_typed:
            raise untyped_error(self._function)
        main_tag = self._errors.get("main_tag", "good")
        transform = _par_do.ParDo(self._function).with_outputs(*self._tags, main=main_tag)
        tags = [main_tag, *self._tags]
        if self._errors:
            tags.append(self._errors["output"])
            transform.with_exception_handling(main_tag, tags[-1], threshold=self._errors.get("threshold", 1))
        return {tag: _as_rows(tag, output) for tag, output in zip(tags, rows | transform, strict=True)}


class Combine(_combine.Combine):
    """Calls a sandboxed CombineFn on each group of rows, in each window.

    Args:
        fn: A component's `path` and the function's `name`, or inline code as `callable`.
        group_by: The fields of a group's key. With none, all rows are one group.
        value: The field that the function takes. With none, it takes the row.
        into: The field of the result. The default is `value`'s.
        limits: What the function may use.
        error_handling: Its `output` names the output of dead letters.
    """

    def __init__(
        self,
        fn: Mapping[str, Any],
        group_by: Sequence[str] | None = None,
        value: str | None = None,
        into: str | None = None,
        limits: Mapping[str, Any] | None = None,
        error_handling: Mapping[str, Any] | None = None,
    ) -> None:
        self._errors = _checked("error_handling", error_handling or {}, _ERROR_KEYS)
        super().__init__(_function(fn, "combine", limits, self._errors, []))
        self._group_by = _listed(group_by)
        self._value = value
        self._into = into or value or "element"
        if self._into in self._group_by:
            raise InvalidError(f"`{self._into}` is in `group_by`\n  help: give the result another name with `into`")
        if self._errors:
            self.with_exception_handling(threshold=self._errors.get("threshold", 1))

    def expand(self, rows: beam.PCollection) -> Any:
        outputs = super().expand(rows)
        if not self._errors:
            return outputs
        return dict(zip([self._errors.get("main_tag", "good"), self._errors["output"]], outputs, strict=True))

    def _grouping(self, element_type: Any) -> _combine.Grouping:
        fields = dict(named_fields_from_element_type(element_type))
        group_by = self._group_by
        value = self._value
        for name in [*group_by, *_listed(value)]:
            if name not in fields:
                raise InvalidError(f"there is no field `{name}`; there are: {', '.join(fields)}")
        key_type = RowTypeConstraint.from_fields([(name, fields[name]) for name in group_by])
        return _combine.Grouping(
            key_type,
            lambda row: key_type(*[getattr(row, name) for name in group_by]),
            lambda row: row if value is None else getattr(row, value),
        )

    def _shape(self, pairs: beam.PCollection) -> beam.PCollection:
        key_type, result_type = pairs.element_type.tuple_types
        into = self._into
        row_type = RowTypeConstraint.from_fields([*named_fields_from_element_type(key_type), (into, result_type)])
        to_row = beam.MapTuple(lambda key, result: beam.Row(**key._asdict(), **{into: result}))
        return pairs | "Rows" >> to_row.with_output_types(row_type)


def _function(
    fn: Mapping[str, Any], kind: Kind, limits: Mapping[str, Any] | None, errors: Mapping[str, Any], tags: list[str]
) -> Function:
    all_limits: Any = dict(limits or {})
    if "timeout" in errors:
        if "timeout" in all_limits:
            raise InvalidError("`timeout` is in both `limits` and `error_handling`")
        all_limits["timeout"] = errors["timeout"]
    if isinstance(fn, Mapping) and "callable" in fn:
        keys: dict[str, Any] = {"kind": kind} | _checked("fn", fn, _INLINE_KEYS)
        return _component.inline(keys.pop("callable"), limits=all_limits, tags=tags or None, **keys)
    keys = _checked("fn", fn, _COMPONENT_KEYS)
    if "path" not in keys:
        raise InvalidError("`fn` needs `path` or `callable`")
    loading = {key: keys.pop(key) for key in ("sha256", "signed_by", "deterministic") if key in keys}
    component = _component.load(keys.pop("path"), limits=all_limits, **loading)
    return component.function(tags=tags or None, **keys)


def _checked(name: str, setting: object, known: Sequence[str]) -> dict[str, Any]:
    if not isinstance(setting, Mapping):
        raise InvalidError(f"`{name}` must be a mapping")
    for key in setting:
        if key not in known:
            raise InvalidError(f"`{name}` has no key `{key}` here; it has: {', '.join(known)}")
    return dict(setting)


def _listed(names: str | Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or [])


def _as_rows(tag: str, elements: beam.PCollection) -> beam.PCollection:
    """As elsewhere in Beam YAML, a value that is not a row is the field `element`."""
    kind = elements.element_type
    if is_row_type(kind):
        return elements
    to_row = beam.Map(lambda element: beam.Row(element=element))
    return elements | f"Rows({tag})" >> to_row.with_output_types(RowTypeConstraint.from_fields([("element", kind)]))
