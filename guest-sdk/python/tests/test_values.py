import math
import pickle
import unittest
from datetime import UTC, datetime, timedelta

from cofferdam import Duration, Row, Timestamp
from cofferdam.transforms.window import GlobalWindow, IntervalWindow


class RowTest(unittest.TestCase):
    def test_it_is_a_named_tuple(self) -> None:
        row = Row(user="ann", count=3, values=[1])
        self.assertEqual((row.user, row[1], row[-1], row._fields), ("ann", 3, [1], ("user", "count", "values")))
        self.assertEqual((row.count, row.values), (3, [1]))
        self.assertEqual(repr(row._replace(count=4)), "Row(user='ann', count=4, values=[1])")
        self.assertEqual(pickle.loads(pickle.dumps(row))._asdict(), {"user": "ann", "count": 3, "values": [1]})

    def test_it_reads_as_a_dict(self) -> None:
        row = Row(a=1)
        self.assertEqual(
            (row["a"], row.get("b", 2), "a" in row, dict(row), vars(row)), (1, 2, True, {"a": 1}, {"a": 1})
        )
        self.assertRaises(KeyError, lambda: row["b"])

    def test_names_count_in_equality(self) -> None:
        self.assertNotEqual(Row(a=1), Row(b=1))
        self.assertEqual(len({Row(a=1), Row(a=1)}), 1)


class TimeTest(unittest.TestCase):
    def test_arithmetic(self) -> None:
        results = [
            Timestamp(10) + 0.5,
            Duration(1) + Timestamp(10),
            Timestamp(10) - Timestamp(10.25),
            Timestamp(10) - timedelta(minutes=1),
            Timestamp(-1) % 60,
            3 - Duration(1) * 2.5,
            Timestamp(1, 5, 3),
        ]
        self.assertEqual(
            " ".join(map(repr, results)),
            "Timestamp(10.500000) Timestamp(11) Duration(-0.250000) Timestamp(-50) Duration(59) Duration(0.500000) "
            "Timestamp(1.005000)",
        )
        self.assertRaises(TypeError, lambda: Timestamp(1) + Timestamp(1))  # type: ignore[operator]
        self.assertRaisesRegex(TypeError, "'5' is not a number of seconds", Timestamp.of, "5")

    def test_it_compares_with_seconds(self) -> None:
        self.assertTrue(Timestamp(2) == 2 and 1.5 < Timestamp(2) < math.inf and Duration(16) > 15)
        self.assertEqual((int(Timestamp(-0.5)), float(Timestamp(-0.5))), (-1, -0.5))

    def test_text_and_datetimes(self) -> None:
        time = Timestamp.from_rfc3339("2024-01-01T01:00:00.25+01:00")
        self.assertEqual(time.to_rfc3339(), "2024-01-01T00:00:00.250000Z")
        self.assertEqual(time.to_utc_datetime(has_tz=True), datetime(2024, 1, 1, microsecond=250_000, tzinfo=UTC))
        self.assertRaisesRegex(ValueError, "has no time zone", Timestamp.of, datetime(2024, 1, 1))

    def test_windows(self) -> None:
        self.assertEqual(str(IntervalWindow(7, 30)), "[7.0, 30.0)")
        self.assertEqual(IntervalWindow(7, 30).max_timestamp(), 29.999999)
        self.assertEqual(GlobalWindow().end.micros, 9223371950454775000)
