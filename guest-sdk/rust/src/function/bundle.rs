//! The `process` operation. The attributes write the closure that joins a [`Bundle`] to the author's code.

use serde::de::DeserializeOwned;

use super::param::{RowContext, Surroundings};
use crate::abi::{Config, Instance, Part, Parts, each_item};
use crate::{DoFn, FromColumn, Result};

/// One call's rows, and the reply to them.
pub struct Bundle<'a> {
    rows: &'a Part,
    pub(super) surroundings: Surroundings<'a>,
    pub(super) reply: Vec<Part>,
}

impl<'a> Bundle<'a> {
    pub(super) fn row_count(&self) -> usize {
        self.rows.row_count()
    }

    #[inline(always)]
    pub fn each_row<T: FromColumn<'a>>(
        &mut self,
        mut process: impl FnMut(T, RowContext<'_, 'a>) -> Result<()>,
    ) -> Result<()> {
        let reader = self.rows.open::<T>()?;
        let bundle = &self.surroundings;
        let errors =
            each_item(self.row_count(), |index| process(T::read(&reader, index), RowContext { index, bundle }));
        self.reply.extend(errors.finish());
        Ok(())
    }
}

type RunBundle<S> = fn(&mut S, &mut Bundle<'_>) -> Result<()>;

/// `S` is a [`DoFn`], or a plain function's arguments.
struct Processor<S> {
    state: S,
    run_bundle: RunBundle<S>,
    teardown: fn(&mut S) -> Result<()>,
    partitions: Option<usize>,
    bundles_run: u64,
}

#[doc(hidden)]
pub fn start_do_fn<D: DoFn>(config: &Config, run_bundle: RunBundle<D>) -> Result<Box<dyn Instance>> {
    let state = D::setup(config.args()?)?;
    Ok(Box::new(Processor { state, run_bundle, teardown: D::teardown, partitions: config.partitions, bundles_run: 0 }))
}

#[doc(hidden)]
pub fn start_plain_fn<Args: DeserializeOwned + 'static>(
    config: &Config,
    run_bundle: RunBundle<Args>,
) -> Result<Box<dyn Instance>> {
    let state = config.args()?;
    Ok(Box::new(Processor { state, run_bundle, teardown: |_| Ok(()), partitions: config.partitions, bundles_run: 0 }))
}

impl<S> Processor<S> {
    fn process(&mut self, request: Parts<'_>) -> Result<Vec<Part>> {
        self.bundles_run += 1;
        let surroundings = Surroundings::open(request, self.bundles_run, self.partitions)?;
        let mut bundle = Bundle { rows: request.require("rows")?, surroundings, reply: Vec::new() };
        (self.run_bundle)(&mut self.state, &mut bundle)?;
        Ok(bundle.reply)
    }
}

impl<S> Instance for Processor<S> {
    fn run(&mut self, operation: &str, request: Parts<'_>) -> Option<Result<Vec<Part>>> {
        (operation == "process").then(|| self.process(request))
    }

    fn teardown(&mut self) -> Result<()> {
        (self.teardown)(&mut self.state)
    }
}
