"""Runs a DoFn's `process_batch`.

As in Beam, the rows of a batch share their time, window and pane, which its outputs inherit. An exception does not say
which row caused it. So a batch that fails is taken back, and each half runs again, until a row fails alone. Each run
is a bundle of its own, so that a function which gathers rows until `finish_bundle` sees none twice.
"""

from collections import defaultdict
from collections.abc import Sequence

from cofferdam import _host
from cofferdam._runtime.binding import Binding
from cofferdam._runtime.bundle import Bundle
from cofferdam._runtime.failures import Errors
from cofferdam._runtime.router import Router, iterable
from cofferdam._wire.parts import Part, Parts
from cofferdam._wire.types import INT32


def process(binding: Binding, parts: Parts) -> list[Part]:
    run = _Run(binding, Bundle(binding, parts))
    pending = _batches(parts, run.bundle.count)[::-1]
    while pending:
        indexes = pending.pop()
        if len(indexes) <= 1:
            run.alone(indexes)
        elif not run.together(indexes):
            half = len(indexes) // 2
            pending += indexes[half:], indexes[:half]
    return [*run.router.parts(run.errors), *run.errors.parts()]


def _batches(parts: Parts, count: int) -> list[Sequence[int]]:
    """The indexes of each batch's rows."""
    if "batches" not in parts:
        return [range(count)]
    by_first_row = defaultdict(list)
    for index, first_row in enumerate(parts.values("batches", INT32)):
        by_first_row[first_row].append(index)
    return list(by_first_row.values())


class _Run:
    def __init__(self, binding: Binding, bundle: Bundle) -> None:
        self.bundle = bundle
        self.router = Router(binding, bundle)
        self.errors = Errors(binding.definition.main.place, binding.spell)
        self._binding = binding
        self._rows = bundle.values()
        self._call = bundle.caller("process_batch")

    def alone(self, indexes: Sequence[int]) -> None:
        """Runs one row, or none."""
        if error := self._bundle(indexes):
            self.errors.add(indexes[0], error)

    def together(self, indexes: Sequence[int]) -> bool:
        """Returns whether it went well. If not, its outputs and counters have been taken back."""
        marks = self.router.marks()
        counters = _host.counters.copy()
        if self._bundle(indexes) is None and self.router.all_fit_since(marks):
            return True
        self.router.take_back(marks)
        _host.counters.clear()
        _host.counters.update(counters)
        return False

    def _bundle(self, indexes: Sequence[int]) -> BaseException | None:
        """Returns what `process_batch` raised. An exception of a hook is no row's, and goes on up."""
        failure = None
        self._binding.run_hook("start_bundle")
        if indexes:
            try:
                self._process(indexes)
            except BaseException as error:
                failure = error
        self.router.finish_bundle(indexes[-1] if indexes else None)
        return failure

    def _process(self, indexes: Sequence[int]) -> None:
        # The rows are made anew, since a run that failed may have changed them.
        is_all = len(indexes) == self.bundle.count
        batch = list(self.bundle.values() if is_all else map(self._rows.__getitem__, indexes))
        self._binding.cursor.item = indexes[0]
        emit = self.router.route_batch if self._binding.definition.yields_batches else self.router.route
        for output in iterable(self._call(batch)):
            emit(output, indexes[0])
