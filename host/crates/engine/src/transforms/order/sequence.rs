//! Rows are *ordered* when one thread gives them, in an order that the pipeline has asked for. They stay so through each
//! fused step that keeps nothing between rounds, and through those that say that they keep the order. So a function's slow
//! rows do not go to quarantine there, and a sink deals the rows to its shards in ranges.

use std::sync::Arc;

use arrow_array::Int64Array;
use arrow_schema::SortOptions;
use cofferdam_data::base::Result;
use cofferdam_data::row::{Batch, Field, Schema, Selector, Type};

use super::keys::{RowOrder, SortKey};
use super::ranking::closes_once;
use super::sort::Sort;
use crate::operator::{Collection, Emitter, Exchange, Port, StateSignature, Stateless};
use crate::transforms::Binder;
use crate::transforms::late::LateRows;

/// A name that no query can spell by chance.
pub const NUMBER: &str = "row\u{a0}number";

pub fn is_ordered(binder: &Binder<'_>, rows: &Collection) -> bool {
    let mut outlet = rows.outlet;
    while matches!(outlet.port, Port::Rows(_)) {
        if binder.environment.ordered_steps.contains(&outlet.step) {
            return true;
        }
        let step = &binder.environment.plan.steps[outlet.step];
        match &step.inputs[..] {
            [edge] if edge.exchange == Exchange::Forward && step.signature.is_none() => outlet = edge.from,
            _ => return false,
        }
    }
    false
}

/// For a step that holds rows back, and lets all of a window go together, unchanged and in the order in which they came.
/// `add_step` adds it, and is told whether that order matters.
pub fn keep_order_through(
    binder: &mut Binder<'_>,
    rows: &Collection,
    add_step: impl FnOnce(&mut Binder<'_>, &Collection, bool) -> usize,
) -> Result<Collection> {
    let is_ordered = is_ordered(binder, rows);
    if !is_ordered || !binder.is_distributed() || rows.is_stream {
        let step = add_step(binder, rows, is_ordered);
        binder.environment.ordered_steps.extend(is_ordered.then_some(step));
        return Ok(rows.derive(step, Port::MAIN, rows.schema.clone()));
    }
    // A cluster may deal the waiting rows to many tasks. So they get a number, as a first column, and are sorted by it.
    let numbering = add_numbering(binder, rows, 0);
    let step = add_step(binder, &rows.derive(numbering, Port::MAIN, rows.schema.clone()), false);
    sort_by_number(binder, &rows.derive(step, Port::MAIN, rows.schema.clone()), 0, rows.schema.clone())
}

/// The rows of an ordered stream, with their [`NUMBER`] as a last field. A step may then let them overtake each other, before
/// [`restore_stream`]. None for other rows, and for windows that do not come all at once.
pub fn number_stream(binder: &mut Binder<'_>, rows: &Collection) -> Option<Collection> {
    if !(rows.is_stream && closes_once(rows) && is_ordered(binder, rows)) {
        return None;
    }
    let fields = rows.schema.fields();
    let step = add_numbering(binder, rows, fields.len());
    let fields = fields.iter().cloned().chain([Field::new(NUMBER, Type::Int64)]);
    Some(rows.derive(step, Port::MAIN, Schema::Fixed(fields.collect())))
}

/// Sorts each window's rows by their last field, and drops that.
pub fn restore_stream(binder: &mut Binder<'_>, rows: &Collection) -> Result<Collection> {
    let fields = rows.schema.fields();
    let position = fields.len() - 1;
    sort_by_number(binder, rows, position, Schema::Fixed(fields[..position].into()))
}

/// Adds a step that numbers the rows, in a new column at `position`.
fn add_numbering(binder: &mut Binder<'_>, rows: &Collection, position: usize) -> usize {
    binder.operator("number", vec![rows.forward()], move || {
        let mut next = 0;
        Stateless(move |mut batch: Batch, out: &mut dyn Emitter| {
            let first = next;
            next += batch.rows as i64;
            batch.columns.insert(position, Arc::new(Int64Array::from_iter_values(first..next)));
            out.emit(batch)
        })
    })
}

/// Without the column at `position`, the rows have `schema`.
fn sort_by_number(binder: &mut Binder<'_>, rows: &Collection, position: usize, schema: Schema) -> Result<Collection> {
    let field = Selector::column(position, Type::Int64);
    let number = SortKey { name: "number".into(), field, options: SortOptions::default() };
    let order = RowOrder::new(vec![number], rows.is_stream)?;
    let late = LateRows::new(binder, rows);
    let memory = binder.job.memory.clone();
    let sort =
        binder.stateful("reorder", vec![rows.edge(Exchange::Gather)], StateSignature::of_rows(rows), move || {
            Sort::new(order.clone(), late.clone(), &memory)
        });
    binder.environment.ordered_steps.push(sort);
    let sorted = rows.derive(sort, Port::MAIN, rows.schema.clone());
    Ok(binder.stateless("reorder", &sorted, schema, move |mut batch, out| {
        batch.columns.remove(position);
        out.emit(batch)
    }))
}
