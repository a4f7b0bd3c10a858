//! What may stand below a table's rows.

use super::numbers::Numbers;
use super::records::{Cell, Dialect};
use crate::io::read::chunks::Chunk;

/// The most rows that a footer has.
pub const MAX_ROWS: usize = 10;

/// The end of a chunk.
pub enum Footer {
    None,
    /// What starts here is left out.
    Skipped(usize),
    /// The record that starts here is refused. With it, so many are left.
    Totals(usize, usize),
}

impl Footer {
    /// `skipped` is how many records the pipeline says to leave out.
    pub fn of(chunk: &Chunk, dialect: Dialect, numbers: Numbers, skipped: Option<usize>) -> Self {
        if !chunk.is_last || skipped == Some(0) {
            return Self::None;
        }
        let (mut records, mut cells, mut rows) = (dialect.records(&chunk.bytes), Vec::new(), Vec::new());
        while let (first, Some(record)) = (cells.len(), records.next(&mut cells)) {
            rows.extend(
                (!cells[first..].iter().all(|cell| cell.is_blank(&chunk.bytes)))
                    .then_some((record.extent.start, first..cells.len())),
            );
        }
        if let Some(count) = skipped {
            return Self::Skipped(rows.len().checked_sub(count).map_or(0, |first| rows[first].0));
        }
        let totals = (1..rows.len()).rev().take(MAX_ROWS).find(|&position| {
            let above = rows[..position].iter().map(|(_, row)| &cells[row.clone()]);
            // Only notes may follow it.
            let is_note = |row: &[Cell]| row.iter().skip(1).all(|cell| cell.is_blank(&chunk.bytes));
            rows[position + 1..].iter().all(|(_, row)| is_note(&cells[row.clone()]))
                && is_totals(chunk, numbers, &cells[rows[position].1.clone()], above)
        });
        totals.map_or(Self::None, |position| Self::Totals(rows[position].0, rows.len() - position))
    }

    /// Why the record that starts at `record` is refused, if it is.
    pub fn refusal(&self, record: usize) -> Option<String> {
        let Self::Totals(start, rows) = self else { return None };
        (*start == record).then(|| {
            format!("this looks like a row of totals; set `skipfooter: {rows}` to leave it out, or `skipfooter: 0` to keep it")
        })
    }
}

/// It says so in its first cell, and has the sum of a column. Of a long file, only a part of that sum is known here.
fn is_totals<'a>(
    chunk: &Chunk,
    numbers: Numbers,
    last: &[Cell],
    above: impl Iterator<Item = &'a [Cell]> + Clone,
) -> bool {
    let text =
        |cell: &Cell| String::from_utf8_lossy(&cell.content(&chunk.bytes).unwrap_or_default()).trim().to_lowercase();
    let number = |cell: &Cell| numbers.respell(&text(cell)).unwrap_or_else(|| text(cell)).parse::<f64>().ok();
    let label = last.iter().map(text).find(|text| !text.is_empty()).unwrap_or_default();
    let is_sum = |(column, total): (usize, f64)| {
        let sum: f64 = above.clone().filter_map(|row| number(row.get(column)?)).sum();
        if chunk.is_first { (total - sum).abs() <= 0.011 + sum.abs() * 1e-9 } else { total >= sum && sum > 0.0 }
    };
    ["total", "totals", "grand total", "sum", "summe", "gesamt", "totale"].contains(&label.trim_end_matches(':'))
        && last.iter().enumerate().filter_map(|(column, cell)| Some((column, number(cell)?))).any(is_sum)
}
