//! `partition_by`: a sink's path is a table, with a folder for each value of some fields, as Hive lays them out.
//!
//! Rows come in any order, and a table may have any number of partitions, so no file is begun until the commit. Until then
//! the rows wait in [`piles`], which spill. The commit writes one partition after another, each to whole files of its own.

mod folders;
mod piles;

use std::sync::Arc;

use cofferdam_data::base::Result;
use cofferdam_data::row::Batch;

pub use self::folders::{KEY, Partitioning};
pub use self::piles::{Piles, next_block};
use super::columns::Columns;
use super::sink::FileSink;

/// Gathers one thread's rows, so that each pile gets many at once.
pub struct Gatherer {
    partitioning: Arc<Partitioning>,
    pinned: Option<Arc<Columns>>,
    most_bytes: usize,
    /// Each has the partition fields first, and then the file's columns.
    batches: Vec<Batch>,
    bytes: usize,
}

impl Gatherer {
    pub fn new(partitioning: Arc<Partitioning>, pinned: Option<Arc<Columns>>, work_bytes: usize) -> Self {
        Self { partitioning, pinned, most_bytes: Batch::BYTES.min(work_bytes / 2), batches: Vec::new(), bytes: 0 }
    }

    pub fn add(&mut self, batch: &Batch, sink: &FileSink) -> Result<()> {
        let keys = self.partitioning.keys_of(batch)?;
        let rest = self.partitioning.rest_of(batch)?;
        let pieces = match &self.pinned {
            Some(pinned) => pinned.convert(&rest)?,
            None => vec![rest],
        };
        let mut start = 0;
        for piece in pieces {
            let keyed = Batch::new([keys.slice(start..start + piece.rows).columns, piece.columns].concat(), piece.rows);
            start += piece.rows;
            self.bytes += keyed.bytes() + Batch::OVERHEAD;
            self.batches.push(keyed);
        }
        if self.bytes >= self.most_bytes { self.flush(sink) } else { Ok(()) }
    }

    pub fn flush(&mut self, sink: &FileSink) -> Result<()> {
        if self.batches.is_empty() {
            return Ok(());
        }
        self.bytes = 0;
        let block = Batch::concat(&std::mem::take(&mut self.batches))?;
        sink.write_partitioned(&block)
    }
}
