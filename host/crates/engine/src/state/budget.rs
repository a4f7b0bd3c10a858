//! A job has one memory budget. Whatever keeps rows reserves their bytes from it, and spills them when it runs short.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use cofferdam_data::base::units::format_size;
use cofferdam_data::base::{Error, Result};
use cofferdam_data::row::Batch;

use super::spill::{SpillFile, Stored};

/// The bytes that one job may keep in memory, and the file for what goes beyond them.
pub struct MemoryBudget {
    limit: usize,
    threads: usize,
    work_bytes: usize,
    used: AtomicUsize,
    /// The part of `used` that cannot go to disk.
    pinned: AtomicUsize,
    pub disk: Arc<SpillFile>,
}

impl MemoryBudget {
    pub fn new(limit: usize, threads: usize, temporary_folder: PathBuf) -> Arc<Self> {
        let work_bytes = (limit / (8 * threads)).clamp(64 << 10, 256 << 20);
        Arc::new(Self {
            limit,
            threads,
            work_bytes,
            used: AtomicUsize::default(),
            pinned: AtomicUsize::default(),
            disk: SpillFile::new(temporary_folder),
        })
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    /// How many threads may each have their [`work_bytes`](Self::work_bytes) at once.
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// How many bytes of rows one thread may work on at once. It makes a few copies of them, which are not counted.
    pub fn work_bytes(&self) -> usize {
        self.work_bytes
    }

    /// Whether a holder of `bytes` should move them to disk. The large ones go first, as that makes fewer writes.
    pub fn should_spill(&self, bytes: usize) -> bool {
        self.used.load(Relaxed) > self.limit / 4 * if bytes >= self.work_bytes / 2 { 2 } else { 3 }
    }

    /// For bytes that must stay in memory.
    pub fn reservation(self: &Arc<Self>) -> Reservation {
        Reservation { budget: self.clone(), bytes: 0, is_pinned: true }
    }

    /// For bytes that are better kept in memory, but need not be. All such leave half of the budget to the rest of the job.
    pub fn pin_if_room(self: &Arc<Self>, bytes: usize) -> Option<Reservation> {
        let mut memory = self.reservation();
        (self.pinned.load(Relaxed) + bytes <= self.limit / 2 && memory.grow(bytes).is_ok()).then_some(memory)
    }

    /// For bytes whose holder asks [`should_spill`](Self::should_spill). It never fails to grow.
    pub fn spillable(self: &Arc<Self>) -> Reservation {
        Reservation { budget: self.clone(), bytes: 0, is_pinned: false }
    }

    /// Keeps a batch for later, on disk if memory is short.
    pub fn store(self: &Arc<Self>, batch: Batch) -> Result<Stored> {
        let bytes = batch.bytes() + Batch::OVERHEAD;
        let mut memory = self.spillable();
        memory.grow(bytes)?;
        if self.should_spill(bytes) { self.disk.write(&batch) } else { Ok(Stored::in_memory(batch, memory)) }
    }
}

/// A share of a budget, given back when it is dropped.
pub struct Reservation {
    budget: Arc<MemoryBudget>,
    bytes: usize,
    is_pinned: bool,
}

impl Reservation {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn grow(&mut self, bytes: usize) -> Result<()> {
        self.bytes += bytes;
        self.budget.used.fetch_add(bytes, Relaxed);
        if !self.is_pinned || self.budget.pinned.fetch_add(bytes, Relaxed) + bytes <= self.budget.limit {
            return Ok(());
        }
        let limit = format_size(self.budget.limit as u64);
        Err(Error::failed(format!(
            "the accumulators, restrictions and results that the job is working on need more than its {limit} of memory"
        ))
        .help("raise the budget with `--memory`"))
    }

    pub fn resize(&mut self, bytes: usize) -> Result<()> {
        self.release();
        self.grow(bytes)
    }

    pub fn release(&mut self) {
        let bytes = std::mem::take(&mut self.bytes);
        self.budget.used.fetch_sub(bytes, Relaxed);
        self.budget.pinned.fetch_sub(if self.is_pinned { bytes } else { 0 }, Relaxed);
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.release();
    }
}
