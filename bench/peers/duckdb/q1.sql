copy (select auction, bidder, price * 908 // 1000 as price, millis from bids('$in/bids-*.csv')) to '$out/result.csv';
