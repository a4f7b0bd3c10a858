use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use crate::base::{Error, Result, sync, text};
use crate::io::files::Compression;

/// Where one file's bytes go. It keeps no file open, since a sink may have one for each of very many windows.
#[derive(Clone)]
pub struct Output {
    /// The file's final name.
    name: Arc<str>,
    target: Arc<Mutex<Target>>,
    compression: Compression,
}

pub enum Target {
    File(PathBuf),
    Stdout,
    Nowhere,
}

impl Output {
    pub fn new(name: String, target: Target, compression: Compression) -> Self {
        Self { name: name.into(), target: Arc::new(Mutex::new(target)), compression }
    }

    pub fn discarding(name: String) -> Self {
        Self::new(name, Target::Nowhere, Compression::None)
    }

    /// Adds a block that no other thread's bytes come into.
    pub fn append(&self, block: &[u8]) -> Result<()> {
        self.try_append(block).map_err(|error| self.failure(error))
    }

    fn try_append(&self, block: &[u8]) -> io::Result<()> {
        let block = self.compression.compress(block)?;
        match &*sync::lock(&self.target) {
            Target::File(path) => OpenOptions::new().append(true).create(true).open(path)?.write_all(&block),
            Target::Stdout => {
                let mut stdout = io::stdout().lock();
                // A reader that has seen enough, such as `head`, is no failure.
                stdout
                    .write_all(&block)
                    .and_then(|()| stdout.flush())
                    .or_else(|error| (error.kind() == io::ErrorKind::BrokenPipe).then_some(()).ok_or(error))
            }
            Target::Nowhere => Ok(()),
        }
    }

    /// An encoder's error may only wrap that of the disk.
    pub fn failure(&self, error: impl std::error::Error + 'static) -> Error {
        let mut chain = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        let cause =
            chain.find_map(|error| error.downcast_ref::<io::Error>()).map_or_else(|| error.to_string(), text::io_cause);
        Error::failed(format!("cannot write {}: {cause}", self.name))
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.try_append(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
