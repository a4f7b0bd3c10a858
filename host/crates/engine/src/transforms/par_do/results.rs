//! Turning what a DoFn gave into rows.

use std::sync::Arc;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::TimestampMicrosecondType;
use cofferdam_data::base::Result;
use cofferdam_data::failure::{Failures, merge_failures};
use cofferdam_data::row::{Batch, Extension, PerRow, Schema};
use cofferdam_data::window::Windowing;
use cofferdam_sandbox::Output;

use crate::operator::{Emitter, Port};
use crate::transforms::errors::SinkChecks;
use crate::transforms::window_into;

#[derive(Clone)]
pub struct Results {
    /// For each output, how it joins the input's columns under `append`.
    pub extensions: Arc<[Option<Extension>]>,
    pub windowing: Windowing,
    pub sink_checks: SinkChecks,
}

impl Results {
    /// Returns the rows of `input` that gave something which a sink cannot hold. That was left out, and the rest stands.
    pub fn emit(&self, input: &Batch, outputs: &[Output], out: &mut dyn Emitter) -> Result<Failures> {
        let mut rejected = Failures::new();
        for (port, output) in outputs.iter().enumerate() {
            self.emit_output(input, port, output, &mut rejected, out)?;
        }
        Ok(rejected)
    }

    /// Whether a sink cannot hold one of these outputs, which are not appended to their rows.
    pub fn rejects_any(&self, outputs: &[Output]) -> Result<bool> {
        for (port, output) in outputs.iter().enumerate() {
            let rows = Batch::new(Schema::columns_of(&output.values)?, output.values.len());
            if !self.sink_checks.failures(Port::Rows(port), &rows)?.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn emit_output(
        &self,
        input: &Batch,
        port: usize,
        output: &Output,
        rejected: &mut Failures,
        out: &mut dyn Emitter,
    ) -> Result<()> {
        let extension = &self.extensions[port];
        let inherited = if extension.is_some() { input.clone() } else { input.with_columns(vec![]) };
        for run in inherited.bounded_runs(&output.parents) {
            let parents = inherited.take(&output.parents[run.clone()])?;
            let columns = Schema::columns_of(&output.values.slice(run.start, run.len()))?;
            let batch = match extension {
                Some(extension) => extension.apply(&parents, columns)?,
                None => parents.with_columns(columns),
            };
            let failures = self.sink_checks.failures(Port::Rows(port), &batch)?;
            let unfit: Vec<u32> = failures.iter().map(|(row, _)| *row).collect();
            if !unfit.is_empty() {
                merge_failures(
                    rejected,
                    failures.into_iter().map(|(row, failure)| (output.parents[run.start + row as usize], failure)),
                );
            }
            let mut emit = |batch| out.emit_to(Port::Rows(port), batch);
            let Some(times) = &output.times else {
                emit(batch.without(unfit)?)?;
                continue;
            };
            // As in Beam's Python SDK, a row with a new time moves to that time's windows.
            let times = times.as_primitive::<TimestampMicrosecondType>().slice(run.start, run.len());
            let (moved, kept): (Vec<u32>, Vec<u32>) =
                Batch::rows_except(run.len(), unfit).into_iter().partition(|&row| times.is_valid(row as usize));
            emit(batch.take(&kept)?)?;
            let timed = Batch { times: PerRow::Each(times.values().clone()), ..batch }.take(&moved)?;
            window_into::assign(&timed, self.windowing, &mut emit)?;
        }
        Ok(())
    }
}
