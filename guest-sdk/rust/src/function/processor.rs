//! An instance of a plain function or a DoFn. The attributes write the closure that joins it to the author's code.

use serde::de::DeserializeOwned;

use super::{Bundle, Operation};
use crate::abi::{Config, Instance, Part, Parts};
use crate::{DoFn, Result};

/// `S` is a [`DoFn`], or a plain function's arguments.
struct Processor<S, F> {
    state: S,
    /// Owns the setup contexts, which so outlast `state`.
    run_bundle: F,
    operations: &'static [Operation],
    teardown: fn(&mut S) -> Result<()>,
    partitions: Option<usize>,
    bundles_run: u64,
}

#[doc(hidden)]
pub fn set_up_do_fn<D: DoFn>(config: &Config) -> Result<D> {
    D::setup(config.args()?)
}

#[doc(hidden)]
pub fn start_do_fn<D: DoFn>(
    config: &Config,
    state: D,
    operations: &'static [Operation],
    run_bundle: impl FnMut(&mut D, &mut Bundle<'_>) -> Result<()> + 'static,
) -> Box<dyn Instance> {
    let partitions = config.partitions;
    Box::new(Processor { state, run_bundle, operations, teardown: D::teardown, partitions, bundles_run: 0 })
}

#[doc(hidden)]
pub fn start_plain_fn<Args: DeserializeOwned + 'static>(
    config: &Config,
    run_bundle: impl FnMut(&mut Args, &mut Bundle<'_>) -> Result<()> + 'static,
) -> Result<Box<dyn Instance>> {
    let (state, operations, partitions) = (config.args()?, &[Operation::Process], config.partitions);
    Ok(Box::new(Processor { state, run_bundle, operations, teardown: |_| Ok(()), partitions, bundles_run: 0 }))
}

impl<S, F: FnMut(&mut S, &mut Bundle<'_>) -> Result<()>> Instance for Processor<S, F> {
    fn run(&mut self, operation: &str, request: Parts<'_>) -> Option<Result<Vec<Part>>> {
        let operation = *self.operations.iter().find(|known| known.name() == operation)?;
        self.bundles_run += 1;
        let bundle = Bundle::new(operation, request, self.bundles_run, self.partitions);
        Some(bundle.and_then(|mut bundle| (self.run_bundle)(&mut self.state, &mut bundle).map(|()| bundle.reply)))
    }

    fn teardown(&mut self) -> Result<()> {
        (self.teardown)(&mut self.state)
    }
}
