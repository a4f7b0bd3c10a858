//! A sink's files are written to a hidden folder, and a commit moves them into place.
//!
//! A bounded job commits once, and a stream gives new files at each commit. Rows wait, in the checkpoint if there is one, only
//! where the file's columns are yet to be learned from them, or where they are yet to be sorted into partitions.

mod cluster;
mod handover;
mod partitions;
mod resuming;

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use cofferdam_data::base::{Error, Result, stdout, sync, text};
use cofferdam_data::log::LogLevel;
use cofferdam_data::row::{Batch, Schema};
use cofferdam_data::window::Window;
use cofferdam_engine::context::{Cluster, JobContext};
use cofferdam_engine::monitor::Monitor;
use cofferdam_engine::operator::{EarlierOutput, OnCluster, Run, Sink, StateSignature};
use cofferdam_engine::outage::Outage;
use cofferdam_engine::state::{Backlog, Record, Records, Saver};

pub use self::resuming::Unfinished;
use super::admission::Admission;
use super::columns::Columns;
use super::destination::{Commit, Destination};
use super::inference::Observed;
use super::lock::PathLock;
use super::names::{Names, Shard};
use super::output::Target;
use super::partitioned::Piles;
use super::published;
use super::replacement::Replacement;
use super::table;
use super::{Encoder, Encoding, Output};
use crate::storage::{Compression, Location};

const MAX_FILES: usize = 100_000;

pub struct Settings {
    pub names: Names,
    /// As the pipeline spells it.
    pub path: String,
    pub is_windowed: bool,
    pub compression: Compression,
    pub encoding: Encoding,
    pub schema: Schema,
    pub monitor: Arc<Monitor>,
    pub job: Arc<JobContext>,
    pub admission: Arc<Admission>,
    /// The values of the settings that change how rows are spelled.
    pub dialect: String,
}

pub struct FileSink {
    settings: Settings,
    run: OnceLock<Run>,
    /// None for stdout.
    destination: OnceLock<Destination>,
    /// The number of a stream's last commit that had files.
    commits: AtomicU64,
    files: Mutex<BTreeMap<Shard, Arc<OutFile>>>,
    /// Set for a partitioned table, which has no `files` between commits.
    piles: Option<Piles>,
    observed: Mutex<Observed>,
    prepared: Mutex<Commit>,
    /// Keeps other streams off the path. It is the last field, so that it is released last.
    claim: OnceLock<PathLock>,
}

struct OutFile {
    /// What follows the sink's path in its name.
    ending: String,
    output: Output,
    /// None while its rows wait, for the schema to be inferred or for the job's end.
    encoder: Option<Box<dyn Encoder>>,
    waiting: Mutex<Backlog>,
}

impl FileSink {
    pub fn new(settings: Settings) -> Self {
        let partitioning = settings.admission.partitioning.clone();
        Self {
            piles: partitioning.map(|partitioning| Piles::new(partitioning, settings.job.clone())),
            settings,
            run: OnceLock::default(),
            destination: OnceLock::default(),
            commits: AtomicU64::default(),
            files: Mutex::default(),
            observed: Mutex::default(),
            prepared: Mutex::default(),
            claim: OnceLock::default(),
        }
    }

    pub fn write(&self, shard: Shard, batches: Vec<Batch>) -> Result<()> {
        let (file, Settings { schema, encoding, job, .. }) = (self.file(shard)?, &self.settings);
        if let Some(encoder) = &file.encoder {
            return encoder.write(&batches);
        }
        for batch in batches {
            if encoding.upfront.must_wait(schema) {
                sync::lock(&self.observed).observe(schema, &batch)?;
            }
            let rows = job.memory.store(batch)?;
            sync::lock(&file.waiting).push(rows);
        }
        Ok(())
    }

    fn is_continuous(&self) -> bool {
        self.run.get().is_some_and(|run| run.is_continuous)
    }

    fn prints(&self) -> bool {
        matches!(self.settings.names.location, Location::Standard)
    }

