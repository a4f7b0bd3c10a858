//! The user code of Nexmark's queries 1, 2, 5, 7, 8 and 11.

use std::cmp::Ordering;

use cofferdam_sdk::{CombineFn, Result, Row, Timestamp};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Row, Serialize, Deserialize)]
pub struct Bid {
    auction: i64,
    bidder: i64,
    price: i64,
    millis: i64,
}

#[derive(Row)]
pub struct Offer {
    auction: i64,
    price: i64,
}

#[derive(Row)]
pub struct Event {
    millis: i64,
}

#[derive(Clone, Copy, Row, Serialize, Deserialize)]
pub struct Tally {
    auction: i64,
    bids: i64,
}

/// Converts a bid's price from dollars.
#[cofferdam_sdk::map]
pub fn in_euros(bid: Bid) -> Bid {
    Bid { price: bid.price * 908 / 1000, ..bid }
}

/// Keeps the bids on one auction in 123.
#[cofferdam_sdk::flat_map]
pub fn of_chosen_auctions(offer: Offer) -> Option<Offer> {
    (offer.auction % 123 == 0).then_some(offer)
}

/// When an event happened.
#[cofferdam_sdk::map]
pub fn event_time(event: Event) -> Timestamp {
    Timestamp::from_micros(event.millis * 1000)
}

/// Keeps `best` as all the items that tie for the highest score.
fn compete<T>(best: &mut Vec<T>, item: T, score: impl Fn(&T) -> i64) {
    match best.first().map(|leader| score(&item).cmp(&score(leader))) {
        Some(Ordering::Less) => return,
        Some(Ordering::Greater) => best.clear(),
        Some(Ordering::Equal) | None => {}
    }
    best.push(item);
}

macro_rules! leaders {
    ($(#[$doc:meta])* $name:ident, $item:ty, $score:ident) => {
        #[derive(Default)]
        pub struct $name;

        $(#[$doc])*
        #[cofferdam_sdk::combine_fn]
        impl CombineFn for $name {
            type Input<'a> = $item;
            type Accumulator = Vec<$item>;
            type Output = Vec<$item>;

            fn create(&self) -> Vec<$item> {
                Vec::new()
            }

            fn add_input(&self, best: &mut Vec<$item>, item: $item) -> Result<()> {
                compete(best, item, |item| item.$score);
                Ok(())
            }

            fn merge(&self, best: &mut Vec<$item>, others: Vec<$item>) -> Result<()> {
                others.into_iter().try_for_each(|item| self.add_input(best, item))
            }

            fn extract(&self, best: Vec<$item>) -> Result<Vec<$item>> {
                Ok(best)
            }
        }
    };
}

leaders!(
    /// The auctions that have the most bids.
    Hottest, Tally, bids
);

leaders!(
    /// The bids that have the highest price.
    HighestBids, Bid, price
);
