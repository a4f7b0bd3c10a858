//! Calls a function on one thread. A row that does not fit the function's input fails here, and never enters the sandbox.

use std::sync::Arc;

use cofferdam_data::base::Result;
use cofferdam_data::failure::{Failures, merge_failures};
use cofferdam_data::row::Batch;
use cofferdam_sandbox::{InstancePool, Operation, Processed, Processor, Resumed, Stateful};

use super::Call;
use super::input::fit_in;
use crate::state::ElementContext;

/// One thread's way to make a [`Call`].
pub struct Caller {
    call: Call,
    rows_at_once: usize,
    processor: Processor,
}

impl Caller {
    pub(super) fn new(call: Call, pool: &InstancePool) -> Self {
        let rows_at_once =
            call.inputs.iter().map(|(_, declared)| declared.ty.rows_at_once()).fold(Batch::ROWS, usize::min);
        Self { processor: Processor::in_pool(call.function.clone(), pool), call, rows_at_once }
    }

    /// The function's name and digest.
    pub fn label(&self) -> Arc<str> {
        self.call.function.label.clone()
    }

    /// The same rows, in an order that lets calls be large.
    pub fn arrange(&self, batch: Batch) -> Result<Batch> {
        if self.call.function.depends_on_window() { batch.sorted_by_window() } else { Ok(batch) }
    }

    pub fn process(&mut self, batch: &Batch) -> Result<Processed> {
        self.run(Operation::Process, batch, None)
    }

    /// As [`process`](Self::process), for rows that have run before and must not add to the counters again.
    pub fn repeat(&mut self, batch: &Batch) -> Result<Processed> {
        self.processor.set_repeating(true);
        let processed = self.process(batch);
        self.processor.set_repeating(false);
        processed
    }

    /// Works on some of the first rows of `batch`, at least one. Those that do not fit the function fail here.
    pub fn run(&mut self, operation: Operation, batch: &Batch, state: Option<Stateful<'_>>) -> Result<Processed> {
        self.run_as(&self.call.clone(), operation, batch, state)
    }

    /// As [`run`](Self::run), with the input that another call of the same function makes.
    pub fn run_as(
        &mut self,
        call: &Call,
        operation: Operation,
        batch: &Batch,
        state: Option<Stateful<'_>>,
    ) -> Result<Processed> {
        let windows = (0..batch.rows.min(self.rows_at_once)).map(|row| batch.window(row));
        let (input, mut conversion_errors) =
            input_of(call, &batch.slice(0..call.function.rows_that_share_a_call(windows)))?;
        if conversion_errors.is_empty() {
            return self.processor.run(operation, &input, state);
        }
        let fitting = Batch::rows_except(input.rows, conversion_errors.iter().map(|(row, _)| *row));
        let elements: Vec<ElementContext> =
            state.iter().flat_map(|state| fitting.iter().map(|&row| state.elements[row as usize])).collect();
        let state = state.map(|state| Stateful { elements: &elements, ..state });
        let mut processed = self.processor.run(operation, &input.take(&fitting)?, state)?;
        processed.rows = fitting.get(processed.rows).map_or(input.rows, |&next| next as usize);
        let parents = processed.outputs.iter_mut().flat_map(|output| &mut output.parents);
        parents.chain(processed.failures.iter_mut().map(|(row, _)| row)).for_each(|row| *row = fitting[*row as usize]);
        conversion_errors.retain(|(row, _)| (*row as usize) < processed.rows);
        conversion_errors.iter_mut().for_each(|(_, failure)| failure.function = Some(self.label()));
        merge_failures(&mut processed.failures, conversion_errors);
        Ok(processed)
    }

    /// Works on, or truncates, a restriction of one row. That row has been split, so it fits.
    pub fn take_turn(&mut self, row: &Batch, restriction: &[u8], truncates: bool) -> Result<Resumed> {
        let (input, _) = input_of(&self.call, row)?;
        if truncates {
            self.processor.truncate(&input, restriction)
        } else {
            self.processor.resume(&input, restriction)
        }
    }

    pub fn close(&mut self) -> Result<()> {
        self.processor.close()
    }

    pub fn seal(&mut self) {
        self.processor.seal();
    }

    pub fn finalize(&mut self) -> Result<()> {
        self.processor.finalize()
    }
}

fn input_of(call: &Call, batch: &Batch) -> Result<(Batch, Failures)> {
    let mut columns = Vec::new();
    let mut conversion_errors = Failures::new();
    for (input, declared) in call.inputs.iter() {
        let (values, failures) = fit_in(&input.gather(batch)?, declared, call.unit)?;
        columns.push(values);
        merge_failures(&mut conversion_errors, failures);
    }
    Ok((batch.with_columns(columns), conversion_errors))
}
