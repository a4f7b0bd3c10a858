//! Rows on their way from one stage to a later one, on any thread.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use cofferdam_data::base::{Result, sync};
use cofferdam_data::row::Batch;
use cofferdam_data::row::key::{KeyGroup, Keys};

use super::schedule::Target;
use crate::operator::Exchange;
use crate::state::{MemoryBudget, Stored, sort_by_id};

/// Rows wider than this are copied apart. A slice is cheaper, but it keeps its whole batch in memory.
const WIDE_ROW_BYTES: usize = 256;

pub struct ShuffleBlock {
    pub step: usize,
    pub key_group: KeyGroup,
    pub rows: Stored,
}

/// A mailbox for each depth of stage on each subtask.
pub struct Shuffle {
    mailboxes: Vec<Mutex<Vec<ShuffleBlock>>>,
    subtasks: usize,
    /// Counts the pieces that were spread, so that each goes to the next subtask.
    turn: AtomicUsize,
    memory: Arc<MemoryBudget>,
}

impl Shuffle {
    pub fn new(depths: usize, subtasks: usize, memory: Arc<MemoryBudget>) -> Self {
        Self {
            mailboxes: (0..depths * subtasks).map(|_| Mutex::default()).collect(),
            subtasks,
            turn: AtomicUsize::new(0),
            memory,
        }
    }

    pub fn send(&self, depth: usize, target: Target, batch: &Batch) -> Result<()> {
        let post = |key_group: KeyGroup, batch: Batch| {
            let block = ShuffleBlock { step: target.step, key_group, rows: self.memory.store(batch)? };
            sync::lock(&self.mailboxes[depth * self.subtasks + key_group.index() % self.subtasks]).push(block);
            Ok(())
        };
        match target.exchange {
            Exchange::ByKey(columns) => {
                let keys = Keys::of(&batch.columns[..columns], batch.rows);
                split(batch, keys.iter().map(KeyGroup::of), post)
            }
            Exchange::ByPartition => {
                let partitions = batch.columns[0].as_primitive::<Int64Type>().values();
                split(batch, partitions.iter().map(|&partition| KeyGroup::numbered(partition as usize)), post)
            }
            Exchange::Spread | Exchange::Among(_) => {
                for piece in batch.pieces(batch.rows.div_ceil(self.subtasks)) {
                    post(KeyGroup::numbered(self.turn.fetch_add(1, Relaxed) % self.subtasks), piece)?;
                }
                Ok(())
            }
            Exchange::Gather | Exchange::Broadcast | Exchange::Forward | Exchange::Await => {
                post(KeyGroup::default(), batch.clone())
            }
        }
    }

    pub fn receive(&self, depth: usize, subtask: usize) -> Vec<ShuffleBlock> {
        std::mem::take(&mut sync::lock(&self.mailboxes[depth * self.subtasks + subtask]))
    }
}

fn split(
    batch: &Batch,
    key_groups: impl Iterator<Item = KeyGroup>,
    post: impl Fn(KeyGroup, Batch) -> Result<()>,
) -> Result<()> {
    let key_groups: Vec<u32> = key_groups.map(|key_group| key_group.0.into()).collect();
    let (rows, offsets) = sort_by_id(&key_groups, KeyGroup::COUNT);
    let sorted = (batch.bytes() / batch.rows <= WIDE_ROW_BYTES).then(|| batch.take(&rows)).transpose()?;
    for (key_group, bounds) in (0..=u8::MAX).zip(offsets.windows(2)).filter(|(_, bounds)| bounds[0] < bounds[1]) {
        let extent = bounds[0] as usize..bounds[1] as usize;
        let part = sorted
            .as_ref()
            .map_or_else(|| batch.take(&rows[extent.clone()]), |sorted| Ok(sorted.slice(extent.clone())))?;
        post(KeyGroup(key_group), part)?;
    }
    Ok(())
}
