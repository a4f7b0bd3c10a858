//! Event time and windows, as pure functions on microseconds since the epoch.

mod firing;
mod life;
mod pane;
mod trigger;

use std::fmt;

pub use firing::{Firing, PaneTime};
pub use life::TriggeredWindow;
pub use pane::{Pane, Timing};
pub use trigger::{Moment, Trigger, TriggerState};

use crate::base::time::{DAY, format_timestamp};
use crate::base::units::format_micros;

/// The time of a row that has none, and the watermark before anything is known.
pub const NO_TIME: i64 = i64::MIN;
/// The watermark once all input has been read.
pub const END_OF_TIME: i64 = i64::MAX;

/// The times from `start` up to, but not including, `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Window {
    pub start: i64,
    pub end: i64,
}

impl Window {
    /// It ends a day early, so that what is timed at its end still comes before [`END_OF_TIME`].
    pub const GLOBAL: Window = Window { start: NO_TIME, end: END_OF_TIME - DAY };

    /// Event times lie within this of the epoch, about 146,000 years, so window arithmetic cannot overflow.
    pub const REAL_TIMES: i64 = (1 << 62) - 1;

    #[inline]
    pub fn is_real_time(micros: i64) -> bool {
        micros.unsigned_abs() <= Self::REAL_TIMES as u64
    }

    /// Sorts windows so that those which see the same side input are together.
    #[inline]
    pub fn by_end(self) -> (i64, i64) {
        (self.end, self.start)
    }

    /// The time of a row that was grouped in this window.
    #[inline]
    pub fn last_instant(self) -> i64 {
        self.end - 1
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Window::GLOBAL => f.write_str("the global window"),
            Window { start, end } => write!(f, "the window [{}, {})", format_timestamp(start), format_timestamp(end)),
        }
    }
}

/// How a collection's rows are put in windows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Windowing {
    Global,
    /// Fixed windows are those whose period is their size.
    Sliding {
        size: i64,
        period: i64,
        offset: i64,
    },
    /// Each row opens a window of `gap`, and a grouping merges those that overlap.
    Sessions {
        gap: i64,
    },
    /// Sessions that a grouping has merged. They stay as they are.
    MergedSessions {
        gap: i64,
    },
    /// Those that a sandboxed function picks. The number tells one function and its arguments from another.
    Custom(u64),
}

impl Windowing {
    #[inline]
    pub fn merges(self) -> bool {
        matches!(self, Windowing::Sessions { .. })
    }

    pub fn after_grouping(self) -> Windowing {
        match self {
            Windowing::Sessions { gap } => Windowing::MergedSessions { gap },
            other => other,
        }
    }

    /// For rows that are put in windows afresh.
    pub fn before_grouping(self) -> Windowing {
        match self {
            Windowing::MergedSessions { gap } => Windowing::Sessions { gap },
            other => other,
        }
    }

    /// The window of a side input that a row in `main` sees: the earliest that holds its last instant. Between sparse
    /// windows there is none.
    #[inline]
    pub fn side_window(self, main: Window) -> Window {
        match self {
            Windowing::Custom(_) => main,
            _ => self.assign(main.last_instant()).next().unwrap_or(Window { start: NO_TIME, end: NO_TIME }),
        }
    }

    /// The windows of a row at `time`, earliest first. Only its function knows a custom window.
    #[inline]
    pub fn assign(self, time: i64) -> impl Iterator<Item = Window> {
        let (first, size, period, count) = match self {
            Windowing::Global => (Window::GLOBAL, 0, 0, 1),
            Windowing::Custom(_) => (Window::GLOBAL, 0, 0, 0),
            Windowing::Sessions { gap } | Windowing::MergedSessions { gap } => {
                (Window { start: time, end: time + gap }, gap, 0, 1)
            }
            Windowing::Sliding { size, period, offset } => {
                let into_last = (time - offset).rem_euclid(period);
                let count = (size - into_last + period - 1) / period;
                let start = time - into_last - (count - 1) * period;
                (Window { start, end: start + size }, size, period, count)
            }
        };
        (0..count).map(move |index| match index {
            0 => first,
            _ => Window { start: first.start + index * period, end: first.start + index * period + size },
        })
    }
}

impl fmt::Display for Windowing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Windowing::Global => f.write_str("the global window"),
            Windowing::Custom(function) => write!(f, "custom windows (#{:04x})", function as u16),
            Windowing::Sessions { gap } => write!(f, "sessions with a gap of {}", format_micros(gap)),
            Windowing::MergedSessions { gap } => write!(f, "merged sessions with a gap of {}", format_micros(gap)),
            Windowing::Sliding { size, period, offset } => {
                if size == period {
                    write!(f, "fixed windows of {}", format_micros(size))?;
                } else {
                    write!(f, "sliding windows of {} every {}", format_micros(size), format_micros(period))?;
                }
                if offset == 0 { Ok(()) } else { write!(f, ", offset by {}", format_micros(offset)) }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bounds(size: i64, period: i64, offset: i64, time: i64) -> Vec<(i64, i64)> {
        Windowing::Sliding { size, period, offset }.assign(time).map(|window| (window.start, window.end)).collect()
    }

    #[test]
    fn windows_use_floor_modulo() {
        assert_eq!(bounds(10, 5, 2, -7), [(-13, -3), (-8, 2)]);
        assert_eq!(bounds(24, 24, -8, 0), [(-8, 16)]);
    }

    #[test]
    fn a_time_between_sparse_windows_has_none() {
        assert_eq!(bounds(2, 10, 0, 1), [(0, 2)]);
        assert_eq!(bounds(2, 10, 0, 2), []);
    }
}
