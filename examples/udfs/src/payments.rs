//! A stateful DoFn, with a timer that frees its state.

use std::time::Duration;

use cofferdam_sdk::{DoFn, EventTimer, Output, Result, Row, ValueState};
use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Row)]
struct Payment<'a> {
    id: &'a str,
    user: &'a str,
    amount: f64,
}

#[derive(Deserialize)]
pub struct Args {
    ttl_seconds: u64,
}

pub struct Deduplicate {
    ttl: Duration,
}

/// Passes the first row of each key, and drops its repeats until `ttl_seconds` of event time have gone by.
#[cofferdam_sdk::do_fn]
impl DoFn for Deduplicate {
    fn setup(args: Args) -> Result<Self> {
        Ok(Self { ttl: Duration::from_secs(args.ttl_seconds) })
    }

    fn process(
        &mut self,
        payment: Payment<'_>,
        seen: &mut ValueState<()>,
        expiry: &mut EventTimer,
        out: &mut Output<Payment<'_>>,
    ) -> Result<()> {
        if seen.get().is_some() {
            cofferdam_sdk::count("duplicates", 1);
            return Ok(());
        }
        seen.set(());
        out.emit(payment);
        expiry.set_after(self.ttl)
    }

    #[on_timer(expiry)]
    fn forget(&mut self, seen: &mut ValueState<()>) {
        seen.clear();
    }
}

#[cfg(test)]
mod tests {
    use cofferdam_sdk::Timestamp;
    use cofferdam_sdk::testing::{Outcome, Test};

    use super::*;

    /// Sends a payment for each id, at so many seconds.
    fn send<const N: usize>(test: Test, payments: [(&str, i64); N]) -> Outcome {
        let test =
            test.keys(payments.map(|(id, _)| id)).timestamps(payments.map(|(_, at)| Timestamp::from_seconds(at)));
        test.process(payments.map(|(id, _)| Payment { id, user: "ann", amount: 9.5 })).unwrap()
    }

    fn ids(outcome: &Outcome) -> Vec<&str> {
        outcome.output::<Payment>().iter().map(|payment| payment.id).collect()
    }

    #[test]
    fn a_repeat_is_dropped_until_its_key_is_forgotten() {
        let first = send(Test::of::<Deduplicate>().arg("ttl_seconds", 60), [("a", 0), ("b", 30), ("a", 50)]);
        assert_eq!((ids(&first), first.counter("duplicates")), (vec!["a", "b"], 1));

        let waited = first.then().advance_watermark(Timestamp::from_seconds(61)).unwrap();
        let second = send(waited.then(), [("a", 70), ("b", 70)]);
        assert_eq!((ids(&second), second.counter("duplicates")), (vec!["a"], 1));
    }

    #[test]
    fn a_row_with_no_time_fails_and_is_not_remembered() {
        let payment = Payment { id: "a", user: "ann", amount: 9.5 };
        let failed = Test::of::<Deduplicate>().arg("ttl_seconds", 60).keys(["a"]).process([payment]).unwrap();
        assert_eq!(failed.errors()[0].message, "there is no event time to count the timer's delay from");
        assert_eq!(ids(&send(failed.then(), [("a", 0)])), ["a"]);
    }
}