    /// Whether rows can be printed as they come.
    fn prints_lines(&self) -> bool {
        let Settings { encoding, schema, .. } = &self.settings;
        self.prints() && encoding.block_bytes == 0 && !encoding.upfront.must_wait(schema)
    }

    /// A window has all its shards, even those that get no row.
    fn file(&self, shard @ (window, _): Shard) -> Result<Arc<OutFile>> {
        let mut files = sync::lock(&self.files);
        let names = &self.settings.names;
        if !files.contains_key(&shard) {
            if files.len() + names.shards > MAX_FILES {
                return Err(Error::failed("the sink would write more than 100,000 files")
                    .help("use longer windows, or no `windowed_writes`"));
            }
            let commit = self.is_continuous().then(|| self.commits.load(Relaxed) + 1);
            for shard in (0..names.shards).map(|number| (window, number)) {
                files.insert(shard, Arc::new(self.create(names.ending(shard, commit))?));
            }
        }
        Ok(files[&shard].clone())
    }

    fn create(&self, ending: String) -> Result<OutFile> {
        let Settings { names, compression, encoding, schema, .. } = &self.settings;
        let output = match self.destination.get() {
            Some(destination) => {
                let target = Target::File { path: destination.staged(&ending), length: 0 };
                Output::new(names.name(&ending), target, *compression)
            }
            None => Output::new("stdout".into(), Target::Stdout, *compression),
        };
        if matches!(names.location, Location::Local(..)) && Path::new(&names.name(&ending)).is_dir() {
            return Err(output.failure(io::Error::from(io::ErrorKind::IsADirectory)));
        }
        let may_resume = self.run.get().is_some_and(|run| run.checkpoints.is_some() && !run.is_continuous);
        let waits = encoding.upfront.must_wait(schema) || (may_resume && self.prints() && !self.prints_lines());
        let encoder = (!waits).then(|| (encoding.start)(schema, output.clone())).transpose()?;
        Ok(OutFile { ending, output, encoder, waiting: Mutex::default() })
    }

    fn failure(&self, error: io::Error) -> Error {
        self.settings.names.unwritable(self.is_continuous(), &error)
    }

    /// Writes out all the rows so far. Returns the window and the ending of each file.
    fn finish_files(&self) -> Result<Vec<(Window, String)>> {
        Ok(match &self.piles {
            Some(piles) => self.finish_partitions(piles)?.into_iter().map(|ending| (Window::GLOBAL, ending)).collect(),
            None => self.finish_all()?.into_iter().map(|((window, _), file)| (window, file.ending.clone())).collect(),
        })
    }

    /// Completes the files that have been begun, and returns them. There are none if they would have no columns.
    fn finish_all(&self) -> Result<BTreeMap<Shard, Arc<OutFile>>> {
        let Settings { encoding, schema, monitor, .. } = &self.settings;
        let files = std::mem::take(&mut *sync::lock(&self.files));
        let mut learned = None;
        if encoding.upfront.must_wait(schema) && !files.is_empty() {
            let mut observed = sync::lock(&self.observed);
            let columns = observed.columns(encoding.upfront, schema);
            if columns.schema.fields().is_empty() {
                if files.values().any(|file| !sync::lock(&file.waiting).batches().is_empty()) {
                    return Err(Error::failed("the rows have no fields, so their file would have no columns")
                        .help("give the sink a `schema`, or use WriteToJson"));
                }
                self.tell_of_no_file();
                return Ok(BTreeMap::new());
            }
            observed.announce(&columns, monitor);
            learned = Some(columns);
        }
        for file in files.values() {
            self.finish(file, learned.as_ref())?;
        }
        Ok(files)
    }

    fn tell_of_no_file(&self) {
        let text =
            "it got no row to learn its columns from, so it writes no file; with a `schema` it writes an empty one";
        self.settings.monitor.log(LogLevel::Warn, text);
    }

