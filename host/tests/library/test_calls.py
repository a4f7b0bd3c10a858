"""Each kind of function, called from Python, and what becomes of its failures and of the caller's mistakes."""

import logging
import os
import pickle
import shutil
from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import Any

import pyarrow as pa
import pytest

from cofferdam import host
from library.components import QUICK, UDFS, acts, causes, clicks, misbehaving, udfs

pytestmark = pytest.mark.quick


@pytest.mark.parametrize("form", [list, iter, pa.Table.from_pylist])
def test_a_bad_row_costs_only_itself(form: Callable[[list[Any]], host.Data]) -> None:
    rows = clicks("/shop/a", "shop", "/shop/100%", "/news//today", None, "/news")
    result = udfs().function("parse_click_buggy", limits=QUICK)(form(rows))
    parsed = [{"ts": ts, "user": "ann", "section": name, "bytes": 10} for ts, name in [(0, "shop"), (5, "news")]]
    assert list(result.rows) == pa.table(result.rows).to_pylist() == parsed
    assert list(result.rows.indexes) == [0, 5]
    assert causes(result) == [(1, "error"), (2, "trap"), (3, "timeout"), (4, "invalid")]
    assert pa.table(result.dead).to_pylist() == list(result.dead)
    letter = result.dead.to_pylist()[0]
    assert letter["element"] == rows[1]
    assert (letter["class"], letter["msg"]) == ("BadUrl", "the URL does not start with a slash: shop")
    assert letter["function"] == f"parse_click_buggy@sha256:{udfs().sha256}"


def test_every_limit_fails_one_row() -> None:
    act = misbehaving().function("do_fn", limits={"timeout": timedelta(milliseconds=500), "memory": "16MiB"})
    result = act(acts("hog", "", "recurse", "abort", ""))
    assert causes(result) == [(0, "memory"), (2, "trap"), (3, "trap")]
    assert list(result.rows) == [{"id": 1}, {"id": 4}]


def test_a_call_in_which_every_row_fails_is_no_error() -> None:
    result = udfs().function("parse_click")(clicks(*["x"] * 20_000))
    assert (len(result.rows), len(result.dead)) == (0, 20_000)


@pytest.mark.parametrize("threads", [1, 3])
def test_many_rows_keep_their_order(threads: int) -> None:
    urls = ["x" if row % 9973 == 0 else f"/s{row}" for row in range(60_000)]
    result = udfs().function("parse_click", threads=threads)(pa.Table.from_pylist(clicks(*urls)))
    good = [row for row in range(60_000) if row % 9973]
    assert pa.table(result.rows)["section"].to_pylist() == [f"s{row}" for row in good]
    assert list(result.rows.indexes) == good
    assert list(result.dead.indexes) == list(range(0, 60_000, 9973))


def test_a_flat_map_says_where_each_row_came_from() -> None:
    words = udfs().function("split_words")([{"line": "a b"}, {"line": ""}, {"line": "c"}]).rows
    assert ([row["word"] for row in words], list(words.indexes)) == (["a", "b", "c"], [0, 0, 2])


def test_a_filter_gives_the_rows_that_it_keeps() -> None:
    table = pa.table({"user": ["bot1", "ann", None], "small": pa.array([1, 2, 3], pa.int8())})
    result = udfs().function("is_human")(table)
    assert pa.table(result.rows) == table.slice(1, 1)
    assert causes(result) == [(2, "invalid")]
    assert list(udfs().function("is_human")(table.to_pylist()).rows) == [{"user": "ann", "small": 2}]


def test_a_do_fn_has_arguments_tags_and_counters() -> None:
    flag = udfs().function("flag_large", args={"limit": 5}, inputs={"bytes": "size"})
    result = flag(pa.table({"user": ["a", "b"], "size": [9, 1]}))
    assert list(result.rows) == [{"user": "b", "bytes": 1}]
    assert {tag: list(rows) for tag, rows in result.tagged.items()} == {"large": [{"user": "a", "bytes": 9}]}
    assert flag.counters == {"large_rows": 1}


def test_tags_that_are_picked_at_run_time_are_listed() -> None:
    code = "import apache_beam as beam\ndef route(row):\n    yield beam.TaggedOutput(row.country, row.n)"
    result = host.inline(code, kind="do", tags=["fr", "de"])([{"country": "de", "n": 1}])
    assert {tag: list(rows) for tag, rows in result.tagged.items()} == {"fr": [], "de": [{"element": 1}]}


def test_a_command_can_be_a_flat_map() -> None:
    command = host.load(Path(os.environ["TEST_GUESTS"], "plain.wasm")).function(argv=["--at-end"], flat_map=True)
    result = command(acts("twice", "exit"))
    assert (list(result.rows), causes(result)) == (acts("twice") * 2, [(1, "trap")])


