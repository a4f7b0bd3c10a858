//! Columns of pairs, which are `struct {key, value}`: the entries of a dict or a multimap.

use super::{Buffers, Data, FromColumn, Type, Writer};
use crate::Result;

pub struct PairWriter<K, V>((K, V));

impl<K: Writer, V: Writer> Writer for PairWriter<K, V> {
    #[inline(always)]
    fn with_capacity(rows: usize) -> Self {
        Self(Writer::with_capacity(rows))
    }

    #[inline]
    fn push_filler(&mut self) {
        self.0.push_filler();
    }

    #[inline(always)]
    fn finish(self, buffers: &mut Vec<Vec<u8>>) {
        buffers.push(Vec::new());
        self.0.finish(buffers);
    }
}

impl<K: Data, V: Data> Data for (K, V) {
    type Borrowing<'a> = (K::Borrowing<'a>, V::Borrowing<'a>);
    type Reader<'a> = (K::Reader<'a>, V::Reader<'a>);
    type Writer = PairWriter<K::Writer, V::Writer>;

    fn data_type() -> Type {
        Type::of_fields(vec![("key", K::data_type()), ("value", V::data_type())])
    }

    fn open<'a>(buffers: &mut Buffers<'a>, rows: usize) -> Result<Self::Reader<'a>> {
        buffers.skip_validity()?;
        Ok((K::open(buffers, rows)?, V::open(buffers, rows)?))
    }

    #[inline(always)]
    fn write(&self, PairWriter((keys, values)): &mut Self::Writer) {
        self.0.write(keys);
        self.1.write(values);
    }
}

impl<'a, K: FromColumn<'a>, V: FromColumn<'a>> FromColumn<'a> for (K, V) {
    #[inline(always)]
    fn read((keys, values): &Self::Reader<'a>, row: usize) -> Self {
        (K::read(keys, row), V::read(values, row))
    }
}
