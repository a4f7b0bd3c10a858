//! The rows of a grouping that fires once, kept unsorted for each key group until their window closes.

use std::sync::Arc;

use cofferdam_data::base::Result;
use cofferdam_data::row::Batch;
use cofferdam_data::row::key::KeyGroup;
use cofferdam_data::window::END_OF_TIME;

use super::large::LargeShard;
use super::{Groups, MemoryBudget, Record, Reservation, Saver, Share, Stored};

const APPENDED: &str = "appended";
const CLEARED: &str = "cleared";
/// So much can be grouped within the processor's cache.
const CACHED_BYTES: usize = 384 << 10;

/// A bag of rows for each key and window, for one operator on one thread.
///
/// Each key group is a log of batches that is sorted into groups only when it is read. So appending costs no
/// lookup, the rows that are read together fit the processor's cache, and a log goes to disk as it is.
pub struct KeyedState {
    keys: usize,
    merges_windows: bool,
    /// The bytes below which a key group is not worth compacting.
    least_compaction: usize,
    /// What a key group may hold uncompacted, on the word of another.
    share: usize,
    shards: Vec<Shard>,
    /// The key group that is being read a part at a time.
    reading: Option<(usize, LargeShard)>,
    /// The bytes of all the logs in memory.
    memory: Reservation,
    budget: Arc<MemoryBudget>,
}

