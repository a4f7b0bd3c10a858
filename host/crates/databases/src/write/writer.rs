//! One thread's rows, on their way to the database. Those of a round are gathered, so that statements are few and large.

use std::sync::Arc;

use cofferdam_data::base::Result;
use cofferdam_data::row::Batch;
use cofferdam_engine::operator::{Emitter, Gathering, Inlet, Operator, Progress};
use cofferdam_engine::transforms::errors::Catcher;

use super::ordering::Conflicts;
use super::sink::TableSink;
use super::target::rejected;

const GATHERED_BYTES: usize = 2 << 20;

pub struct Writer {
    sink: Arc<TableSink>,
    catcher: Arc<Catcher>,
    conflicts: Option<Conflicts>,
    gathered: Gathering,
}

impl Writer {
    pub fn new(sink: Arc<TableSink>, catcher: Arc<Catcher>, conflicts: Option<Conflicts>) -> Self {
        Self { sink, catcher, conflicts, gathered: Gathering::new(GATHERED_BYTES) }
    }

    fn write_gathered(&mut self, out: &mut dyn Emitter) -> Result<()> {
        let Some(mut batch) = self.gathered.take()? else { return Ok(()) };
        if let Some(conflicts) = &mut self.conflicts {
            let (positions, failures): (Vec<u32>, Vec<_>) = conflicts.find(&batch)?.into_iter().unzip();
            if !positions.is_empty() {
                self.catcher.divert_failures(&batch.take(&positions)?, &(0..).zip(failures).collect(), out)?;
                batch = batch.without(positions)?;
            }
        }
        if batch.rows == 0 {
            return Ok(());
        }
        let goes_on = self.catcher.catches(&vec![(0, rejected(""))]);
        let failures = self.sink.transaction.write(self.sink.member, self.sink.target()?, &batch, goes_on)?;
        self.catcher.pass_on(&batch, &failures, out)
    }
}

impl Operator for Writer {
    fn push(&mut self, _: Inlet, batch: Batch, out: &mut dyn Emitter) -> Result<()> {
        self.gathered.add(batch);
        if self.gathered.is_full() { self.write_gathered(out) } else { Ok(()) }
    }

    fn advance(&mut self, _: Progress<'_>, out: &mut dyn Emitter) -> Result<()> {
        self.write_gathered(out)?;
        for refused in self.sink.transaction.take_refused(self.sink.member)? {
            self.catcher.reject_rows(&refused.rows, &refused.failures, out)?;
        }
        Ok(())
    }
}