def test_a_partition_function_gives_indexes() -> None:
    by_size = udfs().function("by_size", args={"bounds": [10, 100]}, partitions=2)
    result = by_size([{"amount": 1}, {"amount": 50}, {"amount": 500}])
    assert [row["element"] for row in result.rows] == [0, 1]
    assert [index for index, _ in causes(result)] == [2]


def test_a_combine_fn_leaves_out_its_bad_values() -> None:
    median = udfs().function("quantile", args={"q": 0.5})
    result = median(pa.table({"n": [1.0, float("nan"), 3.0, None]}))
    assert (list(result.rows), causes(result)) == ([{"element": 2.0}], [(1, "error"), (3, "invalid")])
    assert list(median([]).rows) == [{"element": None}]

    parts = [median.add([1, "x"]), median.add(pa.table({"element": [2, 9]})), median.add([])]
    assert [causes(part) for part in parts] == [[(1, "invalid")], [], []]
    merged = median.merge(part.accumulator or b"" for part in parts).accumulator
    assert list(pickle.loads(pickle.dumps(median)).extract(merged).rows) == [{"element": 2.0}]


def test_a_group_that_fails_is_one_dead_letter() -> None:
    median = udfs().function("quantile", args={"q": 0.5})
    merged = median.merge([b"\xff", b"\xff"])
    assert merged.accumulator is None
    assert [(letter["index"], letter["element"]) for letter in merged.dead] == [(None, None)]
    result = median.extract(b"\xff")
    assert (len(result.rows), len(result.dead)) == (0, 1)


def test_a_component_outlives_its_file(tmp_path: Path) -> None:
    component = host.load(shutil.copy(UDFS, tmp_path), sha256=udfs().sha256)
    (tmp_path / UDFS.name).unlink()
    parse = pickle.loads(pickle.dumps(component.function("parse_click")))
    assert len(parse(clicks("/a")).rows) == 1
    assert host.load(UDFS.read_bytes()).functions["is_human"].kind == "filter"


def test_logs_reach_pythons_logging(caplog: pytest.LogCaptureFixture) -> None:
    with caplog.at_level(logging.INFO, "cofferdam"):
        misbehaving().function("do_fn")(acts("logged-work 1"))
    assert caplog.record_tuples == [("cofferdam", logging.INFO, "[do_fn] working")]


def test_a_fault_that_no_row_causes_is_an_exception() -> None:
    with pytest.raises(host.FailedError, match=r"(?s)failed in setup.*asked to panic"):
        misbehaving().function("do_fn", args={"setup": "panic"})(acts(""))
    with (
        pytest.raises(host.FailedError, match="failed in teardown"),
        misbehaving().function("do_fn", args={"teardown": "error"}) as function,
    ):
        assert len(function(acts("")).rows) == 1


def test_a_function_cannot_have_its_caller_read_the_environment(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("KEY", "shop")
    args = {"setup": {"secret": "KEY"}}
    with pytest.raises(host.InvalidError, match="KEY"):
        misbehaving().function("do_fn", args=args)(acts(""))
    act = misbehaving().function("do_fn", args=args, secrets={"KEY": "asked"})
    assert [letter["msg"] for letter in act(acts("error")).dead] == ["*** to fail"]


def test_mistakes_are_named() -> None:
    mistakes = {
        "cannot read missing.wasm": lambda: host.load("missing.wasm"),
        "cannot use the component: it is not a WebAssembly": lambda: host.load(b"#!/bin/sh"),
        "is not the pinned file": lambda: host.load(UDFS, sha256="0" * 64),
        "is larger than 1 KiB": lambda: host.load(UDFS, limits={"component_size": 1024}),
        "did you mean `parse_click`": lambda: udfs().function("parse_clack"),
        "did you mean `timeout`": lambda: udfs().function("parse_click", limits={"timeuot": 1}),  # type: ignore[arg-type]
        "did you mean `limit`": lambda: udfs().function("flag_large", args={"limt": 1}),
        "takes the side input `rates`": lambda: udfs().function("to_euros")([]),
        "takes state or timers": lambda: udfs().function("deduplicate"),
        "needs `partitions`": lambda: udfs().function("by_size"),
        "needs the field `user`": lambda: udfs().function("is_human")(pa.table({"n": [1]})),
        "two columns `user`": lambda: udfs().function("is_human")(pa.table([["a"], ["b"]], names=["user", "user"])),
        "has no accumulators": lambda: udfs().function("is_human").add([]),
    }
    for message, mistake in mistakes.items():
        with pytest.raises(host.InvalidError, match=message):
            mistake()  # type: ignore[no-untyped-call]
    with pytest.raises(TypeError, match="a list of rows, and got one dict"):
        udfs().function("is_human")({"user": "ann"})


def test_compiling_is_bounded(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("COFFERDAM_CACHE_DIR", str(tmp_path))
    with pytest.raises(host.InvalidError, match="compiling it takes more than 1 MiB of memory"):
        host.load(UDFS, limits={"compile_memory": "1MiB"})
