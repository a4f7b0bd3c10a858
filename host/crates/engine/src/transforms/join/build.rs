//! The step that gathers the smaller side of a hash join, on one thread, and makes the table when that side has ended.

use std::sync::Arc;

use cofferdam_data::base::Result;
use cofferdam_data::row::Batch;

use super::hashed::HashJoin;
use super::table::Table;
use crate::operator::{Emitter, Inlet, Operator, Progress};
use crate::state::{Backlog, Record, Saver, Share};

/// The record of which rows have matched. The last one counts.
const MATCHED: &str = "matched";

pub struct Build {
    join: Arc<HashJoin>,
    /// The table's rows. They keep their order through a restart, since [`MATCHED`] goes by their positions.
    rows: Backlog,
    count: usize,
    bytes: usize,
    restored_matches: Vec<u8>,
    has_built: bool,
}

impl Build {
    pub fn new(join: Arc<HashJoin>) -> Self {
        Self { join, rows: Backlog::default(), count: 0, bytes: 0, restored_matches: Vec::new(), has_built: false }
    }

    fn keep(&mut self, rows: Batch) -> Result<()> {
        self.count += rows.rows;
        self.bytes += rows.bytes();
        self.rows.push(self.join.memory.store(rows)?);
        Ok(())
    }
}

impl Operator for Build {
    fn push(&mut self, _: Inlet, batch: Batch, _: &mut dyn Emitter) -> Result<()> {
        self.keep(self.join.admit(self.join.built, &batch)?)
    }

    fn advance(&mut self, progress: Progress<'_>, _: &mut dyn Emitter) -> Result<()> {
        if progress.is_finished() && !self.has_built {
            self.has_built = true;
            let table = Table::new(&self.join, self.rows.take(), self.count, self.bytes)?;
            table.matches.restore(&std::mem::take(&mut self.restored_matches));
            for rows in &table.rows {
                self.rows.push(rows.1.clone());
            }
            self.join.publish(table);
        }
        if self.has_built && !self.rows.batches().is_empty() && self.join.table().is_none() {
            self.rows.take();
        }
        Ok(())
    }

    fn save(&mut self, saver: &mut Saver) -> Result<()> {
        let table = self.join.table();
        // The table's last user may have finished after this step's turn in the round.
        if self.has_built && table.is_none() {
            self.rows.take();
        }
        self.rows.save(saver)?;
        if let Some(matches) = table.map(|table| table.matches.to_bytes()).filter(|matches| !matches.is_empty()) {
            saver.later(move |log| log.bytes(MATCHED, (), &matches));
        }
        Ok(())
    }

    fn restore(&mut self, record: &Record, _: Share) -> Result<()> {
        match record.kind.as_str() {
            Backlog::KIND => self.keep(record.rows()?),
            MATCHED => {
                self.restored_matches = record.bytes().to_vec();
                Ok(())
            }
            _ => Err(record.unknown()),
        }
    }
}
