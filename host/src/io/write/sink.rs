//! A sink's files are written to a hidden folder. A commit moves them into place, and removes those of earlier runs.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use super::names::{Names, Shard};
use super::output::Target;
use super::settle::Observed;
use super::staging::Staging;
use super::{Encoder, Encoding, Output};
use crate::base::{Error, Result, sync};
use crate::io::files::{Compression, Location, Upload};
use crate::operator::Sink;
use crate::row::{Batch, Schema};
use crate::state::{MemoryBudget, Stored};
use crate::window::Window;

const MAX_FILES: usize = 100_000;

pub struct FileSink {
    names: Names,
    is_windowed: bool,
    compression: Compression,
    encoding: Encoding,
    schema: Schema,
    budget: Arc<MemoryBudget>,
    staging: OnceLock<Staging>,
    files: Mutex<BTreeMap<Shard, Arc<OutFile>>>,
    observed: Mutex<Observed>,
    uploads: Mutex<Vec<Upload>>,
}

struct OutFile {
    /// What follows the sink's path in its name.
    ending: String,
    output: Output,
    /// None while its rows wait for the schema to be settled.
    encoder: Option<Box<dyn Encoder>>,
    waiting: Mutex<Vec<Stored>>,
}

impl FileSink {
    pub fn new(
        names: Names,
        is_windowed: bool,
        compression: Compression,
        encoding: Encoding,
        schema: Schema,
        budget: Arc<MemoryBudget>,
    ) -> Self {
        let (staging, files, observed, uploads) = Default::default();
        Self { names, is_windowed, compression, encoding, schema, budget, staging, files, observed, uploads }
    }

    pub fn write(&self, shard: Shard, batches: Vec<Batch>) -> Result<()> {
        let file = self.file(shard)?;
        if let Some(encoder) = &file.encoder {
            return encoder.write(&batches);
        }
        batches.into_iter().try_for_each(|batch| {
            sync::lock(&self.observed).observe(&self.schema, &batch)?;
            self.budget.store(batch).map(|rows| sync::lock(&file.waiting).push(rows))
        })
    }

    /// A window has all its shards, even those that get no row.
    fn file(&self, shard @ (window, _): Shard) -> Result<Arc<OutFile>> {
        let mut files = sync::lock(&self.files);
        if !files.contains_key(&shard) {
            if files.len() + self.names.shards > MAX_FILES {
                return Err(Error::failed("the sink would write more than 100,000 files")
                    .help("use longer windows, or no `windowed_writes`"));
            }
            for shard in (0..self.names.shards).map(|number| (window, number)) {
                files.insert(shard, Arc::new(self.create(self.names.ending(shard))?));
            }
        }
        Ok(files[&shard].clone())
    }

    fn create(&self, ending: String) -> Result<OutFile> {
        let output = match self.staged(&ending) {
            Some(path) => Output::new(self.name(&ending), Target::File(path), self.compression),
            None => Output::new("stdout".into(), Target::Stdout, self.compression),
        };
        if matches!(self.names.location, Location::Local(..)) && Path::new(&self.name(&ending)).is_dir() {
            return Err(output.failure(io::Error::from(io::ErrorKind::IsADirectory)));
        }
        let is_settled = !self.encoding.settling.must_wait(&self.schema);
        let encoder = is_settled.then(|| (self.encoding.start)(&self.schema, output.clone())).transpose()?;
        Ok(OutFile { ending, output, encoder, waiting: Mutex::default() })
    }

    fn name(&self, ending: &str) -> String {
        format!("{}{ending}", self.names.location.name())
    }

    /// It has its final name already, so that one which is too long fails early.
    fn staged(&self, ending: &str) -> Option<PathBuf> {
        Some(self.staging.get()?.path().join(Path::new(&self.name(ending)).file_name()?))
    }

    fn folder(&self) -> PathBuf {
        Path::new(&self.name("-"))
            .parent()
            .filter(|folder| folder != &Path::new(""))
            .unwrap_or(Path::new("."))
            .to_owned()
    }

