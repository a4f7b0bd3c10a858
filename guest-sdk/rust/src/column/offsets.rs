//! Where each value of a string, list or map column starts and ends.

use std::ops::Range;

use super::{Buffers, append};
use crate::Result;

pub struct Offsets<'a>(&'a [[u8; 4]]);

impl<'a> Offsets<'a> {
    /// Takes a column's validity buffer and its offsets.
    pub fn open(buffers: &mut Buffers<'a>, rows: usize) -> Result<Self> {
        buffers.skip_validity()?;
        buffers.take_items(rows + 1).map(Self)
    }

    #[inline(always)]
    pub fn range(&self, row: usize) -> Range<usize> {
        self.at(row)..self.at(row + 1)
    }

    /// The length of the data or of the child column.
    pub fn end(&self) -> usize {
        self.at(self.0.len() - 1)
    }

    #[inline(always)]
    fn at(&self, index: usize) -> usize {
        u32::from_le_bytes(self.0[index]) as usize
    }
}

pub struct OffsetsWriter {
    offsets: Vec<[u8; 4]>,
    end: usize,
}

impl OffsetsWriter {
    #[inline(always)]
    pub fn with_capacity(rows: usize) -> Self {
        let mut offsets = Vec::with_capacity(rows + 1);
        offsets.push([0; 4]);
        Self { offsets, end: 0 }
    }

    /// Adds a value of this length.
    #[inline(always)]
    pub fn push(&mut self, length: usize) {
        self.end += length;
        append::push(&mut self.offsets, (self.end as u32).to_le_bytes());
    }

    /// Appends a column's validity buffer and its offsets.
    #[inline(always)]
    pub fn finish(self, buffers: &mut Vec<Vec<u8>>) {
        assert!(i32::try_from(self.end).is_ok(), "a column is too long for 32-bit offsets");
        buffers.extend([Vec::new(), self.offsets.into_flattened()]);
    }
}
