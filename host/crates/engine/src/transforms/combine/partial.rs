//! The partial aggregate of a Combine. Each thread folds its rows into accumulators, so that less crosses the shuffle.

use std::sync::Arc;

use arrow_array::Int64Array;
use cofferdam_data::base::Result;
use cofferdam_data::failure::{Failures, merge_failures};
use cofferdam_data::row::{Batch, column};
use cofferdam_data::window::{NO_TIME, PaneTime};

use cofferdam_sandbox::InstancePool;

use super::aggregate::{Aggregate, Aggregation};
use super::batch_sizer::BatchSizer;
use super::combining::Combine;
use super::slices::{Slice, Slicer, in_earlier_windows};
use crate::operator::{Emitter, Inlet, Operator, Progress};
use crate::state::{Groups, Reservation};
use crate::transforms::expression::{Evaluator, Expression};

/// How many batches are grouped together. More find more repeated keys, and fewer stay in cache.
const BUFFERED_BATCHES: usize = 64;
/// Once groups have so many rows on average, more would save little, and a buffer is kept small enough to stay in cache.
const ROWS_PER_GROUP: usize = 256;
/// How many buffers go ungrouped after one that grouping did not shrink.
const UNGROUPED_BUFFERS: usize = 15;
/// After this many tries, each row is added alone, so that a function cannot make a group be redone without end.
const REGROUPINGS: usize = 3;

/// The half of a Combine before the shuffle. It emits a row for each key and window: the key, then accumulators.
pub struct PartialAggregate {
    combine: Arc<Combine>,
    keys: Vec<Evaluator>,
    values: Vec<Evaluator>,
    aggregates: Vec<Box<dyn Aggregate>>,
    slicer: Option<Slicer>,
    buffer: Vec<Batch>,
    /// How many windows each row of the buffer stands for.
    copies: i64,
    buffered_rows: usize,
    buffered_bytes: usize,
    capacity: usize,
    /// How many rows the next buffer takes, going by the groups of the last.
    wanted_rows: usize,
    batch_sizer: BatchSizer,
    ungrouped_buffers_left: usize,
    watermark: i64,
}

impl PartialAggregate {
    pub fn new(combine: Arc<Combine>, batch_rows: usize, pool: &InstancePool) -> Self {
        let capacity =
            combine.aggregations.iter().map(Aggregation::rows_at_once).fold(BUFFERED_BATCHES * batch_rows, usize::min);
        Self {
            keys: combine.keys.iter().map(|key| key.evaluator(pool)).collect(),
            values: combine.aggregations.iter().map(|aggregation| aggregation.evaluator(pool)).collect(),
            aggregates: combine.aggregations.iter().map(|aggregation| (aggregation.make)(pool)).collect(),
            batch_sizer: BatchSizer::new(&combine.memory),
            slicer: combine.slice_period().map(Slicer::new),
            combine,
            buffer: Vec::new(),
            copies: 1,
            buffered_rows: 0,
            buffered_bytes: 0,
            capacity,
            wanted_rows: capacity,
            ungrouped_buffers_left: 0,
            watermark: NO_TIME,
        }
    }

    fn add_to_buffer(&mut self, Slice { rows, copies }: Slice, out: &mut dyn Emitter) -> Result<()> {
        if copies != self.copies {
            self.flush(out)?;
            self.copies = copies;
        }
        let most_bytes = self.batch_sizer.most_bytes();
        let fitting = rows.rows.saturating_mul(most_bytes) / rows.bytes().max(1);
        for piece in rows.pieces(fitting.clamp(1, self.capacity)) {
            self.buffered_rows += piece.rows;
            self.buffered_bytes += piece.bytes();
            self.buffer.push(piece);
            if self.buffered_rows >= self.wanted_rows || self.buffered_bytes >= most_bytes {
                self.flush(out)?;
            }
        }
        Ok(())
    }

    /// How much earlier each copy of the buffer's rows is than they are.
    fn shifts(&self) -> impl Iterator<Item = i64> + use<> {
        let period = self.slicer.as_ref().map_or(0, |slicer| slicer.period);
        (0..self.copies).map(move |copy| copy * period)
    }

    /// Gives `partial` to each window that the buffer's rows stand for.
    fn emit(&self, partial: &Batch, out: &mut dyn Emitter) -> Result<()> {
        for shift in self.shifts() {
            let mut copy = in_earlier_windows(partial, shift);
            if shift != 0 && self.combine.firing.time == PaneTime::EndOfWindow {
                copy.times = copy.times.map(|time| time - shift);
            }
            out.emit(copy)?;
        }
        Ok(())
    }

