//! What a file's first records show of their types, and of how it spells numbers and dates.

use std::borrow::Cow;

use super::numbers::{self, Mark, Numbers};
use super::read::Csv;
use super::records::Cell;
use super::{cells, plain};
use crate::io::files::InputFile;
use crate::io::read::chunks::Chunk;
use crate::io::read::text::Sighting;

/// So many cells show whether a column is one of numbers.
const NUMERIC_SAMPLE: usize = 1000;

/// Cells that say the same of a column's type, whatever else they hold.
#[derive(Clone, Copy)]
enum Alike {
    SmallIntegers,
    Fractions,
    Words,
}

impl Alike {
    #[inline]
    fn of((text, length): (&[u8], usize), numbers: Numbers) -> Option<Self> {
        match text.first().filter(|_| length > 0)? {
            b'-' | b'0'..=b'9' if length <= 15 && plain::integer(text, length).is_some() => Some(Self::SmallIntegers),
            b'-' | b'0'..=b'9' => {
                let is_fraction = numbers.has_decimal_point() && text[..length].contains(&b'.');
                plain::float(text, length).filter(|_| is_fraction).map(|_| Self::Fractions)
            }
            // A bool, `NaN` or `Infinity` may start so.
            b't' | b'T' | b'f' | b'F' | b'N' | b'I' => None,
            first => (first.is_ascii_alphabetic() || *first == b'/').then_some(Self::Words),
        }
    }
}

/// The well-formed records of a sample, with a cell for each column.
struct Table<'a> {
    text: &'a [u8],
    starts: Vec<usize>,
    cells: Vec<Cell>,
    width: usize,
}

impl<'a> Table<'a> {
    fn column(&self, position: usize) -> impl Iterator<Item = Cell> + Clone {
        self.cells.iter().skip(position).step_by(self.width).copied()
    }

    /// None if it is blank.
    fn text(&self, cell: Cell) -> Option<Cow<'a, str>> {
        cell.content(self.text).filter(|content| !content.trim_ascii().is_empty()).map(lossy)
    }

    fn trimmed(&self, cell: Cell) -> Option<Cow<'a, str>> {
        self.text(cell).map(|text| match text {
            Cow::Borrowed(text) => text.trim().into(),
            Cow::Owned(text) => text.trim().to_owned().into(),
        })
    }
}

impl Csv {
    fn table<'a>(&self, sample: &'a Chunk) -> Table<'a> {
        let (layout, text) = (&self.files[sample.file].0, self.above_footer(sample));
        let (mut records, mut starts, mut cells) = (layout.dialect.records(text), Vec::new(), Vec::new());
        while let (first, Some(record)) = (cells.len(), records.next(&mut cells)) {
            match record.flaw.is_none() && layout.fit(&mut cells, first, text) {
                true => starts.push(record.extent.start),
                false => cells.truncate(first),
            }
        }
        Table { text, starts, cells, width: layout.names.len() }
    }

    /// Of cells that are alike only the first is read, and the others are counted.
    pub(super) fn guess_columns(&self, sample: &Chunk, see: &mut dyn FnMut(Sighting<'_>)) {
        let (table, (layout, numbers)) = (self.table(sample), &self.files[sample.file]);
        for (position, field) in layout.names.iter().enumerate() {
            let mut show = |cell, at, times| {
                let Some(text) = table.text(cell) else { return };
                see(Sighting { field, value: cells::guess(&text, *numbers), at, times });
            };
            let mut repeats = [None; 3];
            for (cell, &at) in table.column(position).zip(&table.starts) {
                match Alike::of(cell.onward(table.text), *numbers).map(|alike| &mut repeats[alike as usize]) {
                    Some(Some((_, _, times))) => *times += 1,
                    Some(unseen) => {
                        *unseen = Some((cell, at, 0));
                        show(cell, at, 1);
                    }
                    None => show(cell, at, 1),
                }
            }
            repeats.into_iter().flatten().for_each(|(cell, at, times)| show(cell, at, times));
        }
    }

    /// Only a column of numbers counts, so that a list such as `1,2` among `1,2,3` says nothing.
    pub(super) fn learn_spelling(&mut self, file: &InputFile, sample: &Chunk) {
        let table = self.table(sample);
        let texts = |position| table.column(position).filter_map(|cell| table.trimmed(cell));
        let (layout, numbers) = &self.files[sample.file];
        let is_numeric = |position| {
            let first: Vec<_> = texts(position).take(NUMERIC_SAMPLE).collect();
            10 * first.iter().filter(|cell| numbers::is_number(cell)).count() >= 9 * first.len()
        };
        let has_mark = |cell: &Cell| {
            let (text, length) = cell.onward(table.text);
            plain::integer(text, length).is_none() && memchr::memchr2(b',', b'.', &text[..length]).is_some()
        };
        let marked =
            |position| table.column(position).filter(has_mark).filter_map(|cell| table.trimmed(cell)).collect();
        let numeric = layout.names.iter().enumerate().filter(|(position, _)| is_numeric(*position));
        let marked: Vec<(_, Vec<_>)> = numeric.map(|(position, name)| (name, marked(position))).collect();
        let mut marks = marked.iter().flat_map(|(_, cells)| cells).filter_map(|cell| numbers.evidence(cell));
        let shown = marks.next().filter(|first| marks.all(|mark| mark == *first));
        let earlier = self.files[..sample.file].iter().rfind(|(_, other)| other.delimiter == numbers.delimiter);
        let learned =
            Numbers { mark: numbers.mark.or(shown).or(earlier.and_then(|(_, other)| other.mark)), ..*numbers };
        for (name, cells) in &marked {
            // Coordinates keep their points in a file whose prices have commas.
            let is_borrowed = self.mark.is_none()
                && learned.mark == Some(Mark::Comma)
                && cells.iter().all(|cell| learned.evidence(cell).is_none());
            let warning = cells.iter().find_map(|cell| match learned.respell(cell) {
                Some(plain) if is_borrowed && cell.contains('.') => Some(format!(
                    "{cell:?} of `{name}` is read as {plain}, since other numbers have a decimal comma; `decimal` sets the mark"
                )),
                _ => learned.is_ambiguous(cell).then(|| format!("in {cell:?} of `{name}`, {}", numbers::AMBIGUITY)),
            });
            self.warnings.extend(warning.map(|warning| (Some((*name).clone()), format!("{}: {warning}", file.name))));
        }
        for (position, name) in layout.names.iter().enumerate() {
            self.dates.observe(&name.to_lowercase(), texts(position));
        }
        // Files that show no mark take that of the others.
        let alike = self.files.iter_mut().rev().filter(|(_, other)| other.delimiter == learned.delimiter);
        alike
            .take_while(|(_, other)| learned.mark.is_some() && other.mark.is_none())
            .for_each(|(_, other)| *other = learned);
    }
}

fn lossy(bytes: Cow<'_, [u8]>) -> Cow<'_, str> {
    match bytes {
        Cow::Borrowed(bytes) => String::from_utf8_lossy(bytes),
        Cow::Owned(bytes) => String::from_utf8_lossy(&bytes).into_owned().into(),
    }
}
