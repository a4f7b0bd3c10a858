//! The state store is an ordered map of bytes that may outgrow memory. Triggered groups, sessions, the cells and timers of
//! functions, and the indexes of side inputs all stand on it.
//!
//! It is a log-structured merge tree. Changes gather in a buffer, which becomes a sorted [run](run) when it is full. Runs
//! never change, so a checkpoint only has to note which there are, and can write them while the job goes on. The store
//! itself need not outlive the process, so it has no log, flushes nothing, and keeps its pages in the job's spill file.
//!
//! Every key starts with a [stem](stem_of): its key group and a hash. So entries lie by key group, and a run can tell
//! from a filter that it lacks a key.

mod block;
mod merged;
mod queue;
mod run;
mod runs;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry::{Occupied, Vacant};
use std::ops::Bound;
use std::sync::Arc;

use cofferdam_data::base::Result;
use cofferdam_data::row::key::{self, KeyGroup};
use smallvec::SmallVec;

use self::block::{BlockReader, BlockWriter, Entry};
use self::merged::Merged;
pub use self::queue::Queue;
use self::run::{Cursor, RunWriter, Size};
use self::runs::Runs;
use super::{MemoryBudget, Record, Reservation, Saver, Share};

pub type Key = SmallVec<[u8; 48]>;

/// Is shown keys with their values, in order, until it returns false.
pub type Visit<'a> = &'a mut dyn FnMut(&[u8], &[u8]) -> Result<bool>;

pub const PREFIX_BYTES: usize = 8;
/// What an entry of the buffer takes besides its key and value.
const OVERHEAD: usize = 96;
const RECORD_BYTES: usize = 1 << 20;

/// How the keys of one sort of entry of one encoded key start: its key group, 7 bytes of its hash, `sort`, and itself.
pub fn stem_of(encoded: &[u8], sort: u8) -> Key {
    let mut prefix = key::hash(encoded).to_be_bytes();
    prefix.rotate_right(1);
    prefix[0] %= KeyGroup::COUNT as u8;
    let mut stem = Key::from_slice(&prefix);
    stem.push(sort);
    stem.extend_from_slice(encoded);
    stem
}

/// Sorts as the keys do, unless their first 8 bytes are the same.
#[inline]
fn prefix_of(key: &[u8]) -> u64 {
    let padded = || std::array::from_fn(|at| *key.get(at).unwrap_or(&0));
    u64::from_be_bytes(key.first_chunk().copied().unwrap_or_else(padded))
}

fn buffer_bytes(budget: &MemoryBudget) -> usize {
    (budget.work_bytes() / 4).min(8 << 20)
}

/// What has been done to one key.
#[derive(Clone)]
pub struct Change {
    /// None if it has been removed.
    pub value: Option<Vec<u8>>,
    /// Whether it is known to have had no value before.
    pub is_first: bool,
}

impl Change {
    fn bytes(&self, key: &[u8]) -> usize {
        key.len() + self.value.as_ref().map_or(0, Vec::len) + OVERHEAD
    }
}

