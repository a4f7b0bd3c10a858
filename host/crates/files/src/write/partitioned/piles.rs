//! Brings each partition's rows together, in bounded memory, and keeps their order.
//!
//! The first partitions to come get a pile each, and all later ones share some more by a hash. A shared pile that is too
//! large to be taken apart in memory is dealt into new piles in the same way.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use cofferdam_data::base::{Result, sync};
use cofferdam_data::row::Batch;
use cofferdam_engine::context::JobContext;
use cofferdam_engine::state::{Backlog, Saver, Stored};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Partitioning;

const OWN_PILES: usize = 32;
const SHARED_PILES: u64 = 64;
const MOST_BYTES_AT_ONCE: usize = 64 << 20;

/// Takes a partition's folder, and its rows without the partition fields.
pub type WritePartition<'a> = dyn FnMut(&str, &mut dyn Iterator<Item = Result<Batch>>) -> Result<()> + 'a;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Label {
    Own(String),
    Shared(u64),
}

#[derive(Default)]
struct Contents {
    rows: Backlog,
    bytes: usize,
}

pub struct Pile(Label, Contents);

#[derive(Default)]
struct State {
    piles: BTreeMap<Label, Contents>,
    own: usize,
}

pub struct Piles {
    pub partitioning: Arc<Partitioning>,
    job: Arc<JobContext>,
    /// How often the rows have been dealt before, which gives each time another hash.
    depth: u64,
    state: Mutex<State>,
}

impl Piles {
    pub fn new(partitioning: Arc<Partitioning>, job: Arc<JobContext>) -> Self {
        Self { partitioning, job, depth: 0, state: Mutex::default() }
    }

    /// The first columns of `keyed` are the partition fields.
    pub fn add(&self, keyed: &Batch) -> Result<()> {
        let mut dealt = BTreeMap::<Label, Vec<u32>>::new();
        for (folder, rows) in self.partitioning.group(keyed)? {
            dealt.entry(self.label(folder)).or_default().extend(rows);
        }
        for (label, rows) in dealt {
            let rows = keyed.take(&rows)?;
            let bytes = rows.bytes() + Batch::OVERHEAD;
            let stored = self.job.memory.store(rows)?;
            let mut state = sync::lock(&self.state);
            let pile = state.piles.entry(label).or_default();
            pile.rows.push(stored);
            pile.bytes += bytes;
        }
        Ok(())
    }

    fn label(&self, folder: String) -> Label {
        let shared = Label::Shared(xxh3_64_with_seed(folder.as_bytes(), self.depth) % SHARED_PILES);
        let own = Label::Own(folder);
        let mut state = sync::lock(&self.state);
        if !state.piles.contains_key(&own) {
            if state.own == OWN_PILES {
                return shared;
            }
            state.own += 1;
            state.piles.insert(own.clone(), Contents::default());
        }
        own
    }

    pub fn is_empty(&self) -> bool {
        sync::lock(&self.state).piles.is_empty()
    }

    pub fn save_new(&self, saver: &mut Saver) -> Result<()> {
        for pile in sync::lock(&self.state).piles.values_mut() {
            pile.rows.save_new(saver, ())?;
        }
        Ok(())
    }

    /// No two of them have rows of one partition.
    pub fn take(&self) -> Vec<Pile> {
        let piles = std::mem::take(&mut *sync::lock(&self.state)).piles;
        piles.into_iter().map(|(label, contents)| Pile(label, contents)).collect()
    }

    /// Calls `write` once for each partition in `pile`.
    pub fn take_apart(&self, Pile(label, mut contents): Pile, write: &mut WritePartition<'_>) -> Result<()> {
        let most_bytes = MOST_BYTES_AT_ONCE.min(self.job.memory.work_bytes());
        let mut batches = contents.rows.take().into_iter().map(Stored::load);
        if let Label::Own(folder) = label {
            return write(&folder, &mut batches.map(|keyed| Ok(self.without_keys(&keyed?))));
        }
        if contents.bytes <= most_bytes {
            let keyed = Batch::concat(&batches.collect::<Result<Vec<_>>>()?)?;
            let rest = self.without_keys(&keyed);
            for (folder, rows) in self.partitioning.group(&keyed)? {
                write(&folder, &mut std::iter::once(rest.take(&rows)))?;
            }
            return Ok(());
        }
        let smaller = Self { depth: self.depth + 1, ..Self::new(self.partitioning.clone(), self.job.clone()) };
        while let Some(block) = next_block(&mut batches, most_bytes / 2)? {
            self.job.check_running()?;
            smaller.add(&Batch::concat(&block)?)?;
        }
        for pile in smaller.take() {
            smaller.take_apart(pile, write)?;
        }
        Ok(())
    }

    pub fn without_keys(&self, keyed: &Batch) -> Batch {
        keyed.with_columns(keyed.columns[self.partitioning.names.len()..].to_vec())
    }
}

/// The next of `batches` that come to `bytes`, or none at their end.
pub fn next_block(batches: &mut dyn Iterator<Item = Result<Batch>>, bytes: usize) -> Result<Option<Vec<Batch>>> {
    let mut block = Vec::new();
    let mut taken = 0;
    while taken < bytes
        && let Some(batch) = batches.next().transpose()?
    {
        taken += batch.bytes() + Batch::OVERHEAD;
        block.push(batch);
    }
    Ok(Some(block).filter(|block| !block.is_empty()))
}
