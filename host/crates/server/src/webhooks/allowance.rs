//! Where a tenant's webhooks may lead. The server calls them from inside the operator's network, so an address must be
//! under one of the prefixes in the tenant's quota. Both are parsed as the HTTP client parses them, and compared part by
//! part.

use cofferdam_engine::tenancy::is_in_web_folder;
use reqwest::Url;

const MOST_URL_BYTES: usize = 2 << 10;

/// None unless it is an HTTP or HTTPS URL with no user, password or fragment.
pub fn parse(text: &str) -> Option<Url> {
    let url = Url::parse(text).ok()?;
    let is_plain = url.username().is_empty() && url.password().is_none() && url.fragment().is_none();
    (matches!(url.scheme(), "http" | "https") && is_plain && text.len() <= MOST_URL_BYTES).then_some(url)
}

pub fn parse_prefix(text: &str) -> Option<Url> {
    parse(text).filter(|prefix| prefix.query().is_none() && !text.contains('*'))
}

pub fn allows(prefixes: &[String], url: &Url) -> bool {
    prefixes.iter().filter_map(|prefix| parse_prefix(prefix)).any(|prefix| covers(&prefix, url))
}

fn covers(prefix: &Url, url: &Url) -> bool {
    prefix.origin() == url.origin() && is_in_web_folder(prefix.path(), url.path())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_allowed(prefix: &str, url: &str) -> bool {
        parse(url).is_some_and(|url| allows(&[prefix.to_owned()], &url))
    }

    #[test]
    fn a_prefix_covers_its_own_folder() {
        for url in ["https://hooks.example/acme", "https://HOOKS.example:443/acme/a/b?key=1"] {
            assert!(is_allowed("https://hooks.example/acme/", url), "{url}");
            assert!(is_allowed("https://hooks.example", url), "{url}");
        }
    }

    #[test]
    fn another_host_port_or_scheme_is_outside() {
        for url in [
            "https://hooks.example.other.example/",
            "https://hooks.examples/",
            "https://a.hooks.example/",
            "https://hooks.example@other.example/",
            "https://other.example\\@hooks.example/",
            "https://hooks.example:8443/",
            "http://hooks.example/",
            "http://hooks.example:443/",
        ] {
            assert!(!is_allowed("https://hooks.example", url), "{url}");
        }
    }

    #[test]
    fn another_folder_is_outside() {
        for path in ["", "acme-2", "acme/../other", "acme/%2e%2e/other", "acme/..%2Fother", "acme/..;/other"] {
            assert!(!is_allowed("https://hooks.example/acme", &format!("https://hooks.example/{path}")), "{path}");
        }
    }
}
