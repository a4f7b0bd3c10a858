//! Columns of fixed width. Buffers are not aligned, so they are seen as arrays of bytes.

use std::convert::identity;

use super::schema::Shape;
use super::{Buffers, Data, FromColumn, Type, Writer, append};
use crate::{Date, Decimal, Result, Timestamp};

pub struct NumberWriter<const WIDTH: usize>(Vec<[u8; WIDTH]>);

impl<const WIDTH: usize> Writer for NumberWriter<WIDTH> {
    #[inline(always)]
    fn with_capacity(rows: usize) -> Self {
        Self(Vec::with_capacity(rows))
    }

    #[inline(always)]
    fn push_filler(&mut self) {
        append::push(&mut self.0, [0; WIDTH]);
    }

    #[inline(always)]
    fn finish(self, buffers: &mut Vec<Vec<u8>>) {
        buffers.extend([Vec::new(), self.0.into_flattened()]);
    }
}

macro_rules! number_column {
    ([$($generics:tt)*] $type:ty as $number:ty, $shape:expr, $to_number:path, $from_number:path) => {
        impl<$($generics)*> Data for $type {
            type Borrowing<'a> = Self;
            type Reader<'a> = &'a [[u8; size_of::<$number>()]];
            type Writer = NumberWriter<{ size_of::<$number>() }>;

            fn data_type() -> Type {
                Type::new($shape)
            }

            fn open<'a>(buffers: &mut Buffers<'a>, rows: usize) -> Result<Self::Reader<'a>> {
                buffers.skip_validity()?;
                buffers.take_items(rows)
            }

            #[inline(always)]
            fn write(&self, writer: &mut Self::Writer) {
                append::push(&mut writer.0, $to_number(*self).to_le_bytes());
            }
        }

        impl<'a, $($generics)*> FromColumn<'a> for $type {
            #[inline(always)]
            fn read(reader: &Self::Reader<'a>, row: usize) -> Self {
                $from_number(<$number>::from_le_bytes(reader[row]))
            }
        }
    };
}

number_column!([] i32 as i32, Shape::Int32, identity, identity);
number_column!([] i64 as i64, Shape::Int64, identity, identity);
number_column!([] f32 as f32, Shape::Float32, identity, identity);
number_column!([] f64 as f64, Shape::Float64, identity, identity);
number_column!([] Timestamp as i64, Shape::Timestamp, Timestamp::micros, Timestamp::from_micros);
number_column!([] Date as i32, Shape::Date, Date::days, Date::from_days);
number_column!([const S: u8] Decimal<S> as i128, Shape::Decimal { scale: S }, Decimal::units, Decimal::from_units);
