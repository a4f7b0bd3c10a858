//! Splitting CSV text into records and cells, without copying it.
//!
//! The `csv` crate copies every cell and does not say which were quoted, which is what tells null from empty here.

use std::borrow::Cow;
use std::ops::Range;

use wide::u8x16;

/// Where a cell lies in the text, with its quotes.
#[derive(Clone, Copy, Default)]
pub struct Cell {
    start: u32,
    end: u32,
    is_quoted: bool,
}

impl Cell {
    /// The cell's content, or none if it is empty and has no quotes.
    #[inline]
    pub fn content(self, text: &[u8]) -> Option<Cow<'_, [u8]>> {
        match &text[self.start as usize..self.end as usize] {
            [] => None,
            [b'"', inner @ .., b'"'] if self.is_quoted => Some(unescape(inner)),
            plain => Some(plain.into()),
        }
    }

    /// The text from the cell's start on, and the cell's length with its quotes.
    #[inline]
    pub fn onward(self, text: &[u8]) -> (&[u8], usize) {
        (&text[self.start as usize..], (self.end - self.start) as usize)
    }

    /// Whether it has nothing but spaces, and no quotes.
    #[inline]
    pub fn is_blank(self, text: &[u8]) -> bool {
        text[self.start as usize..self.end as usize].iter().all(u8::is_ascii_whitespace)
    }

    pub fn follows_space(self, text: &[u8]) -> bool {
        text[..self.start as usize].ends_with(b" ")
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

#[derive(Clone, Copy, PartialEq)]
pub struct Dialect {
    pub delimiter: u8,
    /// Whether spaces at a cell's start are only padding.
    pub skips_spaces: bool,
    /// Otherwise a quote is a character like any other.
    pub has_quotes: bool,
    /// A line that starts with this is no record.
    pub comment: Option<u8>,
}

pub struct Records<'a> {
    text: &'a [u8],
    position: usize,
    dialect: Dialect,
}

impl Records<'_> {
    /// Appends the next record's cells to `cells`. Blank lines are skipped.
    #[inline]
    pub fn next(&mut self, cells: &mut Vec<Cell>) -> Option<Record> {
        let text = self.text;
        loop {
            match *text.get(self.position)? {
                b'\n' | b'\r' => self.position += 1,
                first if Some(first) == self.dialect.comment => {
                    self.position += memchr::memchr(b'\n', &text[self.position..])?
                }
                _ => break,
            }
        }
        let first = cells.len();
        self.next_unquoted(cells).or_else(|| {
            cells.truncate(first);
            Some(self.next_carefully(cells))
        })
    }

    /// Finds the stops of many cells at once. It gives up at a quote, and near the text's end.
    #[inline]
    fn next_unquoted(&mut self, cells: &mut Vec<Cell>) -> Option<Record> {
        if self.dialect.skips_spaces {
            return None;
        }
        let (mut start, mut at) = (self.position, self.position);
        loop {
            let block = self.text[at..].first_chunk()?;
            let ends = places_of(b'\n', block);
            let in_line = ends ^ ends.wrapping_sub(1);
            if places_of(b'"', block) & in_line != 0 {
                return None;
            }
            let mut stops = places_of(self.dialect.delimiter, block) & in_line;
            while stops != 0 {
                let stop = at + stops.trailing_zeros() as usize;
                cells.push(Cell { start: start as u32, end: stop as u32, is_quoted: false });
                (start, stops) = (stop + 1, stops & (stops - 1));
            }
            if ends != 0 {
                let stop = at + ends.trailing_zeros() as usize;
                let end = stop - usize::from(stop > start && self.text[stop - 1] == b'\r');
                cells.push(Cell { start: start as u32, end: end as u32, is_quoted: false });
                return Some(Record { extent: std::mem::replace(&mut self.position, stop + 1)..end, flaw: None });
            }
            at += block.len();
        }
    }

    fn next_carefully(&mut self, cells: &mut Vec<Cell>) -> Record {
        let (text, record_start, mut flaw) = (self.text, self.position, None);
        loop {
            while self.dialect.skips_spaces && self.dialect.delimiter != b' ' && text.get(self.position) == Some(&b' ')
            {
                self.position += 1;
            }
            let start = self.position;
            let (mut plain_from, mut closed) = (start, None);
            if text.get(start) == Some(&b'"') && self.dialect.has_quotes {
                let quoted = Quoted::at(text, start, self.dialect.delimiter);
                (plain_from, flaw) = (quoted.end, flaw.or(quoted.flaw));
                closed = quoted.flaw.is_none().then_some(quoted.end);
            }
            let stop = self.find_stop(plain_from);
            let is_last = text.get(stop) != Some(&self.dialect.delimiter);
            let end = if is_last && stop > start && text[stop - 1] == b'\r' { stop - 1 } else { stop };
            cells.push(Cell { start: start as u32, end: closed.unwrap_or(end) as u32, is_quoted: closed.is_some() });
            self.position = text.len().min(stop + 1);
            if is_last {
                return Record { extent: record_start..end, flaw };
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
            match matches(word, self.dialect.delimiter) | matches(word, b'\n') {
                0 => at += 8,
                found => return at + found.trailing_zeros() as usize / 8,
            }
        }
        at + self.text[at..].iter().take_while(|&&byte| byte != self.dialect.delimiter && byte != b'\n').count()
    }
}

