//! A chunk is some rows that are held, saved and formed into calls together. It stays until the last of them has its reply.

use cofferdam_data::base::Result;
use cofferdam_data::row::Batch;
use serde::{Deserialize, Serialize};

use crate::quarantine::{Held, Holder};
use crate::state::{Record, Saver};

const RECORD: &str = "calls";

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    /// Its calls must wait for a checkpoint.
    Unsaved,
    /// The checkpoint that has it is being written.
    Saving,
    Ready,
    Submitted,
}

pub struct Chunk {
    pub held: Held,
    /// Sets its idempotency keys apart from those of equal rows.
    pub seed: u64,
    pub stage: Stage,
    is_done: Vec<bool>,
    pub rows_left: usize,
    row_bytes: usize,
}

#[derive(Serialize, Deserialize)]
struct Note {
    watermark: i64,
    seed: u64,
    /// The rows that have been emitted. They are saved too, since they decide how the others are formed into calls.
    done: Vec<usize>,
}

impl Chunk {
    pub fn new(holder: &Holder, rows: Batch, watermark: i64, stage: Stage) -> Result<Self> {
        Ok(Self {
            seed: rand::random(),
            stage,
            is_done: vec![false; rows.rows],
            rows_left: rows.rows,
            row_bytes: rows.bytes() / rows.rows.max(1),
            held: holder.hold(rows, watermark)?,
        })
    }

    pub fn restore(holder: &Holder, record: &Record) -> Result<Self> {
        if record.kind != RECORD {
            return Err(record.unknown());
        }
        let Note { watermark, seed, done } = record.note()?;
        let mut chunk = Self { seed, ..Self::new(holder, record.rows()?, watermark, Stage::Ready)? };
        for row in done {
            chunk.finish(row);
        }
        Ok(chunk)
    }

    pub fn save(&self, saver: &mut Saver) -> Result<()> {
        let done = (0..self.held.count).filter(|&row| self.is_done[row]).collect();
        self.held.save(saver, RECORD, Note { watermark: self.held.watermark, seed: self.seed, done })
    }

    pub fn is_done(&self, row: usize) -> bool {
        self.is_done[row]
    }

    pub fn finish(&mut self, row: usize) {
        if let Some(is_done @ false) = self.is_done.get_mut(row) {
            *is_done = true;
            self.rows_left -= 1;
        }
    }

    pub fn bytes_left(&self) -> usize {
        self.rows_left * self.row_bytes
    }
}
