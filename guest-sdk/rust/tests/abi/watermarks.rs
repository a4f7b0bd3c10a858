//! Watermark estimators.

use std::time::Duration;

use cofferdam_sdk::testing::Test;
use cofferdam_sdk::{
    DoFn, Function, ManualWatermark, MonotonicWatermark, OffsetRange, Output, Timestamp, Timestamped, Tracker,
    WallTimeWatermark, do_fn,
};

const SECOND: Duration = Duration::from_secs(1);

/// Declares a DoFn that takes one of its row's times each second, and runs `$step` on it unless it is null.
macro_rules! stepper {
    ($name:ident, $estimator:ty, |$time:ident, $tracker:ident, $side:ident| $step:expr) => {
        #[derive(Default)]
        struct $name;

        #[do_fn]
        impl DoFn for $name {
            fn initial_restriction(&self, _: Vec<Option<i64>>) -> OffsetRange {
                (0..).into()
            }

            #[unbounded]
            fn process(
                &mut self,
                times: Vec<Option<i64>>,
                $tracker: &mut Tracker<OffsetRange, $estimator>,
                _out: &mut Output<bool>,
                $side: &mut Output<Timestamped<bool>>,
            ) {
                if let Some($time) = $tracker.claim_next().and_then(|at| times[at as usize]) {
                    $step;
                }
                $tracker.defer_remainder(SECOND);
            }
        }
    };
}

fn at(seconds: i64) -> Timestamp {
    Timestamp::from_seconds(seconds)
}

stepper!(Manual, ManualWatermark, |time, tracker, _side| tracker.set_watermark(at(time)));
stepper!(Monotonic, MonotonicWatermark, |time, tracker, side| side
    .emit(Timestamped { value: true, timestamp: at(time) }));
stepper!(WallTime, WallTimeWatermark, |_time, tracker, _side| {});

/// The watermark after each step, each of which runs on a new instance.
fn watermarks<F: Function>() -> Vec<Option<i64>> {
    let times = vec![None, Some(5_i64), None, Some(3), Some(8)];
    let mut outcome = Test::of::<F>().clock(at(100)).process([times]).unwrap();
    let mut watermarks = vec![outcome.watermark()];
    for _ in 1..5 {
        outcome = outcome.then().advance_clock(SECOND).unwrap();
        watermarks.push(outcome.watermark());
    }
    assert_eq!(outcome.then().drain().unwrap().watermark(), Some(Timestamp::MAX));
    watermarks.into_iter().map(|watermark| watermark.map(Timestamp::seconds)).collect()
}

#[test]
fn a_watermark_travels_with_the_restriction_and_never_goes_back() {
    let expected = [None, Some(5), Some(5), Some(5), Some(8)];
    assert_eq!(watermarks::<Manual>(), expected);
    assert_eq!(watermarks::<Monotonic>(), expected);
    assert_eq!(watermarks::<WallTime>(), [100, 101, 102, 103, 104].map(Some));
}
