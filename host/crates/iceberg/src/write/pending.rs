//! Rows that wait to be written, so that files are few and large. They spill to disk with the job's other state.
//!
//! A partition always falls in the same *shard*. Each shard is written by itself, so several threads can write at once
//! without making more files.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use cofferdam_data::base::{Result, sync};
use cofferdam_data::row::Batch;
use cofferdam_data::row::key::{self, Keys};
use cofferdam_engine::state::{MemoryBudget, Saver, Stored};

use super::layout::LayoutId;

pub const ROWS: &str = "rows";

/// So many bytes of rows are worth writing without waiting for more.
const FULL_BYTES: usize = 256 << 20;

pub struct Pending {
    shards: Vec<Mutex<Shard>>,
    /// How many of the first columns are the partition's keys.
    keys: usize,
    memory: Arc<MemoryBudget>,
    /// Whether rows have been taken since the last checkpoint, which still holds them.
    has_shrunk: AtomicBool,
}

#[derive(Default)]
struct Shard {
    batches: Vec<Stored>,
    bytes: usize,
    /// How many of the batches a checkpoint has.
    saved: usize,
}

impl Pending {
    pub fn new(shards: usize, keys: usize, memory: Arc<MemoryBudget>) -> Self {
        Self { shards: (0..shards).map(|_| Mutex::default()).collect(), keys, memory, has_shrunk: false.into() }
    }

    pub fn add(&self, rows: Batch) -> Result<()> {
        if let [only] = &self.shards[..] {
            return self.add_to(only, rows);
        }
        let mut members = vec![Vec::new(); self.shards.len()];
        for (row, partition) in (0..).zip(Keys::of(&rows.columns[..self.keys], rows.rows).iter()) {
            members[key::hash(partition) as usize % self.shards.len()].push(row);
        }
        for (shard, members) in self.shards.iter().zip(members).filter(|(_, members)| !members.is_empty()) {
            self.add_to(shard, rows.take(&members)?)?;
        }
        Ok(())
    }

    fn add_to(&self, shard: &Mutex<Shard>, rows: Batch) -> Result<()> {
        let bytes = rows.bytes() + Batch::OVERHEAD;
        let stored = self.memory.store(rows)?;
        let mut shard = sync::lock(shard);
        shard.batches.push(stored);
        shard.bytes += bytes;
        Ok(())
    }

    /// Whether all its shards together have enough to be worth writing.
    pub fn is_large(&self) -> bool {
        self.shards.iter().map(|shard| sync::lock(shard).bytes).sum::<usize>() >= FULL_BYTES
    }

    /// Empties each shard that is full.
    pub fn take_full(&self) -> Vec<Vec<Stored>> {
        self.take(FULL_BYTES)
    }

    pub fn take_all(&self) -> Vec<Vec<Stored>> {
        self.take(1)
    }

    fn take(&self, least_bytes: usize) -> Vec<Vec<Stored>> {
        let mut taken = Vec::new();
        for mut shard in self.shards.iter().map(sync::lock).filter(|shard| shard.bytes >= least_bytes) {
            taken.push(std::mem::take(&mut *shard).batches);
            self.has_shrunk.store(true, Relaxed);
        }
        taken
    }

    /// Adds the rows that the checkpoint lacks. It may drop all of the sink's earlier records.
    pub fn save(&self, saver: &mut Saver, layout: &LayoutId) -> Result<()> {
        let has_saved_rows = self.shards.iter().any(|shard| sync::lock(shard).saved > 0);
        if self.has_shrunk.swap(false, Relaxed) || !has_saved_rows {
            saver.start_afresh();
        }
        for mut shard in self.shards.iter().map(sync::lock) {
            let first = if saver.is_whole() { 0 } else { shard.saved };
            for batch in &shard.batches[first..] {
                saver.stored(ROWS, layout, batch)?;
            }
            shard.saved = shard.batches.len();
        }
        Ok(())
    }
}
