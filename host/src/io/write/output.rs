use std::fs::{File, OpenOptions};
use std::io::{self, Seek, Write};
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use rustix::fs::{Advice, fadvise};

use crate::base::{Error, Result, sync, text};
use crate::io::files::Compression;

const WRITEBACK_BYTES: u64 = 4 << 20;
const BUFFERED_BYTES: usize = 256 << 10;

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

    pub fn buffered(&self) -> Buffered {
        Buffered { output: self.clone(), pending: Vec::new() }
    }

    /// Adds a block that no other thread's bytes come into.
    pub fn append(&self, block: &[u8]) -> Result<()> {
        self.try_append(block).map_err(|error| self.failure(error))
    }

    fn try_append(&self, block: &[u8]) -> io::Result<()> {
        let block = self.compression.compress(block)?;
        let target = sync::lock(&self.target);
        match &*target {
            Target::File(path) => {
                let mut file = OpenOptions::new().append(true).create(true).open(path)?;
                let end = file.write_all(&block).and_then(|()| file.stream_position())?;
                drop(target);
                start_writeback(&file, end, block.len());
                Ok(())
            }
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

/// Asks the kernel to start on the disk with bytes just written, so that the commit does not wait for them all.
/// It keeps their pages, since those are dirty.
fn start_writeback(file: &File, end: u64, bytes: usize) {
    let (from, to) = ((end - bytes as u64) / WRITEBACK_BYTES, end / WRITEBACK_BYTES);
    if let Some(length) = NonZeroU64::new((to - from) * WRITEBACK_BYTES) {
        // It is only advice.
        let _ = fadvise(file, from * WRITEBACK_BYTES, Some(length), Advice::DontNeed);
    }
}

/// Gathers an encoder's small writes, since each opens the file. It holds no memory once it is flushed.
pub struct Buffered {
    output: Output,
    pending: Vec<u8>,
}

impl Write for Buffered {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.pending.extend_from_slice(bytes);
        if self.pending.len() >= BUFFERED_BYTES {
            self.output.try_append(&self.pending)?;
            self.pending.clear();
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.try_append(&std::mem::take(&mut self.pending))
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
