//! Holds a main row until the side windows that it will see are complete.
//!
//! With bounded side inputs, that is needed only when they share a source with the main input. Any other source waits
//! its turn.

use std::sync::Arc;
use std::time::Duration;

use cofferdam_data::base::Result;
use cofferdam_data::row::Batch;
use cofferdam_data::row::key::KeyGroup;
use cofferdam_data::window::{END_OF_TIME, Firing, NO_TIME, Windowing};

use crate::operator::{Emitter, Inlet, Operator, Progress};
use crate::state::{Backlog, MemoryBudget, Record, Saver, Share};
use crate::transforms::late::LateRows;

pub struct Gate {
    sides: Vec<(Windowing, Firing)>,
    watermarks: Vec<i64>,
    is_stream: bool,
    /// Set when side windows are freed, so that a row must not come after its own has expired.
    late: Option<LateRows>,
    held: Backlog,
    /// For each batch that is held.
    waits: Vec<Wait>,
    is_finished: bool,
    /// Whether its rows are in order, so that one copy must take them all after a restart.
    is_ordered: bool,
    budget: Arc<MemoryBudget>,
}

/// What is known of a held batch without reading it, which may mean reading the disk.
struct Wait {
    earliest_row: i64,
    /// For each side input, the watermark before which none of the rows is ready.
    until: Vec<i64>,
}

impl Wait {
    fn may_be_over(&self, watermarks: &[i64]) -> bool {
        self.until.iter().zip(watermarks).all(|(until, watermark)| until <= watermark)
    }
}

impl Gate {
    pub fn new(
        sides: Vec<(Windowing, Firing)>,
        is_stream: bool,
        late: Option<LateRows>,
        budget: &Arc<MemoryBudget>,
    ) -> Self {
        let watermarks = vec![NO_TIME; sides.len()];
        let budget = budget.clone();
        Self {
            sides,
            watermarks,
            is_stream,
            late,
            held: Backlog::default(),
            waits: Vec::new(),
            is_finished: false,
            is_ordered: false,
            budget,
        }
    }

    pub fn keeping_order(self, is_ordered: bool) -> Self {
        Self { is_ordered, ..self }
    }

    fn admit(&mut self, batch: Batch, out: &mut dyn Emitter) -> Result<()> {
        if self.watermarks.iter().all(|&side| side == END_OF_TIME) {
            return out.emit(batch);
        }
        let (ready, waiting) = batch.partition(|row| {
            let mut sides = self.sides.iter().zip(&self.watermarks);
            sides.all(|((windowing, firing), &side)| firing.expiry(windowing.side_window(batch.window(row))) <= side)
        })?;
        self.keep(waiting)?;
        out.emit(ready)
    }

    fn keep(&mut self, waiting: Batch) -> Result<()> {
        if let Some(earliest_row) = (0..waiting.rows).map(|row| waiting.times.at(row)).min() {
            let until = self.sides.iter().filter_map(|(windowing, firing)| {
                (0..waiting.rows).map(|row| firing.expiry(windowing.side_window(waiting.window(row)))).min()
            });
            self.waits.push(Wait { earliest_row, until: until.collect() });
            self.held.push(self.budget.store(waiting)?);
        }
        Ok(())
    }
}

impl Operator for Gate {
    fn push(&mut self, inlet: Inlet, mut batch: Batch, out: &mut dyn Emitter) -> Result<()> {
        if let Some(late) = &self.late {
            batch = late.divert(batch, inlet, out)?;
        }
        self.admit(batch, out)
    }

    fn advance(&mut self, progress: Progress<'_>, out: &mut dyn Emitter) -> Result<()> {
        self.is_finished = progress.is_finished();
        if self.watermarks == progress.watermarks[1..] {
            return Ok(());
        }
        self.watermarks = progress.watermarks[1..].to_vec();
        let due = self.held.take_if(|position| self.waits[position].may_be_over(&self.watermarks));
        self.waits.retain(|wait| !wait.may_be_over(&self.watermarks));
        for rows in due {
            self.admit(rows.load()?, out)?;
        }
        Ok(())
    }

    fn save(&mut self, saver: &mut Saver) -> Result<()> {
        self.held.save(saver)
    }

    fn restore(&mut self, record: &Record, share: Share) -> Result<()> {
        let is_own = if self.is_ordered { share.owns(KeyGroup::default()) } else { share.takes(0) };
        if is_own { self.keep(record.rows()?) } else { Ok(()) }
    }

    fn idle_for(&self, progress: Progress<'_>) -> Duration {
        const WHILE_ROWS_WAIT: Duration = Duration::from_millis(50);
        if progress.follows_clock && !self.held.batches().is_empty() { WHILE_ROWS_WAIT } else { Duration::MAX }
    }

    /// Bounded rows say nothing of time until they end, even if a side input does.
    fn watermark_hold(&self) -> i64 {
        if !self.is_stream && !self.is_finished {
            return NO_TIME;
        }
        self.waits.iter().map(|wait| wait.earliest_row).min().unwrap_or(END_OF_TIME)
    }
}
