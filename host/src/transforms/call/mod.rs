//! Using a sandboxed function from a transform.

mod input;
mod spec;

use std::sync::Arc;

use arrow_array::ArrayRef;

pub use input::fit;
pub use spec::{FunctionSpec, Usage};

use self::input::InputMap;
use super::Binder;
use super::errors::Policy;
use crate::base::Result;
use crate::graph::Node;
use crate::operator::merge_failures;
use crate::row::{Batch, Schema, column};
use crate::sandbox::{Function, FunctionKind, Processed, Processor};

/// A function that is called on rows, and how its input is made from them.
#[derive(Clone)]
pub struct Call {
    pub function: Arc<Function>,
    input: Arc<InputMap>,
}

impl Call {
    pub fn bind(
        binder: &mut Binder<'_>,
        node: &Node,
        schema: &Schema,
        policy: &Policy,
        usage: Usage<'_>,
    ) -> Result<Self> {
        let spec = FunctionSpec::parse(node, &["inputs"])?;
        let sources = InputMap::sources(node.get("inputs"), schema)?;
        let function = spec.bind(binder, InputMap::offered(&sources, schema), policy, usage)?;
        let input = InputMap::new(&function, sources, schema).map_err(|error| error.at(spec.name.span))?;
        Ok(Self { function, input: Arc::new(input) })
    }

    pub fn caller(&self) -> Caller {
        Caller { call: self.clone(), processor: Processor::new(self.function.clone()) }
    }
}

impl Usage<'_> {
    pub const DO_FN: Usage<'static> =
        Usage { kinds: &[FunctionKind::Do, FunctionKind::Map, FunctionKind::FlatMap], partitions: None };
}

/// One thread's way to make a [`Call`].
pub struct Caller {
    call: Call,
    processor: Processor,
}

impl Caller {
    /// Processes some of the first rows of `batch`, at least one. Those that do not fit the function fail here.
    pub fn process(&mut self, batch: &Batch) -> Result<Processed> {
        let batch = batch.slice(0..batch.rows.min(Batch::ROWS));
        let gathered: ArrayRef = self.call.input.gather(&batch)?;
        let (input, mut misfits) = fit(&gathered, self.call.function.input())?;
        if misfits.is_empty() {
            return self.processor.process(&input, &batch);
        }
        let fitting = Batch::rows_except(batch.rows, misfits.iter().map(|(row, _)| *row));
        let stamps = batch.with_columns(vec![]).take(&fitting)?;
        let mut processed = self.processor.process(&column::take(&input, &fitting)?, &stamps)?;
        processed.rows = fitting.get(processed.rows).map_or(batch.rows, |&next| next as usize);
        let parents = processed.outputs.iter_mut().flat_map(|output| &mut output.parents);
        parents.chain(processed.failures.iter_mut().map(|(row, _)| row)).for_each(|row| *row = fitting[*row as usize]);
        misfits.retain(|(row, _)| (*row as usize) < processed.rows);
        misfits.iter_mut().for_each(|(_, failure)| failure.function = Some(self.call.function.label.clone()));
        merge_failures(&mut processed.failures, misfits);
        Ok(processed)
    }

    pub fn close(&mut self) -> Result<()> {
        self.processor.close()
    }
}
