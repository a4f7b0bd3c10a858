//! Reads the data files of one snapshot. Each is a part, of which threads take batches in turn.
//!
//! The snapshot is named in the source's identity. So a restart, or a cluster's task, reads the same one as the run that
//! began, though the table may have newer ones by then.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use arrow_array::{BooleanArray, RecordBatch, new_null_array};
use arrow_buffer::BooleanBuffer;
use cofferdam_data::base::{Error, Result, sync};
use cofferdam_data::row::{Batch, foreign, key};
use cofferdam_engine::monitor::Monitor;
use cofferdam_engine::operator::{Emitter, Estimate, Position, Predicate, Projection, Source};
use cofferdam_engine::splits::{Parts, Split, SplittableSource};
use cofferdam_engine::transforms::Binder;
use cofferdam_files::read::pool::Pool;
use iceberg::scan::FileScanTask;
use iceberg::spec::{NestedFieldRef, Transform};

use super::data_file::{DataFile, RowGroup};
use super::deletes::{DeleteCache, Deletes};
use super::{Selection, filter, scan};
use crate::catalog::Table;
use crate::types;

pub struct TableSource {
    table: Arc<Table>,
    /// The one that was current when the table was loaded.
    snapshot: Option<i64>,
    selection: Selection,
    batch_rows: usize,
    is_distributed: bool,
    monitor: Arc<Monitor>,
    projection: OnceLock<Projection>,
    /// What later steps want, which may leave out more files than the filter does.
    hint: OnceLock<Predicate>,
    plan: Mutex<Option<Arc<Plan>>>,
    deletes: DeleteCache,
    bytes_read: AtomicU64,
}

/// The files that the filter leaves. It does not depend on the hint, so neither does a position.
struct Plan {
    /// It keeps the manifests that it has read.
    source: iceberg::table::Table,
    snapshot: Option<i64>,
    tasks: Vec<FileScanTask>,
    /// The paths that the hint leaves too, once a file is opened.
    hinted: Mutex<Option<HashSet<String>>>,
    identity: String,
    pool: Pool<Option<Part>>,
}

/// A data file that is being read.
struct Part {
    file: DataFile,
    deletes: Deletes,
    /// Which of the selection's columns are used.
    is_used: Vec<bool>,
    decoded: Vec<NestedFieldRef>,
    /// The row groups that are still to be read, each with its first row, and the next one last.
    groups: Vec<(usize, u64)>,
    current: Option<RowGroup>,
    /// The number of the next row, and that of the first which an earlier run did not read.
    row: u64,
    resume_at: u64,
}

impl TableSource {
    pub fn new(
        table: Arc<Table>,
        snapshot: Option<i64>,
        selection: Selection,
        batch_rows: usize,
        binder: &Binder<'_>,
    ) -> Self {
        Self {
            deletes: DeleteCache::new(binder.job.memory.reservation()),
            table,
            snapshot,
            selection,
            batch_rows,
            is_distributed: binder.is_distributed(),
            monitor: binder.monitor.clone(),
            projection: OnceLock::new(),
            hint: OnceLock::new(),
            plan: Mutex::default(),
            bytes_read: AtomicU64::new(0),
        }
    }

    fn plan(&self) -> Result<Arc<Plan>> {
        let mut plan = sync::lock(&self.plan);
        match &*plan {
            Some(plan) => Ok(plan.clone()),
            None => Ok(plan.insert(self.make_plan(self.snapshot)?).clone()),
        }
    }

    fn make_plan(&self, snapshot: Option<i64>) -> Result<Arc<Plan>> {
        let table = &self.table;
        let source = table.for_library()?;
        let Selection { filter, columns, .. } = &self.selection;
        let tasks =
            snapshot.map_or(Ok(Vec::new()), |snapshot| scan::data_files(table, &source, snapshot, filter, columns))?;
        let mut listing: String = tasks.iter().map(FileScanTask::data_file_path).collect();
        listing.extend(columns.iter().map(|column| format!(" {}", column.id)));
        let named = snapshot.map(|id| id.to_string()).unwrap_or_default();
        let identity = format!("{named} {:016x}", key::hash(listing.as_bytes()));
        Ok(Arc::new(Plan { pool: Pool::new(tasks.len()), source, snapshot, tasks, hinted: Mutex::default(), identity }))
    }