/// A bit for each place in `block` that has `byte`.
#[inline]
fn places_of(byte: u8, block: &[u8; 64]) -> u64 {
    let parts = block.as_chunks::<16>().0.iter().rev();
    parts.fold(0, |all, part| all << 16 | u64::from(u8x16::from_array(*part).simd_eq(u8x16::splat(byte)).to_bitmask()))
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
        let end = close.unwrap_or(text.len());
        let next = end + text[end..].iter().take_while(|&&byte| byte == b' ' && delimiter != b' ').count();
        let is_tentative = next + 2 > text.len();
        let ends_cell =
            matches!(text[next..], [] | [b'\r'] | [b'\n', ..] | [b'\r', b'\n', ..]) || text[next] == delimiter;
        if close.is_some() && ends_cell {
            return Self { end, flaw: None, is_tentative };
        }
        match (memchr::memchr(b'\n', &text[open..end]), close) {
            (None, Some(_)) => Self {
                end,
                flaw: Some(
                    "a cell has text after its closing quote; if quotes mean nothing in this file, set `quoting: none`",
                ),
                is_tentative,
            },
            (line, _) => Self {
                end: line.map_or(end, |length| open + length),
                flaw: Some("a quote is never closed; if quotes mean nothing in this file, set `quoting: none`"),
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

impl Dialect {
    pub fn records(self, text: &[u8]) -> Records<'_> {
        Records { text, position: 0, dialect: self }
    }

    /// The line feed that ends the last whole record of `text`, which starts at a record's start.
    pub fn last_record_end(self, text: &[u8]) -> Option<usize> {
        let (mut from, mut end) = (0, None);
        loop {
            let mut quotes = memchr::memchr_iter(b'"', &text[from..]).map(|at| from + at);
            let open = quotes.find(|&at| self.has_quotes && self.opens_cell(text, from, at));
            end = memchr::memrchr(b'\n', &text[from..open.unwrap_or(text.len())]).map(|at| from + at).or(end);
            match open.map(|open| Quoted::at(text, open, self.delimiter)) {
                Some(quoted) if !quoted.is_tentative => from = quoted.end,
                _ => return end,
            }
        }
    }

    /// Whether the quote `at` is at a cell's start, as [`Records`] reads it. The last quoted cell ended at `from`.
    fn opens_cell(self, text: &[u8], from: usize, at: usize) -> bool {
        let is_padding = |byte: &u8| self.skips_spaces && self.delimiter != b' ' && *byte == b' ';
        let before = &text[..text[..at].iter().rposition(|byte| !is_padding(byte)).map_or(0, |last| last + 1)];
        let starts_line = || before.iter().rfind(|&&byte| byte != b'\r').is_none_or(|&byte| byte == b'\n');
        let is_in_comment = |comment: u8| {
            let line = memchr::memrchr(b'\n', &text[from..at]).map(|end| from + end + 1).or((from == 0).then_some(0));
            line.is_some_and(|line| text[line..].iter().find(|&&byte| byte != b'\r') == Some(&comment))
        };
        (before.last() == Some(&self.delimiter) || starts_line()) && !self.comment.is_some_and(is_in_comment)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Split = Vec<(Vec<Option<String>>, Option<&'static str>)>;

    const PLAIN: Dialect = Dialect { delimiter: b',', skips_spaces: false, has_quotes: true, comment: None };

    fn split(dialect: Dialect, text: &[u8]) -> Split {
        let (mut records, mut cells, mut all) = (dialect.records(text), Vec::new(), Vec::new());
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
            split(PLAIN, b"a,\"b \"\"x\"\",\r\ny\",5\" nail\r\n\r\n,\"\","),
            [cells(&[Some("a"), Some("b \"x\",\r\ny"), Some("5\" nail")]), cells(&[None, Some(""), None])]
        );
    }

    #[test]
    fn a_record_far_from_the_end_is_split_as_one_at_the_end_is() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let line: Vec<u8> = (0..random.usize(1..200)).map(|_| *random.choice(b"aaaa,, \r").unwrap()).collect();
            let end: &[u8] = if random.bool() { b",\"q,\"\n" } else { b"\n" };
            let line = [b"a", &line[..], end].concat();
            let (mut cells, text) = (Vec::new(), [&line[..], &[b'"'; 64]].concat());
            let record = PLAIN.records(&text).next(&mut cells).unwrap();
            let mut careful = Vec::new();
            assert_eq!(record.extent, PLAIN.records(&line).next_carefully(&mut careful).extent);
            assert!(cells.iter().map(|cell| cell.content(&text)).eq(careful.iter().map(|cell| cell.content(&line))));
        }
    }

    #[test]
    fn cutting_at_the_last_record_end_changes_no_record() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..100_000 {
            let dialect = Dialect { skips_spaces: random.bool(), comment: random.bool().then_some(b'#'), ..PLAIN };
            let text: Vec<u8> =
                (0..random.usize(..30)).map(|_| *random.choice(b"aa,,\"\"\"\n\n\r #").unwrap()).collect();
            if let Some(end) = dialect.last_record_end(&text[..random.usize(..=text.len())]) {
                let (head, tail) = text.split_at(end + 1);
                let parts = [split(dialect, head), split(dialect, tail)].concat();
                assert_eq!(parts, split(dialect, &text), "{:?}", String::from_utf8_lossy(&text));
            }
        }
    }
}
