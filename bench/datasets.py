"""The inputs of the comparison, other than the click log. DuckDB writes each once, the same on any machine."""

from pathlib import Path

import duckdb

import click_log
from harness import Bench

# Part of the cache's name. Raise it when the data changes.
VERSION = 2
VOCABULARY = 100_000
# Flink reads a text file on one thread, so every engine gets Nexmark's events in several.
NEXMARK_FILES = 4
EVENTS_PER_MILLI = 10
# A record of the request log is many times the size of a click, so there are fewer.
ROWS_PER_REQUEST = 5
# Writes each row's one value as a line, just as it is.
LINES = "(format csv, header false, quote '')"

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

# A service's log, with nested objects, a list, escapes, text that is not ASCII, and fields that records may lack.
REQUESTS = f"""select strftime(make_timestamp({click_log.START * 1_000_000} + range * 7000 + draw(range, 0, 7000)),
      '%Y-%m-%dT%H:%M:%S.%gZ') as time,
    if(draw(range, 1, 50) = 0, 'error', if(draw(range, 1, 10) = 0, 'warn', 'info')) as level,
    ['checkout', 'search', 'accounts', 'catalog', 'media'][1 + draw(range, 2, 5)] as service,
    concat(service, '-', letters(draw(range, 3, 12), 3, 10)) as host,
    md5(range::varchar)::uuid as request_id,
    {{method: ['GET', 'GET', 'GET', 'POST', 'PUT'][1 + draw(range, 4, 5)],
      path: concat('/api/v2/', service, '/', pow(100000, fraction(range, 5))::int),
      status: case level when 'error' then 500 when 'warn' then 404 else 200 end,
      bytes: pow(10, 2 + 3 * fraction(range, 6))::int}} as http,
    round(pow(10, 3 * fraction(range, 7)), 3) as duration_ms,
    {{ip: concat_ws('.', 10, draw(range, 8, 16), draw(range, 9, 256), draw(range, 10, 256)),
      city: ['Oslo', 'São Paulo', 'Zürich', 'Lagos', '東京', 'Austin', 'Pune', 'Leeds'][1 + draw(range, 11, 8)],
      agent: concat('Mozilla/5.0 (X11; Linux x86_64) Chrome/', 100 + draw(range, 12, 40), '.0.0.0')}} as client,
    if(draw(range, 13, 4) > 0, draw(range, 14, 1000000), null) as user_id,
    draw(range, 15, 3) = 0 as cached,
    ['canary', 'mobile', 'retry'][:draw(range, 16, 4)] as tags,
    concat('handled "', http['method'], ' ', http['path'], '" in ', duration_ms::int, ' ms') as message,
    if(level = 'error', concat('upstream timed out', chr(10), chr(9), 'at ', letters(range, 17, 12)), null) as error"""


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
        # The patch drops the fields that are null.
        "requests.jsonl": f"select json_merge_patch('{{}}', to_json(request)) "
        f"from ({REQUESTS} from range({rows // ROWS_PER_REQUEST})) as request",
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
                options = LINES if name.endswith((".txt", ".jsonl")) else ""
                db.execute(f"copy ({query}) to ? {options}", [str(data / name)])
        finished.touch()
    return data