    /// Goes over to the plan that another run or process made.
    fn follow(&self, identity: &str) -> Result<Arc<Plan>> {
        let snapshot = identity.split(' ').next().and_then(|id| id.parse().ok());
        let plan = self.make_plan(snapshot)?;
        if plan.identity != identity {
            return Err(Error::invalid(
                "the table's columns or the filter have changed since the job began to read it",
            ));
        }
        Ok(sync::lock(&self.plan).insert(plan).clone())
    }

    /// It is asked for as late as can be, since it may hold the keys of a join.
    fn hint(&self) -> Predicate {
        self.hint.get().map_or(Predicate::ALWAYS, Predicate::resolved)
    }

    fn is_hinted(&self, plan: &Plan, task: &FileScanTask) -> Result<bool> {
        let hint = self.hint();
        let Some(snapshot) = plan.snapshot.filter(|_| !hint.is_always()) else { return Ok(true) };
        let mut hinted = sync::lock(&plan.hinted);
        if hinted.is_none() {
            let tasks = scan::data_files(&self.table, &plan.source, snapshot, &hint, self.selection.output())?;
            *hinted = Some(tasks.iter().map(|task| task.data_file_path().to_owned()).collect());
        }
        Ok(hinted.as_ref().is_some_and(|paths| paths.contains(task.data_file_path())))
    }

    /// None if it has no row that is wanted.
    fn open(&self, plan: &Plan, task: &FileScanTask, resume_at: u64) -> Result<Option<Part>> {
        self.bytes_read.fetch_add(task.file_size_in_bytes(), Relaxed);
        if !self.is_hinted(plan, task)? {
            return Ok(None);
        }
        self.monitor.count("data files read", 1);
        let mut file = DataFile::open(&self.table.files, task.data_file_path(), task.name_mapping().map(Arc::as_ref))?;
        let deletes = self.deletes.load(&self.table, task)?;
        let columns = &self.selection.columns;
        let mut is_used = Vec::from_iter(
            columns.iter().map(|column| self.projection.get().is_none_or(|used| used.has(&column.name))),
        );
        filter::mark_columns(&self.selection.filter, &mut is_used);
        let used = columns.iter().zip(&is_used).filter(|(_, is_used)| **is_used).map(|(column, _)| column);
        let decoded: Vec<_> = used.chain(deletes.columns()).cloned().collect();
        if let Some((spec, partition)) = task.partition_spec().zip(task.partition()) {
            for (field, value) in spec.fields().iter().zip(partition.iter()) {
                let path = types::path_to(&decoded, field.source_id).filter(|_| field.transform == Transform::Identity);
                if let Some(column) = path.as_ref().and_then(|path| path.last()) {
                    file.constants.insert(column.id, types::constant(value, column)?);
                }
            }
        }
        let conditions = [(&self.selection.filter, &columns[..]), (&self.hint(), self.selection.output())];
        let mut groups = Vec::new();
        let mut end = 0;
        for (group, metadata) in file.footer.row_groups().iter().enumerate() {
            let start = end;
            end += metadata.num_rows() as u64;
            let may_hold = |(condition, columns): &(&Predicate, &[NestedFieldRef])| {
                condition.may_hold(&|column| file.range(group, columns.get(column)?))
            };
            if end > resume_at && conditions.iter().all(may_hold) {
                groups.push((group, start));
            }
        }
        groups.reverse();
        Ok(Some(Part { file, deletes, is_used, decoded, groups, current: None, row: 0, resume_at }))
    }

