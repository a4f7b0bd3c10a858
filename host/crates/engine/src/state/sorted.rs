//! An external sort by key and window, for a key group that is too large to read at once.

use std::sync::Arc;

use cofferdam_data::base::Result;
use cofferdam_data::row::Batch;
use cofferdam_data::row::key::Keys;
use cofferdam_data::window::Window;

use super::{MemoryBudget, Stored};

/// Gives all its rows in order, a bounded batch at a time.
///
/// Sorted runs are stored in small pieces. Reading the pieces in order of their first rows merges the runs: all that has
/// been read and is not after the next piece's first row is final.
pub struct Sorted {
    keys: usize,
    /// With each one's first row, the next one last.
    pieces: Vec<((Vec<u8>, Window), Stored)>,
    /// Rows that have been read, but are not yet final.
    pool: Option<Batch>,
    run_bytes: usize,
}

impl Sorted {
    const PIECES_PER_RUN: usize = 64;

    pub fn new(batches: impl Iterator<Item = Result<Batch>>, keys: usize, budget: &Arc<MemoryBudget>) -> Result<Self> {
        let mut sorted = Self { keys, pieces: Vec::new(), pool: None, run_bytes: budget.work_bytes() / 2 };
        let mut run = Vec::new();
        let mut bytes = 0;
        let mut batches = batches.peekable();
        while let Some(batch) = batches.next().transpose()? {
            bytes += batch.bytes();
            run.push(batch);
            if bytes >= sorted.run_bytes || batches.peek().is_none() {
                bytes = 0;
                sorted.add_run(&Batch::concat(&std::mem::take(&mut run))?, budget)?;
            }
        }
        sorted.pieces.sort_by(|a, b| b.0.cmp(&a.0));
        Ok(sorted)
    }

    fn add_run(&mut self, batch: &Batch, budget: &Arc<MemoryBudget>) -> Result<()> {
        let (keys, order) = self.order(batch);
        let piece_bytes = (self.run_bytes / Self::PIECES_PER_RUN).max(16 << 10);
        let mut rest = &order[..];
        while let Some(&first) = rest.first() {
            // A large row is a piece by itself, so that it never waits in the pool.
            let mut bytes = 0;
            let fitting = rest.iter().take_while(|&&row| {
                bytes += batch.bytes_of(row as usize..row as usize + 1);
                bytes <= piece_bytes
            });
            let (rows, later) = rest.split_at(fitting.count().max(1));
            let start = (keys.get(first as usize).to_vec(), batch.window(first as usize));
            self.pieces.push((start, budget.store(batch.take(rows)?)?));
            rest = later;
        }
        Ok(())
    }

    fn order(&self, batch: &Batch) -> (Keys, Vec<u32>) {
        let keys = Keys::of(&batch.columns[..self.keys], batch.rows);
        let mut order = Vec::from_iter(0..batch.rows as u32);
        order.sort_by_key(|&row| (keys.get(row as usize), batch.window(row as usize)));
        (keys, order)
    }

    /// The next rows, of which there is at least one.
    #[expect(clippy::should_implement_trait, reason = "an error ends the sort, so it is not an item")]
    pub fn next(&mut self) -> Result<Option<Batch>> {
        let mut batches = Vec::from_iter(self.pool.take().filter(|pool| pool.rows > 0));
        // The pool is sorted again each time, so at least as much that is new must come with it.
        let wanted = batches.iter().map(Batch::bytes).fold(self.run_bytes / 2, usize::max);
        let mut bytes = 0;
        while let Some((_, piece)) = self.pieces.pop_if(|_| bytes < wanted) {
            batches.push(piece.load()?);
            bytes += batches[batches.len() - 1].bytes() + Batch::OVERHEAD;
        }
        if batches.is_empty() {
            return Ok(None);
        }
        let batch = Batch::concat(&std::mem::take(&mut batches))?;
        let (keys, order) = self.order(&batch);
        let is_final = |&row: &u32| {
            let next = self.pieces.last().map(|((key, window), _)| (key.as_slice(), *window));
            next.is_none_or(|next| (keys.get(row as usize), batch.window(row as usize)) <= next)
        };
        let (done, waiting) = order.split_at(order.partition_point(is_final));
        self.pool = Some(batch.take(waiting)?);
        batch.take(done).map(Some)
    }
}
