//! A splittable DoFn that need not end, with a restriction of its own.

use std::time::Duration;

use cofferdam_sdk::{
    DoFn, MonotonicWatermark, OffsetRange, Output, Restriction, Result, Row, Timestamp, Timestamped, Tracker, now,
};
use serde::{Deserialize, Serialize};

/// Any row will do, since no column is read.
#[derive(Row)]
struct Impulse {}

#[derive(Debug, PartialEq, Row)]
struct Tick {
    tick: i64,
}

/// The ticks that are still to come.
#[derive(Serialize, Deserialize)]
struct Schedule {
    /// The time of tick 0.
    start: Timestamp,
    ticks: OffsetRange,
}

impl Restriction for Schedule {
    type Position = i64;

    fn claim(&mut self, tick: i64) -> Result<bool> {
        self.ticks.claim(tick)
    }

    fn is_done(&self) -> bool {
        self.ticks.is_done()
    }
}

#[derive(Deserialize)]
pub struct Ticks {
    interval_ms: u64,
    count: Option<i64>,
}

/// Gives a tick every `interval_ms` from now on: `count` of them, or else until the job is drained.
#[cofferdam_sdk::do_fn]
impl DoFn for Ticks {
    fn setup(args: Self) -> Result<Self> {
        Ok(args)
    }

    fn initial_restriction(&self, _: Impulse) -> Schedule {
        Schedule { start: now(), ticks: (0..self.count.unwrap_or(OffsetRange::OPEN_END)).into() }
    }

    #[unbounded]
    fn process(
        &mut self,
        _: Impulse,
        tracker: &mut Tracker<Schedule, MonotonicWatermark>,
        out: &mut Output<Timestamped<Tick>>,
    ) {
        let now = now();
        loop {
            let Schedule { start, ticks: OffsetRange { start: tick, .. } } = *tracker.restriction();
            let timestamp = start + Duration::from_millis(self.interval_ms.saturating_mul(tick.unsigned_abs()));
            if timestamp > now {
                return tracker.defer_remainder(timestamp.saturating_duration_since(now));
            }
            if !tracker.try_claim(tick) {
                return;
            }
            out.emit(Timestamped { value: Tick { tick }, timestamp });
        }
    }
}

#[cfg(test)]
mod tests {
    use cofferdam_sdk::testing::{Outcome, Test};

    use super::*;

    fn every_two_seconds() -> Test {
        Test::of::<Ticks>().arg("interval_ms", 2000).clock(Timestamp::from_seconds(100))
    }

    fn ticks(outcome: &Outcome) -> Vec<(i64, i64)> {
        let seconds = outcome.timestamps("").into_iter().flatten().map(Timestamp::seconds);
        outcome.output::<Tick>().into_iter().map(|row| row.tick).zip(seconds).collect()
    }

    #[test]
    fn ticks_follow_the_clock_and_the_watermark_follows_them() {
        let started = every_two_seconds().process([Impulse {}]).unwrap();
        assert_eq!(ticks(&started), [(0, 100)]);
        let early = started.then().advance_clock(Duration::from_secs(1)).unwrap();
        assert_eq!(ticks(&early), []);
        let behind = early.then().advance_clock(Duration::from_secs(4)).unwrap();
        assert_eq!(ticks(&behind), [(1, 102), (2, 104)]);
        assert_eq!(behind.watermark(), Some(Timestamp::from_seconds(104)));
        let drained = behind.then().drain().unwrap();
        assert_eq!((ticks(&drained), drained.deferred()), (vec![], 0));
    }

    #[test]
    fn it_ends_with_its_last_tick() {
        let started = every_two_seconds().arg("count", 2).process([Impulse {}]).unwrap();
        let ended = started.then().advance_clock(Duration::from_secs(2)).unwrap();
        assert_eq!((ticks(&ended), ended.deferred()), (vec![(1, 102)], 0));
    }
}
