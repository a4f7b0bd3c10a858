use std::sync::Arc;

use super::{Groups, MemoryBudget, Reservation};
use crate::base::Result;
use crate::row::Batch;
use crate::row::key::KeyGroup;
use crate::window::END_OF_TIME;

/// A bag of rows for each key and window, for one operator on one thread.
///
/// Each key group is a log of batches that is sorted into groups only when it is read. So appending costs no
/// lookup, and the rows that are read together fit the processor's cache.
pub struct KeyedState {
    keys: usize,
    merges_windows: bool,
    /// The bytes below which a key group is not worth compacting.
    least_compaction: usize,
    shards: Vec<Shard>,
}

struct Shard {
    log: Vec<Batch>,
    memory: Reservation,
    /// No window in the log ends before this.
    earliest_end: i64,
    compact_at: usize,
}

/// Rows, and the groups that some or all of them form.
pub struct Grouped {
    pub batch: Batch,
    pub groups: Groups,
}

impl KeyedState {
    /// The first `keys` columns of each batch are its key.
    pub fn new(keys: usize, merges_windows: bool, budget: &Arc<MemoryBudget>) -> Self {
        // What waits for compaction, in all key groups, is a small part of the budget.
        let least_compaction = (budget.limit() / (8 * KeyGroup::COUNT)).min(2 << 20);
        let shard = |_| Shard {
            log: Vec::new(),
            memory: budget.reservation(),
            earliest_end: END_OF_TIME,
            compact_at: least_compaction,
        };
        Self { keys, merges_windows, least_compaction, shards: (0..KeyGroup::COUNT).map(shard).collect() }
    }

    pub fn append(&mut self, key_group: KeyGroup, batch: Batch) -> Result<()> {
        self.shards[key_group.index()].append(batch)
    }

    /// Replaces a key group's rows with what `reduce` makes of them, if they have doubled since the last time.
    /// So the work is linear in what was appended, and a group's accumulators merge as a balanced tree.
    pub fn compact(&mut self, key_group: KeyGroup, reduce: impl FnOnce(Grouped) -> Result<Vec<Batch>>) -> Result<()> {
        let shard = &mut self.shards[key_group.index()];
        let before = shard.memory.bytes();
        if before < shard.compact_at {
            return Ok(());
        }
        let grouped = shard.take(self.keys, self.merges_windows)?;
        reduce(grouped)?.into_iter().try_for_each(|batch| shard.append(batch))?;
        let after = shard.memory.bytes();
        // Where keys rarely repeat, another try is not worth its cost until much later.
        let growth = if after > before / 4 * 3 { 4 } else { 2 };
        shard.compact_at = self.least_compaction.max(after * growth);
        Ok(())
    }

    /// Removes one key group's windows that end at or before `watermark`. Returns none when no more do.
    pub fn take_closed(&mut self, watermark: i64) -> Result<Option<Grouped>> {
        for shard in self.shards.iter_mut().filter(|shard| !shard.log.is_empty() && shard.earliest_end <= watermark) {
            let Grouped { batch, groups } = shard.take(self.keys, self.merges_windows)?;
            let (closed, open) = groups.partition(|group, groups| groups.windows[group].end <= watermark);
            shard.append(batch.take(&open.rows)?)?;
            shard.earliest_end = open.windows.iter().map(|window| window.end).min().unwrap_or(END_OF_TIME);
            if closed.len() > 0 {
                return Ok(Some(Grouped { batch, groups: closed }));
            }
        }
        Ok(None)
    }
}

impl Shard {
    fn append(&mut self, batch: Batch) -> Result<()> {
        if let Some(earliest) = (0..batch.rows).map(|row| batch.window_ends.at(row)).min() {
            self.earliest_end = self.earliest_end.min(earliest);
            self.memory.grow(batch.bytes() + Batch::OVERHEAD)?;
            self.log.push(batch);
        }
        Ok(())
    }

    fn take(&mut self, keys: usize, merges_windows: bool) -> Result<Grouped> {
        let batch = Batch::concat(&std::mem::take(&mut self.log))?;
        self.memory.release();
        self.earliest_end = END_OF_TIME;
        Ok(Grouped { groups: Groups::of(&batch, keys, merges_windows), batch })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::row::PerRow;
    use crate::window::Window;

    fn sessions(times: &[i64]) -> Batch {
        let window_starts: PerRow = times.iter().copied().collect();
        Batch { window_ends: window_starts.map(|time| time + 10), window_starts, ..Batch::new(vec![], times.len()) }
    }

    #[test]
    fn a_session_closes_only_when_the_watermark_passes_its_merged_end() {
        let mut state = KeyedState::new(0, true, &MemoryBudget::new(1 << 20));
        state.append(KeyGroup(3), sessions(&[0, 19])).unwrap();
        state.append(KeyGroup(3), sessions(&[10])).unwrap();
        let mut closed = |watermark| state.take_closed(watermark).unwrap().map(|closed| closed.groups.windows);
        assert_eq!(closed(9), None);
        assert_eq!(closed(20), Some(vec![Window { start: 0, end: 10 }]));
        assert_eq!(closed(28), None);
        assert_eq!(closed(29), Some(vec![Window { start: 10, end: 29 }]));
        assert_eq!(closed(END_OF_TIME), None);
    }
}
