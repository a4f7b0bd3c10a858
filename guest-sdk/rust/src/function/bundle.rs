//! One call to a plain function or a DoFn.

use crate::abi::{ColumnWriter, PagedList, Part, Parts, each_item};
use crate::column::ReadBatch;
use crate::{Batch, Data, FromColumn, Result, ensure};

#[doc(hidden)]
#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Process,
    Timers,
    Split,
    Truncate,
    Finalize,
}

impl Operation {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Process => "process",
            Self::Timers => "timers",
            Self::Split => "split",
            Self::Truncate => "truncate",
            Self::Finalize => "finalize",
        }
    }
}

/// One call's rows, and the reply to them. The rows of `timers` are timers, and those of `finalize` are tokens.
pub struct Bundle<'a> {
    pub operation: Operation,
    rows: &'a Part,
    pub(crate) request: Parts<'a>,
    /// Tells this bundle from the instance's others.
    pub(super) serial: u64,
    pub(super) partitions: Option<usize>,
    pub(crate) reply: Vec<Part>,
}

impl<'a> Bundle<'a> {
    pub(super) fn new(
        operation: Operation,
        request: Parts<'a>,
        serial: u64,
        partitions: Option<usize>,
    ) -> Result<Self> {
        let rows = request.require(match operation {
            Operation::Process | Operation::Split | Operation::Truncate => "rows",
            Operation::Timers => "timers",
            Operation::Finalize => "tokens",
        })?;
        Ok(Self { operation, rows, request, serial, partitions, reply: Vec::new() })
    }

    pub(crate) fn row_count(&self) -> usize {
        self.rows.row_count()
    }

    #[inline(always)]
    pub fn each_row<T: FromColumn<'a>>(&mut self, mut process: impl FnMut(T, usize) -> Result<()>) -> Result<()> {
        let reader = self.open_rows::<T>()?;
        let errors = each_item(self.row_count(), |index| process(T::read(&reader, index), index));
        self.reply.extend(errors.finish());
        Ok(())
    }

    pub(crate) fn each_index(&mut self, run: impl FnMut(usize) -> Result<()>) {
        self.reply.extend(each_item(self.row_count(), run).finish());
    }

    /// Reads a row by its index, as often as there are methods to pass it to.
    pub fn row_reader<T: FromColumn<'a>>(&self) -> Result<impl Fn(usize) -> T + use<'a, T>> {
        let reader = self.open_rows::<T>()?;
        Ok(move |index| T::read(&reader, index))
    }

    /// All the rows, or none if there is no first row for an output to inherit from.
    pub fn batch<B: ReadBatch<'a>>(&self) -> Result<Option<B>> {
        let reader = self.open_rows::<B::Row>()?;
        Ok((self.row_count() > 0).then(|| B::read_rows(&reader, self.row_count())))
    }

    /// Makes the main output of a batch that has one result for each row.
    pub fn answer_each_row<B: Batch>(&mut self, batch: &B) -> Result<()> {
        let rows = self.row_count();
        let mut results = ColumnWriter::with_capacity(rows);
        let count = results.push_batch(batch)?;
        ensure!(count == rows, "`process_batch` must return a result for each row, but returned {count} for {rows}");
        self.reply.push(results.finish("out:"));
        Ok(())
    }

    #[inline(always)]
    fn open_rows<T: Data>(&self) -> Result<T::Reader<'a>> {
        let mut reader = self.rows.open::<T>()?;
        if let Some(paged) = self.request.find("paged") {
            paged.iter::<PagedList>()?.for_each(|list| T::hold_back(&mut reader, list));
        }
        Ok(reader)
    }
}