struct Shard {
    log: Vec<Batch>,
    bytes: usize,
    /// Each with whether a checkpoint has it.
    spilled: Vec<(Stored, bool)>,
    spilled_bytes: usize,
    /// How many batches of the log a checkpoint has.
    saved: usize,
    /// Whether a checkpoint has rows that are no longer here.
    is_outdated: bool,
    /// No window here ends before this.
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
        let share = (budget.limit() / (8 * KeyGroup::COUNT)).clamp(4 * Batch::OVERHEAD, 2 << 20);
        let least_compaction = share.min(CACHED_BYTES);
        let shard = |_| Shard {
            log: Vec::new(),
            bytes: 0,
            spilled: Vec::new(),
            spilled_bytes: 0,
            saved: 0,
            is_outdated: false,
            earliest_end: END_OF_TIME,
            compact_at: least_compaction,
        };
        let shards = (0..KeyGroup::COUNT).map(shard).collect();
        let memory = budget.spillable();
        Self { keys, merges_windows, least_compaction, share, shards, reading: None, memory, budget: budget.clone() }
    }

    pub fn append(&mut self, key_group: KeyGroup, batch: Batch) -> Result<()> {
        self.spill_if_asked()?;
        let earliest = (0..batch.rows).map(|row| batch.window_ends.at(row)).min();
        self.push(key_group.index(), batch, earliest)
    }

    /// Replaces a key group's rows in memory with what `reduce` makes of them, if they have doubled since the last
    /// time. So the work is linear in what was appended, and a group's accumulators merge as a balanced tree.
    pub fn compact(&mut self, key_group: KeyGroup, reduce: impl FnOnce(Grouped) -> Result<Vec<Batch>>) -> Result<()> {
        let index = key_group.index();
        let before = self.shards[index].bytes;
        if before < self.shards[index].compact_at || before > self.budget.work_bytes() {
            return Ok(());
        }
        let log = self.take_log(index)?;
        let grouped = self.group(log)?;
        for batch in reduce(grouped)? {
            self.push(index, batch, None)?;
        }
        let after = self.shards[index].bytes;
        // Where keys rarely repeat, another try is not worth its cost until much later.
        let growth = if after > before / 4 * 3 { 4 } else { 2 };
        let next = self.least_compaction.max(after * growth);
        self.shards[index].compact_at = next;
        // Keys are dealt at random, so the other key groups would fare no better.
        if growth == 4 {
            self.shards.iter_mut().for_each(|shard| shard.compact_at = shard.compact_at.max(next.min(self.share)));
        }
        Ok(())
    }

    /// No window ends before this.
    pub fn earliest_end(&self) -> i64 {
        self.shards.iter().map(|shard| shard.earliest_end).min().unwrap_or(END_OF_TIME)
    }

    /// Removes some of the windows that end at or before `watermark`. Returns none when no more do.
    pub fn take_closed(&mut self, watermark: i64) -> Result<Option<Grouped>> {
        self.spill_if_asked()?;
        while let Some((index, Grouped { batch, groups })) = self.take_due(watermark)? {
            let (closed, open) = groups.partition(|group, groups| groups.windows[group].end <= watermark);
            self.push(index, batch.take(&open.rows)?, open.windows.iter().map(|window| window.end).min())?;
            if !closed.is_empty() {
                return Ok(Some(Grouped { batch, groups: closed }));
            }
        }
        Ok(None)
    }

    /// Removes all or a part of a key group that may have a closed window.
    fn take_due(&mut self, watermark: i64) -> Result<Option<(usize, Grouped)>> {
        loop {
            if let Some((index, large)) = &mut self.reading
                && let Some(grouped) = large.next()?
            {
                return Ok(Some((*index, grouped)));
            }
            self.reading = None;
            let is_due = |shard: &Shard| shard.earliest_end <= watermark && shard.bytes + shard.spilled_bytes > 0;
            let Some(index) = self.shards.iter().position(is_due) else { return Ok(None) };
            let shard = &mut self.shards[index];
            let bytes = shard.bytes + std::mem::take(&mut shard.spilled_bytes);
            let spilled = std::mem::take(&mut shard.spilled);
            shard.earliest_end = END_OF_TIME;
            shard.is_outdated |= spilled.iter().any(|(_, is_saved)| *is_saved);
            let spilled = spilled.into_iter().map(|(rows, _)| rows.load());
            let batches = self.take_log(index)?.into_iter().map(Ok).chain(spilled);
            if bytes <= self.budget.work_bytes() {
                return Ok(Some((index, self.group(batches.collect::<Result<_>>()?)?)));
            }
            self.reading = Some((index, LargeShard::new(batches, self.keys, self.merges_windows, &self.budget)?));
        }
    }

    fn group(&self, log: Vec<Batch>) -> Result<Grouped> {
        let batch = Batch::concat(&log)?;
        Ok(Grouped { groups: Groups::of(&batch, self.keys, self.merges_windows), batch })
    }

    fn push(&mut self, index: usize, batch: Batch, earliest_end: Option<i64>) -> Result<()> {
        if batch.rows == 0 {
            return Ok(());
        }
        let shard = &mut self.shards[index];
        let bytes = batch.bytes() + Batch::OVERHEAD;
        shard.earliest_end = shard.earliest_end.min(earliest_end.unwrap_or(END_OF_TIME));
        shard.bytes += bytes;
        shard.log.push(batch);
        self.memory.grow(bytes)
    }

    fn take_log(&mut self, index: usize) -> Result<Vec<Batch>> {
        let shard = &mut self.shards[index];
        shard.is_outdated |= std::mem::take(&mut shard.saved) > 0;
        self.memory.resize(self.memory.bytes() - std::mem::take(&mut shard.bytes))?;
        Ok(std::mem::take(&mut shard.log))
    }

    /// All key groups go at once, since their batches are slices that share buffers.
    fn spill_if_asked(&mut self) -> Result<()> {
        let bytes = self.memory.bytes();
        if bytes < self.budget.work_bytes() / 8 || !self.budget.should_spill(bytes) {
            return Ok(());
        }
        for index in 0..self.shards.len() {
            let saved = std::mem::take(&mut self.shards[index].saved);
            let log = self.take_log(index)?;
            for (part, is_saved) in [(&log[..saved], true), (&log[saved..], false)] {
                for batch in joined(part, self.budget.work_bytes() / 4) {
                    let batch = batch?;
                    let shard = &mut self.shards[index];
                    shard.spilled.push((self.budget.disk.write(&batch)?, is_saved));
                    shard.spilled_bytes += batch.bytes() + Batch::OVERHEAD;
                }
            }
            self.shards[index].compact_at = self.shards[index].compact_at.min(self.budget.work_bytes() / 2);
        }
        Ok(())
    }

    /// Writes the new rows. A key group that has been compacted, or has lost a window, is written again.
    pub fn save(&mut self, saver: &mut Saver) -> Result<()> {
        if self.shards.iter().all(|shard| shard.bytes + shard.spilled_bytes == 0) {
            saver.start_afresh();
        }
        for (index, shard) in self.shards.iter_mut().enumerate() {
            saver.enter(Some(KeyGroup::numbered(index)));
            let is_replaced = std::mem::take(&mut shard.is_outdated) && !saver.is_whole();
            if is_replaced {
                saver.note(CLEARED, index)?;
            }
            let is_whole = is_replaced || saver.is_whole();
            for (rows, is_saved) in shard.spilled.iter_mut().filter(|(_, is_saved)| is_whole || !is_saved) {
                saver.stored(APPENDED, index, rows)?;
                *is_saved = true;
            }
            let saved = std::mem::replace(&mut shard.saved, shard.log.len());
            let new = shard.log[if is_whole { 0 } else { saved }..].to_vec();
            saver.later(move |log| {
                for rows in joined(&new, Batch::BYTES) {
                    log.rows(APPENDED, index, &rows?)?;
                }
                Ok(())
            });
        }
        saver.enter(None);
        Ok(())
    }

    pub fn restore(&mut self, record: &Record, share: Share) -> Result<()> {
        self.restore_with(record, share, Ok)
    }

    /// As [`restore`](Self::restore), for rows whose form may be that of an earlier release.
    pub fn restore_with(
        &mut self,
        record: &Record,
        share: Share,
        upgrade: impl Fn(Batch) -> Result<Batch>,
    ) -> Result<()> {
        let key_group = KeyGroup(record.note()?);
        match &*record.kind {
            APPENDED | CLEARED if !share.owns(key_group) => Ok(()),
            APPENDED => self.append(key_group, upgrade(record.rows()?)?),
            CLEARED => {
                let shard = &mut self.shards[key_group.index()];
                (shard.spilled, shard.spilled_bytes, shard.earliest_end) = (Vec::new(), 0, END_OF_TIME);
                self.take_log(key_group.index()).map(drop)
            }
            _ => Err(record.unknown()),
        }
    }
}

/// The batches, put together into ones of about `most` bytes.
fn joined(mut rest: &[Batch], most: usize) -> impl Iterator<Item = Result<Batch>> {
    std::iter::from_fn(move || {
        let mut bytes = 0;
        let full = rest.iter().position(|batch| {
            bytes += batch.bytes();
            bytes >= most
        });
        let some = rest.split_off(..full.map_or(rest.len(), |last| last + 1))?;
        (!some.is_empty()).then(|| Batch::concat(some))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use cofferdam_data::row::PerRow;
    use cofferdam_data::window::Window;

    fn sessions(times: &[i64]) -> Batch {
        let window_starts: PerRow = times.iter().copied().collect();
        Batch { window_ends: window_starts.map(|time| time + 10), window_starts, ..Batch::new(vec![], times.len()) }
    }

    #[test]
    fn a_session_closes_only_when_the_watermark_passes_its_merged_end() {
        let mut state = KeyedState::new(0, true, &MemoryBudget::new(1 << 20, 1, std::env::temp_dir()));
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
