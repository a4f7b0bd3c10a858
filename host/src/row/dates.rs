//! Dates as people write them: `31/01/2024`, `Jan 31, 2024 3:04 PM`.

use chrono::{Month, NaiveTime, Weekday};

use super::time::{parse_date, parse_timestamp};

pub const AMBIGUITY: &str =
    "either the day or the month may come first; set `dayfirst` to `true` or `false` on the reader";

#[derive(Debug, PartialEq)]
pub enum Spelled {
    /// In ISO 8601, and whether the day came first, if only one order made it a date.
    Iso(String, Option<bool>),
    Ambiguous,
}

/// None for what is no date, or is in ISO 8601 already. A year must have four digits.
pub fn respell(text: &str, day_first: Option<bool>) -> Option<Spelled> {
    const LONGEST: usize = 64;
    let text = Some(text.trim()).filter(|text| (8..=LONGEST).contains(&text.len()))?;
    let hour = text.find(':').map(|colon| text[..colon].trim_end_matches(|c: char| c.is_ascii_digit()).len());
    let (date, time) = match text.split_once(':') {
        // As web servers log it: `31/Jan/2024:10:00:00`.
        Some((date, time)) if hour.is_some_and(|hour| date.len() - hour == 4) => (date, time),
        _ => text.split_at(hour.unwrap_or(text.len())),
    };
    let words = date
        .split(['/', '.', '-', ',', ' '])
        .filter(|word| !["", "at"].contains(word) && word.parse::<Weekday>().is_err());
    let [a, b, c] = words.collect::<Vec<_>>()[..] else { return None };
    let is_digits = |word: &str| word.bytes().all(|byte| byte.is_ascii_digit());
    let number = |word: &str| {
        let digits = ["st", "nd", "rd", "th"].iter().find_map(|ending| word.strip_suffix(ending)).unwrap_or(word);
        digits.parse::<u32>().ok().filter(|_| digits.len() <= 2 && is_digits(digits))
    };
    let named = |word: &str| {
        word.parse::<Month>().ok().map(|month| month.number_from_month()).or((word == "Sept").then_some(9))
    };
    // Versions are written with points too: `2024.1.2`, `6.1.7601`.
    let has_points = date.contains('.') && [a, b, c].into_iter().all(is_digits);
    if has_points && a.len() == 4 && b.len() + c.len() < 4 {
        return None;
    }
    let is_year = |word: &str| {
        word.len() == 4 && is_digits(word) && (!has_points || ("1800".."2200").contains(&word) || word == "9999")
    };
    let iso = |year: &str, month: Option<u32>, day: Option<u32>| {
        let date = Some(format!("{year}-{:02}-{:02}", month?, day?))
            .filter(|date| is_year(year) && parse_date(date).is_some())?;
        if time.is_empty() {
            Some(date)
        } else {
            Some(format!("{date}T{}", clock(time)?)).filter(|whole| parse_timestamp(whole).is_some())
        }
    };
    if a.len() == 4 && is_digits(a) {
        return iso(a, named(b).or(number(b).filter(|_| !date.contains('-'))), number(c))
            .map(|iso| Spelled::Iso(iso, None));
    }
    if let Some(iso) = iso(c, named(a), number(b)).or_else(|| iso(c, named(b), number(a))) {
        return Some(Spelled::Iso(iso, None));
    }
    match (iso(c, number(b), number(a)), iso(c, number(a), number(b)), day_first) {
        (by_day, by_month, Some(day_first)) => {
            if day_first { by_day } else { by_month }.map(|iso| Spelled::Iso(iso, None))
        }
        (Some(by_day), Some(by_month), None) => {
            // Nearly all who write points put the day first.
            Some(if by_day == by_month || has_points { Spelled::Iso(by_day, None) } else { Spelled::Ambiguous })
        }
        (by_day, by_month, None) => {
            by_day.map(|iso| Spelled::Iso(iso, Some(true))).or(by_month.map(|iso| Spelled::Iso(iso, Some(false))))
        }
    }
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
    match respell(text, None)? {
        Spelled::Iso(iso, _) => Some(iso),
        Spelled::Ambiguous => None,
    }
}

/// What to add to the message that `text` is not a date.
pub fn doubt(text: &str) -> String {
    if respell(text, None) == Some(Spelled::Ambiguous) { format!(": {AMBIGUITY}") } else { String::new() }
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
            assert_eq!(respell(text, None), None, "{text}");
        }
    }

    #[test]
    fn an_order_is_never_guessed() {
        assert_eq!(respell("03/04/2026", None), Some(Spelled::Ambiguous));
        assert_eq!(respell("03/04/2026", Some(true)), Some(Spelled::Iso("2026-04-03".into(), None)));
        assert_eq!(respell("03/04/2026", Some(false)), Some(Spelled::Iso("2026-03-04".into(), None)));
        assert_eq!(respell("13/04/2026", Some(false)), None);
    }
}
