//! Says when the next attempt may start: by the rate, by what the service has asked for, and in a pause.
//!
//! In a pause only single attempts start, ever further apart. The first of those *probes* that is answered ends it.

use std::time::{Duration, Instant};

use crate::outage;

/// A timer wakes a little late. Starts may catch up by this much, or a high rate would never be reached.
const SLACK: Duration = Duration::from_millis(5);

pub struct Pace {
    interval: Option<Duration>,
    not_before: Instant,
    pause: Option<Pause>,
}

struct Pause {
    /// The number of the last attempt that started before it.
    last_attempt: u64,
    probes: u64,
    next_probe: Instant,
}

impl Pace {
    pub fn new(interval: Option<Duration>, now: Instant) -> Self {
        Self { interval, not_before: now, pause: None }
    }

    pub fn is_paused(&self) -> bool {
        self.pause.is_some()
    }

    pub fn next_start(&self) -> Instant {
        self.pause.as_ref().map_or(self.not_before, |pause| pause.next_probe.max(self.not_before))
    }

    pub fn started(&mut self, now: Instant) {
        if let Some(interval) = self.interval {
            self.not_before = self.not_before.max(now - SLACK) + interval;
        }
        if let Some(pause) = &mut self.pause {
            pause.probes += 1;
            pause.next_probe = now + outage::backoff(pause.probes);
        }
    }

    pub fn hold_until(&mut self, time: Instant) {
        self.not_before = self.not_before.max(time);
    }

    pub fn pause(&mut self, last_attempt: u64, now: Instant) {
        self.pause.get_or_insert_with(|| Pause { last_attempt, probes: 0, next_probe: now + outage::backoff(0) });
    }

    pub fn resume(&mut self) {
        self.pause = None;
    }

    pub fn answered(&mut self, attempt: u64) {
        self.pause.take_if(|pause| attempt > pause.last_attempt);
    }
}
