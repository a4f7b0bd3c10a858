//! Keeps the credentials of a web address out of messages: its user and password, and its query, which is where a signed
//! URL has its signature.

use std::ops::Range;

const WEB_SCHEMES: [&str; 2] = ["https://", "http://"];
const DATABASE_SCHEMES: [&str; 4] = ["postgresql://", "postgres://", "mysql://", "mariadb://"];
/// No address or password is this long, and the bound keeps a text that is full of them from taking quadratic time.
const LONGEST: usize = 8192;

/// `url` with `***` for each part that may be a credential.
pub fn masked(url: &str) -> String {
    let mut masked = url.to_owned();
    for part in secret_parts(url).into_iter().rev() {
        masked.replace_range(part, "***");
    }
    masked
}

/// A pipeline's text, with a `*` for each byte of its passwords and its URLs' credentials, so that every span stays in place.
pub(super) fn masked_in_source(text: &str) -> String {
    let mut masked = text.to_owned();
    let ahead = |start: usize| &text[start..text.floor_char_boundary(start + LONGEST)];
    let mut parts = Vec::new();
    for (start, scheme) in WEB_SCHEMES.iter().chain(&DATABASE_SCHEMES).flat_map(|scheme| text.match_indices(scheme)) {
        let ends_url = |letter: char| letter.is_whitespace() || "\"'{}".contains(letter);
        let url = ahead(start).split(ends_url).next().unwrap_or_default().trim_end_matches(',');
        parts.extend(secret_parts(url).into_iter().map(|part| (start, part)));
        // A password that lacks its escapes may hold a `/`, and the message that says so must not show it.
        parts.extend(
            url.rfind('@').filter(|_| DATABASE_SCHEMES.contains(&scheme)).map(|end| (start, scheme.len()..end)),
        );
    }
    for (start, word) in text.match_indices("password") {
        let before = &text[text.ceil_char_boundary(start.saturating_sub(LONGEST))..start];
        let is_in_braces = before.rsplit('\n').next().is_some_and(|line| line.contains('{'));
        parts.extend(value_after_key(ahead(start + word.len()), is_in_braces).map(|part| (start + word.len(), part)));
    }
    for (start, part) in parts {
        masked.replace_range(start + part.start..start + part.end, &"*".repeat(part.len()));
    }
    masked
}

/// Where the value is in what follows a key, as in `: value` or `=value;`. None for a mapping or a template.
fn value_after_key(rest: &str, is_in_braces: bool) -> Option<Range<usize>> {
    let line = rest.lines().next()?;
    let (value, ends): (_, &[char]) = match line.strip_prefix('=') {
        Some(value) => (value, &[';', '&', '"', '\'']),
        None => {
            let value = line.trim_start_matches(['"', '\'']).strip_prefix(':')?.trim_start();
            match value.chars().next()? {
                '"' => (&value[1..], &['"']),
                '\'' => (&value[1..], &['\'']),
                _ => (value, if is_in_braces { &[',', '}'] } else { &[] }),
            }
        }
    };
    let start = line.len() - value.len();
    (!value.starts_with('{')).then(|| start..start + value.find(ends).unwrap_or(value.len()))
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
    fn a_source_shows_no_password() {
        let source = "{password: é, a: 'password=b;c', url: mysql://u:1/2@h}\npassword: a, b\npassword: {secret: P}";
        let masked = "{password: **, a: 'password=*;c', url: mysql://*****@h}\npassword: ****\npassword: {secret: P}";
        assert_eq!(masked_in_source(source), masked);
    }

    #[test]
    fn a_source_keeps_its_length() {
        assert_eq!(
            masked_in_source("{path: https://u:é@h/f?s=1, name: n} 'http://h?k=2'"),
            "{path: https://****@h/f?***, name: n} 'http://h?***'"
        );
    }
}
