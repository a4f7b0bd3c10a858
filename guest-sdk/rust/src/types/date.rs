use std::fmt;
use std::str::FromStr;

use super::{ParseError, digits};

// The arithmetic counts years from March, so that a leap day is a year's last day.
const DAYS_FROM_MARCH_OF_YEAR_0_TO_EPOCH: i64 = 719_468;
const DAYS_IN_400_YEARS: i64 = 146_097;

/// A day of the Gregorian calendar. As text and in arguments it is `2026-01-31`.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Date(i32);

impl Date {
    /// The date this many days after 1 January 1970.
    pub const fn from_days(days: i32) -> Self {
        Self(days)
    }

    /// Days since 1 January 1970.
    pub const fn days(self) -> i32 {
        self.0
    }

    /// The date with this year, month and day, if the calendar has it. Months and days count from 1.
    pub fn from_ymd(year: i32, month: u8, day: u8) -> Option<Self> {
        let march_year = i64::from(year) - i64::from(month <= 2);
        let days = days_before_year(march_year) + days_before_month((i64::from(month) + 9) % 12) + i64::from(day) - 1;
        let date = Self(i32::try_from(days - DAYS_FROM_MARCH_OF_YEAR_0_TO_EPOCH).ok()?);
        (date.ymd() == (year, month, day)).then_some(date)
    }

    /// The year, month and day.
    pub fn ymd(self) -> (i32, u8, u8) {
        let days = i64::from(self.0) + DAYS_FROM_MARCH_OF_YEAR_0_TO_EPOCH;
        let estimate = (days * 400).div_euclid(DAYS_IN_400_YEARS);
        let march_year = estimate + i64::from(days_before_year(estimate + 1) <= days);
        let day_of_year = days - days_before_year(march_year);
        let months_since_march = (5 * day_of_year + 2) / 153;
        let month = (months_since_march + 2) % 12 + 1;
        let day = day_of_year - days_before_month(months_since_march) + 1;
        ((march_year + i64::from(month <= 2)) as i32, month as u8, day as u8)
    }
}

fn days_before_year(year: i64) -> i64 {
    365 * year + year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400)
}

/// From March on, every five months have 153 days.
fn days_before_month(months_since_march: i64) -> i64 {
    (153 * months_since_march + 2) / 5
}

impl FromStr for Date {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        parse(text).ok_or_else(|| ParseError::new(text, "a date such as 2026-01-31"))
    }
}

pub(super) fn parse(text: &str) -> Option<Date> {
    let (year, rest) = text.split_once('-')?;
    let (month, day) = rest.split_once('-')?;
    Date::from_ymd(digits(year, 4)?, digits(month, 2)?, digits(day, 2)?)
}

impl fmt::Display for Date {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (year, month, day) = self.ymd();
        write!(f, "{year:04}-{month:02}-{day:02}")
    }
}

impl fmt::Debug for Date {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_calendar_counted_day_by_day() {
        let mut days = Date::from_ymd(-400, 1, 1).unwrap().days();
        for year in -400..=2400 {
            let leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
            for (month, length) in (1..).zip([31, 28 + u8::from(leap), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]) {
                for day in 1..=length {
                    assert_eq!(Date::from_days(days).ymd(), (year, month, day));
                    days += 1;
                }
                assert_eq!(Date::from_ymd(year, month, length + 1), None);
            }
        }
        assert_eq!(Date::from_ymd(1970, 1, 1), Some(Date::from_days(0)));
    }

    #[test]
    fn parses_only_real_dates() {
        assert_eq!("2024-02-29".parse::<Date>().unwrap().to_string(), "2024-02-29");
        for text in ["2026-02-29", "2026-13-01", "2026-1-01", "2026-+1-01", ""] {
            let message = text.parse::<Date>().unwrap_err().to_string();
            assert_eq!(message, format!("{text:?} is not a date such as 2026-01-31"));
        }
    }
}
