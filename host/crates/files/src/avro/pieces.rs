//! Cuts a container file into runs of blocks. Only that is done in turn: threads unpack and decode their runs in parallel.

use std::io::{self, BufReader};
use std::iter::Peekable;
use std::sync::Arc;

use cofferdam_data::base::Result;

use super::blocks::{Block, Blocks};
use super::rows::Decoders;
use crate::read::tables::{Batches, Piece};
use crate::storage::Reader;

/// A run ends once it has so many bytes, as they are in the file.
const RUN_BYTES: usize = 1 << 20;
/// A block of more batches than this is decoded in turn, since a round cannot end inside a piece.
const MOST_BATCHES: u64 = 64;

pub struct Runs {
    blocks: Peekable<Blocks<BufReader<Reader>>>,
    decoders: Arc<Decoders>,
    /// The rest of a large block.
    large: Option<Batches>,
}

impl Runs {
    pub fn new(blocks: Blocks<BufReader<Reader>>, decoders: Arc<Decoders>) -> Self {
        Self { blocks: blocks.peekable(), decoders, large: None }
    }

    /// `first`, and the blocks after it that still fit one batch.
    fn run_from(&mut self, first: Block) -> Piece {
        let batch_rows = self.decoders.batch_rows as u64;
        let mut rows = first.rows;
        let mut bytes = first.packed.len();
        let mut run = vec![Ok(first)];
        while bytes < RUN_BYTES
            && let Some(Ok(block)) =
                self.blocks.next_if(|next| next.as_ref().is_ok_and(|next| rows + next.rows <= batch_rows))
        {
            rows += block.rows;
            bytes += size_of::<io::Result<Block>>() + block.packed.len();
            run.push(Ok(block));
        }
        Piece { rows, batches: self.decoders.decode(run.into_iter()) }
    }
}

impl Iterator for Runs {
    type Item = Result<Piece>;

    fn next(&mut self) -> Option<Result<Piece>> {
        loop {
            if let Some(batch) = self.large.as_mut().and_then(Iterator::next) {
                return Some(batch.map(Piece::decoded));
            }
            self.large = None;
            match self.blocks.next()? {
                Err(error) => return Some(Err(self.decoders.file.failure(&error))),
                Ok(block) if block.rows > MOST_BATCHES * self.decoders.batch_rows as u64 => {
                    self.large = Some(self.decoders.decode(std::iter::once(Ok(block))));
                }
                Ok(block) => return Some(Ok(self.run_from(block))),
            }
        }
    }
}
