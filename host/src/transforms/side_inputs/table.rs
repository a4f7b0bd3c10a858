//! A side input's rows by window, and the steps that add and free them.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use crate::base::{Result, sync};
use crate::operator::{Emitter, Inlet, Operator, Progress};
use crate::row::Batch;
use crate::state::{Groups, MemoryBudget, Reservation};
use crate::transforms::late::LateRows;
use crate::window::{Firing, Window};

pub type SharedTable = Arc<Mutex<Table>>;

pub struct Table {
    /// By [`Window::by_end`].
    windows: BTreeMap<(i64, i64), (Vec<Batch>, Reservation)>,
    budget: Arc<MemoryBudget>,
}

impl Table {
    pub fn shared(budget: &Arc<MemoryBudget>) -> SharedTable {
        Arc::new(Mutex::new(Self { windows: BTreeMap::new(), budget: budget.clone() }))
    }

    pub fn rows(&self, window: Window) -> Option<Vec<Batch>> {
        self.windows.get(&window.by_end()).map(|(batches, _)| batches.clone())
    }
}

/// A window that has expired may have been loaded already, so it takes no more rows.
pub struct Fill(pub SharedTable, pub LateRows);

impl Operator for Fill {
    fn push(&mut self, inlet: Inlet, batch: Batch, out: &mut dyn Emitter) -> Result<()> {
        let batch = self.1.divert(batch, inlet.watermark, out)?;
        let (groups, table) = (Groups::of(&batch, 0, false), &mut *sync::lock(&self.0));
        for (rows, window) in groups.iter().zip(&groups.windows) {
            let (batches, memory) =
                table.windows.entry(window.by_end()).or_insert_with(|| (Vec::new(), table.budget.reservation()));
            let rows = batch.take(rows)?;
            memory.grow(rows.bytes())?;
            batches.push(rows);
        }
        Ok(())
    }
}

/// Frees a window once every main window that sees it has expired. None of those ends after it.
pub struct Free(pub Vec<SharedTable>, pub Firing);

impl Operator for Free {
    fn push(&mut self, _: Inlet, _: Batch, _: &mut dyn Emitter) -> Result<()> {
        Ok(())
    }

    fn advance(&mut self, progress: Progress<'_>, _: &mut dyn Emitter) -> Result<()> {
        let has_expired = |(end, start)| self.1.expiry(Window { start, end }) <= progress.watermark();
        for mut table in self.0.iter().map(|table| sync::lock(table)) {
            while let Some(first) = table.windows.first_entry().filter(|first| has_expired(*first.key())) {
                first.remove();
            }
        }
        Ok(())
    }
}
