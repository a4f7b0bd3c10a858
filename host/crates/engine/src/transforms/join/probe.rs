//! The steps that run on each thread once a hash join's table is built.

use cofferdam_data::base::{Error, Result};
use cofferdam_data::row::Batch;
use cofferdam_data::window::{END_OF_TIME, NO_TIME};

use super::hashed::TableUser;
use crate::operator::{Emitter, Inlet, Operator, Progress};
use crate::state::{Backlog, Record, Saver, Share};

/// Joins each row of the larger side as it comes.
///
/// A row waits if the table is not yet complete, as when one source feeds both sides. It also waits if the table is on disk,
/// so that this is read once for all rows, or in a stream once for each round.
pub struct Probe {
    /// None once its input has ended.
    user: Option<TableUser>,
    is_stream: bool,
    waiting: Backlog,
}

impl Probe {
    pub fn new(user: TableUser, is_stream: bool) -> Self {
        Self { user: Some(user), is_stream, waiting: Backlog::default() }
    }
}

impl Operator for Probe {
    fn push(&mut self, _: Inlet, batch: Batch, out: &mut dyn Emitter) -> Result<()> {
        let Some(TableUser(join)) = &self.user else { return Err(ended()) };
        let rows = join.admit(join.built.other(), &batch)?;
        match join.table().filter(|table| table.is_in_memory()) {
            Some(table) => table.join_batch(join, &rows, out),
            None => {
                self.waiting.push(join.memory.store(rows)?);
                Ok(())
            }
        }
    }

    fn advance(&mut self, progress: Progress<'_>, out: &mut dyn Emitter) -> Result<()> {
        let Some(TableUser(join)) = &self.user else { return Ok(()) };
        let Some(table) = join.table() else { return Ok(()) };
        let is_due = table.is_in_memory() || self.is_stream || progress.is_finished();
        if is_due && !self.waiting.batches().is_empty() {
            table.join_all(join, self.waiting.take(), out)?;
        }
        if progress.is_finished() {
            self.user = None;
        }
        Ok(())
    }

    fn watermark_hold(&self) -> i64 {
        if self.waiting.batches().is_empty() { END_OF_TIME } else { NO_TIME }
    }

    fn save(&mut self, saver: &mut Saver) -> Result<()> {
        self.waiting.save(saver)
    }

    fn restore(&mut self, record: &Record, share: Share) -> Result<()> {
        let Some(TableUser(join)) = &self.user else { return Err(ended()) };
        if share.takes(0) {
            self.waiting.push(join.memory.store(record.rows()?)?);
        }
        Ok(())
    }
}

fn ended() -> Error {
    Error::internal("a join got rows after its input had ended")
}

/// Passes on the pairs. Once all threads have probed, it adds the table's rows that the join gives by themselves.
pub struct LoneRows {
    user: Option<TableUser>,
}

impl LoneRows {
    pub fn new(user: TableUser) -> Self {
        Self { user: Some(user) }
    }
}

impl Operator for LoneRows {
    fn push(&mut self, _: Inlet, batch: Batch, out: &mut dyn Emitter) -> Result<()> {
        out.emit(batch)
    }

    fn advance(&mut self, progress: Progress<'_>, out: &mut dyn Emitter) -> Result<()> {
        if let Some(user) = self.user.take_if(|_| progress.is_finished())
            && let Some(table) = user.0.table()
        {
            table.emit_lone_rows(&user.0, out)?;
        }
        Ok(())
    }
}
