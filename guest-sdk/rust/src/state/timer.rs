use std::marker::PhantomData;
use std::time::Duration;

use crate::host::imports::state;
use crate::{Result, Timestamp, bail, now};

/// A [`Timer`] that fires when the watermark reaches its time.
pub type EventTimer<'a> = Timer<'a, EventTime>;

/// A [`Timer`] that fires when the clock of [`now`] reaches its time, or when its window expires if that is sooner.
pub type ProcessingTimer<'a> = Timer<'a, ProcessingTime>;

/// The domain of an [`EventTimer`].
pub enum EventTime {}

/// The domain of a [`ProcessingTimer`].
pub enum ProcessingTime {}

/// The clock that a timer goes by.
pub trait Domain {
    const NAME: &'static str;
}

impl Domain for EventTime {
    const NAME: &'static str = "event";
}

impl Domain for ProcessingTime {
    const NAME: &'static str = "processing";
}

/// A [timer](crate#state-and-timers) of the current key and window: an [`EventTimer`] or a [`ProcessingTimer`].
///
/// It fires once, by running the method that is marked `#[on_timer(NAME)]` with the parameter's name. Setting it
/// again before then moves it. The same parameter reaches any number of further timers, through
/// [`tagged`](Self::tagged).
pub struct Timer<'a, D> {
    item: u32,
    family: u32,
    tag: &'a str,
    output_time: Option<Timestamp>,
    /// What a delay in event time is counted from.
    event_time: Option<Timestamp>,
    domain: PhantomData<D>,
}

impl<D> Timer<'_, D> {
    /// Sets it to fire at `time`. If that has passed, it fires as soon as it can.
    pub fn set(&mut self, time: Timestamp) {
        state::set_timer(self.item, self.family, self.tag, time.micros(), self.output_time.map(Timestamp::micros));
    }

    /// Keeps it from firing, if it is set.
    pub fn clear(&mut self) {
        state::clear_timer(self.item, self.family, self.tag);
    }

    /// The timer with this tag, of at most 1 KiB, which is set and fires on its own. The plain timer's tag is `""`.
    #[must_use = "the timer is not set yet"]
    pub fn tagged<'t>(&'t mut self, tag: &'t str) -> Timer<'t, D> {
        Timer { tag, ..*self }
    }

    /// The same timer, to be set so that what its firing emits has this event time.
    #[must_use = "the timer is not set yet"]
    pub fn with_output_time(&mut self, time: Timestamp) -> Timer<'_, D> {
        Timer { output_time: Some(time), ..*self }
    }

    #[doc(hidden)]
    pub fn new(family: u32, item: usize, event_time: Option<Timestamp>) -> Self {
        Self { item: item as u32, family, tag: "", output_time: None, event_time, domain: PhantomData }
    }
}

impl EventTimer<'_> {
    /// Sets it to fire this long after the row's timestamp, or after the time of the event timer that is firing.
    /// It is an error if there is no such time.
    #[track_caller]
    pub fn set_after(&mut self, delay: Duration) -> Result<()> {
        let Some(time) = self.event_time else { bail!("there is no event time to count the timer's delay from") };
        self.set(time + delay);
        Ok(())
    }

    /// Sets it to fire when the window expires, just before its state is freed. So does any time beyond that.
    pub fn set_at_expiry(&mut self) {
        self.set(Timestamp::MAX);
    }
}

impl ProcessingTimer<'_> {
    /// Sets it to fire this long from [`now`].
    pub fn set_after(&mut self, delay: Duration) {
        self.set(now() + delay);
    }
}
