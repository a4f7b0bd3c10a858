"""The benchmarks' Nexmark queries, as SQL on streams that are killed, give what their pipelines do on files."""

import csv
import random
from collections import Counter
from collections.abc import Iterable
from typing import Any

from streams.crashing import flags
from support.kills import KILLS, SEED, kill_each_life
from support.running import Job
from support.tools import REPOSITORY, component
from support.watching import Transform, WatchTest, sink, step, watch

Event = dict[str, Any]

SCHEMAS = {
    "bids": {"auction": "int64", "bidder": "int64", "price": "int64", "millis": "int64"},
    "people": {"id": "int64", "name": "string", "millis": "int64"},
    "auctions": {"id": "int64", "seller": "int64", "millis": "int64"},
}
TIME = "to_timestamp_millis(millis)"
TEN_SECONDS = "interval '10' second"
QUERIES = {
    "q1": "select auction, bidder, price * 908 / 1000 as price, millis from bids",
    "q2": "select auction, price from bids where mod(auction, 123) = 0",
    "q5": f"""
        with counts as (
          select auction, count(*) as bids, hop_start({TIME}, interval '2' second, {TEN_SECONDS}) as window_start
          from bids group by auction, hop({TIME}, interval '2' second, {TEN_SECONDS}))
        select auction, bids, counts.window_start
        from counts join (select max(bids) as most, window_start from counts group by window_start) hottest
          on counts.window_start = hottest.window_start and bids >= most""",
    "q7": f"""
        select auction, bidder, price, millis
        from table(tumble(table bids, descriptor({TIME}), {TEN_SECONDS}))
        qualify rank() over (partition by window_start order by price desc) = 1""",
    "q8": f"""
        select p.id, p.name, p.window_start
        from table(tumble(table people, descriptor({TIME}), {TEN_SECONDS})) p
        join (select seller, tumble_start({TIME}, {TEN_SECONDS}) as window_start
              from auctions group by seller, tumble({TIME}, {TEN_SECONDS})) a
          on p.id = a.seller and p.window_start = a.window_start""",
    "q11": f"""
        select bidder, count(*) as bids,
          session_start({TIME}, {TEN_SECONDS}) as window_start, session_end({TIME}, {TEN_SECONDS}) as window_end
        from bids group by bidder, session({TIME}, {TEN_SECONDS})""",
}
START = 1_600_000_000_000
EVENTS_PER_FILE = 1500


def events(rng: random.Random, numbers: Iterable[int]) -> dict[str, list[Event]]:
    """As in Nexmark, each 50 events are a person, three auctions and 46 bids. Times are a little out of order."""
    tables: dict[str, list[Event]] = {name: [] for name in SCHEMAS}
    for number in numbers:
        millis = START + 15 * number - rng.randrange(2000)
        person = 1000 + number // 50
        auction = 3 * person + number % 50
        if number % 50 == 0:
            tables["people"].append({"id": person, "name": f"person {person}", "millis": millis})
        elif number % 50 <= 3:
            tables["auctions"].append({"id": auction, "seller": person - rng.randrange(20), "millis": millis})
        else:
            bid = {"auction": 3 * person - rng.randrange(40), "bidder": person - rng.randrange(100)}
            tables["bids"].append(bid | {"price": rng.randrange(500), "millis": millis})
    return tables


def stream_pipeline() -> list[Transform]:
    watermark = {"field": "millis", "unit": "ms", "out_of_order": "2s"}
    pipeline = [
        watch("Csv", name, path=f"in/{name}-*.csv", schema=schema, watermark=watermark)
        for name, schema in SCHEMAS.items()
    ]
    for name, query in QUERIES.items():
        tables = ["people", "auctions"] if name == "q8" else ["bids"]
        pipeline.append(step("Sql", name, query=query) | {"input": {table: table for table in tables}})
        pipeline.append(sink(name, f"sql/{name}/result.csv", "Csv"))
    return pipeline


class Nexmark(WatchTest):
    def feed(self, part: int, tables: dict[str, list[Event]]) -> None:
        for name, rows in tables.items():
            lines = [",".join(SCHEMAS[name]), *(",".join(str(row[field]) for field in SCHEMAS[name]) for row in rows)]
            self.write(f"in/{name}-{part:04}.csv", "\n".join(lines) + "\n")

    def results(self, folder: str) -> Counter[tuple[tuple[str, str], ...]]:
        files = (self.folder / folder).glob("result*")
        return Counter(tuple(row.items()) for file in files for row in csv.DictReader(file.read_text().splitlines()))

    def test_they_give_the_pipelines_results_through_kills(self) -> None:
        udfs = component("rust", REPOSITORY / "bench/functions")
        rng = random.Random(SEED)
        pipeline = stream_pipeline()

        def begin(life: int) -> Job:
            self.feed(life, events(rng, range(life * EVENTS_PER_FILE, (life + 1) * EVENTS_PER_FILE)))
            return self.start(pipeline, *flags(rng))

        kill_each_life(self.folder / "state", rng, begin, longest_delay=0.1)
        self.assertTrue(all(self.results(f"sql/{name}") for name in QUERIES), "some query gave nothing between kills")

        expected = {}
        for name in QUERIES:
            text = (REPOSITORY / f"bench/pipelines/engines/{name}.yaml").read_text()
            self.start(text, "--var=input=in", f"--var=udfs={udfs}", f"--var=out=files/{name}").wait()
            expected[name] = self.results(f"files/{name}")

        # A later file closes all those windows. Its own stay open.
        late = {"id": 1, "name": "last", "seller": 2, "auction": 1, "bidder": 1, "price": 0, "millis": START + 10**9}
        self.feed(KILLS, {name: [late] for name in SCHEMAS})
        expected["q1"][tuple((field, str(late[field])) for field in SCHEMAS["bids"])] += 1
        job = self.start(pipeline, *flags(rng))
        job.until(
            lambda: all(self.results(f"sql/{name}").total() >= rows.total() for name, rows in expected.items()),
            "each query had its rows",
        )
        job.stop()
        for name, rows in expected.items():
            with self.subTest(name):
                self.assertEqual(self.results(f"sql/{name}"), rows)
        self.assertEqual(self.names("state/late-*"), [])
