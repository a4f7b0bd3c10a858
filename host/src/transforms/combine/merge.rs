use std::sync::Arc;

use super::aggregate::Aggregate;
use super::combining::Combine;
use crate::base::Result;
use crate::operator::{Emitter, Failures, Inlet, Operator, Progress, merge_failures};
use crate::row::key::KeyGroup;
use crate::row::{Batch, column};
use crate::state::{Grouped, KeyedState};
use crate::window::Window;

/// Partial accumulators by key and window, merged as they pile up.
pub struct Accumulators {
    aggregates: Vec<Box<dyn Aggregate>>,
    state: KeyedState,
}

impl Accumulators {
    pub fn new(combine: &Combine, keys: usize) -> Self {
        let aggregates = combine.aggregations.iter().map(|aggregation| (aggregation.make)()).collect();
        Self { aggregates, state: KeyedState::new(keys, combine.merges_windows, &combine.memory) }
    }

    pub fn append(&mut self, key_group: KeyGroup, batch: Batch) -> Result<()> {
        self.state.append(key_group, batch)?;
        self.state.compact(key_group, |grouped| reduce(&mut self.aggregates, &grouped))
    }

    /// Some windows that have closed, with their accumulators merged where that can be done.
    pub fn take_reduced(&mut self, watermark: i64) -> Result<Option<Vec<Batch>>> {
        self.state.take_closed(watermark)?.map(|closed| reduce(&mut self.aggregates, &closed)).transpose()
    }

    pub fn close(&mut self) -> Result<()> {
        self.aggregates.iter_mut().try_for_each(|aggregate| aggregate.close())
    }
}

/// A row for each group, with its accumulators merged.
fn merge(aggregates: &mut [Box<dyn Aggregate>], Grouped { batch, groups }: &Grouped) -> Result<(Batch, Failures)> {
    let (keys, accumulators) = batch.columns.split_at(batch.columns.len() - aggregates.len());
    let (mut merged, mut failures) = (Vec::new(), Failures::new());
    for (aggregate, accumulators) in aggregates.iter_mut().zip(accumulators) {
        let (column, failed) = aggregate.merge(accumulators, groups)?;
        merged.push(column);
        merge_failures(&mut failures, failed);
    }
    Ok((groups.summarize(keys, merged)?, failures))
}

/// Merges, but a group that fails stays as it was. It may yet grow, and must give one dead letter in all.
fn reduce(aggregates: &mut [Box<dyn Aggregate>], grouped: &Grouped) -> Result<Vec<Batch>> {
    let (merged, failures) = merge(aggregates, grouped)?;
    let failed: Vec<u32> = failures.iter().map(|(group, _)| *group).collect();
    Ok(vec![grouped.batch.take(&grouped.groups.select(&failed).rows)?, merged.without(failed)?])
}

/// The half of a Combine after the shuffle. It emits results as windows close.
pub struct Merge {
    combine: Arc<Combine>,
    accumulators: Accumulators,
    owes_default: bool,
}

impl Merge {
    pub fn new(combine: Arc<Combine>) -> Self {
        Self {
            accumulators: Accumulators::new(&combine, combine.keys.len()),
            owes_default: combine.emits_default,
            combine,
        }
    }

    /// Dead-letters the failed groups of `batch`, and returns the others.
    fn drop_failed(&self, batch: Batch, failures: &Failures, out: &mut dyn Emitter) -> Result<Batch> {
        let element = |failed: &Batch| {
            let names = self.combine.key_names.iter().map(String::as_str);
            let key = column::record(names.zip(failed.columns.clone()), failed.rows, None)?;
            Ok(column::record([("key", key), ("window", failed.window_column()?)], failed.rows, None)?)
        };
        self.combine.catcher.reject("group", &batch, failures, element, out)?;
        batch.without(failures.iter().map(|(group, _)| *group))
    }

    fn extract(&mut self, mut merged: Batch) -> Result<(Batch, Failures)> {
        let (mut failures, windows) = (Failures::new(), merged.windows());
        for (aggregate, column) in
            self.accumulators.aggregates.iter_mut().zip(&mut merged.columns[self.combine.keys.len()..])
        {
            let (results, failed) = aggregate.extract(column, &windows)?;
            *column = results;
            merge_failures(&mut failures, failed);
        }
        Ok((merged, failures))
    }

    fn emit(&self, (results, failures): (Batch, Failures), out: &mut dyn Emitter) -> Result<()> {
        let results = self.drop_failed(results, &failures, out)?;
        out.emit(results)
    }
}

impl Operator for Merge {
    fn push(&mut self, inlet: Inlet, batch: Batch, _: &mut dyn Emitter) -> Result<()> {
        self.owes_default = false;
        self.accumulators.append(inlet.key_group, batch)
    }

    fn advance(&mut self, progress: Progress<'_>, out: &mut dyn Emitter) -> Result<()> {
        while let Some(closed) = self.accumulators.state.take_closed(progress.watermark())? {
            let (merged, failures) = merge(&mut self.accumulators.aggregates, &closed)?;
            drop(closed);
            for piece in self.drop_failed(merged, &failures, out)?.pieces(2 * Batch::ROWS) {
                self.extract(piece).and_then(|results| self.emit(results, out))?;
            }
        }
        if progress.is_finished() && std::mem::take(&mut self.owes_default) {
            self.emit(self.combine.default_row(Window::GLOBAL)?, out)?;
        }
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        self.accumulators.close()
    }
}
