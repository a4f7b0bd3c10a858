"""Queries on Spark."""

import tpch
from spark.comparing import SparkTest
from support import tpch_tables


class Queries(SparkTest):
    def test_some_of_tpch_give_their_answers(self) -> None:
        data = tpch_tables.at_scale(0.01)
        # Joins with a top ten, an outer join, NOT IN with a count of distinct values, and a scalar subquery.
        for number in (3, 13, 16, 22):
            with self.subTest(f"Q{number}"):
                out = self.folder / f"q{number}"
                self.finish(self.submit(tpch.pipeline(data, number, out)))
                self.assertIsNone(tpch.mistake(data, number, out))
