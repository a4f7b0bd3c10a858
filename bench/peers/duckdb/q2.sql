copy (select auction, price from bids('$in/bids-*.csv') where auction % 123 = 0) to '$out/result.csv';
