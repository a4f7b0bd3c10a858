//! An external merge sort, on one thread. Its order starts with the window's end, so the rows of the windows that close
//! are always at the front of its runs.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use cofferdam_data::base::Result;
use cofferdam_data::row::Batch;
use cofferdam_data::window::END_OF_TIME;

use super::keys::RowOrder;
use super::runs::{FAN_IN, Merge, Run, run_bytes};
use crate::operator::{Emitter, Inlet, Operator, Progress};
use crate::state::{MemoryBudget, Record, Reservation, Saver, Share};
use crate::transforms::late::LateRows;

const ROWS: &str = "rows";

pub struct Sort {
    order: Arc<RowOrder>,
    late: LateRows,
    budget: Arc<MemoryBudget>,
    unsorted: Vec<Batch>,
    unsorted_memory: Reservation,
    runs: Vec<Run>,
    /// No window here ends before this.
    earliest_end: i64,
    /// Whether the checkpoint has other rows than those of the saved runs.
    is_outdated: bool,
}

impl Sort {
    pub fn new(order: Arc<RowOrder>, late: LateRows, budget: &Arc<MemoryBudget>) -> Self {
        Self {
            order,
            late,
            budget: budget.clone(),
            unsorted: Vec::new(),
            unsorted_memory: budget.spillable(),
            runs: Vec::new(),
            earliest_end: END_OF_TIME,
            is_outdated: false,
        }
    }

    fn add(&mut self, batch: Batch) -> Result<()> {
        let Some(earliest_end) = (0..batch.rows).map(|row| batch.window_ends.at(row)).min() else { return Ok(()) };
        self.earliest_end = self.earliest_end.min(earliest_end);
        // A row also takes its key and its place in the order, however narrow it is.
        self.unsorted_memory.grow(batch.bytes() + 32 * batch.rows + Batch::OVERHEAD)?;
        self.unsorted.push(batch);
        if self.unsorted_memory.bytes() >= run_bytes(&self.budget) { self.end_run() } else { Ok(()) }
    }

    fn end_run(&mut self) -> Result<()> {
        if self.unsorted.is_empty() {
            return Ok(());
        }
        let batch = Batch::concat(&std::mem::take(&mut self.unsorted))?;
        self.unsorted_memory.release();
        self.runs.push(Run::sort(batch, &self.order, &self.budget)?);
        let mut level = 0;
        while self.runs.iter().filter(|run| run.level == level).count() >= FAN_IN {
            self.merge_level(level)?;
            level += 1;
        }
        Ok(())
    }

    fn merge_level(&mut self, level: usize) -> Result<()> {
        let runs: Vec<Run> = self.runs.extract_if(.., |run| run.level == level).collect();
        self.is_outdated |= runs.iter().any(|run| run.is_saved);
        let mut merge = Merge::new(runs, &self.order, &self.budget)?;
        let mut pieces = VecDeque::new();
        while let Some(piece) = merge.next(END_OF_TIME)? {
            pieces.push_back(self.budget.store(piece)?);
        }
        self.runs.push(Run { pieces, level: level + 1, is_saved: false });
        Ok(())
    }
}

impl Operator for Sort {
    fn push(&mut self, inlet: Inlet, batch: Batch, out: &mut dyn Emitter) -> Result<()> {
        let batch = self.late.divert(batch, inlet, out)?;
        self.add(batch)
    }

    fn advance(&mut self, progress: Progress<'_>, out: &mut dyn Emitter) -> Result<()> {
        if progress.watermark() < self.earliest_end {
            return Ok(());
        }
        self.end_run()?;
        self.is_outdated = true;
        let mut merge = Merge::new(std::mem::take(&mut self.runs), &self.order, &self.budget)?;
        while let Some(piece) = merge.next(progress.watermark())? {
            out.emit(piece)?;
        }
        self.earliest_end = merge.next_end().unwrap_or(END_OF_TIME);
        self.runs = merge.into_runs()?;
        Ok(())
    }

    fn idle_for(&self, progress: Progress<'_>) -> Duration {
        progress.time_until(self.earliest_end, END_OF_TIME)
    }

    fn save(&mut self, saver: &mut Saver) -> Result<()> {
        self.end_run()?;
        if std::mem::take(&mut self.is_outdated) {
            saver.start_afresh();
        }
        let is_whole = saver.is_whole();
        for run in self.runs.iter_mut().filter(|run| is_whole || !run.is_saved) {
            for piece in &run.pieces {
                saver.stored(ROWS, (), piece)?;
            }
            run.is_saved = true;
        }
        Ok(())
    }

    fn restore(&mut self, record: &Record, _: Share) -> Result<()> {
        if record.kind == ROWS { self.add(record.rows()?) } else { Err(record.unknown()) }
    }
}
