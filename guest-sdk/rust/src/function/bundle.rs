//! The `process` operation. The attributes write the closure that joins a [`Bundle`] to the author's code.

use serde::de::DeserializeOwned;

use crate::abi::{ColumnWriter, Config, Instance, PagedList, Part, Parts, each_item};
use crate::column::ReadBatch;
use crate::{Batch, Data, DoFn, FromColumn, Result, ensure};

/// One call's rows, and the reply to them.
pub struct Bundle<'a> {
    rows: &'a Part,
    pub(super) request: Parts<'a>,
    /// Tells this bundle from the instance's others.
    pub(super) serial: u64,
    pub(super) partitions: Option<usize>,
    pub(super) reply: Vec<Part>,
}

impl<'a> Bundle<'a> {
    pub(super) fn row_count(&self) -> usize {
        self.rows.row_count()
    }

    #[inline(always)]
    pub fn each_row<T: FromColumn<'a>>(&mut self, mut process: impl FnMut(T, usize) -> Result<()>) -> Result<()> {
        let reader = self.open_rows::<T>()?;
        let errors = each_item(self.row_count(), |index| process(T::read(&reader, index), index));
        self.reply.extend(errors.finish());
        Ok(())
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

/// `S` is a [`DoFn`], or a plain function's arguments.
struct Processor<S, F> {
    state: S,
    /// Owns the setup contexts, which so outlast `state`.
    run_bundle: F,
    teardown: fn(&mut S) -> Result<()>,
    partitions: Option<usize>,
    bundles_run: u64,
}

#[doc(hidden)]
pub fn start_do_fn<D: DoFn>(
    config: &Config,
    run_bundle: impl FnMut(&mut D, &mut Bundle<'_>) -> Result<()> + 'static,
) -> Result<Box<dyn Instance>> {
    let state = D::setup(config.args()?)?;
    Ok(Box::new(Processor { state, run_bundle, teardown: D::teardown, partitions: config.partitions, bundles_run: 0 }))
}

#[doc(hidden)]
pub fn start_plain_fn<Args: DeserializeOwned + 'static>(
    config: &Config,
    run_bundle: impl FnMut(&mut Args, &mut Bundle<'_>) -> Result<()> + 'static,
) -> Result<Box<dyn Instance>> {
    let state: Args = config.args()?;
    Ok(Box::new(Processor { state, run_bundle, teardown: |_| Ok(()), partitions: config.partitions, bundles_run: 0 }))
}

impl<S, F: FnMut(&mut S, &mut Bundle<'_>) -> Result<()>> Processor<S, F> {
    fn process(&mut self, request: Parts<'_>) -> Result<Vec<Part>> {
        self.bundles_run += 1;
        let (rows, serial, partitions) = (request.require("rows")?, self.bundles_run, self.partitions);
        let mut bundle = Bundle { rows, request, serial, partitions, reply: Vec::new() };
        (self.run_bundle)(&mut self.state, &mut bundle)?;
        Ok(bundle.reply)
    }
}

impl<S, F: FnMut(&mut S, &mut Bundle<'_>) -> Result<()>> Instance for Processor<S, F> {
    fn run(&mut self, operation: &str, request: Parts<'_>) -> Option<Result<Vec<Part>>> {
        (operation == "process").then(|| self.process(request))
    }

    fn teardown(&mut self) -> Result<()> {
        (self.teardown)(&mut self.state)
    }
}