    /// `learned` has the columns, if only the rows could tell them.
    fn finish(&self, file: &OutFile, learned: Option<&Columns>) -> Result<()> {
        if let Some(encoder) = &file.encoder {
            return encoder.finish();
        }
        let Settings { encoding, schema, job, .. } = &self.settings;
        let encoder = (encoding.start)(learned.map_or(schema, |columns| &columns.schema), file.output.clone())?;
        let block_bytes = encoding.block_bytes.min(job.memory.work_bytes());
        let mut waiting = sync::lock(&file.waiting).take().into_iter().peekable();
        let mut block = Vec::new();
        let mut bytes = 0;
        while let Some(rows) = waiting.next() {
            let converted = match learned {
                Some(columns) => columns.convert(&rows.load()?)?,
                None => vec![rows.load()?],
            };
            bytes += converted.iter().map(Batch::bytes).sum::<usize>();
            block.extend(converted);
            if bytes >= block_bytes || waiting.peek().is_none() {
                encoder.write(&std::mem::take(&mut block))?;
                bytes = 0;
            }
        }
        encoder.finish()
    }

    /// Opens the hidden folder, and finishes the commit of that `number` if an earlier run left it undone.
    fn open_destination(&self, run: &Run, number: u64, commit: Commit, unfinished: &[String]) -> Result<()> {
        let Settings { names, path, monitor, job, .. } = &self.settings;
        let mut destination =
            Destination::open(names, run.checkpoints.as_ref(), monitor, job).map_err(|error| self.failure(error))?;
        let earlier = if run.is_continuous {
            published::list(names)
        } else {
            published::list_beside(names, commit.endings.iter().map(String::as_str))
        };
        let earlier = earlier.map_err(|error| self.failure(error))?;
        if names.is_table() && number == 0 {
            table::check_layout(names)?;
        }
        self.commits.store(destination.recover(commit, number, &earlier, unfinished)?, Relaxed);
        if run.is_continuous {
            destination.wait_out(Outage::new(path.clone(), monitor, job));
        } else if !run.is_finished {
            // What can be refused without knowing the windows should cost no work.
            Replacement::new(names, std::iter::empty()).check(names, &earlier)?;
        }
        self.destination.get_or_init(|| destination);
        Ok(())
    }
}

impl Sink for FileSink {
    fn signature(&self, run: &Run) -> StateSignature {
        let Settings { path, schema, names, is_windowed, .. } = &self.settings;
        let signature = StateSignature::of("path", format!("`{path}`")).and("suffix", format!("`{}`", names.suffix));
        let keys = text::quoted_list(&names.partition_by);
        let signature = if names.is_table() { signature.and("`partition_by`", keys) } else { signature };
        if run.is_continuous {
            signature
        } else {
            signature
                .and("row type", schema)
                .and("number of shards", names.shards)
                .and("`windowed_writes`", is_windowed)
        }
    }

    fn check(&self, run: &Run) -> Result<()> {
        if run.is_continuous && self.prints() && !self.prints_lines() {
            Err(Error::invalid("a stream can go to stdout only as lines whose fields are known")
                .help("use WriteToJson, or WriteToCsv with a `schema`"))
        } else {
            Ok(())
        }
    }

    fn check_shared(&self) -> Result<()> {
        Ok(())
    }

    fn on_cluster(self: Arc<Self>, cluster: &Cluster) -> Result<OnCluster> {
        Ok(self.shared_with(cluster))
    }

    fn claim(&self) -> Result<()> {
        let Settings { names, job, .. } = &self.settings;
        if self.prints() {
            return Ok(());
        }
        let lock = PathLock::for_stream(names, job).ok_or_else(|| {
            Error::invalid(format!("another stream is writing to {}", names.location.name()))
                .help("stop it first, or write to another path")
        })?;
        self.claim.get_or_init(|| lock);
        Ok(())
    }

    fn earlier_output(&self) -> Result<Option<EarlierOutput>> {
        let names = &self.settings.names;
        if self.prints() || names.allows_duplicates {
            return Ok(None);
        }
        let files = published::list(names).map_err(|error| names.unwritable(true, &error))?;
        let newest = files.into_iter().filter(|file| file.bytes > 0).max_by_key(|file| file.modified);
        Ok(newest.map(|file| EarlierOutput { name: names.name(&file.ending.text), time: file.modified }))
    }

