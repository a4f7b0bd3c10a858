//! What a file's first records show of how it spells numbers and dates.

use std::borrow::Cow;

use super::numbers::{self, Mark, Numbers};
use super::read::Csv;
use crate::io::files::InputFile;
use crate::io::read::chunks::Chunk;
use crate::io::read::text::Format;

/// So many cells show whether a column is one of numbers.
const NUMERIC_SAMPLE: usize = 1000;

impl Csv {
    /// Each cell of the sample that is not blank, column by column.
    fn columns<'a>(&self, sample: &'a Chunk) -> Vec<Vec<Cow<'a, str>>> {
        let mut columns = vec![Vec::new(); self.files[sample.file].0.names.len()];
        for record in self.records(sample) {
            self.each_cell(sample, record, |position, text| {
                columns[position].push(match text {
                    Cow::Borrowed(text) => text.trim().into(),
                    Cow::Owned(text) => text.trim().to_owned().into(),
                });
            });
        }
        columns
    }

    /// Only a column of numbers counts, so that a list such as `1,2` among `1,2,3` says nothing.
    pub(super) fn learn_spelling(&mut self, file: &InputFile, sample: &Chunk) {
        let columns = self.columns(sample);
        let (layout, numbers) = &self.files[sample.file];
        let is_numeric = |cells: &[Cow<'_, str>]| {
            let first = &cells[..cells.len().min(NUMERIC_SAMPLE)];
            10 * first.iter().filter(|cell| numbers::is_number(cell)).count() >= 9 * first.len()
        };
        let numeric = layout.names.iter().zip(&columns).filter(|(_, cells)| is_numeric(cells));
        let marked: Vec<(_, Vec<_>)> = numeric
            .map(|(name, cells)| {
                (name, cells.iter().filter(|cell| cell.bytes().any(|byte| matches!(byte, b',' | b'.'))).collect())
            })
            .collect();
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
        for (name, cells) in layout.names.iter().zip(&columns) {
            self.dates.observe(&name.to_lowercase(), cells.iter().map(|cell| &**cell));
        }
        // Files that show no mark take that of the others.
        let alike = self.files.iter_mut().rev().filter(|(_, other)| other.delimiter == learned.delimiter);
        alike
            .take_while(|(_, other)| learned.mark.is_some() && other.mark.is_none())
            .for_each(|(_, other)| *other = learned);
    }
}
