"""The clicks job in DuckDB SQL, with no user code at all. usage: IN.csv OUT_DIR THREADS"""

import sys

import duckdb

source, out, threads = sys.argv[1:]
db = duckdb.connect(config={"threads": int(threads), "preserve_insertion_order": False})
db.execute("create table clicks as from read_csv(?)", [source])
db.execute("copy (from clicks where url[1] <> '/') to ? (format json)", [f"{out}/dead.json"])
db.execute(
    """copy (
      with marked as (
        select *, coalesce(ts - lag(ts) over (partition by "user" order by ts) >= 1800, false)::int as fresh
        from (select ts, "user", split_part(url, '/', 2) as section, bytes from clicks where url[1] = '/')),
      numbered as (select *, sum(fresh) over (partition by "user" order by ts) as visit from marked)
      select "user", min(ts) as window_start, max(ts) + 1800 as window_end, count(*) as clicks,
             sum(bytes)::bigint as bytes, count(distinct section) as sections
      from numbered group by "user", visit) to ? (format json)""",
    [f"{out}/visits.json"],
)
