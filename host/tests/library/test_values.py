"""Values on their way between Python, Arrow and inline code."""

import dataclasses
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
import pytest

from cofferdam import host
from library.components import QUICK, causes, clicks, udfs

pytestmark = pytest.mark.quick


def echo(rows: host.Data) -> host.Result:
    return host.inline("lambda row: row")(rows)


@pytest.mark.parametrize(
    ("language", "code"), [("python", "lambda row: row.n * 2"), ("javascript", "(row) => row.n * 2")]
)
def test_inline_code_gives_plain_arrow_columns(language: Any, code: str) -> None:
    double = host.inline(code, language=language)
    data: host.Data
    for data in ([{"n": 1}, {"n": 21}], pa.table({"n": [1, 21]})):
        rows = double(data).rows
        assert pa.table(rows) == pa.table({"element": [2, 42]})
        assert not rows.is_typed


def test_inline_code_fails_rows_as_components_do() -> None:
    code = "def check(row):\n    while row.n == 2: pass\n    return {'share': 4 / row.n}"
    output_type = {"type": "object", "properties": {"share": {"type": "number"}}}
    result = host.inline(code, limits=QUICK, output_type=output_type)([{"n": 0}, {"n": 2}, {"n": 4}])
    assert (list(result.rows), causes(result)) == ([{"share": 1.0}], [(0, "error"), (1, "timeout")])
    assert result.rows.is_typed
    assert "line 3" in result.dead.to_pylist()[0]["stack"]


def test_inline_code_is_checked_at_once() -> None:
    with pytest.raises(host.InvalidError, match="SyntaxError"):
        host.inline("lambda row: (")


def test_inline_code_has_every_kind() -> None:
    assert list(host.inline("lambda row: row.n % 2", kind="filter")([{"n": 1}, {"n": 2}]).rows) == [{"n": 1}]
    assert len(host.inline("lambda row: range(row.n)", kind="flat-map")([{"n": 3}]).rows) == 3
    total = host.inline("sum", kind="combine", inputs={"element": "n"})
    assert list(total(pa.table({"n": [1, 2]})).rows) == [{"element": 3}]


def test_pythons_values_make_the_round_trip() -> None:
    row = {
        "none": None,
        "flag": True,
        "least": -(2**63),
        "float": 0.1,
        "text": "é\0",
        "bytes": b"\xff",
        "decimal": Decimal("-1.50"),
        "time": datetime(1969, 12, 31, 1, 2, 3, 4, tzinfo=timezone(timedelta(hours=2))),
        "day": date(1, 1, 1),
        "nested": [{"a": [1, "x"]}, {}],
    }
    assert list(echo([row]).rows) == [row]
    assert list(echo([{"time": datetime(2024, 1, 1)}]).rows) == [{"time": datetime(2024, 1, 1, tzinfo=UTC)}]


def test_rows_may_be_named_tuples_dataclasses_or_plain_values() -> None:
    class Point(NamedTuple):
        x: int

    @dataclasses.dataclass
    class Pair:
        x: tuple[int, int]

    assert list(echo([Point(1), Pair((1, 2)), 7]).rows) == [{"x": 1}, {"x": [1, 2]}, {"element": 7}]


def test_a_value_that_cannot_cross_fails_its_row() -> None:
    endless: list[Any] = []
    endless.append(endless)
    result = echo([{"v": value} for value in (object(), 10**40, "\ud800", endless, Decimal("NaN"), 1)])
    assert list(result.rows) == [{"v": 1}]
    assert causes(result) == [(index, "invalid") for index in range(5)]
    assert result.dead.to_pylist()[0]["msg"] == "a function cannot take a value of the type object"


def test_values_that_share_no_type_are_json_in_arrow() -> None:
    rows = echo([{"n": 1, "mixed": 1}, {"n": 2.5, "mixed": "a"}, {}]).rows
    assert pa.table(rows) == pa.table({"n": [1.0, 2.5, None], "mixed": ["1", '"a"', None]})


def test_no_result_raises_in_the_caller() -> None:
    far = host.inline("(row) => ({time: new Date(8e15)})", language="javascript")
    assert list(far([{}]).rows) == [{"time": "+255479-11-28T14:13:20Z"}]
    assert list(host.inline("lambda row: {'keys': {(1, 2): 3}}")([{}]).rows) == [{"keys": {"[1,2]": 3}}]
    assert pa.table(echo([{"a\0": 1}]).rows).to_pylist() == [{"a\ufffd": 1}]


@pytest.mark.parametrize("text", [pa.large_string(), pa.string_view(), pa.dictionary(pa.int8(), pa.string())])
def test_every_layout_of_text_is_read(text: Any) -> None:
    table = pa.Table.from_pylist(clicks("/skipped", "/a-section-of-more-than-twelve-bytes", None, "x", "/é"))
    table = table.set_column(2, "url", table["url"].cast(text)).slice(1)
    result = udfs().function("parse_click")(table)
    assert [row["section"] for row in result.rows] == ["a-section-of-more-than-twelve-bytes", "é"]
    assert pa.table(result.dead).schema.field("element").type == pa.struct(table.schema)
    assert [letter["element"]["url"] for letter in result.dead] == [None, "x"]


def test_a_data_frame_of_pandas_is_taken() -> None:
    assert len(udfs().function("parse_click")(pd.DataFrame(clicks("/a", "/b"))).rows) == 2


def test_only_the_columns_that_are_read_must_fit() -> None:
    table = pa.Table.from_pylist(clicks("/a", "/b")).append_column("odd", pa.array([[1], [2]], pa.list_view(pa.int8())))
    table = table.set_column(3, "bytes", pa.array([2**64 - 1, 1], pa.uint64()))
    result = udfs().function("parse_click")(table)
    assert (list(result.rows.indexes), causes(result)) == ([1], [(0, "invalid")])
    assert result.dead.to_pylist()[0]["element"] == {
        "ts": 0,
        "user": "ann",
        "url": "/a",
        "bytes": 2**64 - 1,
        "odd": None,
    }
    with pytest.raises(host.InvalidError, match="field `odd`"):
        echo(table)


def test_no_rows_give_the_schema() -> None:
    result = udfs().function("parse_click")(pa.Table.from_pylist(clicks("/a")).slice(0, 0))
    assert pa.table(result.rows).column_names == ["ts", "user", "section", "bytes"]
    assert pa.table(result.dead).column_names == ["index", "element", "msg", "stack", "kind", "class", "function"]
    assert pa.table(echo([]).rows).shape == (0, 0)


def test_results_are_not_copied() -> None:
    rows = udfs().function("parse_click")(clicks("/a")).rows
    first, second = (pa.table(rows)["section"].chunk(0) for _ in range(2))
    assert first.buffers()[2].address == second.buffers()[2].address


def test_a_do_fn_reads_and_sets_times() -> None:
    code = """
import cofferdam as beam
class Shift(beam.DoFn):
    def process(self, row, time=beam.DoFn.TimestampParam, window=beam.DoFn.WindowParam, pane=beam.DoFn.PaneInfoParam):
        yield {"start": window.start.micros, "pane": pane.index}
        yield beam.window.TimestampedValue({}, time + 1)
"""
    shift = host.inline(code, kind="do")
    rows = shift([{}], contexts=[host.RowContext(5_000_000, (2_000_000, 9_000_000), (2, False, True, 3, 1))]).rows
    assert (list(rows), rows.new_times) == ([{"start": 2_000_000, "pane": 3}, {}], {1: 6_000_000})
    with pytest.raises(host.InvalidError, match="each row needs one context: 0 are given for 1"):
        shift([{}], contexts=[])
