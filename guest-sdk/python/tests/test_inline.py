import unittest
from typing import Any

import cofferdam as beam
import cofferdam_inline
from cofferdam._image import beam_alias
from cofferdam._wire.types import ANY, INT64, Type
from driver import CallError, Instance, row_type

ROWS = row_type(**{"id": int, "text": str, "unused": float, "odd name": beam.Timestamp})
ROW = {"id": 4, "text": "a b", "odd name": 9}

beam_alias.install()


def inline(kind: str, offered: Type = ROWS, **args: Any) -> Instance:
    return Instance(cofferdam_inline, kind, offered, args={"filename": "p.yaml", "line": 10, **args}, partitions=3)


class InlineTest(unittest.TestCase):
    def test_an_expression_takes_only_the_fields_that_it_names(self) -> None:
        instance = inline("map", expression="[unused * id\n for unused in text.split()]  # twice")
        self.assertEqual((instance.input.names, instance.outputs[""]), (("id", "text"), ANY))
        self.assertEqual(instance.process([ROW]).out(), [["aaaa", "bbbb"]])
        self.assertEqual(inline("map", expression=7).process([ROW, ROW]).out(), [7, 7])

    def test_a_fields_name_keeps_its_type(self) -> None:
        instance = inline("map", expression="odd name")
        self.assertEqual((str(instance.outputs[""]), instance.process([ROW]).out()), ("timestamp", [9]))

    def test_expressions_on_open_rows(self) -> None:
        named = inline("map", ANY, expression="beam.Row(n=len(text), absent=absent)")
        self.assertEqual(named.input.names, ("absent", "text"))
        self.assertEqual(named.process([ROW]).out(), [{"n": 3, "absent": None}])
        self.assertEqual(inline("map", ANY, expression="isinstance(id, int)").process([ROW]).out(), [True])

    def test_an_unknown_name_fails_each_row_at_its_line(self) -> None:
        reply = inline("filter", expression="id and\n  other").process([ROW])
        self.assertEqual(reply.errors(), [(0, """NameError("name 'other' is not defined")""", "NameError")])
        self.assertEqual(reply.stacks(), ['File "p.yaml", line 11, in <expression>'])

    def test_a_result_must_fit_the_output_type(self) -> None:
        reply = inline("map", expression="id or text", output_type=INT64.to_json()).process([ROW, ROW | {"id": 0}])
        self.assertEqual((reply.out(), reply.errors()), ([4], [(1, "'a b' does not fit int64", "TypeError")]))

    def test_only_the_expressions_own_errors_are_placed_in_it(self) -> None:
        reply = inline("map", expression="next(iter([..., 1][id:]))").process([ROW | {"id": n} for n in (0, 2, 1)])
        misfit = (0, "Ellipsis does not fit any pipeline type", "TypeError")
        self.assertEqual((reply.out(), reply.errors()), ([1], [misfit, (1, "StopIteration()", "StopIteration")]))

    def test_a_row_does_not_see_what_the_last_one_assigned(self) -> None:
        reply = inline("map", expression="(kept := id) if id else kept").process([ROW, ROW | {"id": 0}])
        self.assertEqual((reply.out(), reply.errors()[0][2]), ([4], "UnboundLocalError"))

    def test_every_form_of_callable(self) -> None:
        cases: list[dict[str, Any]] = [
            {"callable": "lambda row: row[0]"},
            {"callable": "len"},
            {"callable": "builtins.len"},
            {"callable": "  import math\n# a comment\n  def f(row):\n    return math.floor(row.id)\n"},
            {"callable": "import operator\n\noperator.attrgetter('id')"},
            {"callable": "f = lambda row, by: row.id // by", "args": {"by": 1}},
            {"callable": "class F:\n def __init__(s, n): s.n = n\n def __call__(s, row): return s.n", "args": {"n": 4}},
            {"callable": "try:\n import numpy\nexcept ImportError:\n pass\nlambda row: row._asdict()['id']"},
            {"callable": "from apache_beam.metrics.metric import Metrics\nlambda row: 4"},
            {"source": "def f(row): return g(row)\ndef g(row): return row.id\nf.x = 1", "name": "f"},
        ]
        for args in cases:
            with self.subTest(args):
                self.assertEqual(inline("map", **args).process([ROW]).out(), [4])

    def test_the_other_kinds(self) -> None:
        self.assertEqual(inline("filter", expression="id % 2").process([ROW]).out(), [False])
        self.assertEqual(inline("partition", callable="lambda row: row.text[0]").process([ROW]).out(), ["a"])
        self.assertEqual(inline("partition", callable="lambda row, n: row.id % n").process([ROW]).out(), [1])
        self.assertEqual(inline("flat-map", expression="text.split()").process([ROW]).out(), ["a", "b"])
        self.assertEqual(inline("do", callable="beam.Map(lambda row: row.id)").process([ROW]).out(), [4])
        code = "class F(beam.DoFn):\n def process(self, row, w=beam.DoFn.WindowParam): pass"
        self.assertEqual(inline("do", callable=code).binding["abilities"], ["windows", "learned-types"])

    def test_every_form_of_combiner(self) -> None:
        cases: list[tuple[dict[str, Any], Any]] = [
            ({"callable": "sum"}, 6),
            ({"callable": "max"}, 3),
            ({"callable": "CountCombineFn"}, 3),
            ({"expression": "len(values) * args.n", "args": {"n": 2}}, 6),
            ({"callable": "apache_beam.transforms.combiners.TopCombineFn", "args": {"n": 2}}, [3, 2]),
            ({"expression": "beam.combiners.Smallest(1)"}, [1]),
            ({"callable": "lambda n: beam.combiners.Largest(n)", "args": {"n": 1}}, [3]),
            ({"callable": "lambda values, most: min(sum(values), most)", "args": {"most": 5}}, 5),
        ]
        for args, expected in cases:
            with self.subTest(args):
                self.assertEqual(inline("combine", INT64, **args).combine([1, 3], [2]), expected)

    def test_what_fails_in_bind_has_its_line(self) -> None:
        cases: list[tuple[dict[str, Any], int, str]] = [
            ({"expression": "id +"}, 10, "SyntaxError: invalid syntax"),
            ({"expression": "id and\n txt", "check_names": True}, 11, "there is no field `txt`; did you mean `text`"),
            ({"expression": "math.sqrt(id)", "check_names": True}, 10, "a `callable` can import the module"),
            ({"expression": "id); (id"}, 10, "more than one expression"),
            ({"expression": "id +\n beam.io.x"}, 11, "`apache_beam.io` is not available"),
            ({"callable": "def f(row):\n\n  return (1"}, 12, r"SyntaxError: '\(' was never closed"),
            ({"callable": "x = 1\nreturn x\nlen"}, 11, "SyntaxError: 'return' outside function"),
            ({"callable": "def f(row):\n  import scipy.special"}, 11, "`scipy` is not available"),
            ({"callable": "import apache_beam.ml.x\nlen"}, 10, "`apache_beam.ml` is not available"),
            ({"callable": "\nfrom apache_beam import ParDo\nlen"}, 11, "`apache_beam.ParDo` is not available"),
            ({"callable": "apache_beam.transforms.stats.X"}, 10, "`apache_beam.transforms.stats` is not available"),
            ({"callable": "summ"}, 10, "`summ` is not defined; did you mean `sum`"),
            ({"callable": "beam.Filter(lambda row: True)"}, 10, "gives a `filter` function, where a `map`"),
            ({"callable": "math.sqr"}, 10, "`math.sqr` is not available"),
            ({"callable": "x = 1\nx /= 0\nlen"}, 11, "ZeroDivisionError: division by zero"),
            ({"callable": "x = 1\nimport re"}, 11, "must end with a function, a class or an expression"),
            ({"callable": "1 + 1"}, 10, "the code gives 2, which cannot be called"),
            ({"callable": "beam.combiners.Largest"}, 10, "gives a CombineFn, where a `map` function is needed"),
            ({"source": "def parse(row): pass", "name": "pars"}, 10, "p.yaml defines no `pars`; did you mean `parse`"),
            ({"source": "x = 1"}, 10, "give exactly one of"),
        ]
        for args, line, message in cases:
            with self.subTest(args):
                with self.assertRaisesRegex(CallError, message) as caught:
                    inline("map", **args)
                self.assertEqual(caught.exception.failure["line"], line)
