//! When rows are written and committed.
//!
//! Checkpoints hold the pending rows until there are many or a commit is due, so that frequent checkpoints make no small
//! files. A bounded job commits once, at its end. On a cluster, each task writes manifests, and the
//! coordinator commits those of the attempts that counted.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use cofferdam_data::base::{Error, Result, sync};
use cofferdam_data::failure::Failures;
use cofferdam_data::log::LogLevel;
use cofferdam_data::row::{Batch, key};
use cofferdam_engine::context::Cluster;
use cofferdam_engine::operator::{OnCluster, Run, Sink, StateSignature};
use cofferdam_engine::outage::Patience;
use cofferdam_engine::state::{Records, Saver, Stored};
use cofferdam_files::write::CommitReceipt;
use iceberg::spec::DataFile;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::Options;
use super::admission::Admission;
use super::commit::{self, Commit};
use super::data_files::{self, FileFormat, Listener};
use super::layout::{Layout, LayoutId};
use super::manifests::{self, NewManifest};
use super::pending::{self, Pending};
use crate::catalog::{Catalog, Table};
use crate::files::TableFiles;

const COMMITS: &str = "commits";
/// For a bounded job's partitions. A stream's batches are too small to be worth dividing.
const SHARDS: usize = 8;

pub struct TableSink {
    catalog: Arc<dyn Catalog>,
    options: Options,
    /// On a cluster, the snapshot for which all tasks write.
    shared_snapshot: OnceLock<i64>,
    open: OnceLock<Open>,
    /// The files that a failure would leave behind, since no checkpoint, task result or commit names them.
    loose: Mutex<Vec<String>>,
}

struct Open {
    run: Run,
    admission: Admission,
    /// None until the table exists. Till then, rows are fitted to the one that is planned.
    layout: Mutex<Option<Arc<Layout>>>,
    pending: Pending,
    commits: Mutex<Commits>,
    last_commit: Mutex<Option<Instant>>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Commits {
    /// Those that follow the checkpoint.
    prepared: Vec<Commit>,
    next: Commit,
}

/// Gathers the files of one round of writing into manifests of the next commit.
struct Gatherer<'a> {
    sink: &'a TableSink,
    open: &'a Open,
    layout: &'a Layout,
    unlisted: Mutex<Vec<DataFile>>,
}

impl Gatherer<'_> {
    fn list(&self, entries: Vec<DataFile>) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        let snapshot = sync::lock(&self.open.commits).next.snapshot;
        let manifest = NewManifest::write(entries, snapshot, self.layout, self.sink.files())?;
        self.started(manifest.path());
        sync::lock(&self.open.commits).next.manifests.push(manifest);
        Ok(())
    }
}

impl Listener for Gatherer<'_> {
    fn started(&self, path: &str) {
        sync::lock(&self.sink.loose).push(path.to_owned());
    }

    fn finished(&self, file: DataFile) -> Result<()> {
        let mut unlisted = sync::lock(&self.unlisted);
        unlisted.push(file);
        if unlisted.len() < manifests::MOST_FILES { Ok(()) } else { self.list(std::mem::take(&mut unlisted)) }
    }
}

impl TableSink {
    pub fn new(catalog: Arc<dyn Catalog>, options: Options) -> Self {
        Self { catalog, options, shared_snapshot: OnceLock::new(), open: OnceLock::new(), loose: Mutex::default() }
    }

    fn files(&self) -> &Arc<TableFiles> {
        self.catalog.files()
    }

    fn opened(&self) -> Result<&Open> {
        self.open.get().ok_or_else(|| Error::internal("a sink is not open"))
    }

    pub fn admit(&self, batch: &Batch) -> Result<(Batch, Failures)> {
        self.opened()?.admission.admit(batch)
    }

    /// Takes rows that have been admitted.
    pub fn add(&self, rows: Batch) -> Result<()> {
        let open = self.opened()?;
        open.pending.add(rows)?;
        self.write(open, open.pending.take_full())
    }

    fn write(&self, open: &Open, shards: Vec<Vec<Stored>>) -> Result<()> {
        if shards.is_empty() { Ok(()) } else { self.write_as(open, &*self.layout(open)?, shards) }
    }

    fn write_as(&self, open: &Open, layout: &Layout, shards: Vec<Vec<Stored>>) -> Result<()> {
        let gatherer = Gatherer { sink: self, open, layout, unlisted: Mutex::default() };
        shards.into_par_iter().try_for_each(|shard| data_files::write(shard, layout, self.files(), &gatherer))?;
        let rest = std::mem::take(&mut *sync::lock(&gatherer.unlisted));
        gatherer.list(rest)
    }

