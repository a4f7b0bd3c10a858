//! Dates and timestamps as SQL spells them: `2026-01-31 12:00:00.25+01`, with ` BC` after those before the year 1.

use std::io::Write;

use chrono::{Datelike, NaiveDate};
use cofferdam_data::row::time::{self, DAY, SECOND};

use crate::dialect::Dialect;

/// The days of the years 1 to 9999, which ISO 8601 spells as SQL does.
const COMMON_DAYS: std::ops::RangeInclusive<i32> = -719_162..=2_932_896;

pub fn parse_date(text: &str) -> Option<i32> {
    let (text, is_bc) = without_era(text);
    parse_day(text, is_bc)
}

/// One with no offset is in UTC.
pub fn parse_timestamp(text: &str) -> Option<i64> {
    let (text, is_bc) = without_era(text);
    let (day, time) = text.split_once(' ')?;
    let (time, offset) = time.split_at(time.find(['+', '-']).unwrap_or(time.len()));
    let (clock, fraction) = time.split_once('.').unwrap_or((time, "0"));
    let offset = match offset.split_at_checked(1) {
        Some(("-", length)) => -parse_seconds(length)?,
        Some((_, length)) => parse_seconds(length)?,
        None => 0,
    };
    let micros = i64::from(fraction.parse::<u32>().ok()?) * 10_i64.pow(6_usize.checked_sub(fraction.len())? as u32);
    (i64::from(parse_day(day, is_bc)?) * DAY).checked_add((parse_seconds(clock)? - offset) * SECOND + micros)
}

fn without_era(text: &str) -> (&str, bool) {
    text.strip_suffix(" BC").map_or((text, false), |text| (text, true))
}

fn parse_day(text: &str, is_bc: bool) -> Option<i32> {
    let (year, rest) = text.split_once('-')?;
    let (month, day) = rest.split_once('-')?;
    let year: i32 = year.parse().ok()?;
    let date = NaiveDate::from_ymd_opt(if is_bc { 1 - year } else { year }, month.parse().ok()?, day.parse().ok()?);
    Some(date?.to_epoch_days())
}

/// Reads hours, and any minutes and seconds after them.
fn parse_seconds(text: &str) -> Option<i64> {
    text.split(':').zip([3600, 60, 1]).map(|(part, unit)| Some(i64::from(part.parse::<u8>().ok()?) * unit)).sum()
}

pub fn write_date(days: i32, dialect: Dialect, out: &mut Vec<u8>) -> Option<()> {
    let era = write_day(days, dialect, out)?;
    out.extend_from_slice(era);
    Some(())
}

pub fn write_timestamp(micros: i64, dialect: Dialect, out: &mut Vec<u8>) -> Option<()> {
    let era = write_day(micros.div_euclid(DAY) as i32, dialect, out)?;
    let seconds = micros.rem_euclid(DAY) / SECOND;
    for (separator, part) in [(b' ', seconds / 3600), (b':', seconds / 60 % 60), (b':', seconds % 60)] {
        out.extend_from_slice(&[separator, b'0' + (part / 10) as u8, b'0' + (part % 10) as u8]);
    }
    let fraction = micros.rem_euclid(SECOND);
    if fraction != 0 {
        out.push(b'.');
        out.extend_from_slice(&itoa::Buffer::new().format(SECOND + fraction).as_bytes()[1..]);
    }
    // A MySQL session is in UTC. PostgreSQL's is left in the server's zone, for the sake of defaults and triggers.
    if dialect == Dialect::Postgres {
        out.extend_from_slice(b"+00");
    }
    out.extend_from_slice(era);
    Some(())
}

/// Returns what must end the value.
fn write_day(days: i32, dialect: Dialect, out: &mut Vec<u8>) -> Option<&'static [u8]> {
    if COMMON_DAYS.contains(&days) {
        time::write_date(days, out);
        return Some(b"");
    }
    let date = NaiveDate::from_epoch_days(days).filter(|_| dialect == Dialect::Postgres)?;
    let (is_ad, year) = date.year_ce();
    write!(out, "{year:04}-{:02}-{:02}", date.month(), date.day()).ok()?;
    Some(if is_ad { b"" } else { b" BC" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timestamp_reads_back_as_it_was_written() {
        for micros in [0, -1, 1_500_000, -719_163 * DAY, -719_162 * DAY, 2_932_897 * DAY - 1, 2_932_897 * DAY] {
            let mut text = Vec::new();
            write_timestamp(micros, Dialect::Postgres, &mut text).unwrap();
            assert_eq!(parse_timestamp(str::from_utf8(&text).unwrap()), Some(micros));
        }
        assert_eq!(parse_timestamp("1969-12-31 18:29:45.5-05:30:15"), Some(500_000));
        for text in ["infinity", "0000-00-00 00:00:00", "2026-01-01 00:00:00.1234567"] {
            assert_eq!(parse_timestamp(text), None, "{text}");
        }
    }
}
