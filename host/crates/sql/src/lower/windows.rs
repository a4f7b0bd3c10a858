//! The windows that a query makes itself, and the joins of two streams that need none.

use cofferdam_data::base::Result;
use cofferdam_data::row::{Field, Schema, Type};
use cofferdam_data::window::Windowing;
use cofferdam_engine::operator::Collection;
use cofferdam_engine::transforms::join::Interval;
use cofferdam_engine::transforms::{assign_timestamps, flatten, retiming, window_into};
use datafusion::logical_expr::{Expr, UserDefinedLogicalNodeCore};

use super::join::Pairing;
use super::{Lowering, Relation};
use crate::streams::{Action, TimeBounds, WindowNode};

impl Lowering<'_, '_> {
    /// As [`rows_for`](Self::rows_for).
    pub fn window(&mut self, node: &WindowNode, exprs: &[Expr]) -> Result<Relation> {
        let input = self.rows_for(&node.input, &[exprs, &node.expressions()].concat())?;
        match &node.action {
            Action::Enter { time, windowing } => {
                if time.any_column_refs() {
                    retiming::check_column_times(self.binder, &input.rows)?;
                }
                let time = self.value(time, &input.schema)?;
                let catcher = self.errors.for_part(self.binder, &input.rows).catcher;
                let timed = assign_timestamps::add_step(self.binder, &input.rows, time, None, &catcher);
                self.fallible.push(timed.outlet.step);
                Ok(Relation { rows: window_into::apply(self.binder, "window", &timed, *windowing), ..input })
            }
            Action::Bounds(names) => {
                let added = names.iter().map(|name| Field::new(name, Type::Timestamp));
                let fields = input.rows.schema.fields().iter().cloned().chain(added).collect();
                let rows = self.binder.stateless("bounds", &input.rows, Schema::Fixed(fields), |mut batch, out| {
                    batch.columns.push(batch.window_starts.to_timestamps(batch.rows));
                    batch.columns.push(batch.window_ends.to_timestamps(batch.rows));
                    out.emit(batch)
                });
                let all = super::columns(node.schema());
                let added = self.schema_of(&all[all.len() - names.len()..], node.schema())?;
                let schema = input.schema.join(&added).map_err(|error| self.mistake(error))?;
                Ok(Relation { rows, schema: schema.into() })
            }
            Action::Leave => {
                let mut rows = window_into::apply(self.binder, "window", &input.rows, Windowing::Global);
                // A grouping's rows come when their window ends, and a later step may go by any time in it.
                if let (true, Windowing::Sliding { size, .. }) = (rows.is_stream, input.rows.windowing) {
                    rows = retiming::delay_watermark(self.binder, &rows, size);
                }
                Ok(Relation { rows, ..input })
            }
        }
    }

    /// The interval within which two streams in the global window are joined. A time that is no column becomes one.
    pub fn interval(&mut self, pairing: &mut Pairing) -> Result<Option<Interval>> {
        let Pairing { left, right, condition, .. } = pairing;
        let are_endless =
            [&left, &right].iter().all(|side| side.rows.is_stream && side.rows.windowing == Windowing::Global);
        let bounds = condition.as_ref().and_then(|condition| TimeBounds::of(condition, [&left.schema, &right.schema]));
        let Some(TimeBounds { times, gaps }) = bounds.filter(|_| are_endless) else { return Ok(None) };
        let mut positions = [0; 2];
        for ((side, time), position) in [left, right].into_iter().zip(times).zip(&mut positions) {
            if time.try_as_col().is_some() {
                *position = side.position(&time)?;
                continue;
            }
            let mut exprs = side.columns();
            *position = exprs.len();
            exprs.push(time.alias(self.new_column().name));
            *side = self.step(side, None, &exprs)?;
        }
        Ok(Some(Interval { times: positions, gaps }))
    }

    /// The late rows of all the query's steps. Those that missed different kinds of window come in the global one.
    pub fn late_rows(&mut self) -> Result<Option<Collection>> {
        let mut parts = std::mem::take(&mut self.late);
        let Some(first) = parts.first().cloned() else { return Ok(None) };
        let are_alike = parts.iter().all(|part| part.windowing == first.windowing);
        for part in &mut parts {
            if !are_alike {
                *part = window_into::apply(self.binder, "window", part, Windowing::Global);
            }
            part.firing = first.firing.clone();
        }
        flatten::union(self.binder, &parts).map(Some)
    }
}