    fn flush(&mut self, out: &mut dyn Emitter) -> Result<()> {
        if self.buffer.is_empty() {
            return Ok(());
        }
        let pieces = std::mem::take(&mut self.buffer);
        (self.buffered_rows, self.buffered_bytes) = (0, 0);
        if !self.combine.is_triggered {
            return self.fold(&pieces, 0, out);
        }
        let batch = Batch::concat(&pieces)?;
        // Only the second half knows whether such a row's window has closed, so it must get the row by itself.
        let Combine { firing, windowing, late, .. } = &*self.combine;
        let may_be_finished = firing.may_finish_early() && (windowing.merges() || late.are_kept);
        let closed_until =
            if windowing.merges() { self.watermark.saturating_sub(firing.allowed_lateness) } else { NO_TIME };
        let (doubtful, safe) = batch.partition(|row| may_be_finished || batch.window_starts.at(row) < closed_until)?;
        for (rows, first_attempt) in [(safe, 0), (doubtful, REGROUPINGS)].iter().filter(|(rows, _)| rows.rows > 0) {
            self.fold(std::slice::from_ref(rows), *first_attempt, out)?;
        }
        Ok(())
    }

    fn fold(&mut self, pieces: &[Batch], first_attempt: usize, out: &mut dyn Emitter) -> Result<()> {
        let mut keyed = Vec::new();
        let mut failures = Failures::new();
        let mut memory = self.combine.memory.reservation();
        let mut rows = 0;
        for piece in pieces {
            let (piece, failed) = self.evaluate(piece, &mut memory)?;
            let is_fatal = !self.combine.catcher.catches(&failed);
            failures.extend(failed.into_iter().map(|(row, failure)| (rows + row, failure)));
            rows += piece.rows as u32;
            keyed.push(piece);
            if is_fatal {
                break;
            }
        }

        // A rejected row joins no aggregate and opens no window, so its group is done again without it.
        let keyed = Batch::concat(&keyed)?;
        let mut pending = Batch::rows_except(keyed.rows, failures.iter().map(|(row, _)| *row));
        for attempt in first_attempt.. {
            if pending.is_empty() || !self.combine.catcher.catches(&failures) {
                break;
            }
            let (rejected, redo) = self.add(&keyed.take(&pending)?, attempt, out)?;
            merge_failures(&mut failures, rejected.into_iter().map(|(row, failure)| (pending[row as usize], failure)));
            pending = redo.into_iter().map(|row| pending[row as usize]).collect();
        }
        let rows = if failures.is_empty() { keyed } else { Batch::concat(pieces)? };
        for shift in self.shifts() {
            self.combine.catcher.divert_failures(&in_earlier_windows(&rows, shift), &failures, out)?;
        }
        Ok(())
    }

    /// Each row's key and values. Only those are copied when pieces are put together.
    fn evaluate(&mut self, batch: &Batch, memory: &mut Reservation) -> Result<(Batch, Failures)> {
        let mut columns = Vec::new();
        let mut failures = Failures::new();
        for key in &mut self.keys {
            let (values, failed) = key.evaluate_all(batch, &self.combine.catcher, memory)?;
            columns.push(values);
            merge_failures(&mut failures, failed);
        }
        for (aggregation, value) in self.combine.aggregations.iter().zip(&mut self.values) {
            let (values, conversion_errors) =
                aggregation.fit(value.evaluate_all(batch, &self.combine.catcher, memory)?)?;
            columns.push(values);
            merge_failures(&mut failures, conversion_errors);
        }
        // Only where a window can close before it expires does the second half find rows late.
        let Combine { firing, windowing, late, is_triggered, .. } = &*self.combine;
        if *is_triggered && late.are_kept && (windowing.merges() || firing.may_finish_early()) {
            columns.push(self.combine.schema.rows(batch)?);
        }
        Ok((batch.with_columns(columns), failures))
    }

    /// Emits the groups with no rejected row. Returns the rejected rows, and the other rows of their groups.
    fn add(&mut self, batch: &Batch, attempt: usize, out: &mut dyn Emitter) -> Result<(Failures, Vec<u32>)> {
        let all = self.group(batch, attempt);
        // A trigger must see the rows together.
        if self.combine.is_triggered || self.batch_sizer.next(0, all.len()).end == all.len() {
            return self.add_groups(batch, &all, out);
        }
        let mut rejected = Failures::new();
        let mut redo = Vec::new();
        let mut done = 0;
        while done < all.len() {
            let some = self.batch_sizer.next(done, all.len());
            done = some.end;
            let (failures, rows) = self.add_groups(batch, &all.slice(some), out)?;
            let is_fatal = !self.combine.catcher.catches(&failures);
            rejected.extend(failures);
            redo.extend(rows);
            if is_fatal {
                break;
            }
        }
        Ok((rejected, redo))
    }