    fn open(&self, run: &Run, saved: Records<'_>) -> Result<()> {
        let Settings { schema, is_windowed, .. } = &self.settings;
        self.run.get_or_init(|| run.clone());
        let mut saved = saved.peekable();
        let is_commit = |record: &Result<_>| record.as_ref().is_ok_and(|record: &Record| record.kind == "commit");
        let (commits, commit): (u64, Commit) =
            saved.next_if(is_commit).map(|record| record?.note()).transpose()?.unwrap_or_default();
        let mut unfinished = Vec::new();
        while let Some(record) =
            saved.next_if(|record| record.as_ref().is_ok_and(|record| record.kind == Unfinished::KIND))
        {
            unfinished.push(record?);
        }
        if !self.prints() {
            let endings =
                unfinished.iter().map(|record| Ok(record.note::<Unfinished>()?.ending)).collect::<Result<Vec<_>>>()?;
            self.open_destination(run, commits, commit, &endings)?;
        }
        for record in &unfinished {
            self.resume(record)?;
        }
        for record in saved {
            let record = record?;
            if record.kind == Observed::KIND {
                sync::lock(&self.observed).restore(record.note()?, schema);
                continue;
            }
            if self.piles.is_some() {
                self.write_partitioned(&record.rows()?)?;
                continue;
            }
            let (start, end, number) = record.note()?;
            self.write((Window { start, end }, number), vec![record.rows()?])?;
        }
        sync::lock(&self.settings.admission.names).extend(sync::lock(&self.observed).names());
        if *is_windowed || self.piles.is_some() || run.is_continuous || run.is_finished {
            Ok(())
        } else {
            self.file((Window::GLOBAL, 0)).map(drop)
        }
    }

    fn prepare(&self, is_last: bool) -> Result<()> {
        if is_last || (self.is_continuous() && !self.prints_lines()) {
            let endings = Vec::from_iter(self.finish_files()?.into_iter().map(|(_, ending)| ending));
            self.commits.fetch_add(u64::from(!endings.is_empty()), Relaxed);
            if let Some(destination) = self.destination.get() {
                let commit = destination.prepare(endings, BTreeMap::new(), !self.is_continuous())?;
                sync::lock(&self.prepared).extend(commit);
            }
        }
        if let Some(destination) = self.destination.get().filter(|_| !is_last && self.is_resumable()) {
            destination.sync_staged()?;
        }
        if self.prints() { stdout::check_delivery() } else { Ok(()) }
    }

    fn save(&self, saver: &mut Saver) -> Result<()> {
        let Settings { encoding, schema, .. } = &self.settings;
        if let Some(piles) = self.piles.as_ref().filter(|piles| !piles.is_empty()) {
            return piles.save_new(saver);
        }
        let files = sync::lock(&self.files);
        if files.is_empty() {
            saver.start_afresh();
            saver.note("commit", (self.commits.load(Relaxed), &*sync::lock(&self.prepared)))?;
            if self.is_continuous() && encoding.upfront.must_wait(schema) {
                saver.note(Observed::KIND, sync::lock(&self.observed).save(schema))?;
            }
        }
        if self.is_resumable() && !files.is_empty() {
            saver.start_afresh();
        }
        for (&(window, number), file) in files.iter() {
            if self.is_resumable() {
                self.save_unfinished((window, number), file, saver)?;
            } else {
                sync::lock(&file.waiting).save_new(saver, (window.start, window.end, number))?;
            }
        }
        Ok(())
    }

    fn commits_in_background(&self) -> bool {
        true
    }

    fn commit(&self) -> Result<()> {
        let commit = std::mem::take(&mut *sync::lock(&self.prepared));
        if let Some(destination) = self.destination.get() {
            self.commits.store(destination.publish(commit, self.commits.load(Relaxed))?, Relaxed);
        }
        Ok(())
    }
}
