copy (
  select id, name, epoch_ms(slice * 10000) as window_start
  from (select id, name, millis // 10000 as slice from people('$in/people-*.csv'))
  semi join (select seller as id, millis // 10000 as slice from auctions('$in/auctions-*.csv')) using (id, slice)
) to '$out/result.csv';
