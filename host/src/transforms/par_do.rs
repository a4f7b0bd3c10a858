//! `ParDo`: a function that gives any number of rows, on any number of outputs, for each row.

use std::sync::Arc;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::TimestampMicrosecondType;

use super::call::{Call, Caller, Usage};
use super::errors::{Catcher, ErrorHandling};
use super::expression::Language;
use super::{Binder, Outputs};
use crate::base::Result;
use crate::operator::{Collection, Emitter, Inlet, Operator, Port};
use crate::row::{Batch, Extension, Schema};
use crate::sandbox::Output;

pub fn bind(binder: &mut Binder<'_>) -> Result<Outputs> {
    let settings = binder.settings(&["fn", "append", "language", "limits", "error_handling"])?;
    if let Language::Other(language) = Language::of(settings)? {
        return Err(settings.require("language")?.error(format!("code in `language: {language}` cannot run here")));
    }
    let input = binder.input()?;
    let errors = ErrorHandling::of_rows(binder, settings, &input)?;
    let call = Call::bind(binder, settings.require("fn")?, &input.schema, &errors.policy, Usage::DO_FN)?;

    let function = call.function.clone();
    let schemas = function.outputs().iter().map(|output| Schema::of(&output.declared.ty));
    let append = settings.flag("append")?;
    let extensions: Arc<[_]> =
        schemas.clone().map(|added| append.then(|| Extension::new(&input.schema, vec![], added))).collect();
    let schemas: Vec<_> = schemas
        .zip(extensions.iter())
        .map(|(own, extended)| extended.as_ref().map_or(own, |e| e.schema.clone()))
        .collect();
    let catcher = errors.catcher.clone();
    let make = move || ParDo { caller: call.caller(), extensions: extensions.clone(), catcher: catcher.clone() };
    let step = binder.operator("", vec![input.forward()], make);

    let may_have_times = input.may_have_times || function.info.can("set-timestamps");
    let mut collections = schemas
        .into_iter()
        .enumerate()
        .map(|(port, schema)| Collection { may_have_times, ..input.derive(step, Port::Rows(port), schema) });
    let main = collections.next();
    let tagged = function.outputs()[1..].iter().map(|output| output.tag.clone()).zip(collections).collect();
    errors.attach(binder, &input, &[step], Outputs { main, tagged, errors: None })
}

struct ParDo {
    caller: Caller,
    /// For each output, how it joins the input's columns under `append`.
    extensions: Arc<[Option<Extension>]>,
    catcher: Arc<Catcher>,
}

impl Operator for ParDo {
    fn push(&mut self, _: Inlet, mut rest: Batch, out: &mut dyn Emitter) -> Result<()> {
        while rest.rows > 0 {
            let processed = self.caller.process(&rest)?;
            let piece = rest.slice(0..processed.rows);
            self.catcher.settle(&piece, &processed.failures, out)?;
            for (port, output) in processed.outputs.iter().enumerate() {
                self.emit(&piece, port, output, out)?;
            }
            rest = rest.slice(piece.rows..rest.rows);
        }
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        self.caller.close()
    }
}

impl ParDo {
    fn emit(&self, input: &Batch, port: usize, output: &Output, out: &mut dyn Emitter) -> Result<()> {
        let extension = &self.extensions[port];
        let inherited = if extension.is_some() { input.clone() } else { input.with_columns(vec![]) };
        for run in inherited.bounded_runs(&output.parents) {
            let parents = inherited.take(&output.parents[run.clone()])?;
            let columns = Schema::columns_of(&output.values.slice(run.start, run.len()))?;
            let mut batch = match extension {
                Some(extension) => extension.apply(&parents, columns)?,
                None => parents.with_columns(columns),
            };
            if let Some(times) = &output.times {
                let times = times.as_primitive::<TimestampMicrosecondType>().slice(run.start, run.len());
                batch.times =
                    times.iter().enumerate().map(|(row, time)| time.unwrap_or(parents.times.at(row))).collect();
            }
            out.emit_to(Port::Rows(port), batch)?;
        }
        Ok(())
    }
}