    /// The part's next batch, which may be empty, and how many of its rows have been read by then.
    fn next(&self, part: &mut Part) -> Result<Option<(Batch, u64)>> {
        loop {
            if let Some(mut group) = part.current.take()
                && let Some(decoded) = part.file.next(&mut group)?
            {
                let batch = self.convert(part, &group, &decoded)?;
                part.current = Some(group);
                part.row += decoded.num_rows() as u64;
                return Ok(Some((batch, part.row.max(part.resume_at))));
            }
            let Some((group, start)) = part.groups.pop() else { return Ok(None) };
            part.current = Some(part.file.start(group, &part.decoded, self.batch_rows)?);
            part.row = start;
        }
    }

    fn convert(&self, part: &Part, group: &RowGroup, decoded: &RecordBatch) -> Result<Batch> {
        let Selection { columns, fields, width, filter } = &self.selection;
        let rows = decoded.num_rows();
        let rounded: usize = decoded.columns().iter().map(|values| foreign::count_rounded(values)).sum();
        if rounded > 0 {
            self.monitor.count("timestamps rounded down to microseconds", rounded as i64);
        }
        let mut values = Vec::new();
        for ((column, field), is_used) in columns.iter().zip(fields).zip(&part.is_used) {
            values.push(if *is_used {
                part.file.column(group, decoded, column)?
            } else {
                new_null_array(&field.ty.to_arrow(), rows)
            });
        }
        let mut kept = filter::evaluate(filter, &values, fields, rows)?;
        if !part.deletes.is_empty() || part.row < part.resume_at {
            let mut is_live = Vec::from_iter((part.row..).take(rows).map(|row| row >= part.resume_at));
            part.deletes.apply(part.row, &mut is_live, |column| part.file.column(group, decoded, column))?;
            kept = &kept & &BooleanBuffer::from(is_live);
        }
        values.truncate(*width);
        Batch::new(values, rows).filter(&BooleanArray::new(kept, None))
    }
}

impl Source for TableSource {
    fn read(&self, out: &mut dyn Emitter) -> Result<bool> {
        let plan = self.plan()?;
        let next = plan.pool.next(
            |part, done| self.open(&plan, &plan.tasks[part], done),
            |part| part.as_mut().map_or(Ok(None), |part| self.next(part)),
        );
        let Some(batch) = next? else { return Ok(false) };
        if batch.rows > 0 {
            out.emit(batch)?;
        }
        Ok(true)
    }

    fn narrow(&self, projection: Projection) -> bool {
        let projection = self.projection.get_or_init(|| projection);
        self.selection.fields[..self.selection.width].iter().any(|field| !projection.has(&field.name))
    }

    fn select(&self, wanted: Predicate) {
        self.hint.get_or_init(|| wanted);
    }

    /// A cluster's processes must agree on it, and each loads the table at another time.
    fn estimate(&self) -> Option<Estimate> {
        let snapshot = self.table.metadata.snapshot_by_id(self.snapshot.filter(|_| !self.is_distributed)?)?;
        Some(Estimate::of_rows(snapshot.summary().additional_properties.get("total-records")?.parse().ok()?))
    }

    fn bytes(&self) -> Option<(u64, u64)> {
        let plan = self.plan.try_lock().ok()?.clone()?;
        Some((self.bytes_read.load(Relaxed), plan.tasks.iter().map(FileScanTask::file_size_in_bytes).sum()))
    }

    /// Before anything is read, it names no snapshot.
    fn position(&self) -> Position {
        sync::lock(&self.plan).as_ref().map(|plan| plan.pool.place(plan.identity.clone())).unwrap_or_default()
    }

    fn seek(&self, position: &Position) -> Result<()> {
        if !position.identity.is_empty() {
            self.follow(&position.identity)?.pool.resume(position);
        }
        Ok(())
    }
}

impl SplittableSource for TableSource {
    fn parts(&self) -> Result<Parts> {
        let plan = self.plan()?;
        let sizes = plan.tasks.iter().map(|task| Some(task.file_size_in_bytes())).collect();
        Ok(Parts { identity: plan.identity.clone(), sizes, can_be_cut: false })
    }

    fn confine(&self, identity: &str, splits: &[Split]) -> Result<()> {
        self.follow(identity)?.pool.confine(splits);
        Ok(())
    }
}
