import unittest
from typing import Any

import cofferdam as beam
from cofferdam._runtime.failures import UsageError
from cofferdam.transforms import userstate
from driver import CallError, Instance, descriptor, row_type

TIMER = beam.DoFn.TimerParam(userstate.TimerSpec("t", beam.TimeDomain.WATERMARK))


class Base(beam.DoFn):
    def __init__(self, limit: int) -> None:
        self.limit = 1 / limit


class ParseURLPath(Base):
    """Parses.

    At length.
    """

    def process(self, row: Any, strict: bool = False) -> None:
        pass


class ExportsTest(unittest.TestCase):
    def test_what_a_module_exports(self) -> None:
        top = beam.combiners.TopCombineFn
        found = descriptor(
            DoFn=beam.DoFn, TopCombineFn=top, Base=Base, ParseURLPath=ParseURLPath, _Hidden=ParseURLPath, best=top(3)
        )
        self.assertEqual(list(found), ["parse_url_path", "best"])
        parse = found["parse_url_path"]
        self.assertEqual((parse["doc"], parse["args"]), ("Parses.", [{"name": "limit"}, {"name": "strict"}]))

    def test_mistakes_in_a_declaration(self) -> None:
        def do_fn(**methods: Any) -> type:
            return type("Fn", (beam.DoFn,), {"process": lambda self, row: None} | methods)

        splittable = beam.DoFn.RestrictionParam()
        cases: list[tuple[Any, str]] = [
            (len, "`functions` has no functions"),
            (Base, "`Base` has no method `process`"),
            (beam.Map(lambda: 1), "has no parameter for its input"),
            (do_fn(process=lambda self, row, timer=TIMER: None), "needs one method with `@on_timer`, and has 0"),
            (do_fn(setup=lambda self, w=beam.DoFn.WindowParam: None), "there is no DoFn.WindowParam where it runs"),
            (do_fn(process=lambda self, row, r=splittable: None), "a splittable function must be written in Rust"),
        ]
        for target, message in cases:
            with self.subTest(message):
                self.assertRaisesRegex(UsageError, message, descriptor, fn=target)

    def test_mistakes_in_the_arguments(self) -> None:
        cases = [
            ({}, "`ParseURLPath` needs `limit`: give it under `args`$"),
            ({"limit": 1, "other": 1}, "no argument `other`; it takes `limit`, `strict`"),
            ({"limit": 0}, r"ZeroDivisionError: division by zero \(.*test_declarations.py, line \d+\)"),
        ]
        for args, message in cases:
            with self.subTest(message):
                self.assertRaisesRegex(CallError, message, Instance.of, ParseURLPath, args=args)


class SideInputsTest(unittest.TestCase):
    def seen(self, default: Any, offered: dict[str, Any], *pages: list[Any]) -> Any:
        show = beam.Map(lambda row, side=default: repr(side))
        instance = Instance.of(show, side_inputs={"side": row_type(**offered).to_json()})
        return instance.process([{}], instance.load("side", *pages)).out()[0]

    def test_each_view(self) -> None:
        pair, views = {"k": str, "v": int}, beam.pvalue
        self.assertEqual(self.seen(views.AsList(), {"n": int}, [1], [], [2]), "[1, 2]")
        self.assertEqual(self.seen(views.AsIter(), pair, [("a", 1)]), "[Row(k='a', v=1)]")
        self.assertEqual(self.seen(views.AsDict(), pair, [("a", 1)], [(["b"], 2)]), "{'a': 1, ('b',): 2}")
        self.assertEqual(self.seen(views.AsMultiMap(), pair, [("a", 1)], [("a", 2)]), "{'a': [1, 2]}")
        self.assertEqual(self.seen(views.AsSingleton(), {"n": Any}, [(3,)]), "3")
        self.assertEqual(self.seen(views.AsSingleton(default_value=None), {"n": int}, []), "None")

    def test_what_a_view_refuses(self) -> None:
        cases: list[tuple[Any, list[Any], str]] = [
            (beam.pvalue.AsSingleton(), [], "the singleton side input `side` has 0 rows"),
            (beam.pvalue.AsSingleton(1), [("a", 1)] * 2, "the singleton side input `side` has 2 rows"),
            (beam.pvalue.AsDict(), [("a", 1)] * 2, "the dict side input `side` repeats the key 'a'"),
            (None, [], "the side input `side` needs a view"),
        ]
        for default, rows, message in cases:
            with self.subTest(message):
                self.assertRaisesRegex(CallError, message, self.seen, default, {"k": str, "v": int}, rows)
