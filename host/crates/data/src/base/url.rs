//! Keeps the credentials of a web address out of messages: its user and password, and its query, which is where a signed
//! URL has its signature.

use std::ops::Range;

const SCHEMES: [&str; 6] = ["https://", "http://", "postgresql://", "postgres://", "mysql://", "mariadb://"];

/// `url` with `***` for each part that may be a credential.
pub fn masked(url: &str) -> String {
    let mut masked = url.to_owned();
    for part in secret_parts(url).into_iter().rev() {
        masked.replace_range(part, "***");
    }
    masked
}

/// A pipeline's text, with a `*` for each byte of its web addresses' credentials, so that every span stays in place.
pub(super) fn masked_in_source(text: &str) -> String {
    let mut masked = text.to_owned();
    for (start, _) in SCHEMES.iter().flat_map(|scheme| text.match_indices(scheme)) {
        let ends_url = |letter: char| letter.is_whitespace() || "\"'{}".contains(letter);
        // No address is this long, and the bound keeps a text that is full of them from taking quadratic time.
        let rest = &text[start..text.floor_char_boundary(start + 8192)];
        let url = rest.split(ends_url).next().unwrap_or_default().trim_end_matches(',');
        for part in secret_parts(url) {
            masked.replace_range(start + part.start..start + part.end, &"*".repeat(part.len()));
        }
    }
    masked
}

/// The ranges are in order, and do not overlap.
fn secret_parts(url: &str) -> Vec<Range<usize>> {
    let Some(host_start) = url.find("://").map(|at| at + 3) else { return Vec::new() };
    let end_at = |letters: &[char]| url[host_start..].find(letters).map_or(url.len(), |at| host_start + at);
    let mut parts = Vec::new();
    if let Some(length) = url[host_start..end_at(&['/', '?', '#'])].rfind('@') {
        parts.push(host_start..host_start + length);
    }
    let query_start = end_at(&['?', '#']) + 1;
    if query_start < url.len() {
        parts.push(query_start..url.len());
    }
    parts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_the_user_and_the_query() {
        assert_eq!(masked("https://me:p@ss@host/f.wasm?sig=a@b"), "https://***@host/f.wasm?***");
        assert_eq!(masked("oci://host/f@sha256:00"), "oci://host/f@sha256:00");
    }

    #[test]
    fn a_source_keeps_its_length() {
        assert_eq!(
            masked_in_source("{path: https://u:é@h/f?s=1, name: n} 'http://h?k=2'"),
            "{path: https://****@h/f?***, name: n} 'http://h?***'"
        );
    }
}
