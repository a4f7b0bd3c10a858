//! `ParDo`: a function that gives any number of rows, on any number of outputs, for each row. `Map`, `FlatMap` and
//! their tuple forms are the same with fewer kinds of function.

mod gather;
mod results;
mod splittable;
mod stateful;
mod steps;

use std::sync::Arc;

use cofferdam_data::base::Result;
use cofferdam_data::row::{Batch, Extension, Schema, Type};
use cofferdam_sandbox::{FunctionKind, Processed, Tags};

use self::results::Results;
use self::steps::Steps;
use super::audit::FieldAudit;
use super::call::{Call, Usage, key_fields};
use super::errors::{Catcher, ErrorHandling, SinkChecks};
use super::late::LateRows;
use super::{Binder, Outputs};
use crate::graph::Node;
use crate::operator::{Collection, Emitter, Port};
use crate::registry::{FUNCTION_KEYS, TransformType};

const TTL_KEY: &str = "state_ttl";
const KEYS: &[&[&str]] =
    &[&["fn", "append", "key", "outputs", "allow_unknown_tags", TTL_KEY, LateRows::KEY], FUNCTION_KEYS];
const ONE: Usage<'_> = Usage::of(&[FunctionKind::Map]);
const MANY: Usage<'_> = Usage::of(&[FunctionKind::FlatMap]);

pub const PAR_DO: TransformType =
    TransformType { name: "ParDo", keys: KEYS, bind: |binder| bind(binder, Usage::DO_FN) };
pub const MAP: TransformType = TransformType { name: "Map", keys: KEYS, bind: |binder| bind(binder, ONE) };
pub const MAP_TUPLE: TransformType =
    TransformType { name: "MapTuple", keys: KEYS, bind: |binder| bind(binder, Usage { by_position: true, ..ONE }) };
pub const FLAT_MAP: TransformType = TransformType { name: "FlatMap", keys: KEYS, bind: |binder| bind(binder, MANY) };
pub const FLAT_MAP_TUPLE: TransformType = TransformType {
    name: "FlatMapTuple",
    keys: KEYS,
    bind: |binder| bind(binder, Usage { by_position: true, ..MANY }),
};

fn bind(binder: &mut Binder<'_>, usage: Usage<'_>) -> Result<Outputs> {
    let settings = binder.settings()?;
    let input = binder.input()?;
    let mut errors = ErrorHandling::of_rows(binder, settings, &input)?;
    for field in settings.get("key").map(Node::one_or_many).unwrap_or_default() {
        let key = binder.field(&input, field)?;
        super::origins::check_key(&key.ty, &key.origins).map_err(|error| error.at(field.span))?;
    }
    let listed = settings.get("outputs").map(Node::one_or_many);
    let names = listed.unwrap_or_default().iter().map(|tag| tag.text().map(str::to_owned));
    let tags = Tags { listed: names.collect::<Result<_>>()?, allow_unknown: settings.flag("allow_unknown_tags")? };
    let call = Call::bind(
        binder,
        settings.require("fn")?,
        &input.schema,
        &errors.policy,
        Usage { tags: Some(&tags), allows_batches: true, ..usage },
    )?;

    binder.audit_fields(&input, FieldAudit::of_call(&call, &input.schema));
    let function = call.function.clone();
    let schemas = function.outputs().iter().map(|output| Schema::of(&output.declared.ty));
    let append = settings.flag("append")?;
    let mut projection = call.projection(&input.schema);
    projection.fields.extend(
        key_fields(binder)?
            .iter()
            .filter_map(|key| input.schema.select(key).ok()?.field(&input.schema).map(str::to_owned)),
    );
    binder.reads(&input, projection, append);
    let extensions: Arc<[_]> =
        schemas.clone().map(|added| append.then(|| Extension::new(&input.schema, vec![], added))).collect();
    let schemas: Vec<_> = schemas
        .zip(extensions.iter())
        .map(|(own, extended)| extended.as_ref().map_or(own, |e| e.schema.clone()))
        .collect();
    if function.has_timers() {
        // A dead letter then holds either a row or a timer's key.
        errors = ErrorHandling::new(binder, settings, &input, Type::Any)?;
    }
    let sets_times = function.info.can("set-timestamps");
    let windowing = if sets_times { input.windowing.before_grouping() } else { input.windowing };
    let sink_checks = binder.sink_checks.insert(SinkChecks::default()).clone();
    let do_fn = DoFn { call, results: Results { extensions, windowing, sink_checks }, catcher: errors.catcher.clone() };
    let Steps { fallible, late } = steps::add(binder, &input, do_fn)?;

    let rows = Collection {
        may_have_times: input.may_have_times || sets_times || function.has_timers(),
        is_stream: input.is_stream || (function.info.can("splittable") && function.info.can("unbounded")),
        windowing,
        // A splittable function makes very many rows of few.
        estimate: input.estimate.clone().filter(|_| !function.info.can("splittable")),
        ..input.clone()
    };
    let output = |port, schema| rows.derive(fallible[fallible.len() - 1], Port::Rows(port), schema);
    let mut collections = schemas.into_iter().enumerate().map(|(port, schema)| output(port, schema));
    let main = collections.next();
    let mut tagged = function.outputs()[1..].iter().map(|output| output.tag.clone()).zip(collections).collect();
    if let Some(node) = settings.get("outputs") {
        reconcile(node, &tags, &mut tagged, |port| output(port, Schema::Open))?;
    }
    let failed = Collection { is_stream: rows.is_stream, ..input };
    let outputs = errors.attach(binder, &failed, &fallible, Outputs { main, tagged, ..Outputs::default() })?;
    LateRows::attach(binder, late, outputs)
}

/// Checks the function's tags against those listed. Where they may differ, a tag that it lacks gets an `empty` port.
fn reconcile(
    node: &Node,
    tags: &Tags,
    tagged: &mut Vec<(String, Collection)>,
    empty: impl Fn(usize) -> Collection,
) -> Result<()> {
    for (item, tag) in node.one_or_many().iter().zip(&tags.listed) {
        if tagged.iter().any(|(known, _)| known == tag) {
            continue;
        }
        if !tags.allow_unknown {
            return Err(item
                .error(format!("the function has no output `{tag}`"))
                .suggest(tag, tagged.iter().map(|(known, _)| known)));
        }
        tagged.push((tag.clone(), empty(tagged.len() + 1)));
    }
    match tagged.iter().find(|(tag, _)| !tags.allow_unknown && !tags.listed.contains(tag)) {
        Some((tag, _)) => Err(node
            .error(format!("the function also has the output `{tag}`"))
            .help("list it here, or set `allow_unknown_tags`")),
        None => Ok(()),
    }
}

/// A bound DoFn, and where its results and failures go.
#[derive(Clone)]
struct DoFn {
    call: Call,
    results: Results,
    catcher: Arc<Catcher>,
}

impl DoFn {
    /// Passes on what came of the first rows of `batch`. Returns how many those were.
    fn emit_processed(&self, batch: &Batch, processed: &Processed, out: &mut dyn Emitter) -> Result<usize> {
        let piece = batch.slice(0..processed.rows);
        self.catcher.divert_failures(&piece, &processed.failures, out)?;
        let rejected = self.results.emit(&piece, &processed.outputs, out)?;
        self.catcher.reject_rows(&piece, &rejected, out)?;
        Ok(piece.rows)
    }
}
