//! `and` and `or` on columns, for every language of expressions.
//!
//! An operand sees only the rows that those before it have left open. A row that fails in one operand stays open too, and
//! its failure is dropped if another settles it. So `b != 0 and a / b > 1` fails no row, in either order.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, NullArray};
use arrow_buffer::{BooleanBufferBuilder, NullBuffer};
use cofferdam_data::base::Result;
use cofferdam_data::failure::{Failures, merge_failures};
use cofferdam_data::row::Batch;

#[derive(Clone, Copy, PartialEq)]
pub enum Junction {
    And,
    /// For a condition, in which null counts as false, and so settles a row.
    AndInCondition,
    Or,
}

impl Junction {
    /// Joins the `operands` for so many `rows`. `evaluate` gives an operand's bools and failures for the listed rows.
    pub fn evaluate<T>(
        self,
        rows: usize,
        operands: &[T],
        mut evaluate: impl FnMut(&T, &[u32]) -> Result<(ArrayRef, Failures)>,
    ) -> Result<(ArrayRef, Failures)> {
        let mut open: Vec<u32> = (0..rows as u32).collect();
        let mut unknown = Vec::new();
        let mut failures = Failures::new();
        for operand in operands {
            if open.is_empty() {
                break;
            }
            let (values, failed) = evaluate(operand, &open)?;
            let values = values.as_boolean();
            let mut stays = if self == Self::Or { !values.values() } else { values.values().clone() };
            match values.nulls() {
                Some(known) if self == Self::AndInCondition => stays = &stays & known.inner(),
                Some(known) => {
                    let nulls = !known.inner();
                    unknown.extend(nulls.set_indices().map(|place| open[place]));
                    stays = &stays | &nulls;
                }
                None => {}
            }
            if !failed.is_empty() {
                stays = &stays | &marks(open.len(), failed.iter().map(|(place, _)| *place)).finish();
                let failed = failed.into_iter().map(|(place, failure)| (open[place as usize], failure));
                merge_failures(&mut failures, failed);
            }
            open = stays.set_indices().map(|place| open[place]).collect();
        }

        let is_open = marks(rows, open).finish();
        failures.retain(|(row, _)| is_open.value(*row as usize));
        unknown.extend(failures.iter().map(|(row, _)| *row));
        let nulls = (!unknown.is_empty()).then(|| NullBuffer::new(!&(&marks(rows, unknown).finish() & &is_open)));
        let values = if self == Self::Or { !&is_open } else { is_open };
        Ok((Arc::new(BooleanArray::new(values, nulls)), failures))
    }
}

/// A bit for each of `length` rows, which is set for the given ones.
fn marks(length: usize, rows: impl IntoIterator<Item = u32>) -> BooleanBufferBuilder {
    let mut bits = BooleanBufferBuilder::new(length);
    bits.append_n(length, false);
    for row in rows {
        bits.set_bit(row as usize, true);
    }
    bits
}

/// Some rows of `batch`, for an expression that reads only `columns`. The others are not copied, and hold nothing.
pub fn take_for(batch: &Batch, columns: &[usize], rows: &[u32]) -> Result<Batch> {
    if rows.len() == batch.rows {
        return Ok(batch.clone());
    }
    let taken = batch.with_columns(columns.iter().map(|&column| batch.columns[column].clone()).collect()).take(rows)?;
    let mut all = vec![Arc::new(NullArray::new(rows.len())) as ArrayRef; batch.columns.len()];
    for (&column, values) in columns.iter().zip(&taken.columns) {
        all[column] = values.clone();
    }
    Ok(taken.with_columns(all))
}
