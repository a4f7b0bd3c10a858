//! Columns of maps: lists whose elements are a key column and a value column side by side.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, Hash};

use super::list::{ListReader, ListWriter};
use super::offsets::Offsets;
use super::schema::Shape;
use super::{Buffers, Data, FromColumn, Type, Writer};
use crate::Result;

impl<K: Writer, V: Writer> Writer for (K, V) {
    fn with_capacity(rows: usize) -> Self {
        (K::with_capacity(rows), V::with_capacity(rows))
    }

    fn push_filler(&mut self) {
        self.0.push_filler();
        self.1.push_filler();
    }

    fn finish(self, buffers: &mut Vec<Vec<u8>>) {
        self.0.finish(buffers);
        self.1.finish(buffers);
    }
}

macro_rules! map_column {
    ($map:ident<K, V $(, $hasher:ident)?> where $($read_bounds:tt)*) => {
        impl<K: Data, V: Data $(, $hasher)?> Data for $map<K, V $(, $hasher)?> {
            type Borrowing<'a> = $map<K::Borrowing<'a>, V::Borrowing<'a> $(, $hasher)?>;
            type Reader<'a> = ListReader<'a, (K::Reader<'a>, V::Reader<'a>)>;
            type Writer = ListWriter<(K::Writer, V::Writer)>;

            fn data_type() -> Type {
                const { assert!(!K::IS_OPTION, "a map's key is never null, so it cannot be an `Option`") };
                Type::new(Shape::Map { key: Box::new(K::data_type()), value: Box::new(V::data_type()) })
            }

            fn open<'a>(buffers: &mut Buffers<'a>, rows: usize) -> Result<Self::Reader<'a>> {
                let offsets = Offsets::open(buffers, rows)?;
                let elements = (K::open(buffers, offsets.end())?, V::open(buffers, offsets.end())?);
                Ok(ListReader { offsets, elements })
            }

            fn write(&self, writer: &mut Self::Writer) {
                writer.offsets.push(self.len());
                for (key, value) in self {
                    key.write(&mut writer.elements.0);
                    value.write(&mut writer.elements.1);
                }
            }
        }

        impl<'a, K: FromColumn<'a>, V: FromColumn<'a> $(, $hasher)?> FromColumn<'a> for $map<K, V $(, $hasher)?>
        where
            $($read_bounds)*
        {
            fn read(reader: &Self::Reader<'a>, row: usize) -> Self {
                let (keys, values) = &reader.elements;
                reader.offsets.range(row).map(|index| (K::read(keys, index), V::read(values, index))).collect()
            }
        }
    };
}

map_column!(BTreeMap<K, V> where K: Ord);
map_column!(HashMap<K, V, S> where K: Eq + Hash, S: BuildHasher + Default);
