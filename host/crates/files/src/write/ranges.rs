//! Ordered rows go to a sink's shards in ranges, so that the files hold them in order when they are read by name.
//!
//! The ranges are of equal size, so the rows wait until all have come, or until a commit needs them.

use std::collections::BTreeMap;
use std::sync::Arc;

use cofferdam_data::base::Result;
use cofferdam_data::row::Batch;
use cofferdam_engine::state::{MemoryBudget, Stored};

/// The rows that wait. Each `K` stands for one set of shards, such as a window's.
pub struct Ranges<K> {
    /// With the number of their rows.
    waiting: BTreeMap<K, (Vec<Stored>, usize)>,
    budget: Arc<MemoryBudget>,
}

impl<K: Ord + Clone> Ranges<K> {
    pub fn new(budget: &Arc<MemoryBudget>) -> Self {
        Self { waiting: BTreeMap::new(), budget: budget.clone() }
    }

    pub fn hold(&mut self, set: K, batch: &Batch) -> Result<()> {
        let (batches, rows) = self.waiting.entry(set).or_default();
        batches.push(self.budget.store(batch.clone())?);
        *rows += batch.rows;
        Ok(())
    }

    /// Moves out all the rows that wait.
    pub fn take(&mut self) -> Self {
        Self { waiting: std::mem::take(&mut self.waiting), budget: self.budget.clone() }
    }

    /// Gives `write` all the rows in order, each with its set and the number of its shard.
    pub fn deal(self, shards: usize, mut write: impl FnMut(K, usize, Batch) -> Result<()>) -> Result<()> {
        for (set, (batches, rows)) in self.waiting {
            let mut done = 0;
            for stored in batches {
                let mut rest = stored.load()?;
                while rest.rows > 0 {
                    let shard = done * shards / rows;
                    let length = rest.rows.min(((shard + 1) * rows).div_ceil(shards) - done);
                    write(set.clone(), shard, rest.slice(0..length))?;
                    rest = rest.slice(length..rest.rows);
                    done += length;
                }
            }
        }
        Ok(())
    }
}