/// Shows `visit` the entries from `from` on that start with `stem`: those that `scan` gives, after `changes`.
pub fn scan_through(
    changes: &BTreeMap<Key, Change>,
    from: &[u8],
    stem: &[u8],
    visit: Visit<'_>,
    scan: impl FnOnce(Visit<'_>) -> Result<()>,
) -> Result<()> {
    let changes = changes.range::<[u8], _>((Bound::Included(from), Bound::Unbounded));
    let mut changes = changes.take_while(|(key, _)| key.starts_with(stem)).peekable();
    let mut wants_more = true;
    scan(&mut |key, value| {
        let mut is_changed = false;
        while wants_more && let Some((changed, change)) = changes.next_if(|(changed, _)| changed[..] <= *key) {
            is_changed = changed[..] == *key;
            wants_more = change.value.as_ref().map_or(Ok(true), |value| visit(changed, value))?;
        }
        if wants_more && !is_changed {
            wants_more = visit(key, value)?;
        }
        Ok(wants_more)
    })?;
    while wants_more && let Some((key, change)) = changes.next() {
        wants_more = change.value.as_ref().map_or(Ok(true), |value| visit(key, value))?;
    }
    Ok(())
}

pub struct Store {
    buffer: BTreeMap<Key, Change>,
    buffered_bytes: usize,
    runs: Runs,
    memory: Reservation,
    budget: Arc<MemoryBudget>,
}

impl Store {
    /// The kind of its records in a checkpoint. The note is a key group, and the body a [block](block) of its entries.
    pub const KIND: &str = "store";

    pub fn new(budget: &Arc<MemoryBudget>) -> Self {
        Self {
            buffer: BTreeMap::new(),
            buffered_bytes: 0,
            runs: Runs::new(budget),
            memory: budget.spillable(),
            budget: budget.clone(),
        }
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        if let Some(change) = self.buffer.get(key) {
            return Ok(change.value.clone());
        }
        let prefix = prefix_of(key);
        for run in self.runs.all().iter().rev().filter(|run| run.may_have(prefix)) {
            if let Some(cursor) = Cursor::seek(run, key, key)?.filter(|cursor| cursor.key() == key) {
                return Ok(cursor.entry().value.map(<[u8]>::to_vec));
            }
        }
        Ok(None)
    }

    /// Shows `visit` the entries from `from` on that start with `stem`.
    pub fn scan(&self, from: &[u8], stem: &[u8], visit: Visit<'_>) -> Result<()> {
        scan_through(&self.buffer, from, stem, visit, |visit| {
            let mut merged = Merged::seek(self.runs.all(), from, stem)?;
            while let Some(Entry { key, value, .. }) = merged.entry() {
                if !value.map_or(Ok(true), |value| visit(key, value))? {
                    break;
                }
                merged.advance(stem)?;
            }
            Ok(())
        })
    }

    /// Gives a value to a key that has none.
    pub fn add(&mut self, key: Key, value: Vec<u8>) -> Result<()> {
        self.apply(key, Change { value: Some(value), is_first: true })
    }

    pub fn remove(&mut self, key: Key) -> Result<()> {
        self.apply(key, Change { value: None, is_first: false })
    }

    pub fn apply(&mut self, key: Key, mut change: Change) -> Result<()> {
        let bytes = change.bytes(&key);
        match self.buffer.entry(key) {
            Occupied(mut earlier) => {
                change.is_first = earlier.get().is_first;
                self.buffered_bytes -= earlier.get().bytes(earlier.key());
                if change.is_first && change.value.is_none() {
                    earlier.remove();
                    return Ok(());
                }
                earlier.insert(change);
            }
            Vacant(_) if change.is_first && change.value.is_none() => return Ok(()),
            Vacant(place) => _ = place.insert(change),
        }
        self.buffered_bytes += bytes;
        if self.buffered_bytes > buffer_bytes(&self.budget) {
            return self.sort_buffer();
        }
        // The budget is shared by all threads, so it hears only of large steps.
        if self.buffered_bytes > self.memory.bytes() { self.memory.resize(2 * self.buffered_bytes) } else { Ok(()) }
    }

    fn sort_buffer(&mut self) -> Result<()> {
        if self.buffer.is_empty() {
            return Ok(());
        }
        let expected =
            Size { bytes: std::mem::take(&mut self.buffered_bytes), prefixes: self.buffer.len(), ..Size::default() };
        self.memory.release();
        let mut writer = RunWriter::new(&self.budget, expected);
        for (key, Change { value, is_first }) in std::mem::take(&mut self.buffer) {
            writer.write(Entry { key: &key, value: value.as_deref(), is_first })?;
        }
        self.runs.push(writer.finish()?)
    }

    /// Only takes hold of the runs. They are read when the checkpoint is written.
    pub fn save(&mut self, saver: &mut Saver) -> Result<()> {
        self.sort_buffer()?;
        let unsaved = self.runs.take_unsaved();
        let is_whole = saver.is_whole();
        let runs = if is_whole { self.runs.all().to_vec() } else { unsaved };
        saver.later(move |log| {
            let mut merged = Merged::seek(&runs, &[], &[])?;
            let mut writer = BlockWriter::default();
            let mut block = Vec::new();
            while let Some(key_group) = merged.entry().map(|entry| entry.key[0]) {
                writer.start_block();
                block.clear();
                while let Some(entry) =
                    merged.entry().filter(|entry| entry.key[0] == key_group && block.len() < RECORD_BYTES)
                {
                    if entry.value.is_some() || !(is_whole || entry.is_first) {
                        writer.write(entry, &mut block);
                    }
                    merged.advance(&[])?;
                }
                if !block.is_empty() {
                    log.enter(Some(KeyGroup(key_group)))?;
                    log.bytes(Self::KIND, key_group, &block)?;
                }
            }
            log.enter(None)
        });
        Ok(())
    }

    pub fn restore(&mut self, record: &Record, share: Share) -> Result<()> {
        if !share.owns(KeyGroup(record.note()?)) {
            return Ok(());
        }
        let block = record.bytes();
        let mut reader = BlockReader::default();
        while reader.advance(block)? {
            let Entry { key, value, is_first } = reader.entry(block);
            self.apply(Key::from_slice(key), Change { value: value.map(<[u8]>::to_vec), is_first })?;
        }
        Ok(())
    }
}
