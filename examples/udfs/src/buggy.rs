//! `parse_click` with two bugs left in on purpose, to show that each costs only the row that meets it.

use cofferdam_sdk::Result;

use crate::clicks::{Click, Parsed, parse_click};

/// Like parse_click, but panics on a URL such as /shop/100% and never returns from one such as /news//today.
#[cofferdam_sdk::map]
pub fn parse_click_buggy(click: Click<'_>) -> Result<Parsed<'_>> {
    cofferdam_sdk::count("url_escapes", count_escapes(click.url));
    cofferdam_sdk::count("url_segments", count_segments(click.url));
    parse_click(click)
}

fn count_escapes(url: &str) -> i64 {
    let bytes = url.as_bytes();
    // Bug: nothing says that two more bytes follow a `%`.
    let is_escape = |at: usize| bytes[at + 1..at + 3].iter().all(u8::is_ascii_hexdigit);
    url.match_indices('%').filter(|(at, _)| is_escape(*at)).count() as i64
}

fn count_segments(url: &str) -> i64 {
    let (mut rest, mut segments) = (url.strip_prefix('/').unwrap_or(url), 1);
    while let Some((segment, after)) = rest.split_once('/') {
        if segment.is_empty() {
            // Bug: this skips the empty segment without moving past it.
            continue;
        }
        segments += 1;
        rest = after;
    }
    segments
}

#[cfg(test)]
mod tests {
    use cofferdam_sdk::testing::Test;

    use super::*;
    use crate::clicks::tests::click;

    #[test]
    fn agrees_with_parse_click_on_ordinary_urls() {
        let outcome = Test::of::<parse_click_buggy>().process(["/shop/a%20b/", "shop"].map(click)).unwrap();
        assert_eq!(outcome.output::<Parsed>(), [parse_click(click("/shop/a%20b/")).unwrap()]);
        assert_eq!(outcome.errors()[0].class.as_deref(), Some("BadUrl"));
        assert_eq!((outcome.counter("url_escapes"), outcome.counter("url_segments")), (1, 4));
    }

    #[test]
    #[should_panic(expected = "out of range for slice of length 10")]
    fn panics_on_an_escape_cut_short() {
        let _ = parse_click_buggy(click("/shop/100%"));
    }
}
