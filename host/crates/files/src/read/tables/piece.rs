//! What a thread takes from a file at a time.

use arrow_array::RecordBatch;
use cofferdam_data::base::Result;

use super::Batches;

pub type Pieces = Box<dyn Iterator<Item = Result<Piece>> + Send>;

/// Some rows that a thread takes from a part. It decodes them after it has handed the part on.
pub struct Piece {
    pub rows: u64,
    pub batches: Batches,
}

impl Piece {
    pub fn decoded(batch: RecordBatch) -> Self {
        Self { rows: batch.num_rows() as u64, batches: Box::new(std::iter::once(Ok(batch))) }
    }

    /// A piece for each batch, which is decoded as it is taken.
    pub(super) fn each_of(batches: Batches) -> Pieces {
        Box::new(batches.map(|batch| batch.map(Self::decoded)))
    }

    /// Without its first `skipped` rows.
    pub(super) fn after(self, skipped: u64) -> Self {
        let mut left = skipped as usize;
        let rest = self.batches.map(move |batch: Result<RecordBatch>| {
            let batch = batch?;
            let before = left;
            left = left.saturating_sub(batch.num_rows());
            Ok((left == 0).then(|| batch.slice(before, batch.num_rows() - before)))
        });
        Self { rows: self.rows - skipped, batches: Box::new(rest.filter_map(Result::transpose)) }
    }
}
