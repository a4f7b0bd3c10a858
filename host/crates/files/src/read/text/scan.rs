//! The full scan, which reads every record to learn the widest types.
//!
//! What it learns depends on the order of the records: a new field goes last, and a warning names the first odd value. So
//! threads parse their chunks at once, but take turns, in the chunks' order, to add to the evidence. A chunk that was
//! parsed before an earlier one added something is parsed again in its turn. That is rare, and makes the result that of a
//! single thread.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};

use cofferdam_data::base::{Result, sync};
use cofferdam_data::row::Batch;
use cofferdam_engine::context::JobContext;
use cofferdam_engine::splits::Split;
use cofferdam_engine::transforms::Preference;

use super::RowType;
use super::input::{CHUNK_BYTES_PER_ROW, OnWidening, Reading, TextInput};
use crate::parallel::in_parallel;
use crate::read::chunks::Chunk;

/// One pass over some files, or pieces of them.
pub struct Scan<'a> {
    input: &'a TextInput,
    job: &'a JobContext,
    on_widening: OnWidening<'a>,
    reading: Reading,
    /// How many chunks have been taken, and what hangs up when the last of them has had its turn.
    queue: Mutex<(usize, Option<Receiver<()>>)>,
    /// The number, from 1, of the last chunk that added to the evidence.
    last_informative: AtomicUsize,
    is_over: AtomicBool,
}

impl<'a> Scan<'a> {
    pub fn new(input: &'a TextInput, pieces: Vec<Split>, job: &'a JobContext, on_widening: OnWidening<'a>) -> Self {
        Self {
            input,
            job,
            on_widening,
            reading: Reading::of(pieces),
            queue: Mutex::default(),
            last_informative: AtomicUsize::new(0),
            is_over: AtomicBool::new(false),
        }
    }

    /// Only the first `unchecked` chunks may not fit the evidence as it stands, so it stops there if they add nothing.
    /// Returns that count for the evidence that it leaves.
    pub fn run(self, unchecked: usize) -> Result<usize> {
        let bytes: u64 = self.reading.pieces.iter().map(|piece| self.input.files[piece.part].bytes).sum();
        let chunks = bytes as usize / (Batch::ROWS * CHUNK_BYTES_PER_ROW) + 1;
        let threads = self.job.threads.min(chunks);
        in_parallel(vec![(); threads], threads, |()| {
            while self.scan_chunk(unchecked)? {}
            Ok(())
        })
        .map(|_| self.last_informative.into_inner())
    }

    /// Returns whether the scan goes on.
    fn scan_chunk(&self, unchecked: usize) -> Result<bool> {
        let mut queue = sync::lock(&self.queue);
        if self.is_over.load(SeqCst) {
            return Ok(false);
        }
        let next = self.input.next_chunk(&self.reading, Batch::ROWS, &Arc::default());
        // The next chunk's turn comes when the sender is dropped, however this one ends.
        let (_turn, next_turn) = mpsc::channel();
        let earlier_turn = queue.1.replace(next_turn);
        queue.0 += 1;
        let number = queue.0;
        let has_more = matches!(next, Ok(Some(_)));
        self.is_over.fetch_or(!has_more, SeqCst);
        drop(queue);

        let Some(chunk) = next? else { return Ok(false) };
        self.learn(&chunk, number, earlier_turn).inspect_err(|_| self.is_over.store(true, SeqCst))?;
        if number >= unchecked && self.last_informative.load(SeqCst) == 0 {
            self.is_over.store(true, SeqCst);
        }
        Ok(true)
    }

    fn learn(&self, chunk: &Chunk, number: usize, earlier_turn: Option<Receiver<()>>) -> Result<()> {
        self.job.check_running()?;
        let known = self.last_informative.load(SeqCst);
        let mut outgrown = self.outgrown(chunk)?;
        if let Some(earlier_turn) = earlier_turn {
            // Nothing is ever sent.
            let _ = earlier_turn.recv();
        }
        if self.last_informative.load(SeqCst) != known {
            outgrown = self.outgrown(chunk)?;
        }
        if !outgrown.is_empty() {
            self.input.widen(self.input.format().as_ref(), chunk, &outgrown, self.on_widening);
            self.last_informative.store(number, SeqCst);
        }
        Ok(())
    }

    /// The records that do not fit the evidence as it stands.
    fn outgrown(&self, chunk: &Chunk) -> Result<Vec<Range<usize>>> {
        let row = RowType { is_full_scan: true, ..self.input.row_type(None, 0, &|_| Preference::Wide).0 };
        let mut records = Vec::new();
        self.input.format().parse(chunk, &row, Batch::ROWS, &mut |parsed| {
            records.extend(parsed.outgrown_records());
            Ok(())
        })?;
        Ok(records)
    }
}
