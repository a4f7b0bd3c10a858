"""The inputs of the comparison, other than the click log. DuckDB writes each once, the same on any machine."""

from pathlib import Path

import duckdb

import click_log
from harness import Bench

# Part of the cache's name. Raise it when the data changes.
VERSION = 1
VOCABULARY = 100_000
# Flink reads a text file on one thread, so every engine gets Nexmark's events in several.
NEXMARK_FILES = 4
EVENTS_PER_MILLI = 10

MACROS = f"""
create macro draw(id, purpose, below) as (hash(id::bigint * 32 + purpose) % below::ubigint)::bigint;
create macro fraction(id, purpose) as draw(id, purpose, 1000000000) / 1e9;
create macro letters(id, purpose, length) as
  translate(left(md5(concat(id, '-', purpose)), length), '0123456789', 'ghijklmnop');
create macro millis(event) as {click_log.START * 1000} + event // {EVENTS_PER_MILLI};
create macro price(event) as round(100 * pow(10, 6 * fraction(event, 0)))::bigint;
-- One of the latest `recent` ids, or else the hot one, which changes with every hundredth id.
create macro pick(event, purpose, latest, recent, one_cold_in) as 1000 + if(
  draw(event, purpose, one_cold_in) > 0, latest // 100 * 100, greatest(0, latest - draw(event, purpose + 1, recent)));
"""

# As in Nexmark, each 50 events are a person, three auctions and 46 bids.
NEXMARK = {
    "people": """select 1000 + event // 50 as id, concat(letters(event, 1, 5), ' ', letters(event, 2, 7)) as name,
        concat(letters(event, 3, 7), '@example.com') as email, letters(draw(event, 4, 10), 4, 8) as city,
        millis(event) as millis, letters(event, 5, 32) as extra from events where event % 50 = 0""",
    "auctions": """select 1000 + event // 50 * 3 + event % 50 - 1 as id, letters(event, 1, 20) as item,
        price(event) as reserve, pick(event, 2, event // 50, 1000, 4) as seller, 10 + draw(event, 4, 5) as category,
        millis(event) as millis, letters(event, 5, 32) as extra from events where event % 50 between 1 and 3""",
    "bids": """select pick(event, 1, event // 50 * 3 + 2, 100, 2) as auction,
        pick(event, 3, event // 50, 1000, 4) as bidder, price(event) as price,
        ['mail', 'ads', 'social', 'direct'][1 + draw(event, 5, 4)] as channel, millis(event) as millis,
        letters(event, 6, 16) as extra from events where event % 50 > 3""",
}


def statements(rows: int, log: Path) -> dict[str, str]:
    """The query and the options that make each file."""
    # A word's rank is drawn from a logarithmic scale, which gives Zipf's law.
    words = ", ".join(f"vocabulary[pow({VOCABULARY}, fraction(range, {place}))::int]" for place in range(8))
    vocabulary = f"select list(letters(range, 0, 2 + draw(range, 1, 8)) order by range) from range({VOCABULARY})"
    files = {
        "words.txt": f"select concat_ws(' ', {words}) from range({rows}), ({vocabulary}) as known(vocabulary)",
        "clicks.parquet": f"from read_csv('{log}')",
        # Multiplying by an odd number, modulo a power of two, shuffles the keys and repeats none.
        "keys.parquet": f"select range * 2654435761 % (1::bigint << 40) as key, draw(range, 0, 1000) as value "
        f"from range({rows})",
        "hot-key.parquet": f"select 7::bigint as key, draw(range, 0, 1000) as value from range({rows})",
    }
    for part in range(NEXMARK_FILES):
        events = (
            f"select range as event from range({rows * part // NEXMARK_FILES}, {rows * (part + 1) // NEXMARK_FILES})"
        )
        files |= {f"{name}-{part}.csv": f"with events as ({events}) {query}" for name, query in NEXMARK.items()}
    return files


def folder(bench: Bench) -> Path:
    data = bench.inputs / f"datasets-v{VERSION}-{bench.rows}"
    # It comes last, so a run that was cut short leaves nothing that looks finished.
    finished = data / "finished"
    if not finished.exists():
        log = click_log.logs(bench.inputs, bench.rows)["clean"].path
        print(f"  Generating data of {bench.rows:,} rows in {data}", flush=True)
        data.mkdir(exist_ok=True)
        with duckdb.connect() as db:
            db.execute(f"set enable_progress_bar = false; {MACROS}")
            for name, query in statements(bench.rows, log).items():
                options = "(format csv, header false)" if name.endswith(".txt") else ""
                db.execute(f"copy ({query}) to ? {options}", [str(data / name)])
        finished.touch()
    return data
