//! One thread's rows, on their way to the database. Those of a round are gathered, so that statements are few and large.

use std::sync::Arc;

use cofferdam_data::base::Result;
use cofferdam_data::row::Batch;
use cofferdam_engine::operator::{Emitter, Inlet, Operator, Progress};
use cofferdam_engine::transforms::errors::Catcher;

use super::sink::TableSink;
use super::target::rejected;

const GATHERED_BYTES: usize = 2 << 20;

pub struct Writer {
    sink: Arc<TableSink>,
    catcher: Arc<Catcher>,
    gathered: Vec<Batch>,
    bytes: usize,
}

impl Writer {
    pub fn new(sink: Arc<TableSink>, catcher: Arc<Catcher>) -> Self {
        Self { sink, catcher, gathered: Vec::new(), bytes: 0 }
    }

    fn write_gathered(&mut self, out: &mut dyn Emitter) -> Result<()> {
        if self.gathered.is_empty() {
            return Ok(());
        }
        let batch = Batch::concat(&std::mem::take(&mut self.gathered))?;
        self.bytes = 0;
        let goes_on = self.catcher.catches(&vec![(0, rejected(""))]);
        let failures = self.sink.transaction.write(self.sink.member, self.sink.target()?, &batch, goes_on)?;
        self.catcher.divert_failures(&batch, &failures, out)?;
        for piece in batch.without(failures.iter().map(|(row, _)| *row))?.pieces(Batch::ROWS) {
            out.emit(piece)?;
        }
        Ok(())
    }
}

impl Operator for Writer {
    fn push(&mut self, _: Inlet, batch: Batch, out: &mut dyn Emitter) -> Result<()> {
        self.bytes += batch.bytes();
        self.gathered.push(batch);
        if self.bytes >= GATHERED_BYTES { self.write_gathered(out) } else { Ok(()) }
    }

    fn advance(&mut self, _: Progress<'_>, out: &mut dyn Emitter) -> Result<()> {
        self.write_gathered(out)?;
        for refused in self.sink.transaction.take_refused(self.sink.member)? {
            self.catcher.reject_rows(&refused.rows, &refused.failures, out)?;
        }
        Ok(())
    }
}
