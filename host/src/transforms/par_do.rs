//! `ParDo`: a function that gives any number of rows, on any number of outputs, for each row. `Map`, `FlatMap` and
//! their tuple forms are the same with fewer kinds of function.

use std::sync::Arc;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::TimestampMicrosecondType;

use super::call::{Call, Caller, Usage};
use super::errors::{Catcher, ErrorHandling};
use super::expression::Language;
use super::{Binder, Outputs, window_into};
use crate::base::Result;
use crate::graph::Node;
use crate::operator::{Collection, Emitter, Inlet, Operator, Port};
use crate::row::{Batch, Extension, PerRow, Schema};
use crate::sandbox::{FunctionKind, Output, Tags};
use crate::window::Windowing;

const MAP: Usage<'_> = Usage::of(&[FunctionKind::Map]);
const FLAT_MAP: Usage<'_> = Usage::of(&[FunctionKind::FlatMap]);

pub fn bind(binder: &mut Binder<'_>) -> Result<Outputs> {
    bind_as(binder, Usage::DO_FN)
}

pub fn bind_map(binder: &mut Binder<'_>) -> Result<Outputs> {
    bind_as(binder, MAP)
}

pub fn bind_map_tuple(binder: &mut Binder<'_>) -> Result<Outputs> {
    bind_as(binder, Usage { by_position: true, ..MAP })
}

pub fn bind_flat_map(binder: &mut Binder<'_>) -> Result<Outputs> {
    bind_as(binder, FLAT_MAP)
}

pub fn bind_flat_map_tuple(binder: &mut Binder<'_>) -> Result<Outputs> {
    bind_as(binder, Usage { by_position: true, ..FLAT_MAP })
}

fn bind_as(binder: &mut Binder<'_>, usage: Usage<'_>) -> Result<Outputs> {
    let keys =
        ["fn", "append", "key", "outputs", "allow_unknown_tags", "language", "side_inputs", "limits", "error_handling"];
    let settings = binder.settings(&keys)?;
    if let Language::Other(language) = Language::of(settings)? {
        return Err(settings.require("language")?.error(format!("code in `language: {language}` cannot run here")));
    }
    let input = binder.input()?;
    let errors = ErrorHandling::of_rows(binder, settings, &input)?;
    for field in settings.get("key").map(Node::one_or_many).unwrap_or_default() {
        input.schema.select(field.text()?).map_err(|error| error.at(field.span))?;
    }
    let listed = settings.get("outputs").map(Node::one_or_many);
    let names = listed.unwrap_or_default().iter().map(|tag| tag.text().map(str::to_owned));
    let tags = Tags { listed: names.collect::<Result<_>>()?, allow_unknown: settings.flag("allow_unknown_tags")? };
    let call = Call::bind(
        binder,
        settings.require("fn")?,
        &input.schema,
        &errors.policy,
        Usage { tags: Some(&tags), ..usage },
    )?;

    let function = call.function.clone();
    let schemas = function.outputs().iter().map(|output| Schema::of(&output.declared.ty));
    let append = settings.flag("append")?;
    let extensions: Arc<[_]> =
        schemas.clone().map(|added| append.then(|| Extension::new(&input.schema, vec![], added))).collect();
    let schemas: Vec<_> = schemas
        .zip(extensions.iter())
        .map(|(own, extended)| extended.as_ref().map_or(own, |e| e.schema.clone()))
        .collect();
    let (catcher, sets_times) = (errors.catcher.clone(), function.info.can("set-timestamps"));
    let windowing = if sets_times { input.windowing.before_grouping() } else { input.windowing };
    let make =
        move || ParDo { caller: call.caller(), extensions: extensions.clone(), catcher: catcher.clone(), windowing };
    let step = binder.operator("", vec![input.forward()], make);

    let may_have_times = input.may_have_times || sets_times;
    let mut collections = schemas.into_iter().enumerate().map(|(port, schema)| Collection {
        may_have_times,
        windowing,
        ..input.derive(step, Port::Rows(port), schema)
    });
    let main = collections.next();
    let mut tagged = function.outputs()[1..].iter().map(|output| output.tag.clone()).zip(collections).collect();
    if let Some(node) = settings.get("outputs") {
        reconcile(node, &tags, &mut tagged, |port| input.derive(step, Port::Rows(port), Schema::Open))?;
    }
    errors.attach(binder, &input, &[step], Outputs { main, tagged, errors: None })
}

/// Checks the function's tags against those listed. Where they may differ, a tag that it lacks gets an `empty` port.
fn reconcile(
    node: &Node,
    tags: &Tags,
    tagged: &mut Vec<(String, Collection)>,
    empty: impl Fn(usize) -> Collection,
) -> Result<()> {
    for (item, tag) in node.one_or_many().iter().zip(&tags.listed) {
        match tagged.iter().any(|(known, _)| known == tag) {
            true => {}
            false if tags.allow_unknown => tagged.push((tag.clone(), empty(tagged.len() + 1))),
            false => {
                return Err(item
                    .error(format!("the function has no output `{tag}`"))
                    .suggest(tag, tagged.iter().map(|(known, _)| known)));
            }
        }
    }
    match tagged.iter().find(|(tag, _)| !tags.allow_unknown && !tags.listed.contains(tag)) {
        Some((tag, _)) => Err(node
            .error(format!("the function also has the output `{tag}`"))
            .help("list it here, or set `allow_unknown_tags`")),
        None => Ok(()),
    }
}

struct ParDo {
    caller: Caller,
    /// For each output, how it joins the input's columns under `append`.
    extensions: Arc<[Option<Extension>]>,
    catcher: Arc<Catcher>,
    windowing: Windowing,
}

impl Operator for ParDo {
    fn push(&mut self, _: Inlet, batch: Batch, out: &mut dyn Emitter) -> Result<()> {
        let mut rest = self.caller.arrange(batch)?;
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
            let batch = match extension {
                Some(extension) => extension.apply(&parents, columns)?,
                None => parents.with_columns(columns),
            };
            let mut emit = |batch| out.emit_to(Port::Rows(port), batch);
            let Some(times) = &output.times else {
                emit(batch)?;
                continue;
            };
            // As in Beam's Python SDK, a row with a new time moves to that time's windows.
            let times = times.as_primitive::<TimestampMicrosecondType>().slice(run.start, run.len());
            let (moved, kept): (Vec<u32>, Vec<u32>) =
                (0..run.len() as u32).partition(|&row| times.is_valid(row as usize));
            emit(batch.take(&kept)?)?;
            let timed = Batch { times: PerRow::Each(times.values().clone()), ..batch }.take(&moved)?;
            window_into::assign(&timed, self.windowing, &mut emit)?;
        }
        Ok(())
    }
}
