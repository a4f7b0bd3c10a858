//! `FromArrow` and `ToArrow`: rows that a program which embeds Cofferdam gives and takes.

use std::sync::{Arc, Mutex};

use super::create::InMemory;
use super::{Binder, Outputs};
use crate::base::{Result, sync};
use crate::operator::Sink;
use crate::row::{Batch, Schema};
use crate::state::Reservation;

#[derive(Clone)]
pub struct Table {
    pub schema: Schema,
    pub batches: Vec<Batch>,
}

/// A source's rows, or the place where a sink leaves its own when the job succeeds.
pub type SharedTable = Arc<Mutex<Option<Table>>>;

fn table(binder: &Binder<'_>) -> Result<SharedTable> {
    let node = binder.settings(&["table"])?.require("table")?;
    let table = usize::try_from(node.count()?).ok().and_then(|index| binder.environment.tables.get(index));
    table.cloned().ok_or_else(|| node.error(format!("{} works only from the Rust API", binder.kind)))
}

pub fn bind_source(binder: &mut Binder<'_>) -> Result<Outputs> {
    let table =
        sync::lock(&*table(binder)?).clone().ok_or_else(|| binder.config.error("this table has no rows to give"))?;
    let source = InMemory::new(&table.batches, binder.environment.batch_rows);
    Ok(binder.source(table.schema, source)?.into())
}

pub fn bind_sink(binder: &mut Binder<'_>) -> Result<Outputs> {
    let input = binder.input()?;
    let gathered = Mutex::new((Vec::new(), binder.monitor.job.memory.reservation()));
    let sink = Arc::new(TableSink { target: table(binder)?, schema: input.schema.clone(), gathered });
    binder.sink(sink.clone());
    let output = binder.stateless("", &input, input.schema.clone(), move |batch, out| {
        sink.keep(&batch).and_then(|()| out.emit(batch))
    });
    Ok(output.into())
}

struct TableSink {
    target: SharedTable,
    schema: Schema,
    gathered: Mutex<(Vec<Batch>, Reservation)>,
}

impl TableSink {
    fn keep(&self, batch: &Batch) -> Result<()> {
        let (batches, memory) = &mut *sync::lock(&self.gathered);
        memory.grow(batch.bytes()).map(|()| batches.push(batch.clone()))
    }
}

impl Sink for TableSink {
    /// An earlier run's rows must not stand for this one's.
    fn open(&self) -> Result<()> {
        *sync::lock(&self.target) = None;
        Ok(())
    }

    fn prepare(&self) -> Result<()> {
        Ok(())
    }

    fn commit(&self) -> Result<()> {
        let batches = std::mem::take(&mut sync::lock(&self.gathered).0);
        *sync::lock(&self.target) = Some(Table { schema: self.schema.clone(), batches });
        Ok(())
    }
}
