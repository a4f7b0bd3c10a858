use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::Duration;

use super::{Date, ParseError, all_digits, date, digits};

pub(super) const MICROS_PER_SECOND: i64 = 1_000_000;
const SECONDS_PER_DAY: i64 = 86_400;

/// An instant, to the microsecond. As text and in arguments it is RFC 3339: `2026-01-31T12:00:00Z`.
///
/// Arithmetic saturates at the ends of the range, some 292,000 years either side of 1970.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(i64);

impl Timestamp {
    /// The earliest instant.
    pub const MIN: Self = Self(i64::MIN);

    /// The latest instant. As a watermark, it is the end of the input.
    pub const MAX: Self = Self(i64::MAX);

    /// The instant this many microseconds after the Unix epoch.
    pub const fn from_micros(micros: i64) -> Self {
        Self(micros)
    }

    /// The instant this many seconds after the Unix epoch.
    pub const fn from_seconds(seconds: i64) -> Self {
        Self(seconds.saturating_mul(MICROS_PER_SECOND))
    }

    /// Microseconds since the Unix epoch.
    pub const fn micros(self) -> i64 {
        self.0
    }

    /// Whole seconds since the Unix epoch, rounded down.
    pub const fn seconds(self) -> i64 {
        self.0.div_euclid(MICROS_PER_SECOND)
    }

    /// Microseconds since the last whole second.
    pub const fn subsec_micros(self) -> u32 {
        self.0.rem_euclid(MICROS_PER_SECOND) as u32
    }

    /// How long after `earlier` this is, or zero if it is not after.
    pub fn saturating_duration_since(self, earlier: Self) -> Duration {
        Duration::from_micros(self.max(earlier).0.abs_diff(earlier.0))
    }

    /// The day in UTC.
    pub const fn date(self) -> Date {
        Date::from_days(self.seconds().div_euclid(SECONDS_PER_DAY) as i32)
    }
}

impl From<Date> for Timestamp {
    /// The day's first instant in UTC.
    fn from(date: Date) -> Self {
        Self::from_seconds(i64::from(date.days()) * SECONDS_PER_DAY)
    }
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add_unsigned(duration.as_micros().try_into().unwrap_or(u64::MAX)))
    }
}

impl Sub<Duration> for Timestamp {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub_unsigned(duration.as_micros().try_into().unwrap_or(u64::MAX)))
    }
}

impl FromStr for Timestamp {
    type Err = ParseError;

    /// Parses RFC 3339. Digits beyond the microsecond are dropped.
    fn from_str(text: &str) -> Result<Self, ParseError> {
        parse(text).ok_or_else(|| ParseError::new(text, "a timestamp such as 2026-01-31T12:00:00Z"))
    }
}

fn parse(text: &str) -> Option<Timestamp> {
    let (day, rest) = text.split_once(['T', 't', ' '])?;
    let (time, zone) = rest.split_at(rest.find(['Z', 'z', '+', '-'])?);
    let zone_seconds = match zone.split_at(1) {
        ("+", offset) => hours_and_minutes(offset)?,
        ("-", offset) => -hours_and_minutes(offset)?,
        (_, "") => 0,
        _ => return None,
    };
    let (time, fraction) = time.split_once('.').unwrap_or((time, "0"));
    let (time, second) = time.rsplit_once(':')?;
    let second = digits::<i64>(second, 2).filter(|second| *second <= 60)?;
    if fraction.is_empty() || !all_digits(fraction) {
        return None;
    }
    let micros = fraction.bytes().chain([b'0'; 6]).take(6).fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0'));
    let midnight = i64::from(date::parse(day)?.days()) * SECONDS_PER_DAY;
    Some(Timestamp((midnight + hours_and_minutes(time)? + second - zone_seconds) * MICROS_PER_SECOND + micros))
}

/// Parses `HH:MM` into seconds.
fn hours_and_minutes(text: &str) -> Option<i64> {
    let (hours, minutes) = text.split_once(':')?;
    let (hours, minutes): (i64, i64) = (digits(hours, 2)?, digits(minutes, 2)?);
    (hours < 24 && minutes < 60).then_some(hours * 3600 + minutes * 60)
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let second = self.seconds().rem_euclid(SECONDS_PER_DAY);
        write!(f, "{}T{:02}:{:02}:{:02}", self.date(), second / 3600, second / 60 % 60, second % 60)?;
        match self.subsec_micros() {
            0 => f.write_str("Z"),
            micros => write!(f, ".{micros:06}Z"),
        }
    }
}

impl fmt::Debug for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_and_writes_rfc_3339() {
        assert_eq!(parse("2026-01-01T00:00:00Z"), Some(Timestamp::from_seconds(1_767_225_600)));
        assert_eq!(parse("1970-01-01 01:30:00.1234567+01:30"), Some(Timestamp::from_micros(123_456)));
        assert_eq!(parse("1969-12-31T23:00:00.5-01:00"), Some(Timestamp::from_micros(500_000)));
        assert_eq!(Timestamp::from_micros(-1).to_string(), "1969-12-31T23:59:59.999999Z");
        for text in ["2026-01-01", "2026-01-01T00:00:00", "2026-01-01T24:00:00Z", "2026-01-01T00:00:00.Z"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }

    #[test]
    fn arithmetic_saturates() {
        assert_eq!(Timestamp::from_seconds(1) - Duration::from_millis(1500), Timestamp::from_micros(-500_000));
        assert_eq!(Timestamp::from_seconds(1) + Duration::MAX, Timestamp::MAX);
        assert_eq!(Timestamp::MAX.saturating_duration_since(Timestamp::MIN), Duration::from_micros(u64::MAX));
        assert_eq!(Timestamp::MIN.saturating_duration_since(Timestamp::MAX), Duration::ZERO);
    }
}
