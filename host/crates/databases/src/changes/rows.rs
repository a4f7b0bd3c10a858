//! The rows that a change stream gives: the table's columns, and what happened to them and when.

use std::sync::Arc;

use arrow_array::{Int64Array, StringArray};
use cofferdam_data::base::Result;
use cofferdam_data::row::{Batch, ConversionErrors, Field, Type, column};

use super::position::Lsn;
use crate::cells::{self, Cells};
use crate::columns::Column;
use crate::dialect::Dialect;

pub fn added_fields() -> [Field; 4] {
    [
        Field::new("_change", Type::String),
        Field::new("_lsn", Type::Int64),
        Field::new("_ordinal", Type::Int64),
        Field::new("_commit_time", Type::Timestamp),
    ]
}

#[derive(Clone, Copy)]
pub struct Stamp {
    /// `snapshot`, `insert`, `update`, `delete` or `truncate`.
    pub change: &'static str,
    /// That of the transaction's commit.
    pub lsn: Lsn,
    /// Its place among the transaction's changes, from 1.
    pub ordinal: u64,
    pub time: i64,
}

pub struct Changes {
    pub cells: Cells,
    pub stamps: Vec<Stamp>,
    /// The rows that the log does not have whole.
    pub incomplete: Vec<u32>,
}

impl Changes {
    pub fn decode(&self, columns: &[Column]) -> Result<(Batch, ConversionErrors)> {
        let (mut batch, unfit) = cells::decode(&self.cells, columns, Dialect::Postgres)?;
        let stamps = self.stamps.iter();
        batch.columns.push(Arc::new(StringArray::from_iter_values(stamps.clone().map(|stamp| stamp.change))));
        batch
            .columns
            .push(Arc::new(Int64Array::from_iter_values(stamps.clone().map(|stamp| stamp.lsn.0.cast_signed()))));
        batch
            .columns
            .push(Arc::new(Int64Array::from_iter_values(stamps.clone().map(|stamp| stamp.ordinal.cast_signed()))));
        batch.columns.push(column::timestamps(stamps.map(|stamp| stamp.time).collect(), None));
        let reason = "the change lacks values, since it was made while the table had no REPLICA IDENTITY FULL";
        Ok((batch, self.incomplete.iter().map(|&row| (row, reason.to_owned())).chain(unfit).collect()))
    }
}
