//! A map that rejects some of its rows.

use cofferdam_sdk::{Error, Result, Row};

#[derive(Row)]
pub struct Click<'a> {
    pub ts: i64,
    pub user: &'a str,
    pub url: &'a str,
    pub bytes: i64,
}

#[derive(Debug, PartialEq, Row)]
pub struct Parsed<'a> {
    pub ts: i64,
    pub user: &'a str,
    pub section: &'a str,
    pub bytes: i64,
}

/// Takes the site section from a click's URL.
#[cofferdam_sdk::map]
#[inline(always)] // Its second caller, in `buggy`, would otherwise keep it out of the loop over rows.
pub fn parse_click(click: Click<'_>) -> Result<Parsed<'_>> {
    let Some(path) = click.url.strip_prefix('/') else {
        return Err(Error::new(format!("the URL does not start with a slash: {}", click.url)).with_class("BadUrl"));
    };
    // Sections are a few bytes long, too short for `str::find` to repay its set-up.
    let end = path.bytes().position(|byte| byte == b'/').unwrap_or(path.len());
    Ok(Parsed { ts: click.ts, user: click.user, section: &path[..end], bytes: click.bytes })
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub fn click(url: &str) -> Click<'_> {
        Click { ts: 1, user: "ann", url, bytes: 2 }
    }

    #[test]
    fn the_section_runs_to_the_next_slash() {
        for (url, section) in [("/shop/item/7", "shop"), ("/café?a=b", "café?a=b"), ("/", ""), ("//news", "")] {
            assert_eq!(parse_click(click(url)).unwrap(), Parsed { ts: 1, user: "ann", section, bytes: 2 });
        }
    }

    #[test]
    fn a_url_must_start_with_a_slash() {
        let error = parse_click(click("shop/item")).unwrap_err();
        assert_eq!(error.message(), "the URL does not start with a slash: shop/item");
        assert_eq!(error.class(), Some("BadUrl"));
    }
}
