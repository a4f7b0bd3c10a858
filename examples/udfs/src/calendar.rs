//! A window function.

use cofferdam_sdk::{Date, Timestamp, Window};

/// Puts a row in the calendar month of its event time, in UTC.
#[cofferdam_sdk::map]
pub fn calendar_month(time: Timestamp) -> Window {
    let (year, month, _) = time.date().ymd();
    let first_of = |year, month| Date::from_ymd(year, month, 1).expect("every month has a first day").into();
    Window { start: first_of(year, month), end: first_of(year + i32::from(month == 12), month % 12 + 1) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_month_holds_its_first_and_last_instants() {
        for (time, start, end) in [
            ("2024-02-29T23:59:59.999999Z", "2024-02-01", "2024-03-01"),
            ("2024-03-01T00:00:00Z", "2024-03-01", "2024-04-01"),
            ("2026-01-01T00:30:00+01:00", "2025-12-01", "2026-01-01"),
            ("1969-12-31T23:59:59Z", "1969-12-01", "1970-01-01"),
        ] {
            let [start, end] = [start, end].map(|day| format!("{day}T00:00:00Z").parse().unwrap());
            assert_eq!(calendar_month(time.parse().unwrap()), Window { start, end }, "{time}");
        }
    }
}