    /// The layout of the table, which is made if need be.
    fn layout(&self, open: &Open) -> Result<Arc<Layout>> {
        let mut known = sync::lock(&open.layout);
        if let Some(layout) = &*known {
            return Ok(layout.clone());
        }
        let planned = &open.admission.layout;
        self.catalog.create(&planned.metadata)?;
        let layout = self.catalog.load()?.map(|table| Layout::current(&table.metadata)).transpose()?;
        let Some(layout) = layout.filter(|layout| layout.id.digest == planned.id.digest) else {
            let name = &self.files().grant.name;
            return Err(Error::failed(format!("{name} was created meanwhile, with other columns or partitions"))
                .help("run the job again, to fit its rows to that table"));
        };
        Ok(known.insert(layout.into()).clone())
    }

    fn begin(&self, run: &Run, table: Option<&Table>) -> Result<Open> {
        let files = self.files();
        let creation = &self.options.creation;
        let layout = match table {
            Some(table) => Arc::new(Layout::current(&table.metadata)?),
            None => Arc::new(Layout::current(&creation.plan()?.into())?),
        };
        if creation.has_other_partitions(&layout.metadata) && !run.is_task {
            let warning = "the table exists with other partitions than `partition_fields`, and keeps its own";
            files.monitor.log(LogLevel::Warn, warning);
        }
        FileFormat::of(&layout)?;
        let keys = layout.partitioner.width();
        let shards = if keys == 0 || run.is_continuous { 1 } else { SHARDS };
        let mut next = Commit::first(run.is_continuous && run.checkpoints.is_some());
        next.snapshot = self.shared_snapshot.get().copied().unwrap_or(next.snapshot);
        Ok(Open {
            run: run.clone(),
            admission: Admission::new(self.options.given.clone(), layout.clone())?,
            layout: table.map(|_| layout).into(),
            pending: Pending::new(shards, keys, files.job.memory.clone()),
            commits: Commits { prepared: Vec::new(), next }.into(),
            last_commit: Mutex::default(),
        })
    }

    fn restore(&self, open: &Open, table: Option<&Table>, saved: Records<'_>) -> Result<()> {
        let name = &self.files().grant.name;
        let mut writers = Vec::<Commits>::new();
        let mut outdated = Vec::<(LayoutId, Vec<Stored>)>::new();
        for record in saved {
            let record = record?;
            match record.kind.as_str() {
                COMMITS => {
                    let commits: Commits = record.note()?;
                    writers.retain(|earlier| earlier.next.writer != commits.next.writer);
                    writers.push(commits);
                }
                pending::ROWS => {
                    let id: LayoutId = record.note()?;
                    if id.digest == open.admission.layout.id.digest {
                        open.pending.add(record.rows()?)?;
                        continue;
                    }
                    let rows = self.files().job.memory.store(record.rows()?)?;
                    match outdated.iter_mut().find(|(known, _)| *known == id) {
                        Some((_, batches)) => batches.push(rows),
                        None => outdated.push((id, vec![rows])),
                    }
                }
                _ => return Err(record.unknown()),
            }
        }
        for Commits { prepared, next } in writers {
            if table.is_some_and(|table| next.is_in(&table.metadata)) && open.run.is_continuous && !open.run.is_finished
            {
                return Err(Error::failed(format!("{name} has rows that this job wrote after this checkpoint"))
                    .help("going on would write them twice; use the job's latest checkpoint"));
            }
            for commit in &prepared {
                self.apply(open, commit)?;
            }
            let mut commits = sync::lock(&open.commits);
            let other = std::mem::replace(&mut commits.next, next);
            commits.prepared.extend((!other.manifests.is_empty()).then_some(other));
        }
        // The table has changed since these rows were fitted to it, so they are written as it was then.
        for (id, batches) in outdated {
            let layout = table.map(|table| Layout::earlier(&table.metadata, &id)).transpose()?.flatten();
            let layout = layout.ok_or_else(|| {
                Error::failed(format!("the checkpoint holds rows for a schema that {name} no longer has"))
            })?;
            self.write_as(open, &layout, vec![batches])?;
        }
        Ok(())
    }

    fn apply(&self, open: &Open, commit: &Commit) -> Result<()> {
        let transform = &self.files().monitor.transform;
        // A bounded job leaves no count in the table, so this is what outlasts its snapshot.
        let checkpoints = open.run.checkpoints.as_ref().filter(|_| !commit.is_counted);
        let receipt = checkpoints.map(|checkpoints| CommitReceipt::of(checkpoints, transform));
        if receipt.as_ref().and_then(CommitReceipt::read) == Some(commit.snapshot as u64) {
            return Ok(());
        }
        commit.apply(&*self.catalog, &self.options.snapshot_properties)?;
        receipt.map_or(Ok(()), |receipt| receipt.write(commit.snapshot as u64))
    }

