//! The files `data-NUMBER`. Each checkpoint writes one, which never changes, and is removed when no log uses it.
//!
//! A log is a list of extents of those files, and an extent holds whole records.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use cofferdam_data::base::{Error, Result, text};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::damaged;
use crate::state::{Log, Record, Saver};

const PREFIX: &str = "data-";
const EXTENT_BYTES: u64 = 8 << 20;
/// An extent below this size always joins the next, so that small changes leave no trail of files.
const SMALL_BYTES: u64 = 4 << 10;

pub fn path(folder: &Path, file: u64) -> PathBuf {
    folder.join(format!("{PREFIX}{file:08}"))
}

pub fn number(name: &str) -> Option<u64> {
    name.strip_prefix(PREFIX).filter(|digits| digits.len() >= 8)?.parse().ok()
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Extent {
    pub file: u64,
    offset: u64,
    pub length: u64,
    /// XXH3-64.
    checksum: u64,
}

impl Extent {
    pub fn read(&self, folder: &Path) -> Result<Vec<u8>> {
        let path = path(folder, self.file);
        let mut bytes = vec![0; self.length as usize];
        match File::open(&path).and_then(|file| file.read_exact_at(&mut bytes, self.offset)) {
            Ok(()) if xxh3_64(&bytes) == self.checksum => Ok(bytes),
            Ok(()) => Err(damaged(&path, &format!("its bytes from {} on fail their checksum", self.offset))),
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Err(damaged(&path, "it is cut short")),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Err(damaged(&path, "it is missing")),
            Err(error) => Err(Error::invalid(format!("cannot read {}: {}", path.display(), text::io_cause(&error)))),
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SavedLog {
    pub extents: Vec<Extent>,
    /// Its length when it last held just the whole state. None until this run has written it.
    #[serde(skip)]
    whole_bytes: Option<u64>,
}

impl SavedLog {
    pub fn bytes(&self) -> u64 {
        self.extents.iter().map(|extent| extent.length).sum()
    }

    /// What takes its next records.
    pub fn saver(&self) -> Saver {
        Saver::of_log(self.bytes(), self.whole_bytes)
    }

    pub fn records<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = Result<Record>> + 'a {
        let mut extents = self.extents.iter();
        let mut bytes = io::Cursor::new(Vec::new());
        let mut next = move || {
            while bytes.position() == bytes.get_ref().len() as u64 {
                let Some(extent) = extents.next() else { return Ok(None) };
                bytes = io::Cursor::new(extent.read(folder)?);
            }
            Record::read(&mut bytes).map(Some).map_err(|_| damaged(folder, "a record is malformed"))
        };
        std::iter::from_fn(move || next().transpose())
    }
}

/// The file that the coming checkpoint writes.
pub struct DataFile {
    folder: PathBuf,
    pub number: u64,
    file: File,
    length: AtomicU64,
}

impl DataFile {
    pub fn create(folder: &Path, number: u64) -> Result<Self> {
        let file =
            File::create(path(folder, number)).map_err(|error| Error::unwritable(&path(folder, number), &error))?;
        Ok(Self { folder: folder.to_owned(), number, file, length: AtomicU64::new(0) })
    }

    pub fn length(&self) -> u64 {
        self.length.load(Relaxed)
    }

    /// Adds the records of `saver` to `log`.
    pub fn save(&self, log: &mut SavedLog, saver: Saver) -> Result<()> {
        if saver.is_whole() {
            *log = SavedLog::default();
        }
        let mut writer = Writer { file: self, log, buffer: Vec::new() };
        saver.write_to(&mut writer)?;
        writer.flush()?;
        log.whole_bytes = Some(log.whole_bytes.unwrap_or(log.bytes()));
        Ok(())
    }

    pub fn write(&self, bytes: &[u8]) -> Result<Extent> {
        let offset = self.length.fetch_add(bytes.len() as u64, Relaxed);
        let length = bytes.len() as u64;
        self.file.write_all_at(bytes, offset).map_err(|error| self.failure(&error))?;
        Ok(Extent { file: self.number, offset, length, checksum: xxh3_64(bytes) })
    }

    pub fn sync(&self) -> Result<()> {
        self.file.sync_data().map_err(|error| self.failure(&error))
    }

    fn failure(&self, error: &io::Error) -> Error {
        Error::unwritable(&path(&self.folder, self.number), error)
    }
}

struct Writer<'a> {
    file: &'a DataFile,
    log: &'a mut SavedLog,
    buffer: Vec<u8>,
}

impl Writer<'_> {
    /// Earlier extents that are no larger join the new one, as the digits of a binary counter do. So they stay few.
    fn flush(&mut self) -> Result<()> {
        let mut bytes = std::mem::take(&mut self.buffer);
        while let length @ 1..EXTENT_BYTES = bytes.len() as u64
            && let Some(earlier) = self.log.extents.pop_if(|last| last.length <= length.max(SMALL_BYTES))
        {
            bytes = [earlier.read(&self.file.folder)?, bytes].concat();
        }
        if !bytes.is_empty() {
            self.log.extents.push(self.file.write(&bytes)?);
        }
        Ok(())
    }
}

impl Log for Writer<'_> {
    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.buffer.extend_from_slice(bytes);
        if self.buffer.len() as u64 >= EXTENT_BYTES { self.flush() } else { Ok(()) }
    }
}
