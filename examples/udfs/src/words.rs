//! A flat map whose outputs borrow from its input.

use cofferdam_sdk::Row;

#[derive(Row)]
pub struct Line<'a> {
    line: &'a str,
}

#[derive(Row)]
pub struct Word<'a> {
    word: &'a str,
}

/// Splits a line into words at ASCII whitespace.
#[cofferdam_sdk::flat_map]
pub fn split_words(row: Line<'_>) -> impl Iterator<Item = Word<'_>> {
    row.line.split_ascii_whitespace().map(|word| Word { word })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_at_ascii_whitespace_and_nothing_else() {
        let words: Vec<_> = split_words(Line { line: " To be,\tor\u{a0}not \r" }).map(|row| row.word).collect();
        assert_eq!(words, ["To", "be,", "or\u{a0}not"]);
    }
}
