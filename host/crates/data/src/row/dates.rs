//! Dates as people write them: `31/01/2024`, `Jan 31, 2024 3:04 PM`.

use chrono::{Month, NaiveDate, NaiveTime, Weekday};

use super::time::{parse_date, parse_timestamp};

pub const AMBIGUITY: &str =
    "either the day or the month may come first; set `dayfirst` to `true` or `false` on the reader";

/// How a date is laid out. Its time of day is no part of that, since spreadsheets leave midnight out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    YearFirst,
    /// The day and the month as numbers, in either order, with this between them.
    Numeric(char),
    MonthNameFirst,
    MonthNameSecond,
}

/// A date that is not in ISO 8601.
#[derive(Debug, PartialEq)]
pub struct WrittenDate {
    pub layout: Layout,
    /// In ISO 8601, if it is a date with the day before the month.
    pub by_day: Option<String>,
    /// In ISO 8601, if it is a date with the month before the day. Only a numeric layout makes the two differ.
    pub by_month: Option<String>,
    /// Whether its year is one that data has. `12-10-4471` is more likely a part's number.
    pub is_plausible: bool,
    /// Whether it has points and a part of one digit, as `1.2.2024` has.
    pub is_like_a_version: bool,
}

impl WrittenDate {
    /// None for what is no date, or is in ISO 8601 already. A year must have four digits.
    pub fn parse(text: &str) -> Option<Self> {
        const LONGEST: usize = 64;
        let text = Some(text.trim()).filter(|text| (8..=LONGEST).contains(&text.len()))?;
        // Most dates are in ISO 8601, and need not be cut into words to show that.
        if matches!(text.as_bytes(), [b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', b'-', b'0'..=b'9', ..]) {
            return None;
        }
        let (date, time) = split_time(text);
        let mut words = date
            .split(['/', '.', '-', ',', ' '])
            .filter(|word| !["", "at"].contains(word) && word.parse::<Weekday>().is_err());
        let (Some(a), Some(b), Some(c), None) = (words.next(), words.next(), words.next(), words.next()) else {
            return None;
        };
        let is_year = |word: &str| word.len() == 4 && is_digits(word);
        let (layout, year, month, day) = if is_year(a) {
            let month = month_named(b).or(number(b).filter(|_| !date.contains('-')))?;
            (Layout::YearFirst, a, month, number(c)?)
        } else if let Some(month) = month_named(a) {
            (Layout::MonthNameFirst, c, month, number(b)?)
        } else if let Some(month) = month_named(b) {
            (Layout::MonthNameSecond, c, month, number(a)?)
        } else {
            let separator = date.chars().find(|character| "/.-".contains(*character)).unwrap_or(' ');
            (Layout::Numeric(separator), c, number(b)?, number(a)?)
        };
        // Databases spell "never" and "for ever" with the ends of their ranges.
        let is_plausible = ("1800".."2200").contains(&year)
            || matches!((year, month.min(day), month.max(day)), ("9999", 12, 31) | ("0001" | "1753" | "9999", 1, 1));
        // Versions are written with points too: `2024.1.2`, `6.1.7601`.
        let has_points = date.contains('.') && [a, b, c].into_iter().all(is_digits);
        let is_like_a_version = has_points && [a, b, c].iter().any(|word| word.len() == 1);
        if !is_year(year) || has_points && !is_plausible || is_like_a_version && layout == Layout::YearFirst {
            return None;
        }
        let by_day = iso(year, month, day, time);
        let by_month = if matches!(layout, Layout::Numeric(_)) { iso(year, day, month, time) } else { by_day.clone() };
        let is_date = by_day.is_some() || by_month.is_some();
        is_date.then_some(Self { layout, by_day, by_month, is_plausible, is_like_a_version })
    }

    /// In ISO 8601. None if it is no date in that order or, with no order given, could be two.
    pub fn in_order(self, day_first: Option<bool>) -> Option<String> {
        match (day_first, self.by_day, self.by_month) {
            (Some(true), date, _) | (Some(false), _, date) | (None, date, None) | (None, None, date) => date,
            // Nearly all who write points put the day first.
            (None, by_day, by_month) if by_day == by_month || self.layout == Layout::Numeric('.') => by_day,
            _ => None,
        }
    }
}

fn split_time(text: &str) -> (&str, &str) {
    let Some((before, after)) = text.split_once(':') else { return (text, "") };
    let hour = before.trim_end_matches(|c: char| c.is_ascii_digit()).len();
    // Web servers log a colon after the year: `31/Jan/2024:10:00:00`.
    if before.len() - hour == 4 { (before, after) } else { text.split_at(hour) }
}

fn is_digits(word: &str) -> bool {
    word.bytes().all(|byte| byte.is_ascii_digit())
}

/// A day or a month.
fn number(word: &str) -> Option<u32> {
    let digits = ["st", "nd", "rd", "th"].iter().find_map(|ending| word.strip_suffix(ending)).unwrap_or(word);
    digits.parse().ok().filter(|_| digits.len() <= 2 && is_digits(digits))
}

fn month_named(word: &str) -> Option<u32> {
    word.parse::<Month>().ok().map(|month| month.number_from_month()).or((word == "Sept").then_some(9))
}

fn iso(year: &str, month: u32, day: u32, time: &str) -> Option<String> {
    NaiveDate::from_ymd_opt(year.parse().ok()?, month, day)?;
    let date = format!("{year}-{month:02}-{day:02}");
    if time.is_empty() {
        return Some(date);
    }
    Some(format!("{date}T{}", clock(time)?)).filter(|whole| parse_timestamp(whole).is_some())
}

/// From `20240131` to `2024-01-31`.
pub fn expand(text: &str) -> Option<String> {
    let is_compact = text.len() == 8 && text.bytes().all(|byte| byte.is_ascii_digit()) && ("18".."22").contains(&text);
    is_compact.then(|| format!("{}-{}-{}", &text[..4], &text[4..6], &text[6..])).filter(|iso| parse_date(iso).is_some())
}

/// A time of day in 24 hours, with its offset if it has one.
fn clock(time: &str) -> Option<String> {
    let twelve_hour =
        ["%I:%M:%S%.f %p", "%I:%M %p"].iter().find_map(|format| NaiveTime::parse_from_str(time, format).ok());
    let padding = if time.find(':')? == 1 { "0" } else { "" };
    Some(twelve_hour.map_or_else(
        || format!("{padding}{}", time.replace(" GMT", "Z").replace(" UTC", "Z").replace(' ', "")),
        |time| time.to_string(),
    ))
}

/// The ISO 8601 spelling of a date that needs no `dayfirst`.
pub fn certain(text: &str) -> Option<String> {
    WrittenDate::parse(text)?.in_order(None)
}

/// What to add to the message that `text` is not a date.
pub fn doubt(text: &str) -> String {
    let is_ambiguous = WrittenDate::parse(text).is_some_and(|date| date.in_order(None).is_none());
    if is_ambiguous { format!(": {AMBIGUITY}") } else { String::new() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_common_spellings() {
        for text in [
            "31/01/2024",
            "1/31/2024",
            "31.1.2024",
            "2024/01/31",
            "31 Jan 2024",
            "31-jan-2024",
            "January 31st, 2024",
            "Wed, January 31, 2024",
        ] {
            assert_eq!(certain(text).as_deref(), Some("2024-01-31"), "{text}");
        }
        assert_eq!([certain("2024.1.2"), certain("6.1.7601")], [None, None]);
        assert_eq!(certain("31/Jan/2024:10:00:00 +0000").as_deref(), Some("2024-01-31T10:00:00+0000"));
        assert_eq!(certain("1/31/2024 3:04 PM").as_deref(), Some("2024-01-31T15:04:00"));
        assert_eq!(certain("Wed, 31 Jan 2024 3:04:05 +0100").as_deref(), Some("2024-01-31T03:04:05+0100"));
        for text in
            ["2024-01-31", "2024-01-31 10:00", "1/31/24", "31/31/2024", "1.2.3", "555-123-4567", "1/31/2024 25:00"]
        {
            assert_eq!(WrittenDate::parse(text), None, "{text}");
        }
    }

    #[test]
    fn an_order_is_never_guessed() {
        let read = |text, day_first| WrittenDate::parse(text).unwrap().in_order(day_first);
        assert_eq!(read("03/04/2026", None), None);
        assert_eq!(read("03/04/2026", Some(true)).as_deref(), Some("2026-04-03"));
        assert_eq!(read("03/04/2026", Some(false)).as_deref(), Some("2026-03-04"));
        assert_eq!(read("13/04/2026", Some(false)), None);
    }
}
