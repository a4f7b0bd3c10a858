//! What may stand below a table's rows.

use super::numbers::Numbers;
use super::records::{Cell, Dialect};
use crate::io::read::chunks::Chunk;

pub const TOTALS: &str =
    "this looks like a row of totals; set `skipfooter: 1` to leave it out, or `skipfooter: 0` to keep it";

/// The end of a chunk.
pub enum Footer {
    None,
    /// What starts here is left out.
    Skipped(usize),
    /// The record that starts here is refused.
    Totals(usize),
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
        match (skipped, rows.split_last()) {
            (Some(count), _) => Self::Skipped(rows.len().checked_sub(count).map_or(0, |first| rows[first].0)),
            (None, Some(((start, last), above))) if !above.is_empty() => {
                let above = above.iter().map(|(_, row)| &cells[row.clone()]);
                if is_totals(chunk, numbers, &cells[last.clone()], above) { Self::Totals(*start) } else { Self::None }
            }
            _ => Self::None,
        }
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
