//! Rows on their way from one stage to a later one, on any thread.

use std::sync::{Arc, Mutex};

use super::schedule::Target;
use crate::base::{Result, sync};
use crate::operator::{Exchange, Inlet};
use crate::row::Batch;
use crate::row::key::{KeyGroup, Keys};
use crate::state::{MemoryBudget, Reservation, sort_by_id};

/// Rows wider than this are copied apart. A slice is cheaper, but it keeps its whole batch in memory.
const WIDE_ROW_BYTES: usize = 256;

pub struct Parcel {
    pub step: usize,
    pub inlet: Inlet,
    pub batch: Batch,
    pub memory: Reservation,
}

/// A mailbox for each stage on each lane.
pub struct Shuffle {
    mailboxes: Vec<Mutex<Vec<Parcel>>>,
    lanes: usize,
    memory: Arc<MemoryBudget>,
}

impl Shuffle {
    pub fn new(stages: usize, lanes: usize, memory: Arc<MemoryBudget>) -> Self {
        Self { mailboxes: (0..stages * lanes).map(|_| Mutex::default()).collect(), lanes, memory }
    }

    pub fn send(&self, stage: usize, target: Target, batch: &Batch) -> Result<()> {
        let post = |key_group: KeyGroup, batch: Batch| {
            let mut memory = self.memory.reservation();
            memory.grow(batch.bytes())?;
            let parcel = Parcel { step: target.step, inlet: Inlet { input: target.input, key_group }, batch, memory };
            sync::lock(&self.mailboxes[stage * self.lanes + key_group.index() % self.lanes]).push(parcel);
            Ok(())
        };
        match target.exchange {
            Exchange::ByKey(columns) => split_by_key(batch, columns, post),
            Exchange::Gather | Exchange::Forward => post(KeyGroup::default(), batch.clone()),
        }
    }

    pub fn receive(&self, stage: usize, lane: usize) -> Vec<Parcel> {
        std::mem::take(&mut sync::lock(&self.mailboxes[stage * self.lanes + lane]))
    }
}

fn split_by_key(batch: &Batch, columns: usize, post: impl Fn(KeyGroup, Batch) -> Result<()>) -> Result<()> {
    let key_groups: Vec<u32> =
        Keys::of(&batch.columns[..columns], batch.rows).iter().map(|key| KeyGroup::of(key).0.into()).collect();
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
