//! Timestamps and dates as text.

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime};

pub const SECOND: i64 = 1_000_000;
pub const DAY: i64 = 86_400 * SECOND;

/// Reads an ISO 8601 date or time. One with no offset is in UTC.
pub fn parse_timestamp(text: &str) -> Option<i64> {
    if let Ok(time) = DateTime::parse_from_rfc3339(text) {
        return Some(time.timestamp_micros());
    }
    let text = text.strip_suffix(" UTC").unwrap_or(text).replacen(' ', "T", 1);
    let zoned = ["%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%dT%H:%M%#z", "%Y%m%dT%H%M%S%.f%#z"]
        .iter()
        .find_map(|format| DateTime::parse_from_str(&text, format).ok().map(|time| time.naive_utc()));
    let plain = || {
        ["%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%H:%M", "%Y%m%dT%H%M%S%.f"]
            .iter()
            .find_map(|format| NaiveDateTime::parse_from_str(&text, format).ok())
    };
    match zoned.or_else(plain) {
        Some(time) => has_full_year(&text).then(|| time.and_utc().timestamp_micros()),
        None => parse_date(&text).map(|days| i64::from(days) * DAY),
    }
}

/// Reads `2026-01-31` as days since the epoch.
pub fn parse_date(text: &str) -> Option<i32> {
    let date = NaiveDate::parse_from_str(text, "%Y-%m-%d").ok()?;
    has_full_year(text).then(|| date.to_epoch_days())
}

/// chrono would read `03-04-05` as a day in the year 3.
fn has_full_year(text: &str) -> bool {
    text.trim_start_matches(['+', '-']).bytes().take_while(u8::is_ascii_digit).count() >= 4
}

/// Writes `2026-01-31`. A day beyond the calendar is written as its number.
pub fn write_date(days: i32, out: &mut Vec<u8>) {
    match NaiveDate::from_epoch_days(days) {
        Some(date) => write_calendar_date(date, out),
        None => out.extend_from_slice(days.to_string().as_bytes()),
    }
}

#[inline]
fn write_calendar_date(date: NaiveDate, out: &mut Vec<u8>) {
    if !(0..=9999).contains(&date.year()) {
        return out.extend_from_slice(date.to_string().as_bytes());
    }
    let [y1, y2, y3, y4] = digits(date.year() as u32);
    let [m1, m2] = digits(date.month());
    let [d1, d2] = digits(date.day());
    out.extend_from_slice(&[y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2]);
}

/// Writes RFC 3339 in UTC. An instant beyond the calendar is written as seconds since the epoch.
pub fn write_timestamp(micros: i64, out: &mut Vec<u8>) {
    let Some(date) = NaiveDate::from_epoch_days(micros.div_euclid(DAY) as i32) else {
        let seconds = format!("{}.{:06}", micros / SECOND, (micros % SECOND).abs());
        return out.extend_from_slice(seconds.as_bytes());
    };
    write_calendar_date(date, out);
    let seconds = (micros.rem_euclid(DAY) / SECOND) as u32;
    let [h1, h2] = digits(seconds / 3600);
    let [m1, m2] = digits(seconds / 60 % 60);
    let [s1, s2] = digits(seconds % 60);
    out.extend_from_slice(&[b'T', h1, h2, b':', m1, m2, b':', s1, s2]);
    let fraction = micros.rem_euclid(SECOND) as u32;
    if fraction != 0 {
        out.push(b'.');
        if fraction.is_multiple_of(1000) {
            out.extend_from_slice(&digits::<3>(fraction / 1000));
        } else {
            out.extend_from_slice(&digits::<6>(fraction));
        }
    }
    out.push(b'Z');
}

pub fn format_timestamp(micros: i64) -> String {
    let mut text = Vec::new();
    write_timestamp(micros, &mut text);
    String::from_utf8_lossy(&text).into_owned()
}

#[inline]
fn digits<const WIDTH: usize>(mut number: u32) -> [u8; WIDTH] {
    let mut digits = [0; WIDTH];
    for digit in digits.iter_mut().rev() {
        *digit = b'0' + (number % 10) as u8;
        number /= 10;
    }
    digits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_iso_8601() {
        let noon = Some(DAY + DAY / 2);
        for text in ["1970-01-02T12:00:00Z", "1970-01-02 13:00:00+01:00", "1970-01-02T12:00", "19700102T140000+02"] {
            assert_eq!(parse_timestamp(text), noon, "{text}");
        }
        assert_eq!(parse_timestamp("1970-01-02"), Some(DAY));
        for text in ["03-04-05", "03/04/2026", "2026-02-30", "not-valid", ""] {
            assert_eq!(parse_timestamp(text), None, "{text}");
        }
    }

    #[test]
    fn writes_rfc_3339() {
        assert_eq!(format_timestamp(-1), "1969-12-31T23:59:59.999999Z");
        assert_eq!(format_timestamp(1_767_225_600_250_000), "2026-01-01T00:00:00.250Z");
        assert_eq!(parse_timestamp(&format_timestamp(4_000_000 * DAY)), Some(4_000_000 * DAY));
        assert_eq!(format_timestamp(i64::MAX), "9223372036854.775807");
        assert_eq!(format_timestamp(i64::MIN), "-9223372036854.775808");
    }
}
