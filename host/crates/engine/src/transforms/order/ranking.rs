//! Chooses and adds the steps that put rows in order.

use std::sync::Arc;

use arrow_array::Int64Array;
use cofferdam_data::base::Result;
use cofferdam_data::row::{Batch, Extension, Field, PerRow, Schema, Selector, Type};
use cofferdam_data::window::{Pane, PaneTime, Windowing};

use super::best::{self, Best};
use super::cut::Cut;
use super::keys::{RowOrder, SortKey};
use super::sequence;
use super::sort::Sort;
use crate::operator::{Collection, Exchange, Port, StateSignature};
use crate::transforms::combine::Combining;
use crate::transforms::expression::Expression;
use crate::transforms::late::LateRows;
use crate::transforms::{Binder, origins, retiming, window_into};

/// An accumulator must fit in memory, so a ranking that keeps more rows than this sorts them all, if it can.
const MOST_PICKED: usize = 10_000;

/// Which of each group's rows to give, and in what order.
#[derive(Clone, Default)]
pub struct Ranking {
    /// Each with its name. With none, all the rows of a window are one group.
    pub group_by: Vec<(String, Selector)>,
    /// With none, rows that are in order already keep it.
    pub order_by: Vec<SortKey>,
    pub skip: usize,
    pub fetch: Option<usize>,
    /// The name of a field to add, with each row's number in its group, from 1.
    pub rank: Option<String>,
}

impl Ranking {
    /// Returns the rows, and the late rows if they are kept.
    pub fn add_steps(self, binder: &mut Binder<'_>, input: &Collection) -> Result<(Collection, Option<Collection>)> {
        let is_one_group = self.group_by.is_empty();
        if is_one_group && self.order_by.is_empty() && sequence::is_ordered(binder, input) {
            return Ok((self.cut(binder, input), None));
        }
        for key in &self.order_by {
            origins::check_order(&key.field.origins)?;
        }
        if is_one_group && self.end() > MOST_PICKED && closes_once(input) {
            let (sorted, late) = self.sort(binder, input)?;
            return Ok((self.cut(binder, &sorted), late));
        }
        let (rows, late) = self.pick(binder, input)?;
        if is_one_group {
            binder.environment.ordered_steps.push(rows.outlet.step);
        }
        Ok((rows, late))
    }

    /// How many of a group's rows matter.
    fn end(&self) -> usize {
        self.fetch.map_or(usize::MAX, |fetch| fetch.saturating_add(self.skip))
    }

    fn sort(&self, binder: &mut Binder<'_>, input: &Collection) -> Result<(Collection, Option<Collection>)> {
        window_into::require_windows(binder, input)?;
        retiming::check_watermark(binder, input)?;
        let is_windowed = input.windowing != Windowing::Global;
        let order = RowOrder::new(self.order_by.clone(), is_windowed)?;
        let signature = StateSignature::of_rows(input).and("order", &order);
        let late = LateRows::new(binder, input);
        let shared_late = late.clone();
        let memory = binder.job.memory.clone();
        let step = binder.stateful("sort", vec![input.edge(Exchange::Gather)], signature, move || {
            Sort::new(order.clone(), shared_late.clone(), &memory)
        });
        binder.environment.ordered_steps.push(step);
        let sorted = Collection {
            firing: input.firing.after_grouping(),
            may_have_times: is_windowed,
            ..input.derive(step, Port::MAIN, input.schema.clone())
        };
        // The watermark has passed the rows' own times, so they get the time and the pane of any grouping's results.
        let stamped = binder.stateless("stamp", &sorted, input.schema.clone(), |batch, out| {
            let times = batch.window_ends.map(|end| end - 1);
            out.emit(Batch { times, panes: PerRow::Same(Pane::ONLY.pack()), ..batch })
        });
        Ok((stamped, late.collect(binder, input, &[step])))
    }

    /// Skips, fetches and numbers rows that are in order.
    fn cut(&self, binder: &mut Binder<'_>, rows: &Collection) -> Collection {
        if self.skip == 0 && self.fetch.is_none() && self.rank.is_none() {
            return rows.clone();
        }
        let output = self.output(&rows.schema);
        let schema = output.schema.clone();
        let wanted = self.skip..self.end();
        let signature = StateSignature::of_windows(rows).and("positions", format!("{wanted:?}"));
        let firing = rows.firing.clone();
        let step = binder.stateful("limit", vec![rows.forward()], signature, move || {
            Cut::new(wanted.clone(), output.clone(), firing.clone())
        });
        binder.environment.ordered_steps.push(step);
        rows.derive(step, Port::MAIN, schema)
    }

    fn pick(&self, binder: &mut Binder<'_>, input: &Collection) -> Result<(Collection, Option<Collection>)> {
        let mut combining = Combining::infallible(binder, input.clone())?;
        for (name, field) in &self.group_by {
            combining.add_key(name, binder.config, Expression::field(field.clone()))?;
        }
        let order = RowOrder::new(self.order_by.clone(), false)?;
        combining.add("first rows", binder.config, Best::aggregation(&input.schema, order, self.end()))?;
        let (lists, late) = combining.into_rows(binder)?;
        let output = self.output(&input.schema);
        let skip = self.skip;
        let rows = binder.stateless("", &lists, output.schema.clone(), move |batch, out| {
            best::unpack(&batch, skip, |rows, ranks| out.emit(output.of(rows, ranks)?))
        });
        Ok((rows, late))
    }

    fn output(&self, input: &Schema) -> Output {
        let added = self.rank.as_ref().map(|name| Schema::Fixed([Field::new(name, Type::Int64)].into()));
        let extension = added.map(|added| Extension::new(input, Vec::new(), added));
        Output { schema: extension.as_ref().map_or(input, |extension| &extension.schema).clone(), extension }
    }
}

/// Whether each window is known as its rows come, and gives all of them at its end.
pub(super) fn closes_once(rows: &Collection) -> bool {
    let waits_for_end = rows.firing.fires_once() && rows.windowing != Windowing::Global;
    !rows.windowing.merges() && rows.firing.time == PaneTime::EndOfWindow && (waits_for_end || !rows.is_stream)
}

/// Adds each row's rank, if the ranking has a name for it.
#[derive(Clone)]
pub struct Output {
    schema: Schema,
    extension: Option<Extension>,
}

impl Output {
    pub fn of(&self, rows: Batch, ranks: Vec<i64>) -> Result<Batch> {
        match &self.extension {
            Some(extension) => extension.apply(&rows, vec![Arc::new(Int64Array::from(ranks))]),
            None => Ok(rows),
        }
    }
}
