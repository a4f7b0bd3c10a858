//! An output file that appears, whole, only when the job succeeds.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use tempfile::NamedTempFile;

use super::paths;
use crate::base::{Error, Result, sync};
use crate::graph::Settings;
use crate::operator::{Collection, Sink};
use crate::row::Batch;
use crate::transforms::{Binder, Outputs};

pub const SHARD_SUFFIX: &str = "-00000-of-00001";

/// All threads append whole batches to one hidden file beside the target, which a commit renames.
pub struct FileSink {
    target: PathBuf,
    header: Vec<u8>,
    file: Mutex<Option<NamedTempFile>>,
}

impl FileSink {
    pub fn new(binder: &mut Binder<'_>, settings: Settings<'_>, header: Vec<u8>) -> Result<Self> {
        let node = settings.require("path")?;
        let path = paths::local(binder, node)?;
        if path.is_empty() || path.ends_with('/') {
            return Err(node.expected("a path that ends in a file's name"));
        }
        let target = binder.environment.folder.join(format!("{path}{SHARD_SUFFIX}"));
        let absolute = paths::resolved(&target);
        if binder.environment.written.contains(&absolute) {
            return Err(node.error(format!("another transform already writes {}", target.display())));
        }
        binder.environment.used_files.push(target.clone());
        binder.environment.written.push(absolute);
        Ok(Self { target, header, file: Mutex::new(None) })
    }

    /// Adds the step that writes what `encode` makes of each batch. The rows pass on.
    pub fn add_step(
        self,
        binder: &mut Binder<'_>,
        input: &Collection,
        encode: impl Fn(&Batch, &mut Vec<u8>) -> Result<()> + Send + Sync + 'static,
    ) -> Outputs {
        let sink = Arc::new(self);
        binder.sink(sink.clone());
        let written = binder.stateless("", input, input.schema.clone(), move |batch, out| {
            let mut bytes = Vec::with_capacity(2 * batch.bytes());
            encode(&batch, &mut bytes)?;
            sink.write(&bytes).map_err(|error| sink.failure(error))?;
            out.emit(batch)
        });
        written.into()
    }

    pub fn write(&self, bytes: &[u8]) -> io::Result<()> {
        sync::lock(&self.file).as_ref().ok_or(io::ErrorKind::NotConnected)?.as_file().write_all(bytes)
    }

    pub fn failure(&self, error: io::Error) -> Error {
        Error::unwritable(&self.target, &error)
    }

    pub fn folder(&self) -> &Path {
        self.target.parent().filter(|folder| folder != &Path::new("")).unwrap_or(Path::new("."))
    }

    fn create(&self) -> io::Result<NamedTempFile> {
        if self.target.is_dir() {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        fs::create_dir_all(self.folder()).map_err(|error| match error.kind() {
            io::ErrorKind::AlreadyExists => io::ErrorKind::NotADirectory.into(),
            _ => error,
        })?;
        let mut file = tempfile::Builder::new();
        file.prefix(".cofferdam-").suffix(".tmp").permissions(Permissions::from_mode(0o666)).tempfile_in(self.folder())
    }
}

impl Sink for FileSink {
    fn open(&self) -> Result<()> {
        let created = self.create().map(|file| *sync::lock(&self.file) = Some(file));
        created.and_then(|()| self.write(&self.header)).map_err(|error| self.failure(error))
    }

    fn prepare(&self) -> Result<()> {
        sync::lock(&self.file)
            .iter()
            .try_for_each(|file| file.as_file().sync_data())
            .map_err(|error| self.failure(error))
    }

    fn commit(&self) -> Result<()> {
        let file = sync::lock(&self.file).take();
        file.into_iter()
            .try_for_each(|file| file.persist(&self.target).map(drop))
            .map_err(|failed| self.failure(failed.error))
    }
}