    fn failure(&self, error: io::Error) -> Error {
        Error::unwritable(Path::new(&self.name(&self.names.ending((Window::GLOBAL, 0)))), &error)
    }

    fn all_files(&self) -> Vec<Arc<OutFile>> {
        sync::lock(&self.files).values().cloned().collect()
    }

    fn finish(&self, file: &OutFile) -> Result<()> {
        if let Some(encoder) = &file.encoder {
            return encoder.finish();
        }
        let settled = sync::lock(&self.observed).settle(self.encoding.settling, &self.schema);
        let (encoder, mut block, mut bytes) =
            ((self.encoding.start)(&settled.schema, file.output.clone())?, Vec::new(), 0);
        let mut waiting = std::mem::take(&mut *sync::lock(&file.waiting)).into_iter().peekable();
        while let Some(rows) = waiting.next() {
            block.extend(settled.convert(&rows.load()?)?.into_iter().inspect(|batch| bytes += batch.bytes()));
            if bytes >= self.encoding.block_bytes.min(self.budget.work_bytes()) || waiting.peek().is_none() {
                encoder.write(&std::mem::take(&mut block))?;
                bytes = 0;
            }
        }
        encoder.finish()
    }

    fn publish(&self) -> io::Result<()> {
        let files = self.all_files();
        let written: HashSet<&str> = files.iter().map(|file| file.ending.as_str()).collect();
        let is_stale = |name: Option<&str>| {
            name.and_then(|name| self.names.own_ending(name)).is_some_and(|ending| !written.contains(ending))
        };
        match &self.names.location {
            Location::Standard => Ok(()),
            Location::Object(bucket, key) => {
                std::mem::take(&mut *sync::lock(&self.uploads)).into_iter().try_for_each(Upload::complete)?;
                let mut objects = bucket.list(key.rsplit_once('/').unwrap_or_default().0, false)?;
                objects.retain(|object| is_stale(object.location.filename()));
                if objects.is_empty() { Ok(()) } else { bucket.delete(objects) }
            }
            Location::Local(..) => {
                files.iter().try_for_each(|file| {
                    self.staged(&file.ending).map_or(Ok(()), |staged| fs::rename(staged, self.name(&file.ending)))
                })?;
                for entry in fs::read_dir(self.folder())? {
                    let entry = entry?;
                    if is_stale(entry.file_name().to_str()) && !entry.file_type()?.is_dir() {
                        fs::remove_file(entry.path())?;
                    }
                }
                File::open(self.folder())?.sync_all()
            }
        }
    }
}

impl Sink for FileSink {
    fn open(&self) -> Result<()> {
        let staging = match &self.names.location {
            Location::Standard => None,
            Location::Local(..) => Some(Staging::new(&self.folder()).map_err(|error| self.failure(error))?),
            Location::Object(bucket, key) => {
                bucket.list(key.rsplit_once('/').unwrap_or_default().0, false).map_err(|error| self.failure(error))?;
                Some(Staging::new(self.budget.disk.folder()).map_err(|error| self.budget.disk.failure(&error))?)
            }
        };
        staging.into_iter().for_each(|staging| _ = self.staging.set(staging));
        if self.is_windowed { Ok(()) } else { self.file((Window::GLOBAL, 0)).map(drop) }
    }

    fn prepare(&self) -> Result<()> {
        for file in self.all_files() {
            self.finish(&file)?;
            if let (Location::Object(bucket, key), Some(staged)) = (&self.names.location, self.staged(&file.ending)) {
                let upload =
                    File::open(staged).and_then(|staged| bucket.upload(&format!("{key}{}", file.ending), staged));
                sync::lock(&self.uploads).push(upload.map_err(|error| file.output.failure(error))?);
            }
        }
        let staging = self.staging.get().filter(|_| matches!(self.names.location, Location::Local(..)));
        staging.map_or(Ok(()), Staging::sync).map_err(|error| self.failure(error))
    }

    fn commit(&self) -> Result<()> {
        self.publish().map_err(|error| self.failure(error))
    }
}
