//! Builds an `any` column from values that are already encoded.

use std::sync::Arc;

use arrow_array::{ArrayRef, LargeBinaryArray};
use arrow_buffer::{NullBufferBuilder, OffsetBuffer};

use super::item::{Item, NULL};
use crate::base::Result;

pub struct AnyBuilder {
    bytes: Vec<u8>,
    ends: Vec<i64>,
    nulls: NullBufferBuilder,
}

impl AnyBuilder {
    /// Most scalars take no more.
    const BYTES_PER_VALUE: usize = 9;

    pub fn new(rows: usize) -> Self {
        let mut ends = Vec::with_capacity(rows + 1);
        ends.push(0);
        Self { bytes: Vec::with_capacity(rows * Self::BYTES_PER_VALUE), ends, nulls: NullBufferBuilder::new(rows) }
    }

    #[inline]
    pub fn push(&mut self, encoded: &[u8]) {
        self.push_with(|bytes| bytes.extend_from_slice(encoded));
    }

    #[inline]
    pub fn push_null(&mut self) {
        self.push(&[NULL]);
    }

    /// `write` must add one value.
    #[inline]
    pub fn push_with(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        let start = self.bytes.len();
        write(&mut self.bytes);
        let value = &self.bytes[start..];
        self.nulls.append(value.len() > 1 || !matches!(Item::of(value), Item::Null));
        self.ends.push(self.bytes.len() as i64);
    }

    pub fn finish(mut self) -> Result<ArrayRef> {
        let offsets = OffsetBuffer::new(self.ends.into());
        Ok(Arc::new(LargeBinaryArray::try_new(offsets, self.bytes.into(), self.nulls.finish())?))
    }
}
