use std::borrow::Cow;

use crate::Data;

/// What a [`#[partition]`](crate::partition) function returns: an output's index, as any integer, or its name.
///
/// The host fails a row whose output does not exist.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not name a partition",
    note = "return an output's index as an integer, or its name as a string"
)]
pub trait Partition {
    #[doc(hidden)]
    type Value: Data;

    #[doc(hidden)]
    fn into_value(self) -> Self::Value;
}

macro_rules! by_index {
    ($($integer:ty),*) => {$(
        impl Partition for $integer {
            type Value = i64;

            #[inline]
            fn into_value(self) -> i64 {
                // An index that does not fit must stay out of range.
                i64::try_from(self).unwrap_or(i64::MAX)
            }
        }
    )*};
}

macro_rules! by_name {
    ($($text:ty),*) => {$(
        impl Partition for $text {
            type Value = Self;

            #[inline]
            fn into_value(self) -> Self {
                self
            }
        }
    )*};
}

by_index!(i8, i16, i32, i64, isize, u8, u16, u32, u64, usize);
by_name!(&str, String, Cow<'_, str>);
