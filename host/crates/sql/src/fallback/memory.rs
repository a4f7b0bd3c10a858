//! Charges what DataFusion keeps to the job's memory budget.

use std::fmt;
use std::sync::{Arc, Mutex};

use cofferdam_data::base::sync;
use cofferdam_engine::state::{MemoryBudget, Reservation};
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::memory_pool::{MemoryPool, MemoryReservation};

pub struct BudgetPool(Mutex<Reservation>);

impl BudgetPool {
    pub fn new(budget: &Arc<MemoryBudget>) -> Self {
        Self(Mutex::new(budget.reservation()))
    }
}

/// A reservation takes its new size even when that passes the limit. The next one that may be refused is then refused.
fn resize_anyway(reserved: &mut Reservation, bytes: usize) {
    let _ = reserved.resize(bytes);
}

impl MemoryPool for BudgetPool {
    fn name(&self) -> &str {
        "the job's memory"
    }

    fn grow(&self, _: &MemoryReservation, more: usize) {
        let mut reserved = sync::lock(&self.0);
        let bytes = reserved.bytes() + more;
        resize_anyway(&mut reserved, bytes);
    }

    fn shrink(&self, _: &MemoryReservation, less: usize) {
        let mut reserved = sync::lock(&self.0);
        let bytes = reserved.bytes().saturating_sub(less);
        resize_anyway(&mut reserved, bytes);
    }

    fn try_grow(&self, _: &MemoryReservation, more: usize) -> Result<()> {
        let mut reserved = sync::lock(&self.0);
        let before = reserved.bytes();
        reserved.grow(more).map_err(|error| {
            resize_anyway(&mut reserved, before);
            DataFusionError::ResourcesExhausted(error.message().to_owned())
        })
    }

    fn reserved(&self) -> usize {
        sync::lock(&self.0).bytes()
    }
}

impl fmt::Display for BudgetPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl fmt::Debug for BudgetPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
