"""`process_batch`, in which a bad row must cost only itself."""

import unittest
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import cofferdam as beam
from cofferdam import testing
from cofferdam._runtime.failures import UsageError
from cofferdam._wire.parts import Part
from cofferdam._wire.types import INT32
from cofferdam.transforms.userstate import BagStateSpec
from driver import Instance, descriptor, row_type

NUMBERS = row_type(n=int)


class Number(NamedTuple):
    n: int


class Divide(beam.DoFn):
    def process_batch(self, batch: list[Number]) -> Iterator[list[int] | beam.TaggedOutput[Literal["size"], list[int]]]:
        beam.metrics.Metrics.counter("test", "rows").inc(len(batch))
        yield beam.TaggedOutput("size", [len(batch)])
        yield [2**70 if row.n < 0 else 12 // row.n for row in batch]


def rows(*numbers: int) -> list[Any]:
    return [(number,) for number in numbers]


class BatchesTest(unittest.TestCase):
    def test_the_hints_give_the_types_of_the_elements(self) -> None:
        instance = Instance.of(Divide, NUMBERS)
        self.assertEqual(str(instance.input), "{n: int64}")
        self.assertEqual({tag: str(ty) for tag, ty in instance.outputs.items()}, {"": "int64", "size": "int64"})
        self.assertEqual(descriptor(fn=Divide)["fn"]["requires"], ["batches"])
        self.assertEqual(instance.process([]).out(), [])

    def test_a_batch_has_the_rows_that_the_host_puts_together(self) -> None:
        reply = Instance.of(Divide, NUMBERS).process(rows(1, 2, 3), Part.column("batches", INT32, [0, 1, 0]))
        self.assertEqual((reply.out(), reply.parents(), reply.out("size")), ([12, 4, 6], [0, 0, 1], [2, 1]))

    def test_an_exception_or_a_misfit_costs_one_row(self) -> None:
        testing.take_counters()
        reply = Instance.of(Divide, NUMBERS).process(rows(1, 2, 0, 3, 4, -1, 6, 12))
        self.assertEqual(reply.out(), [12, 6, 4, 3, 2, 1])
        self.assertEqual([(row, cls) for row, _, cls in reply.errors()], [(2, "ZeroDivisionError"), (5, "TypeError")])
        self.assertEqual((sum(reply.out("size")), testing.take_counters()), (8, {"rows": 8}))

    def test_a_run_that_failed_leaves_no_trace(self) -> None:
        class Gather(beam.DoFn):
            def start_bundle(self) -> None:
                self.seen: list[Any] = []

            @beam.DoFn.yields_elements
            def process_batch(self, batch: Any) -> Any:
                for row in batch:
                    self.seen.append(6 // row.numbers.pop())
                    yield "row"

            def finish_bundle(self) -> Any:
                yield from self.seen

        reply = Instance.of(Gather, row_type(numbers=list[int])).process([([1],), ([2],), ([0],), ([3],)])
        self.assertEqual((reply.out(), reply.parents()), (["row", "row", 6, 3, "row", 2], [0, 0, -2, -2, 3, -4]))

    def test_process_comes_first_and_may_yield_batches(self) -> None:
        class Both(Divide):
            @beam.DoFn.yields_batches
            def process(self, row: Number) -> Iterator[list[int]]:
                yield [row.n] * row.n

        reply = Instance.of(Both, NUMBERS).process(rows(1, 2))
        self.assertEqual((reply.out(), reply.parents()), ([1, 2, 2], [0, 1, 1]))

    def test_mistakes_are_explained(self) -> None:
        class Unmarked(beam.DoFn):
            def process_batch(self, batch: Any) -> Any:
                return batch

        class Stateful(beam.DoFn):
            def process_batch(self, batch: Any, bag: Any = beam.DoFn.StateParam(BagStateSpec("bag"))) -> None:  # noqa: B008
                pass

        [(_, message, _)] = Instance.of(Unmarked, NUMBERS).process(rows(1)).errors()
        self.assertIn("gave a Row where a batch is needed", message)
        with self.assertRaisesRegex(UsageError, "cannot have state or timers"):
            descriptor(fn=Stateful)
