//! The steps by which a test of a stateful or a splittable DoFn goes on, after [`Outcome::then`].

use std::time::Duration;

use super::{Outcome, Test};
use crate::{Result, Timestamp};

impl Test {
    /// Moves the watermark on to `time`, and fires the event timers that it reaches.
    ///
    /// A window expires when the watermark reaches its end. [`Timestamp::MAX`] ends the input, and the global window.
    pub fn advance_watermark(mut self, time: Timestamp) -> Result<Outcome> {
        self.watermark = self.watermark.max(time);
        self.run(|_, _| Ok(()))
    }

    /// Moves the clock on, fires the processing timers that it reaches, and resumes each restriction whose delay is
    /// then over.
    pub fn advance_clock(mut self, by: Duration) -> Result<Outcome> {
        self.host.clock = self.host.clock.map(|clock| clock + by);
        self.run(|session, backlog| backlog.resume(session))
    }

    /// Ends the job as a drain does: truncates each restriction, runs what is left of it, and expires every window.
    pub fn drain(mut self) -> Result<Outcome> {
        self.watermark = Timestamp::MAX;
        self.run(|session, backlog| backlog.drain(session))
    }
}
