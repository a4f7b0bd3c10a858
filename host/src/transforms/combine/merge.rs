use std::sync::Arc;

use super::Combine;
use super::aggregate::Aggregate;
use crate::base::Result;
use crate::operator::{Emitter, Failures, Inlet, Operator, Progress, merge_failures};
use crate::row::{Batch, column};
use crate::state::{Grouped, KeyedState, MemoryBudget};

/// The half of a Combine after the shuffle. It keeps partial accumulators, and emits results as windows close.
pub struct Merge {
    combine: Arc<Combine>,
    aggregates: Vec<Box<dyn Aggregate>>,
    state: KeyedState,
}

impl Merge {
    pub fn new(combine: Arc<Combine>, memory: &Arc<MemoryBudget>) -> Self {
        let aggregates = combine.aggregations.iter().map(|aggregation| (aggregation.make)()).collect();
        Self { state: KeyedState::new(combine.keys.len(), combine.merges_windows, memory), combine, aggregates }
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

impl Operator for Merge {
    fn push(&mut self, inlet: Inlet, batch: Batch, _: &mut dyn Emitter) -> Result<()> {
        self.state.append(inlet.key_group, batch)?;
        self.state.compact(inlet.key_group, |grouped| {
            // A group that fails now stays as it was. It may yet grow, and must give one dead letter in all.
            let (merged, failures) = merge(&mut self.aggregates, &grouped)?;
            let failed = failures.iter().map(|(group, _)| *group);
            let unmerged = failed.clone().flat_map(|group| &grouped.groups.rows[grouped.groups.extent(group as usize)]);
            Ok(vec![merged.without(failed)?, grouped.batch.take(&unmerged.copied().collect::<Vec<_>>())?])
        })
    }

    fn advance(&mut self, progress: Progress<'_>, out: &mut dyn Emitter) -> Result<()> {
        while let Some(closed) = self.state.take_closed(progress.watermark())? {
            let (merged, failures) = merge(&mut self.aggregates, &closed)?;
            drop(closed);
            let merged = self.drop_failed(merged, &failures, out)?;
            for mut piece in merged.pieces(2 * Batch::ROWS) {
                let mut failures = Failures::new();
                for (aggregate, column) in self.aggregates.iter_mut().zip(&mut piece.columns[self.combine.keys.len()..])
                {
                    let (results, failed) = aggregate.extract(column)?;
                    *column = results;
                    merge_failures(&mut failures, failed);
                }
                let results = self.drop_failed(piece, &failures, out)?;
                out.emit(results)?;
            }
        }
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        self.aggregates.iter_mut().try_for_each(|aggregate| aggregate.close())
    }
}
