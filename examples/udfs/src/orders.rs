//! A map with a side input, and a partition whose argument is checked before the job starts.

use std::collections::HashMap;

use cofferdam_sdk::{Error, Result, Row};
use serde::Deserialize;

#[derive(Row)]
pub struct Order<'a> {
    order: &'a str,
    currency: &'a str,
    amount: f64,
}

#[derive(Debug, PartialEq, Row)]
pub struct Converted<'a> {
    order: &'a str,
    euros: f64,
}

/// Converts an order's amount to euros, at its currency's rate in the side input `rates`.
#[cofferdam_sdk::map]
pub fn to_euros<'a>(order: Order<'a>, #[side_input(dict)] rates: &HashMap<String, f64>) -> Result<Converted<'a>> {
    let Some(rate) = rates.get(order.currency) else {
        return Err(Error::new(format!("there is no rate for {}", order.currency)).with_class("UnknownCurrency"));
    };
    Ok(Converted { order: order.order, euros: order.amount * rate })
}

#[derive(Row)]
pub struct Amount {
    amount: f64,
}

#[derive(Deserialize)]
pub struct Args {
    bounds: Rising,
}

#[derive(Deserialize)]
#[serde(try_from = "Vec<f64>")]
struct Rising(Vec<f64>);

impl TryFrom<Vec<f64>> for Rising {
    type Error = &'static str;

    fn try_from(numbers: Vec<f64>) -> Result<Self, Self::Error> {
        if numbers.is_sorted_by(|a, b| a < b) { Ok(Self(numbers)) } else { Err("each must be above the one before") }
    }
}

/// Picks the output whose index is the number of `bounds` that the amount has reached.
#[cofferdam_sdk::partition]
pub fn by_size(Amount { amount }: Amount, args: &Args) -> usize {
    args.bounds.0.partition_point(|bound| *bound <= amount)
}

#[cfg(test)]
mod tests {
    use cofferdam_sdk::testing::Test;

    use super::*;

    #[test]
    fn an_order_needs_a_rate_for_its_currency() {
        let orders = [("a", "USD"), ("b", "XXX")].map(|(order, currency)| Order { order, currency, amount: 10.0 });
        let test = Test::of::<to_euros>().side_input("rates", [("USD", 0.75), ("GBP", 1.25)]);
        let outcome = test.process(orders).unwrap();
        assert_eq!(outcome.output::<Converted>(), [Converted { order: "a", euros: 7.5 }]);
        let error = &outcome.errors()[0];
        assert_eq!((&*error.message, error.class.as_deref()), ("there is no rate for XXX", Some("UnknownCurrency")));
    }

    #[test]
    fn an_amount_at_a_bound_belongs_above_it() {
        let amounts = [9.5, 10.0, 99.0, 100.0, 1e9].map(|amount| Amount { amount });
        let outcome = Test::of::<by_size>().arg("bounds", [10, 100]).process(amounts).unwrap();
        assert_eq!(outcome.output::<i64>(), [0, 1, 1, 2, 2]);
    }

    #[test]
    fn the_bounds_must_rise() {
        let error = Test::of::<by_size>().arg("bounds", [100, 10]).process([Amount { amount: 1.0 }]).unwrap_err();
        assert_eq!(error.message(), "bad argument `bounds`: each must be above the one before");
    }
}
