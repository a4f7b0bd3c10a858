copy (
  with marked as (
    select bidder, millis,
           coalesce(millis - lag(millis) over (partition by bidder order by millis) >= 10000, false)::int as fresh
    from bids('$in/bids-*.csv')),
  numbered as (select *, sum(fresh) over (partition by bidder order by millis) as session from marked)
  select bidder, count(*) as bids, epoch_ms(min(millis)) as window_start, epoch_ms(max(millis) + 10000) as window_end
  from numbered group by bidder, session) to '$out/result.csv';
