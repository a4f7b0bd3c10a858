use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::base::units::format_size;
use crate::base::{Error, Result};

/// The bytes that one job may keep in groups, accumulators and shuffles.
pub struct MemoryBudget {
    limit: usize,
    used: AtomicUsize,
}

impl MemoryBudget {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, used: AtomicUsize::new(0) })
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    pub fn reservation(self: &Arc<Self>) -> Reservation {
        Reservation { budget: self.clone(), bytes: 0 }
    }
}

/// A share of a budget, given back when it is dropped.
pub struct Reservation {
    budget: Arc<MemoryBudget>,
    bytes: usize,
}

impl Reservation {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn grow(&mut self, bytes: usize) -> Result<()> {
        self.bytes += bytes;
        if self.budget.used.fetch_add(bytes, Relaxed) + bytes <= self.budget.limit {
            return Ok(());
        }
        let limit = format_size(self.budget.limit as u64);
        Err(Error::failed(format!("the job's groups and accumulators need more than its {limit} of memory"))
            .help("raise the budget with `--memory`"))
    }

    pub fn resize(&mut self, bytes: usize) -> Result<()> {
        self.release();
        self.grow(bytes)
    }

    pub fn release(&mut self) {
        self.budget.used.fetch_sub(std::mem::take(&mut self.bytes), Relaxed);
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.release();
    }
}
