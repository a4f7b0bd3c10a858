import math
import unittest
from typing import Any

import cofferdam as beam
from cofferdam.transforms import combiners
from driver import Instance


class CombinersTest(unittest.TestCase):
    def test_each_combiner(self) -> None:
        numbers: list[list[Any]] = [[3, 1], [], [4, 1]]
        both = combiners.TupleCombineFn(max, combiners.CountCombineFn())
        cases: list[tuple[Any, list[list[Any]], Any]] = [
            (combiners.CountCombineFn(), numbers, 4),
            (combiners.MeanCombineFn(), numbers, 2.25),
            (combiners.ToListCombineFn(), numbers, [3, 1, 4, 1]),
            (combiners.ToSetCombineFn(), [[1], [1]], [1]),
            (combiners.ToDictCombineFn(), [[["a", 1]], [["b", 2]]], {"a": 1, "b": 2}),
            (combiners.ConcatListCombineFn(), [[[1], [2]], [[3]]], [1, 2, 3]),
            (combiners.Largest(2), [list(range(100)), [7]], [99, 98]),
            (combiners.Smallest(3), numbers, [1, 1, 3]),
            (combiners.TopCombineFn(1, key=len), [["zz", "aaa"], ["z"]], ["aaa"]),
            (combiners.LatestCombineFn(), [[["a", 5], ["b", 9]], [], [["c", 7]]], "b"),
            (both, [[[1, 0], [5, 0]], [[2, 0]]], [5, 3]),
            (both.with_common_input(), numbers, [4, 4]),
            (beam.Combine(lambda values: min(values)), numbers, 1),
        ]
        for fn, pieces, expected in cases:
            with self.subTest(fn):
                self.assertEqual(Instance.of(fn).combine(*pieces), expected)
        self.assertTrue(math.isnan(combiners.MeanCombineFn().apply([])))

    def test_a_sample_can_hold_any_value(self) -> None:
        instance = Instance.of(combiners.SampleCombineFn(2))
        samples = [instance.combine([{"n": 0}, {"n": 1}], [{"n": 2}]) for _ in range(100)]
        self.assertEqual(
            {frozenset(row.n for row in sample) for sample in samples}, {*map(frozenset, [(0, 1), (0, 2), (1, 2)])}
        )

    def test_each_bad_value_is_found_and_no_other(self) -> None:
        for fn in (combiners.MeanCombineFn(), combiners.Largest(2), beam.Combine(lambda values: sum(values))):
            with self.subTest(fn):
                reply = Instance.of(fn).add([1, 2], [None, 3, None, 4])
                self.assertEqual(
                    [(index, cls) for index, _, cls in reply.errors()], [(2, "TypeError"), (4, "TypeError")]
                )

    def test_a_coder_of_its_own_is_used(self) -> None:
        class Digits(beam.coders.Coder):
            def encode(self, value: int) -> bytes:
                return b"%d" % value

            def decode(self, encoded: bytes) -> int:
                return int(encoded)

        class Count(combiners.CountCombineFn):
            def get_accumulator_coder(self) -> beam.coders.Coder:
                return Digits()

        instance = Instance.of(Count)
        self.assertEqual(instance.combine([0] * 11, [0]), 12)
        self.assertRegex(instance.binding["fingerprint"], "Digits$")
