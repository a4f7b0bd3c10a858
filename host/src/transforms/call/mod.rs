//! Using a sandboxed function from a transform.

mod input;
mod spec;

use std::sync::Arc;

pub use input::{InputMap, fit};
pub use spec::{FunctionSpec, Usage};

use super::Binder;
use super::errors::Policy;
use crate::base::{Error, Result};
use crate::graph::Node;
use crate::operator::{Failures, merge_failures};
use crate::row::{Batch, Schema};
use crate::sandbox::wire::Declared;
use crate::sandbox::{Function, Processed, Processor};

/// A function that is called on rows, and how its input is made from them.
#[derive(Clone)]
pub struct Call {
    pub function: Arc<Function>,
    /// For the function's input, then for its key if it takes one.
    inputs: Arc<[(InputMap, Declared)]>,
}

impl Call {
    pub fn bind(
        binder: &mut Binder<'_>,
        node: &Node,
        schema: &Schema,
        policy: &Policy,
        usage: Usage<'_>,
    ) -> Result<Self> {
        let spec = FunctionSpec::parse(node, if usage.by_position { &[] } else { &["inputs"] })?;
        let sources = InputMap::sources(node.get("inputs"), schema)?;
        let function = spec.bind(binder, InputMap::offered(&sources, schema), policy, usage)?;
        let (name, at_name) = (&function.info.name, |error: Error| error.at(spec.name.span));
        let input = match usage.by_position {
            true => InputMap::by_position(name, function.input(), schema),
            false => InputMap::new(name, function.input(), sources, schema),
        };
        let mut inputs = vec![(input.map_err(at_name)?, function.input().clone())];
        if let Some(wanted) = function.key() {
            inputs
                .push((InputMap::of_key(name, wanted, &key_fields(binder)?, schema).map_err(at_name)?, wanted.clone()));
        }
        Ok(Self { inputs: inputs.into(), function })
    }

    pub fn caller(&self) -> Caller {
        let rows_at_once =
            self.inputs.iter().map(|(_, declared)| declared.ty.rows_at_once()).fold(Batch::ROWS, usize::min);
        Caller { call: self.clone(), rows_at_once, processor: Processor::new(self.function.clone()) }
    }
}

/// The transform's `key`, or else that of the grouping before it.
fn key_fields(binder: &Binder<'_>) -> Result<Vec<String>> {
    match binder.config.get("key") {
        Some(key) => key.one_or_many().iter().map(|name| name.text().map(str::to_owned)).collect(),
        None => Ok(binder.input()?.key),
    }
}

/// One thread's way to make a [`Call`].
pub struct Caller {
    call: Call,
    rows_at_once: usize,
    processor: Processor,
}

impl Caller {
    /// The same rows, in an order that lets calls be large.
    pub fn arrange(&self, batch: Batch) -> Result<Batch> {
        if self.call.function.depends_on_window() { batch.sorted_by_window() } else { Ok(batch) }
    }

    /// Processes some of the first rows of `batch`, at least one. Those that do not fit the function fail here.
    pub fn process(&mut self, batch: &Batch) -> Result<Processed> {
        let function = &self.call.function;
        let batch = batch.slice(
            0..function.rows_that_share_a_call((0..batch.rows.min(self.rows_at_once)).map(|row| batch.window(row))),
        );
        let (mut columns, mut misfits) = (Vec::new(), Failures::new());
        for (input, declared) in self.call.inputs.iter() {
            let (values, failures) = fit(&input.gather(&batch)?, declared)?;
            columns.push(values);
            merge_failures(&mut misfits, failures);
        }
        let input = batch.with_columns(columns);
        if misfits.is_empty() {
            return self.processor.process(&input);
        }
        let fitting = Batch::rows_except(batch.rows, misfits.iter().map(|(row, _)| *row));
        let mut processed = self.processor.process(&input.take(&fitting)?)?;
        processed.rows = fitting.get(processed.rows).map_or(batch.rows, |&next| next as usize);
        let parents = processed.outputs.iter_mut().flat_map(|output| &mut output.parents);
        parents.chain(processed.failures.iter_mut().map(|(row, _)| row)).for_each(|row| *row = fitting[*row as usize]);
        misfits.retain(|(row, _)| (*row as usize) < processed.rows);
        misfits.iter_mut().for_each(|(_, failure)| failure.function = Some(function.label.clone()));
        merge_failures(&mut processed.failures, misfits);
        Ok(processed)
    }

    pub fn close(&mut self) -> Result<()> {
        self.processor.close()
    }
}
