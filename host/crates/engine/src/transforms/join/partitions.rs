//! A join's table that is too large for memory, cut up by the hash of its keys.

use std::sync::Arc;

use arrow_array::Int64Array;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use cofferdam_data::base::{Error, Result};
use cofferdam_data::row::Batch;
use hashbrown::DefaultHashBuilder;

use super::hashed::HashJoin;
use super::index::Index;
use super::keys::JoinKeys;
use crate::state::{Stored, sort_by_id};

/// More would make their pieces tiny.
const MOST_PARTITIONS: usize = 512;

pub struct Partitions {
    hasher: DefaultHashBuilder,
    pieces: Vec<Vec<Piece>>,
}

/// Some rows of one partition.
pub struct Piece {
    pub batch: Stored,
    pub rows: usize,
    bytes: usize,
}

/// Adds a last column with each row's position in the table. The batch ends at the position `end`.
pub fn with_positions(mut batch: Batch, end: usize) -> Batch {
    batch.columns.push(Arc::new(Int64Array::from_iter_values((end - batch.rows) as i64..end as i64)));
    batch
}

impl Partitions {
    /// `batches` have their [positions](with_positions), and would take `bytes` in memory.
    pub fn new(join: &HashJoin, batches: impl Iterator<Item = Result<Batch>>, bytes: usize) -> Result<Self> {
        let count = (2 * bytes).div_ceil(join.memory.work_bytes()).min(MOST_PARTITIONS);
        let hasher = DefaultHashBuilder::default();
        Ok(Self { pieces: cut(join, &hasher, count, batches)?, hasher })
    }

    /// The pieces of other rows, by the partition that may have their partners.
    pub fn cut_alike(&self, join: &HashJoin, batches: impl Iterator<Item = Result<Batch>>) -> Result<Vec<Vec<Piece>>> {
        cut(join, &self.hasher, self.pieces.len(), batches)
    }

    /// A partition's rows and their positions, in as few parts as fit one thread's share of memory.
    pub fn parts(&self, join: &HashJoin, partition: usize) -> impl Iterator<Item = Result<(Batch, Vec<usize>)>> {
        let mut rest = &self.pieces[partition][..];
        std::iter::from_fn(move || {
            let mut bytes = 0;
            let fitting = rest.iter().take_while(|piece| {
                bytes += piece.bytes + piece.rows * Index::ROW_BYTES;
                bytes <= join.memory.work_bytes()
            });
            let some = rest.split_off(..fitting.count().max(1))?;
            Some(load(some))
        })
    }
}

fn load(pieces: &[Piece]) -> Result<(Batch, Vec<usize>)> {
    let mut rows = Batch::concat(&pieces.iter().map(|piece| piece.batch.read()).collect::<Result<Vec<_>>>()?)?;
    let positions = rows.columns.pop().ok_or_else(|| Error::internal("a partition has no positions"))?;
    Ok((rows, positions.as_primitive::<Int64Type>().values().iter().map(|&position| position as usize).collect()))
}

fn cut(
    join: &HashJoin,
    hasher: &DefaultHashBuilder,
    count: usize,
    batches: impl Iterator<Item = Result<Batch>>,
) -> Result<Vec<Vec<Piece>>> {
    let mut partitions: Vec<Vec<Piece>> = (0..count).map(|_| Vec::new()).collect();
    let mut batches = batches.peekable();
    while batches.peek().is_some() {
        // Many batches are cut at once, so that each partition gets a piece of some size.
        let mut some = Vec::new();
        let mut bytes = 0;
        while bytes < join.memory.work_bytes() / 2
            && let Some(batch) = batches.next().transpose()?
        {
            bytes += batch.bytes() + batch.rows * Index::ROW_BYTES;
            some.push(batch);
        }
        let all = Batch::concat(&std::mem::take(&mut some))?;
        let hashes = JoinKeys::of(&all, join.matching).hashes(hasher);
        let of_rows: Vec<u32> = hashes.iter().map(|hash| (((hash >> 32) * count as u64) >> 32) as u32).collect();
        let (rows, offsets) = sort_by_id(&of_rows, count);
        for (pieces, bounds) in partitions.iter_mut().zip(offsets.windows(2)) {
            for rows in rows[bounds[0] as usize..bounds[1] as usize].chunks(2 * Batch::ROWS) {
                let batch = all.take(rows)?;
                pieces.push(Piece { rows: batch.rows, bytes: batch.bytes(), batch: join.memory.store(batch)? });
            }
        }
    }
    Ok(partitions)
}
