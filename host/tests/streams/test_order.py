"""Sort, Limit and Top on more rows than fit in memory, against Python's own sort."""

import random
from itertools import groupby
from typing import Any

import pytest

from support.kills import SEED, kill_each_life
from support.running import Job
from support.watching import CHECKPOINTS, EXACT, Transform, WatchTest, fixed, lines, sink, step, watch

Row = dict[str, Any]

BY = [{"field": "text", "descending": True}, {"field": "x", "nulls_first": True}]
WAYS = [("--threads=1",), ("--threads=3", "--memory=1MiB"), ("--runner=threads",)]


def random_rows(count: int) -> list[Row]:
    """Many tie on both keys, and the texts differ only after the bytes that a sort looks at first."""
    rng = random.Random(1)
    texts = [None, "", *(f"the same long start, é{number}" for number in range(40))]
    floats = [None, -1e300, -0.5, 0.25, 3.5]
    return [
        {"id": rng.randrange(10**9), "text": rng.choice(texts), "x": rng.choice(floats), "ts": place // 10}
        for place in range(count)
    ]


def in_order(rows: list[Row]) -> list[Row]:
    rows = sorted(rows, key=lambda row: (row["x"] is not None, row["x"] or 0, row["id"]))
    return sorted(rows, key=lambda row: (row["text"] is not None, row["text"] or ""), reverse=True)


class Order(WatchTest):
    def results(self, rows: list[Row], transforms: list[Transform], *flags: str) -> list[Row]:
        # A cluster of threads has a task for every few bytes of a text file, and one for a small Parquet file.
        self.write("rows.json", lines(rows))
        self.start([step("ReadFromJson", "Read", path="rows.json"), sink("Read", "rows", "Parquet")]).wait()
        pipeline = [step("ReadFromParquet", "Read", path="rows-*"), *transforms]
        self.start([*pipeline, sink(pipeline[-1]["name"], num_shards=3)], "--report=report.json", *flags).wait()
        return self.rows("out")

    def test_a_sort_that_spills_gives_equal_ranges_to_its_shards(self) -> None:
        rows = random_rows(60_000)
        sort = [step("Sort", "Sort", "Read", by=BY), step("Filter", "Some", "Sort", keep="ts >= 3000")]
        expected = in_order([row for row in rows if row["ts"] >= 3000])
        for flags in WAYS:
            with self.subTest(flags=flags):
                self.assertTrue(self.results(rows, sort, *flags) == expected)
                sizes = [len(file.read_bytes().splitlines()) for file in self.folder.glob("out-*")]
                self.assertEqual(sizes, [10_000] * 3)
                self.assertEqual(self.report()["bytes_spilled"] > 0, "--memory=1MiB" in flags)

    @pytest.mark.quick
    def test_a_limit_gives_the_same_rows_whether_they_are_picked_or_all_sorted(self) -> None:
        rows = random_rows(12_000)
        for count in (100, 11_000):
            limit = [step("Sort", "Sort", "Read", by=BY), step("Limit", "Limit", "Sort", n=count, offset=7)]
            self.assertTrue(self.results(rows, limit, *WAYS[1]) == in_order(rows)[7 : 7 + count])

    def test_each_keys_top_rows(self) -> None:
        rows = [row | {"k": row["id"] % 500} for row in random_rows(30_000)]
        groups = groupby(sorted(in_order(rows), key=lambda row: row["k"]), key=lambda row: row["k"])
        expected = [row | {"place": place} for _, group in groups for place, row in zip((1, 2, 3), group, strict=False)]
        top = [step("Top", "Top", "Read", n=3, by=BY, reverse=True, group_by="k", rank="place")]
        for flags in WAYS:
            with self.subTest(flags=flags):
                found = sorted(self.results(rows, top, *flags), key=lambda row: (row["k"], row["place"]))
                self.assertTrue(found == expected)

    def test_a_stream_that_is_killed_sorts_each_window_once(self) -> None:
        rows = random_rows(16_000)
        schema = {"id": "int64", "text": "string", "x": "float64", "ts": "int64"}
        pipeline = [
            watch(schema=schema, watermark=EXACT),
            step("Sort", "Sort", "Read", fixed(500), by=BY),
            sink("Sort"),
        ]

        def begin(life: int) -> Job:
            self.write(f"in/{life}.json", lines(rows[life * 2000 : (life + 1) * 2000]))
            return self.start(pipeline, *CHECKPOINTS, f"--threads={1 + life % 3}", "--memory=1MiB")

        kill_each_life(self.folder / "state", random.Random(SEED), begin, lives=8)
        # This row closes the last window, and stays in one that is open.
        self.write("in/last.json", lines([{"ts": 10**6}]))
        self.until_rows(self.start(pipeline, *CHECKPOINTS), len(rows))
        windows = groupby(rows, key=lambda row: row["ts"] // 500)
        self.assertTrue(self.rows("out") == [row for _, window in windows for row in in_order(list(window))])
