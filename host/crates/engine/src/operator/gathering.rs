//! A writer gathers the batches of a round, so that its requests are few and large.

use cofferdam_data::base::Result;
use cofferdam_data::row::Batch;

pub struct Gathering {
    batches: Vec<Batch>,
    bytes: usize,
    full_bytes: usize,
}

impl Gathering {
    pub fn new(full_bytes: usize) -> Self {
        Self { batches: Vec::new(), bytes: 0, full_bytes }
    }

    pub fn add(&mut self, batch: Batch) {
        self.bytes += batch.bytes();
        self.batches.push(batch);
    }

    /// Whether its rows should be written before the round ends.
    pub fn is_full(&self) -> bool {
        self.bytes >= self.full_bytes
    }

    /// All its rows as one batch, if it has any.
    pub fn take(&mut self) -> Result<Option<Batch>> {
        if self.batches.is_empty() {
            return Ok(None);
        }
        self.bytes = 0;
        Batch::concat(&std::mem::take(&mut self.batches)).map(Some)
    }
}
