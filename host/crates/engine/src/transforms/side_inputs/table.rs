//! A side input's rows by window, and the steps that add and free them.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use cofferdam_data::base::{Result, sync};
use cofferdam_data::row::Batch;
use cofferdam_data::window::{Firing, Window};

use super::index::Index;
use super::refresh::Refresh;
use crate::operator::{Emitter, Inlet, Operator, Progress};
use crate::state::{Groups, MemoryBudget, Record, Saver, Share, Stored};
use crate::transforms::late::LateRows;

pub type SharedSideTable = Arc<Mutex<SideTable>>;

pub struct SideTable {
    /// By [`Window::by_end`].
    windows: BTreeMap<(i64, i64), WindowRows>,
    /// How often all its rows have been replaced.
    pub version: u64,
    pub budget: Arc<MemoryBudget>,
}

#[derive(Default)]
struct WindowRows {
    batches: Vec<Stored>,
    bytes: usize,
    /// By the number of the view that each is for. The first thread to need one builds it.
    indexes: HashMap<usize, IndexCell>,
}

pub type IndexCell = Arc<Mutex<Option<Arc<Index>>>>;

impl SideTable {
    pub fn shared(budget: &Arc<MemoryBudget>) -> SharedSideTable {
        Arc::new(Mutex::new(Self { windows: BTreeMap::new(), version: 0, budget: budget.clone() }))
    }

    pub fn rows(&self, window: Window) -> Option<Vec<Stored>> {
        self.windows.get(&window.by_end()).map(|rows| rows.batches.clone())
    }

    pub fn bytes(&self, window: Window) -> usize {
        self.windows.get(&window.by_end()).map_or(0, |rows| rows.bytes)
    }

    pub fn index(&mut self, window: Window, view: usize) -> IndexCell {
        self.windows
            .get_mut(&window.by_end())
            .map(|rows| rows.indexes.entry(view).or_default().clone())
            .unwrap_or_default()
    }

    /// Returns the rows as it keeps them.
    fn add(&mut self, batch: &Batch) -> Result<Vec<Stored>> {
        let groups = Groups::of(batch, 0, false);
        let mut added = Vec::new();
        for (rows, window) in groups.iter().zip(&groups.windows) {
            let rows = batch.take(rows)?;
            let own = self.windows.entry(window.by_end()).or_default();
            own.bytes += rows.bytes();
            let stored = self.budget.store(rows)?;
            own.batches.push(stored.clone());
            added.push(stored);
        }
        Ok(added)
    }
}

pub struct DivertLate(pub LateRows);

impl Operator for DivertLate {
    fn push(&mut self, inlet: Inlet, batch: Batch, out: &mut dyn Emitter) -> Result<()> {
        let in_time = self.0.divert(batch, inlet, out)?;
        out.emit(in_time)
    }
}

pub struct Fill {
    table: SharedSideTable,
    refresh: Option<Refresh>,
    /// The rows that the last checkpoint lacks, unless it needs them all.
    unsaved: Option<Vec<Stored>>,
}

impl Fill {
    pub fn new(table: SharedSideTable, refresh: Option<Refresh>) -> Self {
        Self { table, refresh, unsaved: None }
    }
}

impl Operator for Fill {
    fn push(&mut self, _: Inlet, batch: Batch, _: &mut dyn Emitter) -> Result<()> {
        let added = sync::lock(&self.table).add(&batch)?;
        if let Some(unsaved) = &mut self.unsaved {
            unsaved.extend(added);
        }
        Ok(())
    }

    /// Its readers run in later stages, so none sees the rows change.
    fn advance(&mut self, progress: Progress<'_>, _: &mut dyn Emitter) -> Result<()> {
        let refresh = self.refresh.as_mut().filter(|_| progress.is_finished());
        let Some(rows) = refresh.map_or(Ok(None), |refresh| refresh.poll(progress.wall_time))? else { return Ok(()) };
        let mut table = sync::lock(&self.table);
        (table.windows, table.version, self.unsaved) = (BTreeMap::new(), table.version + 1, None);
        for batch in rows {
            table.add(&batch.load()?)?;
        }
        Ok(())
    }

    fn idle_for(&self, progress: Progress<'_>) -> Duration {
        self.refresh.as_ref().map_or(Duration::MAX, |refresh| refresh.idle_for(progress.wall_time))
    }

    fn save(&mut self, saver: &mut Saver) -> Result<()> {
        let unsaved = self.unsaved.replace(Vec::new()).filter(|_| !saver.is_whole()).unwrap_or_else(|| {
            saver.start_afresh();
            sync::lock(&self.table).windows.values().flat_map(|rows| rows.batches.clone()).collect()
        });
        // Even an empty table has a record, by which a restart knows that it is old.
        if saver.is_whole() {
            saver.note("table", ())?;
        }
        for rows in &unsaved {
            saver.stored("rows", (), rows)?;
        }
        Ok(())
    }

    fn restore(&mut self, record: &Record, _: Share) -> Result<()> {
        self.refresh.iter_mut().for_each(Refresh::make_due);
        if record.kind == "rows" {
            sync::lock(&self.table).add(&record.rows()?)?;
        }
        Ok(())
    }
}

/// Frees a window once every main window that sees it has expired. None of those ends after it.
pub struct Free(pub Vec<SharedSideTable>, pub Firing);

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
