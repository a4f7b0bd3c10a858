//! Rust values to and from columns in Arrow's layout.
//!
//! A reader borrows the request's buffers and a writer owns the reply's, so nothing is copied on either side of the
//! values themselves. Every column starts with a validity buffer, which only `Option` and `Value` look at.
//!
//! What runs for each value is `#[inline(always)]`: in the sandbox, every call checks the stack and the deadline.

mod any;
mod append;
mod batch;
mod bits;
mod bytes;
mod list;
mod map;
mod number;
mod offsets;
mod option;
mod paged;
mod pair;
mod schema;

pub use batch::{Batch, ReadBatch, common_length};
pub use bytes::BytesWriter;
pub use list::ListReader;
pub use paged::{Paged, PagedIter};
pub use schema::Type;

use crate::abi::PagedList;
use crate::{Error, Result};

/// A type that a column can hold, and so a function's input, its output, or a field of a [`Row`](crate::Row).
///
/// | Pipeline type | Rust types |
/// |---|---|
/// | `bool`, `int32`, `int64`, `float32`, `float64` | `bool`, `i32`, `i64`, `f32`, `f64` |
/// | `string` | `&str`, `String`, `Cow<str>` |
/// | `bytes` | `&[u8]`, `Vec<u8>` |
/// | `timestamp`, `date` | [`Timestamp`](crate::Timestamp), [`Date`](crate::Date) |
/// | `decimal` | [`Decimal`](crate::Decimal) |
/// | `list`, `map` | `Vec<T>`, [`Paged<T>`](Paged); `BTreeMap<K, V>`, `HashMap<K, V>` |
/// | `struct` | a struct that derives [`Row`](crate::Row); `(K, V)`, whose fields are `key` and `value` |
/// | `any` | [`Value`](crate::Value) |
/// | a nullable type | `Option<T>` |
#[diagnostic::on_unimplemented(
    message = "a pipeline has no column type for `{Self}`",
    label = "not a column type",
    note = "use bool, i32, i64, f32, f64, a string, bytes, Timestamp, Date, Decimal or Value; an Option, Vec or map of \
            them; or a struct with `#[derive(Row)]`"
)]
pub trait Data: Sized {
    /// This type, borrowing for `'a` instead. It lets an output take values that live only for the moment.
    type Borrowing<'a>: Data<Writer = Self::Writer>;

    #[doc(hidden)]
    type Reader<'a>;

    #[doc(hidden)]
    type Writer: Writer;

    #[doc(hidden)]
    const IS_OPTION: bool = false;

    #[doc(hidden)]
    const IS_PAGED: bool = false;

    #[doc(hidden)]
    fn data_type() -> Type;

    /// The names of a row's fields that are [`Paged`].
    #[doc(hidden)]
    fn paged_fields() -> Vec<&'static str> {
        Vec::new()
    }

    /// Takes this column's buffers, validity first.
    #[doc(hidden)]
    fn open<'a>(buffers: &mut Buffers<'a>, rows: usize) -> Result<Self::Reader<'a>>;

    /// Notes a list that is not in the column. A row passes the note on to the field that it is about.
    #[doc(hidden)]
    fn hold_back(_reader: &mut Self::Reader<'_>, _list: PagedList) {}

    /// Whether a slot that is marked valid holds a null all the same.
    #[doc(hidden)]
    #[inline(always)]
    fn holds_null(_reader: &Self::Reader<'_>, _row: usize) -> bool {
        false
    }

    #[doc(hidden)]
    fn write(&self, writer: &mut Self::Writer);
}

/// [`Data`] that can be read from a column that lives for `'a`: all of it, unless it borrows for longer.
#[diagnostic::on_unimplemented(
    message = "a function cannot take `{Self}` as its input",
    label = "not a column type",
    note = "see `cofferdam_sdk::Data` for the types; a struct needs `#[derive(Row)]`"
)]
pub trait FromColumn<'a>: Data {
    #[doc(hidden)]
    fn read(reader: &Self::Reader<'a>, row: usize) -> Self;
}

/// [`Data`] that borrows nothing, and so can outlast its column: it has a `String` in place of each `&str`.
pub trait Owned: for<'a> FromColumn<'a> + 'static {}

impl<T: for<'a> FromColumn<'a> + 'static> Owned for T {}

/// The buffers of a column that is being written.
#[doc(hidden)]
pub trait Writer {
    fn with_capacity(rows: usize) -> Self;

    /// Fills the slot under a null.
    fn push_filler(&mut self);

    /// Appends the column's buffers, validity first.
    fn finish(self, buffers: &mut Vec<Vec<u8>>);
}

/// The buffers of a part that no column has taken yet.
#[doc(hidden)]
pub struct Buffers<'a>(&'a [Vec<u8>]);

impl<'a> Buffers<'a> {
    pub fn new(buffers: &'a [Vec<u8>]) -> Self {
        Self(buffers)
    }

    pub fn skip_validity(&mut self) -> Result<()> {
        self.take().map(drop)
    }

    fn peek(&self) -> Result<&'a [u8]> {
        self.0.first().map(Vec::as_slice).ok_or_else(|| Error::new("a column has too few buffers"))
    }

    fn take(&mut self) -> Result<&'a [u8]> {
        let buffer = self.peek()?;
        self.0 = &self.0[1..];
        Ok(buffer)
    }

    /// Takes a buffer of `count` items that are `WIDTH` bytes each.
    fn take_items<const WIDTH: usize>(&mut self, count: usize) -> Result<&'a [[u8; WIDTH]]> {
        let buffer = self.take()?;
        match buffer.as_chunks() {
            (items, []) if items.len() == count => Ok(items),
            _ => crate::bail!("a buffer of {} bytes does not hold {count} items of {WIDTH} bytes", buffer.len()),
        }
    }
}
