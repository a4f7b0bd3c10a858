"""Interval joins of streams that are killed, against DuckDB on the same rows."""

import random
from collections import Counter
from typing import Any

import duckdb

from streams.crashing import flags
from support.kills import SEED, kill_each_life
from support.running import Job
from support.watching import CHECKPOINTS, Transform, WatchTest, lines, sink, step, watch

NEAR = """to_timestamp(b.ts) > to_timestamp(a.ts) - interval '5' second
    and to_timestamp(b.ts) <= to_timestamp(a.ts) + interval '20' second"""
QUERIES = {
    "inner": f"select a.n, b.n as m from a, b where a.k = b.k and {NEAR}",
    "full": f"select a.n, b.n as m from a full join b on a.k = b.k and {NEAR} and (a.n + b.n) % 3 > 0",
    "exists": f"select n from a where exists (select 1 from b where a.k = b.k and {NEAR})",
    "missing": f"select n from a where not exists (select 1 from b where a.k = b.k and {NEAR})",
    "keyless": f"select a.n, b.n as m from a join b on {NEAR} and a.n % 50 = 0 and b.n % 50 = 1",
}
ROWS_PER_FILE = 1000


def random_rows(rng: random.Random, part: int) -> list[dict[str, Any]]:
    """Rows are up to 10 seconds out of order. One key is hot, and some are null."""
    numbers = range(part * ROWS_PER_FILE, (part + 1) * ROWS_PER_FILE)
    keys = [None, *["hot"] * 10, *(f"k{key}" for key in range(200))]
    return [{"k": rng.choice(keys), "ts": 100 + n // 10 - rng.randrange(10), "n": n} for n in numbers]


def pipeline(*names: str) -> list[Transform]:
    transforms = [watch(name=side, path=f"in/{side}-*", watermark={"field": "ts"}) for side in "ab"]
    for name in names:
        transforms.append(step("Sql", name, query=QUERIES[name]) | {"input": {"a": "a", "b": "b"}})
        transforms.append(sink(name, f"out/{name}"))
    return transforms


class IntervalJoin(WatchTest):
    def feed(self, rng: random.Random, part: int) -> None:
        for side in "ab":
            self.write(f"in/{side}-{part:03}.json", lines(random_rows(rng, part)))

    def feed_last_rows(self) -> None:
        """They match nothing, and move the watermarks past all others."""
        for side in "ab":
            self.write(f"in/{side}-last.json", lines([{"k": side, "ts": 10**6, "n": 7}]))

    def expected(self, name: str) -> Counter[tuple[Any, ...]]:
        with duckdb.connect() as db:
            for side in "ab":
                db.execute(f"create view {side} as from read_json('{self.folder}/in/{side}-0*')")
            return Counter(db.execute(QUERIES[name]).fetchall())

    def found(self, name: str) -> Counter[tuple[Any, ...]]:
        return Counter(tuple(row.values()) for row in self.rows(f"out/{name}"))

    def test_every_kind_gives_each_row_once_through_kills(self) -> None:
        rng = random.Random(SEED)

        def begin(life: int) -> Job:
            self.feed(rng, life)
            return self.start(pipeline(*QUERIES), *flags(rng))

        kill_each_life(self.folder / "state", rng, begin, lives=6)
        self.feed_last_rows()
        job = self.start(pipeline(*QUERIES), *flags(rng))
        for name in QUERIES:
            self.until_rows(job, self.expected(name).total(), f"out/{name}")
        job.stop()
        for name in QUERIES:
            with self.subTest(name):
                self.assertTrue(self.found(name) == self.expected(name) != Counter())

    def test_rows_spill_while_one_stream_lags_and_are_freed_when_it_comes(self) -> None:
        def saved_bytes() -> int:
            return sum(file.stat().st_size for file in (self.folder / "state").rglob("*") if file.is_file())

        rng = random.Random(SEED)
        for part in range(20):
            self.write(f"in/a-{part:03}.json", lines(random_rows(rng, part)))
        job = self.start(pipeline("missing"), *CHECKPOINTS, "--memory=256KiB", "--report=report.json")
        self.until_read(job, 20 * ROWS_PER_FILE, "a").stop()
        self.assertGreater(self.report()["bytes_spilled"], 0)
        waiting = saved_bytes()

        self.write("in/b-000.json", lines(random_rows(rng, 0)))
        self.feed_last_rows()
        job = self.start(pipeline("missing"), *CHECKPOINTS)
        self.until_rows(job, self.expected("missing").total(), "out/missing")
        job.stop()
        self.assertTrue(self.found("missing") == self.expected("missing"))
        # A run's first checkpoint has just what is still kept.
        job = self.start(pipeline("missing"), *CHECKPOINTS)
        self.feed(rng, 10**4)
        self.until_checkpoints(job, 1)
        job.stop()
        self.assertLess(saved_bytes(), waiting / 4)
