"""Writes a click log shaped like click_log.py's, but far sooner. usage: OUT.csv ROWS SEED

Logs of one size and different seeds share no user.
"""

import sys

import duckdb

from click_log import DAY, GAP, SECTIONS, SOURCES, START

out, rows, seed = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
users = max(1, rows // 50)
db = duckdb.connect()
db.execute("set enable_progress_bar = false")
# A hash, unlike random(), gives the same log on any number of threads.
db.execute(f"create macro draw(id, purpose, below) as (hash({seed << 48} + id::bigint * 16 + purpose) % below)::bigint")
db.execute(
    f"""copy (
      with visits as (
        select range as visit, 1 + draw(visit, 0, 19) as length from range({rows // 9 + 1000})),
      steps as (
        select visit, unnest(range(after - length, least(after, {rows}))) as id
        from (select *, (sum(length) over (order by visit))::bigint as after from visits)),
      clicks as (
        select id, visit, {START} + draw(visit, 1, {7 * DAY})
          + (sum(if(draw(id, 2, 500) = 0, {GAP}, draw(id, 3, 300))) over (partition by visit order by id))::bigint as ts
        from steps)
      select ts, concat('u', {(seed - 1) * users} + draw(visit, 4, {users})) as "user",
             concat(if(draw(id, 5, 100) = 0, '', '/'), {SECTIONS}[1 + draw(id, 6, {len(SECTIONS)})],
                    '/item/', draw(id, 7, 100000), '?utm=', {SOURCES}[1 + draw(id, 8, {len(SOURCES)})]) as url,
             draw(id, 9, 100000) as bytes
      from clicks order by ts + draw(id, 10, 60), id) to ? (format csv, header)""",
    [out],
)