    fn add_groups(&mut self, batch: &Batch, groups: &Groups, out: &mut dyn Emitter) -> Result<(Failures, Vec<u32>)> {
        let (keys, values) = batch.columns.split_at(self.combine.keys.len());
        let mut accumulators = Vec::new();
        let mut rejected = Failures::new();
        for (aggregate, values) in self.aggregates.iter_mut().zip(values) {
            let (column, failures) = aggregate.add_timed(values, &batch.times, groups)?;
            accumulators.push(column);
            merge_failures(&mut rejected, failures);
        }
        let mut partial = groups.summarize(keys, accumulators)?;
        self.batch_sizer.made(groups.len(), partial.bytes());
        if self.combine.is_triggered || self.combine.firing.time != PaneTime::EndOfWindow {
            partial.times = groups.times(&batch.times, self.combine.firing.time, self.watermark);
        }
        if self.combine.is_triggered {
            partial.columns.push(Arc::new(Int64Array::from_iter_values(groups.iter().map(|rows| rows.len() as i64))));
            if let Some(whole_rows) = values.get(self.aggregates.len()) {
                partial.columns.push(column::take(whole_rows, &groups.iter().map(|rows| rows[0]).collect::<Vec<_>>())?);
            }
        }
        if rejected.is_empty() {
            self.emit(&partial, out)?;
            return Ok((rejected, Vec::new()));
        }
        let mut is_rejected = vec![false; batch.rows];
        rejected.iter().for_each(|(row, _)| is_rejected[*row as usize] = true);
        let mut spoiled = Vec::new();
        let mut redo = Vec::new();
        for (group, rows) in
            (0..).zip(groups.iter()).filter(|(_, rows)| rows.iter().any(|&row| is_rejected[row as usize]))
        {
            spoiled.push(group);
            redo.extend(rows.iter().filter(|&&row| !is_rejected[row as usize]));
        }
        self.emit(&partial.without(spoiled)?, out)?;
        Ok((rejected, redo))
    }

    fn group(&mut self, batch: &Batch, attempt: usize) -> Groups {
        if attempt >= REGROUPINGS || self.ungrouped_buffers_left > 0 {
            self.ungrouped_buffers_left = self.ungrouped_buffers_left.saturating_sub(1);
            return Groups::singletons(batch);
        }
        let groups = Groups::of(batch, self.combine.keys.len(), self.combine.windowing.merges());
        let is_futile = attempt == 0 && batch.rows >= self.capacity / 8 && groups.len() > batch.rows / 10 * 9;
        // A function's calls and a trigger's panes are better large.
        let Combine { is_triggered, keys, aggregations, .. } = &*self.combine;
        let prefers_large = *is_triggered
            || keys.iter().any(Expression::is_call)
            || aggregations.iter().any(Aggregation::calls_functions);
        self.wanted_rows = if is_futile {
            self.ungrouped_buffers_left = UNGROUPED_BUFFERS;
            self.capacity / 4
        } else if prefers_large {
            self.capacity
        } else {
            (groups.len() * ROWS_PER_GROUP).clamp(self.capacity / (2 * BUFFERED_BATCHES), self.capacity)
        };
        groups
    }
}

impl Operator for PartialAggregate {
    fn push(&mut self, inlet: Inlet, batch: Batch, out: &mut dyn Emitter) -> Result<()> {
        self.watermark = inlet.watermark;
        let rows = self.combine.late.divert(batch, inlet, out)?;
        let slice = match &mut self.slicer {
            _ if rows.rows == 0 => None,
            Some(slicer) => slicer.push(rows),
            None => Some(Slice { rows, copies: 1 }),
        };
        slice.map_or(Ok(()), |slice| self.add_to_buffer(slice, out))
    }

    fn advance(&mut self, _: Progress<'_>, out: &mut dyn Emitter) -> Result<()> {
        if let Some(slice) = self.slicer.as_mut().and_then(Slicer::finish) {
            self.add_to_buffer(slice, out)?;
        }
        self.flush(out)
    }

    fn close(&mut self) -> Result<()> {
        for evaluator in self.keys.iter_mut().chain(&mut self.values) {
            evaluator.close()?;
        }
        for aggregate in &mut self.aggregates {
            aggregate.close()?;
        }
        Ok(())
    }
}
