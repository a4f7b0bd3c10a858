-- Counting in slices of two seconds first is quicker than copying each bid into its five windows.
copy (
  with slices as (select auction, millis // 2000 as slice, count(*) as bids from bids('$in/bids-*.csv') group by all),
  tallies as (
    select auction, (slice - back) * 2000 as start, sum(bids)::bigint as bids
    from slices, range(5) as windows(back) group by all)
  select auction, bids, epoch_ms(start) as window_start from tallies
  qualify bids = max(bids) over (partition by start)) to '$out/result.csv';