    fn is_stream_due(&self, open: &Open) -> bool {
        // With no checkpoint to hold the rows, the sources would take them for safe when they are not.
        open.run.checkpoints.is_none()
            || self.files().job.is_stopping()
            || !sync::lock(&open.commits).next.manifests.is_empty()
            || sync::lock(&open.last_commit).is_none_or(|last| last.elapsed() >= self.options.interval)
    }
}

impl Sink for TableSink {
    fn signature(&self, _: &Run) -> StateSignature {
        StateSignature::of("table", &self.files().grant.name)
    }

    fn check_shared(&self) -> Result<()> {
        Ok(())
    }

    fn on_cluster(self: Arc<Self>, cluster: &Cluster) -> Result<OnCluster> {
        let seed = format!("{} {}", cluster.job_id, self.files().monitor.transform);
        self.shared_snapshot.get_or_init(|| commit::snapshot_id(key::hash(seed.as_bytes())));
        Ok(OnCluster::Itself)
    }

    fn open(&self, run: &Run, saved: Records<'_>) -> Result<()> {
        let outage = &self.files().outage;
        if run.is_continuous {
            outage.be_patient(Patience::Endless);
        }
        let table = self.catalog.load()?;
        outage.be_patient(Patience::Bounded);
        let open = self.begin(run, table.as_ref())?;
        self.restore(&open, table.as_ref(), saved)?;
        if run.is_continuous && !run.is_finished {
            self.layout(&open)?;
        }
        self.open.get_or_init(|| open);
        // No later checkpoint will take over the rows of a stream's writer that has ended.
        if run.is_continuous && run.is_finished {
            self.prepare(true)?;
            self.commit()?;
        }
        Ok(())
    }

    fn prepare(&self, is_last: bool) -> Result<()> {
        let open = self.opened()?;
        let is_due = is_last || open.run.is_continuous && self.is_stream_due(open);
        if is_due || !open.run.is_continuous && open.pending.is_large() {
            self.write(open, open.pending.take_all())?;
        }
        if !is_due || open.run.is_task {
            return Ok(());
        }
        if !open.run.is_finished {
            // A job with no rows still makes its table.
            self.layout(open)?;
        }
        let mut commits = sync::lock(&open.commits);
        if !commits.next.manifests.is_empty() {
            let successor = commits.next.successor();
            let due = std::mem::replace(&mut commits.next, successor);
            commits.prepared.push(due);
            *sync::lock(&open.last_commit) = Some(Instant::now());
        }
        Ok(())
    }

    fn save(&self, saver: &mut Saver) -> Result<()> {
        let open = self.opened()?;
        sync::lock(&self.loose).clear();
        open.pending.save(saver, &open.admission.layout.id)?;
        saver.note(COMMITS, &*sync::lock(&open.commits))
    }

    fn commits_in_background(&self) -> bool {
        true
    }

    fn commit(&self) -> Result<()> {
        let open = self.opened()?;
        let prepared = sync::lock(&open.commits).prepared.clone();
        for commit in &prepared {
            // From here on the table may name them, even if the commit seems to fail.
            sync::lock(&self.loose).clear();
            self.apply(open, commit)?;
            sync::lock(&open.commits).prepared.remove(0);
        }
        Ok(())
    }

    fn task_output(&self) -> Result<Json> {
        sync::lock(&self.loose).clear();
        serde_json::to_value(&sync::lock(&self.opened()?.commits).next.manifests).map_err(Error::internal)
    }

    fn adopt(&self, task_output: Json) -> Result<()> {
        let manifests: Vec<NewManifest> = serde_json::from_value(task_output).map_err(Error::internal)?;
        if let Some(manifest) = manifests.first()
            && self.files().find(manifest.path())?.is_none()
        {
            return Err(Error::failed(format!("an executor wrote {}, which is not here", manifest.path()))
                .help("put the warehouse in a bucket, or in a folder that all machines share"));
        }
        sync::lock(&self.opened()?.commits).next.manifests.extend(manifests);
        Ok(())
    }
}

impl Drop for TableSink {
    fn drop(&mut self) {
        for path in std::mem::take(&mut *sync::lock(&self.loose)) {
            self.files().discard(&path);
        }
    }
}
