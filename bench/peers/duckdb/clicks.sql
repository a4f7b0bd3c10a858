create table clicks as from read_csv('$in', header = true, auto_detect = false,
  columns = {ts: bigint, "user": varchar, url: varchar, bytes: bigint});
copy (from clicks where not starts_with(url, '/')) to '$out/dead.json';
copy (
  with marked as (
    select *, coalesce(ts - lag(ts) over (partition by "user" order by ts) >= 1800, false)::int as fresh
    from (select ts, "user", split_part(url, '/', 2) as section, bytes from clicks where starts_with(url, '/'))),
  numbered as (select *, sum(fresh) over (partition by "user" order by ts) as visit from marked)
  select "user", min(ts) as window_start, max(ts) + 1800 as window_end, count(*) as clicks,
         sum(bytes)::bigint as bytes, count(distinct section) as sections
  from numbered group by "user", visit) to '$out/visits.json';
