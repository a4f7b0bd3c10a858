//! Gathering records that are parsed one at a time into batches. Their reader builds the columns.

use std::ops::Range;

use arrow_array::ArrayRef;
use cofferdam_data::base::Result;
use cofferdam_data::row::Type;

use super::{Emit, Parsed};

/// A batch ends at about so many values, since a short record may stand for many.
const BATCH_VALUES: usize = 1 << 20;

pub struct Batcher<'a> {
    batch_rows: usize,
    emit: Emit<'a>,
    parsed: Parsed,
}

impl<'a> Batcher<'a> {
    pub fn new(ty: &Type, batch_rows: usize, emit: Emit<'a>) -> Self {
        Self { batch_rows: batch_rows.min(ty.rows_at_once()), emit, parsed: Parsed::default() }
    }

    /// Adds a record, with the reason if it is unreadable.
    pub fn push(&mut self, record: Range<usize>, fault: Option<String>, is_outgrown: bool) {
        let position = self.parsed.records.len() as u32;
        self.parsed.records.push(record);
        self.parsed.outgrown.extend(is_outgrown.then_some(position));
        self.parsed.unreadable.extend(fault.map(|reason| (position, reason)));
    }

    /// The batch's records hold so many `values`.
    pub fn is_full(&self, values: usize) -> bool {
        self.parsed.records.len() >= self.batch_rows || values >= BATCH_VALUES
    }

    /// `columns` have a slot for each record.
    pub fn flush(&mut self, columns: Vec<ArrayRef>, counts: Vec<(String, usize)>) -> Result<()> {
        if self.parsed.records.is_empty() {
            return Ok(());
        }
        (self.emit)(Parsed { columns, counts, ..std::mem::take(&mut self.parsed) })
    }
}
