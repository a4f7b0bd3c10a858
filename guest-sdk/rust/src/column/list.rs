//! Columns of lists.

use super::offsets::{Offsets, OffsetsWriter};
use super::schema::Shape;
use super::{Buffers, Data, FromColumn, Type, Writer};
use crate::Result;

pub struct ListReader<'a, R> {
    pub(crate) offsets: Offsets<'a>,
    pub(crate) elements: R,
}

pub struct ListWriter<W> {
    pub(super) offsets: OffsetsWriter,
    pub(super) elements: W,
}

impl<W: Writer> Writer for ListWriter<W> {
    fn with_capacity(rows: usize) -> Self {
        Self { offsets: OffsetsWriter::with_capacity(rows), elements: W::with_capacity(rows) }
    }

    #[inline]
    fn push_filler(&mut self) {
        self.offsets.push(0);
    }

    fn finish(self, buffers: &mut Vec<Vec<u8>>) {
        self.offsets.finish(buffers);
        self.elements.finish(buffers);
    }
}

impl<T: Data> Data for Vec<T> {
    type Borrowing<'a> = Vec<T::Borrowing<'a>>;
    type Reader<'a> = ListReader<'a, T::Reader<'a>>;
    type Writer = ListWriter<T::Writer>;

    fn data_type() -> Type {
        Type::new(Shape::List { element: Box::new(T::data_type()) })
    }

    fn open<'a>(buffers: &mut Buffers<'a>, rows: usize) -> Result<Self::Reader<'a>> {
        let offsets = Offsets::open(buffers, rows)?;
        Ok(ListReader { elements: T::open(buffers, offsets.end())?, offsets })
    }

    #[inline]
    fn write(&self, writer: &mut Self::Writer) {
        writer.offsets.push(self.len());
        for element in self {
            element.write(&mut writer.elements);
        }
    }
}

impl<'a, T: FromColumn<'a>> FromColumn<'a> for Vec<T> {
    #[inline]
    fn read(reader: &Self::Reader<'a>, row: usize) -> Self {
        reader.offsets.range(row).map(|index| T::read(&reader.elements, index)).collect()
    }
}
