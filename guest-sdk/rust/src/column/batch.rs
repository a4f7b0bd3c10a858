//! Many rows as one value.

use super::{Data, FromColumn};
use crate::{Result, bail};

/// Many rows at once, for a [`DoFn`](crate::DoFn)'s `process_batch`: a `Vec` of them, or their columns.
///
/// `#[row(columns = Name)]` on a [`Row`](crate::Row) declares the struct of its columns, in which each field is a
/// `Vec`.
///
/// ```
/// use cofferdam_sdk::{DoFn, Row, do_fn};
///
/// #[derive(Row)]
/// #[row(columns = Points)]
/// struct Point {
///     x: f64,
///     y: f64,
/// }
///
/// #[derive(Default)]
/// struct Mirror;
///
/// #[do_fn]
/// impl DoFn for Mirror {
///     fn process_batch(&mut self, points: Points) -> Points {
///         Points { x: points.y, y: points.x }
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a batch of rows",
    note = "use a `Vec` of rows, or the struct that `#[row(columns = …)]` declares"
)]
pub trait Batch: Sized {
    /// One of the rows.
    type Row: Data;

    /// An error if the columns differ in length.
    #[doc(hidden)]
    fn row_count(&self) -> Result<usize>;

    #[doc(hidden)]
    fn write_rows(&self, writer: &mut <Self::Row as Data>::Writer);
}

/// A [`Batch`] that can be read from a column that lives for `'a`.
#[doc(hidden)]
pub trait ReadBatch<'a>: Batch {
    fn read_rows(reader: &<Self::Row as Data>::Reader<'a>, rows: usize) -> Self;
}

impl<T: Data> Batch for Vec<T> {
    type Row = T;

    fn row_count(&self) -> Result<usize> {
        Ok(self.len())
    }

    fn write_rows(&self, writer: &mut T::Writer) {
        for row in self {
            row.write(writer);
        }
    }
}

impl<'a, T: FromColumn<'a>> ReadBatch<'a> for Vec<T> {
    fn read_rows(reader: &T::Reader<'a>, rows: usize) -> Self {
        (0..rows).map(|row| T::read(reader, row)).collect()
    }
}

/// The length that these named columns share.
pub fn common_length(columns: &[(&str, usize)]) -> Result<usize> {
    let Some(&(first, rows)) = columns.first() else { return Ok(0) };
    match columns.iter().find(|(_, length)| *length != rows) {
        Some((other, length)) => bail!("a batch's columns differ in length: `{first}` has {rows}, `{other}` {length}"),
        None => Ok(rows),
    }
}
