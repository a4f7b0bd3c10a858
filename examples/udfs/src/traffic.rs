//! A filter, and a DoFn with an argument, a second output and a counter.

use cofferdam_sdk::{DoFn, Output, Result, Row};
use serde::Deserialize;

#[derive(Row)]
pub struct Visitor<'a> {
    user: &'a str,
}

/// Keeps the rows whose user does not start with "bot".
#[cofferdam_sdk::filter]
pub fn is_human(visitor: Visitor<'_>) -> bool {
    !visitor.user.starts_with("bot")
}

#[derive(Clone, Copy, Debug, PartialEq, Row)]
struct Transfer<'a> {
    user: &'a str,
    bytes: i64,
}

#[derive(Deserialize)]
pub struct Args {
    limit: i64,
}

pub struct FlagLarge {
    limit: i64,
}

/// Sends the rows whose bytes are over `limit` to the output `large`.
#[cofferdam_sdk::do_fn]
impl DoFn for FlagLarge {
    fn setup(args: Args) -> Result<Self> {
        Ok(Self { limit: args.limit })
    }

    fn process(&mut self, transfer: Transfer<'_>, out: &mut Output<Transfer<'_>>, large: &mut Output<Transfer<'_>>) {
        if transfer.bytes > self.limit {
            cofferdam_sdk::count("large_rows", 1);
            large.emit(transfer);
        } else {
            out.emit(transfer);
        }
    }
}

#[cfg(test)]
mod tests {
    use cofferdam_sdk::testing::Test;

    use super::*;

    #[test]
    fn only_a_leading_bot_makes_a_bot() {
        assert_eq!(["bot7", "abbot", ""].map(|user| is_human(Visitor { user })), [false, true, true]);
    }

    #[test]
    fn a_row_at_the_limit_is_not_large() {
        let rows = [99, 100, 101].map(|bytes| Transfer { user: "ann", bytes });
        let outcome = Test::of::<FlagLarge>().arg("limit", 100).process(rows).unwrap();
        assert_eq!(outcome.output::<Transfer>(), rows[..2]);
        assert_eq!(outcome.tagged::<Transfer>("large"), rows[2..]);
        assert_eq!(outcome.counter("large_rows"), 1);
    }
}
