//! Packed bits: validity buffers and `bool` columns.

use super::schema::Shape;
use super::{Buffers, Data, FromColumn, Type, Writer, append};
use crate::Result;

#[inline(always)]
fn bit(bytes: &[u8], index: usize) -> bool {
    bytes[index / 8] & (1 << (index % 8)) != 0
}

/// Which values of a column are present.
pub struct Validity<'a>(&'a [u8]);

impl<'a> Validity<'a> {
    /// Looks at the validity buffer and leaves it for the column to take.
    pub fn peek(buffers: &Buffers<'a>) -> Result<Self> {
        buffers.peek().map(Self)
    }

    #[inline(always)]
    pub fn is_valid(&self, row: usize) -> bool {
        self.0.is_empty() || bit(self.0, row)
    }
}

pub struct BitWriter {
    bytes: Vec<u8>,
    len: usize,
}

impl BitWriter {
    #[inline(always)]
    pub fn push(&mut self, bit: bool) {
        if self.len.is_multiple_of(8) {
            append::push(&mut self.bytes, 0);
        }
        self.bytes[self.len / 8] |= u8::from(bit) << (self.len % 8);
        self.len += 1;
    }

    /// The bits as a validity buffer, which is empty if all of them are set.
    #[inline(always)]
    pub fn into_validity(self) -> Vec<u8> {
        let set: usize = self.bytes.iter().map(|byte| byte.count_ones() as usize).sum();
        if set == self.len { Vec::new() } else { self.bytes }
    }
}

impl Writer for BitWriter {
    #[inline(always)]
    fn with_capacity(rows: usize) -> Self {
        Self { bytes: Vec::with_capacity(rows.div_ceil(8)), len: 0 }
    }

    #[inline(always)]
    fn push_filler(&mut self) {
        self.push(false);
    }

    #[inline(always)]
    fn finish(self, buffers: &mut Vec<Vec<u8>>) {
        buffers.extend([Vec::new(), self.bytes]);
    }
}

impl Data for bool {
    type Borrowing<'a> = Self;
    type Reader<'a> = &'a [u8];
    type Writer = BitWriter;

    fn data_type() -> Type {
        Type::new(Shape::Bool)
    }

    fn open<'a>(buffers: &mut Buffers<'a>, rows: usize) -> Result<&'a [u8]> {
        buffers.skip_validity()?;
        Ok(buffers.take_items::<1>(rows.div_ceil(8))?.as_flattened())
    }

    #[inline(always)]
    fn write(&self, writer: &mut BitWriter) {
        writer.push(*self);
    }
}

impl<'a> FromColumn<'a> for bool {
    #[inline(always)]
    fn read(reader: &&'a [u8], row: usize) -> Self {
        bit(reader, row)
    }
}
