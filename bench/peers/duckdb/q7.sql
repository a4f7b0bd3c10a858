copy (
  with seen as materialized (select auction, bidder, price, millis from bids('$in/bids-*.csv')),
  highest as (select millis // 10000 as slice, max(price) as price from seen group by all)
  select seen.* from seen join highest on seen.price = highest.price and millis // 10000 = slice) to '$out/result.csv';
