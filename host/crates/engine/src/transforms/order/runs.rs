//! The parts of an external sort. A *run* is some rows in order, kept as pieces that may be on disk. A merge holds one
//! piece of each run at a time.

use std::cmp::Ordering;
use std::collections::binary_heap::PeekMut;
use std::collections::{BinaryHeap, VecDeque};
use std::sync::Arc;

use arrow_array::{Array, ArrayRef};
use arrow_select::interleave::interleave;
use cofferdam_data::base::Result;
use cofferdam_data::row::{Batch, PerRow};
use rayon::prelude::*;

use super::keys::{Comparable, RowOrder};
use crate::state::{MemoryBudget, Stored};

/// How many runs of one level are merged into one of the next.
pub const FAN_IN: usize = 32;
const MOST_PIECE_ROWS: usize = 2 * Batch::ROWS;

/// The most bytes that are sorted at once.
pub fn run_bytes(budget: &MemoryBudget) -> usize {
    (budget.work_bytes() / 2).min(64 << 20)
}

/// A piece of each of the runs that are merged takes about as much memory as one whole run.
fn piece_bytes(budget: &MemoryBudget) -> usize {
    (run_bytes(budget) / FAN_IN).max(16 << 10)
}

pub struct Run {
    pub pieces: VecDeque<Stored>,
    /// How many merges its rows have been through.
    pub level: usize,
    /// Whether a checkpoint has its rows.
    pub is_saved: bool,
}

impl Run {
    pub fn sort(batch: Batch, order: &RowOrder, budget: &Arc<MemoryBudget>) -> Result<Self> {
        let piece_rows = (batch.rows * piece_bytes(budget) / batch.bytes().max(1)).clamp(1, MOST_PIECE_ROWS);
        let rows = order.encode(batch)?;
        let sorted = rows.sorted_rows();
        let pieces = sorted.par_chunks(piece_rows).map(|some| budget.store(rows.batch.take(some)?));
        Ok(Self { pieces: pieces.collect::<Result<Vec<_>>>()?.into(), level: 0, is_saved: false })
    }
}

/// The next row of a run. The greatest cursor is the one whose row comes first.
struct Cursor {
    run: Run,
    piece: Comparable,
    row: usize,
    row_bytes: usize,
    /// The piece's position among those from which the next batch is made.
    source: usize,
}

impl Cursor {
    fn open(mut run: Run, order: &RowOrder, sources: &mut Vec<Batch>) -> Result<Option<Self>> {
        let Some(piece) = run.pieces.pop_front() else { return Ok(None) };
        let batch = piece.load()?;
        let row_bytes = batch.bytes() / batch.rows;
        sources.push(batch.clone());
        Ok(Some(Self { run, piece: order.encode(batch)?, row: 0, row_bytes, source: sources.len() - 1 }))
    }
}

impl Ord for Cursor {
    fn cmp(&self, other: &Self) -> Ordering {
        other.piece.compare(other.row, &self.piece, self.row)
    }
}

impl PartialOrd for Cursor {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Cursor {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Cursor {}

/// Gives the rows of several runs in order.
pub struct Merge<'a> {
    cursors: BinaryHeap<Box<Cursor>>,
    order: &'a RowOrder,
    budget: &'a Arc<MemoryBudget>,
}

impl<'a> Merge<'a> {
    pub fn new(runs: Vec<Run>, order: &'a RowOrder, budget: &'a Arc<MemoryBudget>) -> Result<Self> {
        let mut cursors = BinaryHeap::new();
        for run in runs {
            cursors.extend(Cursor::open(run, order, &mut Vec::new())?.map(Box::new));
        }
        Ok(Self { cursors, order, budget })
    }

    /// The end of the next row's window.
    pub fn next_end(&self) -> Option<i64> {
        self.cursors.peek().map(|cursor| cursor.piece.batch.window_ends.at(cursor.row))
    }

    /// The next piece of rows, as far as their windows end by `watermark`.
    pub fn next(&mut self, watermark: i64) -> Result<Option<Batch>> {
        let mut sources = Vec::new();
        let mut cursors = std::mem::take(&mut self.cursors).into_vec();
        for cursor in &mut cursors {
            cursor.source = sources.len();
            sources.push(cursor.piece.batch.clone());
        }
        self.cursors = cursors.into();

        let most_bytes = piece_bytes(self.budget);
        let mut picks = Vec::new();
        let mut bytes = 0;
        loop {
            let Some(mut cursor) = self.cursors.peek_mut() else { break };
            let is_full = picks.len() == MOST_PIECE_ROWS || bytes >= most_bytes;
            if is_full || cursor.piece.batch.window_ends.at(cursor.row) > watermark {
                break;
            }
            picks.push((cursor.source, cursor.row));
            bytes += cursor.row_bytes;
            if cursor.row + 1 < cursor.piece.batch.rows {
                cursor.row += 1;
                continue;
            }
            let run = PeekMut::pop(cursor).run;
            self.cursors.extend(Cursor::open(run, self.order, &mut sources)?.map(Box::new));
        }
        if picks.is_empty() { Ok(None) } else { gather(&sources, &picks).map(Some) }
    }

    /// What is left of each run.
    pub fn into_runs(self) -> Result<Vec<Run>> {
        let mut runs = Vec::new();
        for cursor in self.cursors {
            let Cursor { mut run, piece, row, .. } = *cursor;
            run.pieces.push_front(self.budget.store(piece.batch.slice(row..piece.batch.rows))?);
            runs.push(run);
        }
        Ok(runs)
    }
}

/// Each of `picks` is the position of a batch, and of a row in it.
fn gather(sources: &[Batch], picks: &[(usize, usize)]) -> Result<Batch> {
    let column = |index: usize| -> Result<ArrayRef> {
        let pieces: Vec<&dyn Array> = sources.iter().map(|batch| batch.columns[index].as_ref()).collect();
        Ok(interleave(&pieces, picks)?)
    };
    let stamps = |of: fn(&Batch) -> &PerRow| {
        let first = of(&sources[0]).at(0);
        if sources.iter().all(|batch| matches!(of(batch), PerRow::Same(value) if *value == first)) {
            return PerRow::Same(first);
        }
        picks.iter().map(|&(source, row)| of(&sources[source]).at(row)).collect()
    };
    Ok(Batch {
        columns: (0..sources[0].columns.len()).into_par_iter().map(column).collect::<Result<_>>()?,
        rows: picks.len(),
        times: stamps(|batch| &batch.times),
        window_starts: stamps(|batch| &batch.window_starts),
        window_ends: stamps(|batch| &batch.window_ends),
        panes: stamps(|batch| &batch.panes),
    })
}
