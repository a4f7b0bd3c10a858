"""The transform that calls a function on each element."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import apache_beam as beam
from apache_beam.utils.windowed_value import WindowedValue

from cofferdam.host._errors import InvalidError
from cofferdam.host._function import Function
from cofferdam.host._tables import outputs_of
from cofferdam.host.beam._batching import BatchingDoFn, call_in_batches
from cofferdam.host.beam._elements import Elements
from cofferdam.host.beam._failures import Handling, dead_letter, dead_letter_type
from cofferdam.host.beam._times import context_of, with_new_times


class ParDo(beam.PTransform):  # type: ignore[misc]
    """Calls a map, a flat map, a filter, a partition function or a DoFn on each element, in batches.

    The function sees its element's timestamp, window and pane. Each dead letter keeps those, and so does each result
    to which a DoFn gives no new time.
    """

    def __init__(self, function: Function) -> None:
        super().__init__()
        if function.kind == "combine":
            raise InvalidError(f"`{function.name}` is a CombineFn\n  help: use CombinePerKey or CombineGlobally")
        self._function = function.with_threads(1)
        self._tags: list[str] = []
        self._main_tag: str | None = None
        self._handling: Handling | None = None

    def default_label(self) -> str:
        return f"Cofferdam({self._function.name})"

    def with_outputs(self, *tags: str, main: str = "good") -> Self:
        """Names all of a DoFn's tags. The result then unpacks into the main output and those, or is indexed by tag."""
        self._tags = list(tags)
        self._main_tag = main
        return self

    def with_exception_handling(
        self, main_tag: str = "good", dead_letter_tag: str = "bad", *, threshold: float = 1
    ) -> Self:
        """Adds a last output, of dead letters. The job fails if those are more than `threshold` of a window's rows."""
        self._handling = Handling(main_tag, dead_letter_tag, threshold)
        return self

    def expand(self, elements: beam.PCollection) -> Any:
        results = Elements(self._function, self._tags)
        main_type, *tag_types = results.types()
        if self._function.kind == "filter":
            main_type = elements.element_type
        tagged = list(zip(self._tags, tag_types, strict=True))
        main_tag = self._main_tag
        if self._handling:
            tagged.append((self._handling.dead_letter_tag, dead_letter_type(elements.element_type)))
            main_tag = main_tag or self._handling.main_tag
        tags = [tag for tag, _ in tagged]
        if len({main_tag, *tags}) <= len(tags):
            raise InvalidError(f"the outputs need different tags, and have {[main_tag, *tags]}")

        call = _Call(self._function, results, self._tags, self._handling)
        outputs = call_in_batches(elements, call, tags, main_tag)
        outputs[main_tag].element_type = main_type
        for tag, element_type in tagged:
            outputs[tag].element_type = element_type
        if self._handling:
            self._handling.check_threshold(elements, outputs[self._handling.dead_letter_tag])
        return outputs if main_tag else outputs[None]


class _Call(BatchingDoFn):
    def __init__(self, function: Function, results: Elements, tags: Sequence[str], handling: Handling | None) -> None:
        super().__init__(function)
        self._results = results
        self._tags = tags
        self._handling = handling

    def call(self, batch: list[WindowedValue]) -> Iterator[Any]:
        result = self.function([windowed.value for windowed in batch], contexts=list(map(context_of, batch)))
        outputs, failures = with_new_times(self.function, outputs_of(result, self._tags), *self._results.read(result))
        for parent, failure in failures:
            letter = dead_letter(self.function, self._handling, batch[parent].value, failure)
            assert self._handling is not None
            yield batch[parent].with_value((self._handling.dead_letter_tag, letter))
        is_filter = self.function.kind == "filter"
        for tag, elements in zip([None, *self._tags], outputs, strict=True):
            for parent, element in elements:
                yield batch[parent].with_value((tag, batch[parent].value if is_filter else element))
