import unittest
from typing import Any

import cofferdam as beam
from cofferdam import testing
from cofferdam._wire.parts import Part
from cofferdam._wire.types import ANY, INT32, STRING, TIMESTAMP, Type
from cofferdam.metrics import Metrics
from cofferdam.transforms import userstate
from driver import Instance, row_type


class Remind(beam.DoFn):
    TOTAL = userstate.CombiningValueStateSpec("total", sum)
    DUE = userstate.TimerSpec("due", beam.TimeDomain.REAL_TIME)

    def process(self, row: Any, total: Any = beam.DoFn.StateParam(TOTAL), due: Any = beam.DoFn.TimerParam(DUE)) -> None:
        Metrics.counter(Remind, "rows").inc()
        total.add(row.n)
        due.set(row.n, dynamic_timer_tag=f"t{row.n}")

    @userstate.on_timer(DUE)
    def fire(
        self,
        key: Any = beam.DoFn.KeyParam,
        tag: str = beam.DoFn.DynamicTimerTagParam,
        time: Any = beam.DoFn.TimestampParam,
        total: Any = beam.DoFn.StateParam(TOTAL),
    ) -> Any:
        yield [key, tag, time, total.read()]


class StateTest(unittest.TestCase):
    def test_rows_and_timers_share_the_state(self) -> None:
        instance = Instance.of(Remind, row_type(n=int))
        self.assertEqual(instance.binding["timers"], [{"name": "due", "domain": "processing"}])
        failed = [index for index, *_ in instance.process([(1,), (None,), (2,)]).errors()]
        self.assertEqual((failed, instance.store.undone), ([1], [1]))
        self.assertEqual(instance.store.timers, {(0, "t1"): 1_000_000, (0, "t2"): 2_000_000})
        timers = Part.column("timers", Type.struct({"family": INT32, "tag": STRING, "time": TIMESTAMP}), [(0, "t2", 2)])
        self.assertEqual(instance.run("timers", timers, Part.column("keys", ANY, ["k"])).out(), [["k", "t2", 2, 3]])

    def test_a_method_can_be_called_with_stand_ins(self) -> None:
        testing.take_counters()
        total, due = testing.state(Remind.TOTAL), testing.Timer()
        Remind().process(beam.Row(n=4), total, due)
        self.assertEqual((total.read(), due.times, testing.take_counters()), (4, {"t4": 4}, {"rows": 1}))
        self.assertRaisesRegex(ValueError, "at most 1 KiB", due.set, 1, "x" * 1025)

    def test_a_bag_longer_than_a_page(self) -> None:
        bag = testing.state(userstate.BagStateSpec("bag", beam.coders.VarIntCoder()))
        for number in range(2500):
            bag.add(number)
        self.assertEqual(bag.read(), list(range(2500)))
        bag.clear()
        self.assertEqual(bag.read(), [])

    def test_a_set_and_a_map(self) -> None:
        members, entries = testing.state(userstate.SetStateSpec("set")), testing.state(userstate.MapStateSpec("map"))
        for key in (1, ("a", 2), 1.0, "gone"):
            members.add(key)
            entries.put(key, [key])
        members.remove("gone")
        entries.remove("gone")
        self.assertEqual((members.read(), ("a", 2) in members, "gone" in members), ({1, ("a", 2)}, True, False))
        self.assertEqual((entries.read(), entries.get("gone", 0)), ({1: [1], ("a", 2): [("a", 2)]}, 0))
        self.assertRaisesRegex(TypeError, "unhashable", members.add, [1])
