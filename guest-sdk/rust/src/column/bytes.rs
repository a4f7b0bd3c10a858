//! Columns of strings and of bytes.

use std::borrow::Cow;

use super::offsets::{Offsets, OffsetsWriter};
use super::schema::Shape;
use super::{Buffers, Data, FromColumn, Type, Writer, append};
use crate::Result;

/// The longest value that is copied inline. It also serves as a guess at a value's length.
const SHORT: usize = 16;

pub struct BytesReader<'a> {
    offsets: Offsets<'a>,
    data: &'a [u8],
    /// Outside the sandbox there is no host to trust. This is `data` if it is UTF-8, checked at once.
    #[cfg(not(target_arch = "wasm32"))]
    text: Option<&'a str>,
}

impl<'a> BytesReader<'a> {
    pub fn open(buffers: &mut Buffers<'a>, rows: usize) -> Result<Self> {
        let offsets = Offsets::open(buffers, rows)?;
        let data = buffers.take_items::<1>(offsets.end())?.as_flattened();
        Ok(Self {
            offsets,
            data,
            #[cfg(not(target_arch = "wasm32"))]
            text: str::from_utf8(data).ok(),
        })
    }

    #[inline(always)]
    pub fn bytes(&self, row: usize) -> &'a [u8] {
        &self.data[self.offsets.range(row)]
    }

    /// A value of a `string` column.
    #[cfg(not(target_arch = "wasm32"))]
    #[inline(always)]
    fn text(&self, row: usize) -> &'a str {
        &self.text.expect("a string column holds UTF-8")[self.offsets.range(row)]
    }

    #[cfg(target_arch = "wasm32")]
    #[inline(always)]
    fn text(&self, row: usize) -> &'a str {
        #[expect(unsafe_code)]
        // SAFETY: the ABI has the host send UTF-8 in every slot, null or not. A guest trusts its host, which could
        // rewrite its memory anyway, and the bindings take the host's word for every other string too.
        unsafe {
            str::from_utf8_unchecked(self.bytes(row))
        }
    }
}

pub struct BytesWriter {
    offsets: OffsetsWriter,
    data: Vec<u8>,
}

impl BytesWriter {
    /// Adds the value that `append` appends, so that an encoder needs no buffer of its own.
    #[inline(always)]
    pub fn push_with<R>(&mut self, append: impl FnOnce(&mut Vec<u8>) -> R) -> R {
        let start = self.data.len();
        let result = append(&mut self.data);
        self.offsets.push(self.data.len() - start);
        result
    }

    #[inline(always)]
    fn push(&mut self, value: &[u8]) {
        self.offsets.push(value.len());
        if value.len() <= SHORT {
            append_short(&mut self.data, value);
        } else {
            append::extend(&mut self.data, value);
        }
    }
}

/// Copies with overlapping moves of fixed width. A copy of variable length becomes `memory.copy`, which calls out of
/// WebAssembly and costs more than the rest of a simple row. A branch for each width would often be mispredicted.
#[inline(always)]
fn append_short(data: &mut Vec<u8>, value: &[u8]) {
    #[inline(always)]
    fn copy<const WIDTH: usize>(target: &mut [u8], value: &[u8], at: usize) {
        target[at..at + WIDTH].copy_from_slice(&value[at..at + WIDTH]);
    }

    let start = data.len();
    append::extend(data, &[0; SHORT]);
    let target = &mut data[start..][..value.len()];
    if let Some(last) = value.len().checked_sub(4) {
        copy::<4>(target, value, 0);
        copy::<4>(target, value, last.min(4));
        copy::<4>(target, value, last.min(8));
        copy::<4>(target, value, last);
    } else if let Some(last) = value.len().checked_sub(1) {
        copy::<1>(target, value, 0);
        copy::<1>(target, value, last / 2);
        copy::<1>(target, value, last);
    }
    data.truncate(start + value.len());
}

impl Writer for BytesWriter {
    #[inline(always)]
    fn with_capacity(rows: usize) -> Self {
        Self { offsets: OffsetsWriter::with_capacity(rows), data: Vec::with_capacity(rows * SHORT) }
    }

    #[inline(always)]
    fn push_filler(&mut self) {
        self.offsets.push(0);
    }

    #[inline(always)]
    fn finish(self, buffers: &mut Vec<Vec<u8>>) {
        self.offsets.finish(buffers);
        buffers.push(self.data);
    }
}

/// `$type` may borrow for `'v`, and `$borrowing` is the same type for `'a`.
macro_rules! bytes_column {
    ($type:ty, $borrowing:ty, $get:ident, $shape:expr) => {
        #[allow(clippy::extra_unused_lifetimes, clippy::needless_lifetimes)]
        impl<'v> Data for $type {
            type Borrowing<'a> = $borrowing;
            type Reader<'a> = BytesReader<'a>;
            type Writer = BytesWriter;

            fn data_type() -> Type {
                Type::new($shape)
            }

            fn open<'a>(buffers: &mut Buffers<'a>, rows: usize) -> Result<Self::Reader<'a>> {
                BytesReader::open(buffers, rows)
            }

            #[inline(always)]
            fn write(&self, writer: &mut BytesWriter) {
                writer.push(self[..].as_ref());
            }
        }

        impl<'v, 'a: 'v> FromColumn<'a> for $type {
            #[inline(always)]
            fn read(reader: &Self::Reader<'a>, row: usize) -> Self {
                reader.$get(row).into()
            }
        }
    };
}

bytes_column!(&'v str, &'a str, text, Shape::String);
bytes_column!(Cow<'v, str>, Cow<'a, str>, text, Shape::String);
bytes_column!(String, String, text, Shape::String);
bytes_column!(&'v [u8], &'a [u8], bytes, Shape::Bytes);
bytes_column!(Vec<u8>, Vec<u8>, bytes, Shape::Bytes);
