import unittest
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

import cofferdam as beam
from cofferdam._wire.parts import Part
from cofferdam._wire.types import TIMESTAMP, Type
from cofferdam.transforms.window import IntervalWindow, TimestampedValue
from cofferdam.utils.windowed_value import WindowedValue
from driver import CallError, Instance, row_type

NUMBERS = row_type(n=int)
WINDOW = Type.struct({"start": TIMESTAMP, "end": TIMESTAMP})


class Number(NamedTuple):
    n: int


def stamped(value: Any) -> Any:
    return TimestampedValue(value, 5)


class MapTest(unittest.TestCase):
    def test_a_typed_input_picks_its_fields(self) -> None:
        @beam.Map
        def double(row: Number) -> int:
            return row.n * 2

        instance = Instance.of(double, row_type(other=str, n=int))
        self.assertEqual((str(instance.input), str(instance.outputs[""])), ("{n: int64}", "int64"))

    def test_errors_and_misfits_cost_only_their_rows(self) -> None:
        results = {1: "ok", 2: object, 3: (letter for letter in "ab")}
        reply = Instance.of(beam.Map(lambda row: results[row.n]), NUMBERS).process([(0,), (1,), (2,), (3,)])
        self.assertEqual(reply.out(), ["ok", ["a", "b"]])
        misfit = (2, "<class 'object'> does not fit any pipeline type", "TypeError")
        self.assertEqual(reply.errors(), [(0, "0", "KeyError"), misfit])
        for stack in reply.stacks():
            self.assertRegex(stack, r'\AFile ".*test_functions_of_rows.py", line \d+, in <lambda>\Z')

    def test_an_untyped_function_gets_a_bare_element(self) -> None:
        upper = beam.Map(lambda word: word.upper())
        self.assertEqual(Instance.of(upper, row_type(element=str)).process([("a",)]).out(), ["A"])
        self.assertEqual(Instance.of(upper).process([{"element": "a"}]).out(), ["A"])

    def test_an_open_row_is_a_dict_and_a_row(self) -> None:
        read = beam.Map(lambda row: [row.values, row["a"].b, row[0], isinstance(row, dict), row._fields])
        reply = Instance.of(read).process([{"values": 1, "a": {"b": 2}}])
        self.assertEqual(reply.out(), [[1, 2, 1, True, ["values", "a"]]])

    def test_a_pair_takes_two_fields_of_any_name(self) -> None:
        @beam.Map
        def swap(pair: tuple[str, int]) -> tuple[int, str]:
            return pair[1], pair[0]

        reply = Instance.of(swap, row_type(word=str, n=int)).process([{"word": "a", "n": 1}])
        self.assertEqual(reply.out(), [beam.Row(key=1, value="a")])

    def test_a_partition_function_may_take_the_count(self) -> None:
        spread = beam.Partition(lambda row, outputs, shift=0: (row.n + shift) % outputs)
        self.assertEqual(Instance.of(spread, NUMBERS, partitions=3, args={"shift": 1}).process([(7,)]).out(), [2])

    def test_a_helper_that_sets_a_time_is_found(self) -> None:
        instance = Instance.of(beam.Map(lambda row: stamped(row.n)), NUMBERS)
        reply = instance.process([(1,)])
        self.assertEqual(
            (instance.binding["abilities"], reply.out(), reply.times()), (["set-timestamps", "learned-types"], [1], [5])
        )
        self.assertEqual(Instance.of(beam.Map(lambda row: row)).binding["abilities"], ["learned-types"])


class DoFnTest(unittest.TestCase):
    def test_the_lifecycle_and_its_contexts(self) -> None:
        events = []

        @contextmanager
        def span(name: str) -> Iterator[str]:
            events.append(f"<{name}")
            yield name
            events.append(f"{name}>")

        job, bundle = beam.DoFn.SetupContextParam(span, ("job",)), beam.DoFn.BundleContextParam(span, ("bundle",))

        class Fn(beam.DoFn):
            def setup(self) -> None:
                events.append("setup")

            def start_bundle(self) -> None:
                events.append("start")

            def process(self, row: Any, outer: str = job, inner: str = bundle) -> None:
                events.append(f"{outer}/{inner}")

            def finish_bundle(self) -> None:
                events.append("finish")

            def teardown(self) -> None:
                events.append("teardown")

        instance = Instance.of(Fn)
        instance.process([{}])
        instance.call("teardown")
        self.assertEqual(" ".join(events), "<job setup <bundle start job/bundle finish bundle> teardown job>")

    def test_tags_come_from_hints_or_from_the_pipeline(self) -> None:
        class Typed(beam.DoFn):
            def process(self, row: Number) -> Iterator[int | beam.TaggedOutput[Literal["odd"], str]]:
                yield beam.TaggedOutput("odd", "!") if row.n % 2 else row.n

        instance = Instance.of(Typed, NUMBERS, tags=["typo"])
        reply = instance.process([(1,), (2,)])
        self.assertEqual({tag: str(ty) for tag, ty in instance.outputs.items()}, {"": "int64", "odd": "string"})
        self.assertEqual((reply.out(), reply.parents(), reply.out("odd"), reply.parents("odd")), ([2], [1], ["!"], [0]))
        untyped = Instance.of(beam.FlatMap(lambda row: [beam.TaggedOutput("a", stamped(1))]), tags=["a"])
        self.assertEqual((list(untyped.outputs), untyped.process([{}]).times("a")), (["", "a"], [5]))

    def test_returning_one_row_is_an_error(self) -> None:
        reply = Instance.of(beam.FlatMap(lambda row: row), NUMBERS).process([(1,)])
        message = "the function returned one Row; yield it, or return it in a list"
        self.assertEqual(reply.errors(), [(0, message, "TypeError")])

    def test_finish_bundle_emits_into_the_window_that_it_names(self) -> None:
        class Late(beam.DoFn):
            def process(self, row: Any) -> None:
                pass

            def finish_bundle(self) -> Any:
                yield WindowedValue("kept", 1, [IntervalWindow(0, 10)])
                yield WindowedValue("moved", 19, [IntervalWindow(10, 20)])

        instance, times = Instance.of(Late), Part.column("timestamps", TIMESTAMP, [1, 11])
        reply = instance.process([{}, {}], times, Part.column("windows", WINDOW, [(0, 10), (10, 20)]))
        self.assertEqual((reply.out(), reply.parents(), reply.times()), (["kept", "moved"], [-1, -2], [None, 19]))
        with self.assertRaisesRegex(CallError, r"must name the one window of a row of its bundle, not \(\[10.0, 20"):
            instance.process([{}, {}], times, Part.column("windows", WINDOW, [(0, 10)] * 2))
