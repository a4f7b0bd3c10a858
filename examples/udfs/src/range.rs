//! A splittable DoFn that ends.

use std::num::NonZeroU64;

use cofferdam_sdk::{DoFn, OffsetRange, Output, Result, Row, Tracker};
use serde::Deserialize;

#[derive(Row)]
struct Span {
    start: i64,
    stop: i64,
}

#[derive(Debug, PartialEq, Row)]
struct Number {
    n: i64,
}

#[derive(Deserialize)]
pub struct Args {
    split_size: Option<NonZeroU64>,
}

pub struct GenerateRange {
    split_size: u64,
}

/// Gives each number from `start` up to `stop`, in parts of `split_size` that run in parallel.
#[cofferdam_sdk::do_fn]
impl DoFn for GenerateRange {
    fn setup(args: Args) -> Result<Self> {
        Ok(Self { split_size: args.split_size.map_or(100_000, NonZeroU64::get) })
    }

    fn initial_restriction(&self, span: Span) -> OffsetRange {
        (span.start..span.stop).into()
    }

    fn split(&self, _: Span, range: OffsetRange) -> impl Iterator<Item = OffsetRange> {
        range.chunks(self.split_size)
    }

    fn process(&mut self, _: Span, tracker: &mut Tracker<OffsetRange>, out: &mut Output<Number>) {
        while let Some(n) = tracker.claim_next() {
            out.emit(Number { n });
        }
    }
}

#[cfg(test)]
mod tests {
    use cofferdam_sdk::testing::Test;

    use super::*;

    #[test]
    fn each_number_comes_once_however_the_work_is_cut() {
        let expected = Vec::from_iter((-3..20).map(|n| Number { n }));
        for (split_size, claims) in [(1, 1), (5, 2), (7, 100), (100, 3)] {
            let spans = [Span { start: -3, stop: 20 }, Span { start: 9, stop: 2 }];
            let test = Test::of::<GenerateRange>().arg("split_size", split_size).claims(claims);
            assert_eq!(test.process(spans).unwrap().output::<Number>(), expected);
        }
    }

    #[test]
    fn a_split_size_of_zero_stops_the_job() {
        let error = Test::of::<GenerateRange>().arg("split_size", 0).process([Span { start: 0, stop: 1 }]).unwrap_err();
        assert_eq!(error.message(), "bad argument `split_size`: invalid value: integer `0`, expected a nonzero u64");
    }
}
