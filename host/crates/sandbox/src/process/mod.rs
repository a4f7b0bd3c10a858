//! Runs DoFns and plain functions. A [`Processor`] turns a batch into calls, and their replies into one column for each
//! output, with the row that each value came from.

mod bundle;
mod finalize;
mod restriction;
mod whole;

use std::sync::{Arc, Mutex};

use arrow_array::ArrayRef;
use cofferdam_data::base::Result;
use cofferdam_data::failure::Failures;
use cofferdam_data::row::{Batch, column};
use cofferdam_data::timer::ElementContext;

use self::bundle::Bundle;
use self::finalize::Tokens;
use super::Function;
use super::sizer::BatchSizer;
use super::worker::Worker;
use crate::{InstancePool, StateStore};

pub use restriction::{Residual, Resumed};
pub use whole::process_in_parts;

/// What a function made of the first rows of a batch.
pub struct Processed {
    /// How many rows were used. It is fewer than all when the output is large.
    pub rows: usize,
    /// One for each of the function's outputs.
    pub outputs: Vec<Output>,
    /// The rows that failed, among those that were used.
    pub failures: Failures,
}

/// The results of one output.
pub struct Output {
    /// A column of the output's declared type.
    pub values: ArrayRef,
    /// For each value, the input row that it came from.
    pub parents: Vec<u32>,
    /// New timestamps, null where the parent's stands.
    pub times: Option<ArrayRef>,
}

/// What to do with a batch.
#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    /// Its first column has rows.
    Process,
    /// Its first column has timers in place of rows.
    Timers,
    /// Its one output has each row's first restrictions.
    Split,
}

/// The state that a batch may use, and the context of each of its rows.
#[derive(Clone)]
pub struct Stateful<'a> {
    /// Where the cells and timers are kept.
    pub store: Arc<Mutex<dyn StateStore>>,
    /// The key, window and time of each row.
    pub elements: &'a [ElementContext],
}

/// Runs one function on one thread.
///
/// The columns of a batch are the function's input and, if it takes one, its key. They must have the types of
/// [`Function::input`] and [`Function::key`], and the rows must be able to [share a call](Function::rows_that_share_a_call).
pub struct Processor {
    worker: Worker,
    /// One for each [`Operation`].
    sizers: [BatchSizer; 3],
    tokens: Tokens,
    sealed_tokens: Vec<Tokens>,
}

impl Processor {
    /// A processor that starts its instance at the first call.
    pub fn new(function: Arc<Function>) -> Self {
        Self::in_pool(function, &InstancePool::default())
    }

    /// A processor that gets its instance from `pool`.
    pub fn in_pool(function: Arc<Function>, pool: &InstancePool) -> Self {
        let tokens = Tokens::new(&function);
        let worker = Worker::new(function, pool);
        Self { sizers: std::array::from_fn(|_| worker.sizer()), worker, tokens, sealed_tokens: Vec::new() }
    }

    /// Calls a function that has no state on some of the first rows of `batch`, at least one.
    pub fn process(&mut self, batch: &Batch) -> Result<Processed> {
        self.run(Operation::Process, batch, None)
    }

    /// Says whether the rows that come next have run before. While they have, the function's counters are dropped.
    pub fn set_repeating(&mut self, is_repeating: bool) {
        self.worker.is_repeating = is_repeating;
    }

    /// As [`process`](Self::process), for any operation.
    pub fn run(&mut self, operation: Operation, batch: &Batch, state: Option<Stateful<'_>>) -> Result<Processed> {
        if batch.rows > 0 {
            self.worker.window = batch.window(0);
        }
        let function = self.worker.function.clone();
        let mut task = Bundle::new(&function, operation, batch, state, &mut self.tokens);
        let bytes = column::bytes(&batch.columns[0], 0..batch.rows);
        let (rows, failures) = self.worker.run(&mut task, &mut self.sizers[operation as usize], batch.rows, bytes)?;
        Ok(Processed { rows, outputs: task.into_outputs()?, failures })
    }

    /// Runs the teardown of its instance, if it has one, and drops that.
    pub fn close(&mut self) -> Result<()> {
        self.worker.close()
    }
}
