-- With its columns given, a reader need not sample its files.
create macro bids(files) as table from read_csv(files, header = true, auto_detect = false, columns = {
  auction: bigint, bidder: bigint, price: bigint, channel: varchar, millis: bigint, extra: varchar});
create macro auctions(files) as table from read_csv(files, header = true, auto_detect = false, columns = {
  id: bigint, item: varchar, reserve: bigint, seller: bigint, category: bigint, millis: bigint, extra: varchar});
create macro people(files) as table from read_csv(files, header = true, auto_detect = false, columns = {
  id: bigint, name: varchar, email: varchar, city: varchar, millis: bigint, extra: varchar});
