//! Splitting CSV text into records and cells, without copying it.
//!
//! The `csv` crate copies every cell and does not say which were quoted, which is what tells null from empty here.

use std::borrow::Cow;
use std::ops::Range;

/// Where a cell lies in the text, with its quotes.
#[derive(Clone, Copy, Default)]
pub struct Cell {
    start: u32,
    end: u32,
}

impl Cell {
    /// The cell's content, or none if it is empty and has no quotes.
    #[inline]
    pub fn content(self, text: &[u8]) -> Option<Cow<'_, [u8]>> {
        match &text[self.start as usize..self.end as usize] {
            [] => None,
            [b'"', inner @ .., b'"'] => Some(unescape(inner)),
            plain => Some(plain.into()),
        }
    }
}

fn unescape(inner: &[u8]) -> Cow<'_, [u8]> {
    if !inner.contains(&b'"') {
        return inner.into();
    }
    let mut is_second_quote = false;
    let mut keep = |byte: u8| {
        let keep = !(is_second_quote && byte == b'"');
        is_second_quote = keep && byte == b'"';
        keep
    };
    inner.iter().copied().filter(|&byte| keep(byte)).collect()
}

pub struct Record {
    /// Without the line's end.
    pub extent: Range<usize>,
    pub flaw: Option<&'static str>,
}

pub struct Records<'a> {
    text: &'a [u8],
    position: usize,
    delimiter: u8,
}

impl<'a> Records<'a> {
    pub fn new(text: &'a [u8], delimiter: u8) -> Self {
        Self { text, position: 0, delimiter }
    }

    /// Appends the next record's cells to `cells`. Blank lines are skipped.
    #[inline]
    pub fn next(&mut self, cells: &mut Vec<Cell>) -> Option<Record> {
        let text = self.text;
        while matches!(text.get(self.position)?, b'\n' | b'\r') {
            self.position += 1;
        }
        let (record_start, mut flaw) = (self.position, None);
        loop {
            let start = self.position;
            let mut plain_from = start;
            if text.get(start) == Some(&b'"') {
                let quoted = Quoted::at(text, start, self.delimiter);
                (plain_from, flaw) = (quoted.end, flaw.or(quoted.flaw));
            }
            let stop = self.find_stop(plain_from);
            let is_last = text.get(stop) != Some(&self.delimiter);
            let end = if is_last && stop > start && text[stop - 1] == b'\r' { stop - 1 } else { stop };
            cells.push(Cell { start: start as u32, end: end as u32 });
            self.position = text.len().min(stop + 1);
            if is_last {
                return Some(Record { extent: record_start..end, flaw });
            }
        }
    }

    /// The next delimiter or line feed, eight bytes at a time. Cells are too short for `memchr` to pay.
    #[inline]
    fn find_stop(&self, mut at: usize) -> usize {
        const ONES: u64 = u64::from_le_bytes([1; 8]);
        let matches = |word: u64, byte: u8| {
            let zeroed = word ^ (ONES * u64::from(byte));
            zeroed.wrapping_sub(ONES) & !zeroed & (ONES << 7)
        };
        while let Some(word) = self.text[at..].first_chunk().map(|bytes| u64::from_le_bytes(*bytes)) {
            match matches(word, self.delimiter) | matches(word, b'\n') {
                0 => at += 8,
                found => return at + found.trailing_zeros() as usize / 8,
            }
        }
        at + self.text[at..].iter().take_while(|&&byte| byte != self.delimiter && byte != b'\n').count()
    }
}

/// The quoted part of a cell.
struct Quoted {
    end: usize,
    flaw: Option<&'static str>,
    /// Whether more text could change the answer.
    is_tentative: bool,
}

impl Quoted {
    /// A quote that is not properly closed costs its own line, and does not swallow the records after it.
    fn at(text: &[u8], open: usize, delimiter: u8) -> Self {
        let close = closing_quote(text, open).map(|quote| quote + 1);
        let (end, is_tentative) = (close.unwrap_or(text.len()), close.is_none_or(|end| end + 2 > text.len()));
        let ends_cell =
            matches!(text[end..], [] | [b'\r'] | [b'\n', ..] | [b'\r', b'\n', ..]) || text[end] == delimiter;
        if close.is_some() && ends_cell {
            return Self { end, flaw: None, is_tentative };
        }
        match (memchr::memchr(b'\n', &text[open..end]), close) {
            (None, Some(_)) => Self { end, flaw: Some("a cell has text after its closing quote"), is_tentative },
            (line, _) => Self {
                end: line.map_or(end, |length| open + length),
                flaw: Some("a quote is never closed"),
                is_tentative,
            },
        }
    }
}

/// The quote that closes the one at `open`. Doubled quotes close nothing.
fn closing_quote(text: &[u8], open: usize) -> Option<usize> {
    let mut from = open + 1;
    loop {
        let quote = from + memchr::memchr(b'"', &text[from..])?;
        if text.get(quote + 1) != Some(&b'"') {
            return Some(quote);
        }
        from = quote + 2;
    }
}

/// The line feed that ends the last whole record of `text`, which starts at a record's start.
pub fn last_record_end(text: &[u8], delimiter: u8) -> Option<usize> {
    let (mut from, mut end) = (0, None);
    loop {
        // A quote opens a cell only at the cell's start, as `Records` reads it.
        let starts_line = |at: usize| text[..at].iter().rfind(|&&byte| byte != b'\r').is_none_or(|&byte| byte == b'\n');
        let mut quotes = memchr::memchr_iter(b'"', &text[from..]).map(|at| from + at);
        let open = quotes.find(|&at| starts_line(at) || text[at - 1] == delimiter);
        end = memchr::memrchr(b'\n', &text[from..open.unwrap_or(text.len())]).map(|at| from + at).or(end);
        match open.map(|open| Quoted::at(text, open, delimiter)) {
            Some(quoted) if !quoted.is_tentative => from = quoted.end,
            _ => return end,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Split = Vec<(Vec<Option<String>>, Option<&'static str>)>;

    fn split(text: &[u8]) -> Split {
        let (mut records, mut cells, mut all) = (Records::new(text, b','), Vec::new(), Vec::new());
        while let Some(record) = records.next(&mut cells) {
            let contents = cells.drain(..).map(|cell| Some(String::from_utf8_lossy(&cell.content(text)?).into_owned()));
            all.push((contents.collect(), record.flaw));
        }
        all
    }

    #[test]
    fn reads_quotes_line_ends_and_nulls() {
        let cells = |cells: &[Option<&str>]| (cells.iter().map(|cell| cell.map(str::to_owned)).collect(), None);
        assert_eq!(
            split(b"a,\"b \"\"x\"\",\r\ny\",5\" nail\r\n\r\n,\"\","),
            [cells(&[Some("a"), Some("b \"x\",\r\ny"), Some("5\" nail")]), cells(&[None, Some(""), None])]
        );
    }

    #[test]
    fn cutting_at_the_last_record_end_changes_no_record() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let text: Vec<u8> = (0..random.usize(..30)).map(|_| *random.choice(b"aa,\"\"\n\r").unwrap()).collect();
            if let Some(end) = last_record_end(&text[..random.usize(..=text.len())], b',') {
                let (head, tail) = text.split_at(end + 1);
                assert_eq!([split(head), split(tail)].concat(), split(&text), "{:?}", String::from_utf8_lossy(&text));
            }
        }
    }
}
