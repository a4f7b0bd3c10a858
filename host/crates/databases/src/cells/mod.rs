//! Rows as a database sends and takes them: each value as text, with no quotes or escapes.
//!
//! Text is the one form that every type has, also those of extensions. It is what `COPY`, a change stream and a statement
//! all carry, so [`encode`] and [`decode`] serve them all.

mod decode;
mod encode;
mod times;

use std::ops::Range;

use arrow_array::builder::BinaryBuilder;
use arrow_array::{Array, BinaryArray};
use cofferdam_data::base::Result;
use cofferdam_data::row::{Batch, Value, json};

pub use self::decode::decode;
pub use self::encode::encode;
use crate::columns::Column;

#[derive(Clone)]
pub struct Cells {
    pub columns: Vec<BinaryArray>,
    pub rows: usize,
}

impl Cells {
    #[inline]
    pub fn get(&self, row: usize, column: usize) -> Option<&[u8]> {
        let column = &self.columns[column];
        column.is_valid(row).then(|| column.value(row))
    }

    pub fn row(&self, row: usize) -> impl ExactSizeIterator<Item = Option<&[u8]>> {
        (0..self.columns.len()).map(move |column| self.get(row, column))
    }

    pub fn slice(&self, rows: Range<usize>) -> Self {
        let columns = self.columns.iter().map(|column| column.slice(rows.start, rows.len())).collect();
        Self { columns, rows: rows.len() }
    }

    pub fn take(&self, rows: &[u32]) -> Result<Self> {
        let take = |column| Ok(cofferdam_data::row::column::take(column, rows)?.to_data().into());
        Ok(Self { columns: self.columns.iter().map(|column| take(column)).collect::<Result<_>>()?, rows: rows.len() })
    }

    /// A row as JSON, for a dead letter.
    pub fn quote(&self, row: usize, columns: &[Column]) -> String {
        let text = |cell: Option<&[u8]>| cell.map_or(Value::Null, |text| (*String::from_utf8_lossy(text)).into());
        let names = columns.iter().map(|column| column.name.as_str());
        json::to_string(&Value::record(names.zip(self.row(row).map(text))))
    }
}

/// Gathers cells, row after row.
pub struct Page {
    columns: Vec<BinaryBuilder>,
    next_column: usize,
    pub rows: usize,
    bytes: usize,
}

impl Page {
    /// `width` must not be zero.
    pub fn new(width: usize) -> Self {
        let columns = (0..width).map(|_| BinaryBuilder::with_capacity(0, 0)).collect();
        Self { columns, next_column: 0, rows: 0, bytes: 0 }
    }

    #[inline]
    pub fn push(&mut self, cell: Option<&[u8]>) {
        self.columns[self.next_column].append_option(cell);
        self.bytes += cell.map_or(0, <[u8]>::len);
        self.next_column += 1;
        if self.next_column == self.columns.len() {
            self.next_column = 0;
            self.rows += 1;
        }
    }

    pub fn width(&self) -> usize {
        self.columns.len()
    }

    pub fn has_room(&self, most_rows: usize) -> bool {
        self.rows < most_rows && self.bytes < Batch::BYTES
    }

    pub fn finish(mut self) -> Cells {
        let columns = self.columns.iter_mut().map(|column| column.finish().slice(0, self.rows)).collect();
        Cells { columns, rows: self.rows }
    }
}

pub fn write_hex(bytes: &[u8], out: &mut Vec<u8>) {
    const DIGITS: &[u8; 16] = b"0123456789abcdef";
    out.extend(bytes.iter().flat_map(|byte| [DIGITS[usize::from(byte >> 4)], DIGITS[usize::from(byte & 15)]]));
}
