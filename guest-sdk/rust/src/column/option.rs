//! Nullable columns: the inner type's column, with its validity buffer put to use.

use super::bits::{BitWriter, Validity};
use super::{Buffers, Data, FromColumn, Type, Writer};
use crate::Result;
use crate::abi::PagedList;

pub struct OptionReader<'a, R> {
    validity: Validity<'a>,
    values: R,
}

pub struct OptionWriter<W> {
    validity: BitWriter,
    values: W,
}

impl<W: Writer> Writer for OptionWriter<W> {
    #[inline(always)]
    fn with_capacity(rows: usize) -> Self {
        Self { validity: BitWriter::with_capacity(rows), values: W::with_capacity(rows) }
    }

    #[inline(always)]
    fn push_filler(&mut self) {
        self.validity.push(false);
        self.values.push_filler();
    }

    #[inline(always)]
    fn finish(self, buffers: &mut Vec<Vec<u8>>) {
        let validity = buffers.len();
        self.values.finish(buffers);
        buffers[validity] = self.validity.into_validity();
    }
}

impl<T: Data> Data for Option<T> {
    type Borrowing<'a> = Option<T::Borrowing<'a>>;
    type Reader<'a> = OptionReader<'a, T::Reader<'a>>;
    type Writer = OptionWriter<T::Writer>;

    const IS_OPTION: bool = true;
    const IS_PAGED: bool = T::IS_PAGED;

    fn data_type() -> Type {
        const { assert!(!T::IS_OPTION, "a column has only one kind of null, so it cannot hold `Option<Option<_>>`") };
        T::data_type().nullable()
    }

    fn paged_fields() -> Vec<&'static str> {
        T::paged_fields()
    }

    fn open<'a>(buffers: &mut Buffers<'a>, rows: usize) -> Result<Self::Reader<'a>> {
        Ok(OptionReader { validity: Validity::peek(buffers)?, values: T::open(buffers, rows)? })
    }

    fn hold_back(reader: &mut Self::Reader<'_>, list: PagedList) {
        T::hold_back(&mut reader.values, list);
    }

    #[inline(always)]
    fn write(&self, writer: &mut Self::Writer) {
        let Some(value) = self else { return writer.push_filler() };
        writer.validity.push(true);
        value.write(&mut writer.values);
    }
}

impl<'a, T: FromColumn<'a>> FromColumn<'a> for Option<T> {
    #[inline(always)]
    fn read(reader: &Self::Reader<'a>, row: usize) -> Self {
        (reader.validity.is_valid(row) && !T::holds_null(&reader.values, row)).then(|| T::read(&reader.values, row))
    }
}
