use crate::{Error, Row, Timestamp};

/// The timer that is firing, which an `#[on_timer(…)]` method may take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Firing<'a> {
    /// What was given to [`tagged`](crate::Timer::tagged), or else `""`.
    pub tag: &'a str,
    /// The time that it was set to, in its own domain. An event timer's is at most its window's expiry, which for the
    /// global window is no time at all.
    pub time: Option<Timestamp>,
}

/// A row of the `timers` part.
#[doc(hidden)]
#[derive(Row)]
pub struct TimerRow<'a> {
    pub family: i32,
    pub tag: &'a str,
    pub time: Option<Timestamp>,
}

impl<'a> TimerRow<'a> {
    pub fn firing(&self) -> Firing<'a> {
        Firing { tag: self.tag, time: self.time }
    }

    pub fn unknown_family(&self) -> Error {
        Error::new(format!("the function has no timer family {}", self.family))
    }
}
