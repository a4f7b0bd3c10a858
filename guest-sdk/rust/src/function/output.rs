//! Where a function's results go.

use super::{Bundle, Finishing, Sink};
use crate::abi::ColumnWriter;
use crate::{Batch, Data, Origin, Result, Timestamp};

type ColumnOf<T> = ColumnWriter<<T as Data>::Writer>;

/// What a function can give: any [`Data`], bare or [`Timestamped`].
#[diagnostic::on_unimplemented(
    message = "a function cannot give `{Self}` as its output",
    label = "not a column type",
    note = "see `cofferdam_sdk::Data` for the types; a struct needs `#[derive(Row)]`"
)]
pub trait Emit {
    /// This type, borrowing for `'a` instead.
    type Item<'a>;

    #[doc(hidden)]
    type Value: Data;

    #[doc(hidden)]
    const SETS_TIMESTAMP: bool;

    #[doc(hidden)]
    fn split<'a>(item: Self::Item<'a>) -> (<Self::Value as Data>::Borrowing<'a>, Option<Timestamp>);
}

#[diagnostic::do_not_recommend]
impl<T: Data> Emit for T {
    type Item<'a> = T::Borrowing<'a>;
    type Value = T;

    const SETS_TIMESTAMP: bool = false;

    #[inline(always)]
    fn split<'a>(item: Self::Item<'a>) -> (T::Borrowing<'a>, Option<Timestamp>) {
        (item, None)
    }
}

/// An output with an event time of its own. Any other output inherits its input row's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timestamped<T> {
    /// The output.
    pub value: T,
    /// Its event time.
    pub timestamp: Timestamp,
}

impl<T: Data> Emit for Timestamped<T> {
    type Item<'a> = Timestamped<T::Borrowing<'a>>;
    type Value = T;

    const SETS_TIMESTAMP: bool = true;

    #[inline(always)]
    fn split<'a>(item: Self::Item<'a>) -> (T::Borrowing<'a>, Option<Timestamp>) {
        (item.value, Some(item.timestamp))
    }
}

/// An output that has one value for each row that did not fail, and so needs no parents.
#[doc(hidden)]
pub struct Results<T: Emit> {
    values: ColumnOf<T::Value>,
    timestamps: ColumnOf<Timestamp>,
}

impl<T: Emit> Results<T> {
    #[inline(always)]
    pub fn new(bundle: &Bundle<'_>) -> Self {
        Self::with_capacity(bundle.row_count())
    }

    #[inline(always)]
    fn with_capacity(rows: usize) -> Self {
        let timestamps = ColumnWriter::with_capacity(if T::SETS_TIMESTAMP { rows } else { 0 });
        Self { values: ColumnWriter::with_capacity(rows), timestamps }
    }

    #[inline(always)]
    pub fn push(&mut self, item: T::Item<'_>) {
        let (value, timestamp) = T::split(item);
        self.values.push(&value);
        if let Some(timestamp) = timestamp {
            self.timestamps.push(&timestamp);
        }
    }

    #[inline(always)]
    pub fn reply(self, tag: &str, bundle: &mut Bundle<'_>) {
        bundle.reply.push(self.values.finish(&format!("out:{tag}")));
        if T::SETS_TIMESTAMP {
            bundle.reply.push(self.timestamps.finish(&format!("timestamps:{tag}")));
        }
    }
}

/// One of a [`DoFn`](crate::DoFn)'s outputs, as `process` sees it.
pub struct Output<T: Emit> {
    results: Results<T>,
    parents: ColumnOf<i32>,
    parent: i32,
}

impl<T: Emit> Output<T> {
    /// Emits a `T` for the current row. It is copied at once, so it may borrow from anything.
    ///
    /// If the row goes on to fail, the host drops what it emitted, unless the pipeline sets `partial`.
    #[inline(always)]
    pub fn emit(&mut self, item: T::Item<'_>) {
        self.results.push(item);
        self.parents.push(&self.parent);
    }

    #[inline(always)]
    pub(super) fn with_capacity(rows: usize) -> Self {
        Self { results: Results::with_capacity(rows), parents: ColumnWriter::with_capacity(rows), parent: 0 }
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn new(bundle: &Bundle<'_>) -> Self {
        Self::with_capacity(bundle.row_count())
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn reply(self, tag: &str, bundle: &mut Bundle<'_>) {
        self.results.reply(tag, bundle);
        bundle.reply.push(self.parents.finish(&format!("parents:{tag}")));
    }
}

impl<T: Emit> Sink for Output<T> {
    #[inline(always)]
    fn set_parent(&mut self, parent: i32) {
        self.parent = parent;
    }
}

impl<T: Data> Output<T> {
    /// Emits each of a batch's rows. If its columns differ in length, that is an error and nothing is emitted.
    pub fn emit_batch<'a>(&mut self, batch: &impl Batch<Row = T::Borrowing<'a>>) -> Result<()> {
        for _ in 0..self.results.values.push_batch(batch)? {
            self.parents.push(&self.parent);
        }
        Ok(())
    }
}

/// One of a [`DoFn`](crate::DoFn)'s outputs, as `finish_bundle` sees it. No row is current, so each output names one.
pub type FinishOutput<T> = Finishing<Output<T>>;

impl<T: Emit> FinishOutput<T> {
    /// Emits a `T` with the timestamp and window of `origin`. It is kept even if that row failed.
    ///
    /// # Panics
    ///
    /// If `origin` was kept from an earlier bundle.
    #[track_caller]
    pub fn emit(&mut self, origin: Origin, item: T::Item<'_>) {
        self.for_origin(origin).emit(item);
    }
}
