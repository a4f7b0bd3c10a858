//! One file that a reader has found, on a disk or in a bucket.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::SystemTime;

use cofferdam_data::base::{Error, Result, text};
use cofferdam_engine::state::MemoryBudget;
use object_store::ObjectMeta;
use rustix::io::Errno;

use super::partitions::Partitions;
use super::{Bucket, Compression, Stamp};

pub type Reader = Box<dyn Read + Send>;

/// The first `count` bytes, or all if there are fewer, and a reader that still starts with them.
pub fn peek(mut reader: Reader, count: usize) -> io::Result<(Vec<u8>, Reader)> {
    let mut start = Vec::new();
    reader.by_ref().take(count as u64).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(reader))))
}

/// A file that can be read any number of times.
#[derive(Clone)]
pub struct InputFile {
    pub name: String,
    pub bytes: u64,
    pub modified: Option<SystemTime>,
    pub stamp: Stamp,
    pub place: Place,
    pub partitions: Partitions,
    /// Keeps a copy of a pipe, or a [pinned](Self::pin) file, within reach of `place`. Such a file ends after `bytes`.
    handle: Option<Arc<File>>,
}

#[derive(Clone)]
pub enum Place {
    Local(PathBuf),
    Object(Bucket, ObjectMeta),
}

impl InputFile {
    pub fn local(path: &Path, metadata: &std::fs::Metadata) -> Self {
        let name =
            path.to_str().map_or_else(|| path.as_os_str().as_encoded_bytes().escape_ascii().to_string(), str::to_owned);
        let place = Place::Local(path.to_owned());
        Self {
            name,
            bytes: metadata.len(),
            modified: metadata.modified().ok(),
            stamp: Stamp::of_local(metadata),
            place,
            partitions: Partitions::new(),
            handle: None,
        }
    }

    pub fn object(bucket: &Bucket, object: ObjectMeta) -> Self {
        let name = bucket.url(object.location.as_ref());
        let modified = Some(object.last_modified.into());
        Self {
            name,
            bytes: object.size,
            modified,
            stamp: Stamp::of_object(&object),
            place: Place::Object(bucket.clone(), object),
            partitions: Partitions::new(),
            handle: None,
        }
    }

    /// Only its name is of use.
    pub fn stdin() -> Self {
        Self {
            name: "stdin".into(),
            bytes: 0,
            modified: None,
            stamp: Stamp::default(),
            place: Place::Local("/dev/null".into()),
            partitions: Partitions::new(),
            handle: None,
        }
    }

    /// Copies a pipe to a temporary file.
    pub fn spool(name: &str, mut pipe: impl Read, budget: &MemoryBudget) -> Result<Self> {
        let mut file = budget.disk.scratch()?;
        let bytes = io::copy(&mut pipe, &mut file).map_err(|error| {
            Error::invalid(format!("cannot copy {name} to a temporary file: {}", text::io_cause(&error)))
        })?;
        Ok(Self {
            name: name.to_owned(),
            bytes,
            modified: None,
            stamp: Stamp::default(),
            place: Place::Local(path_of(&file)),
            partitions: Partitions::new(),
            handle: Some(Arc::new(file)),
        })
    }

    /// The file that has this name now. It stays the same file, and ends where it does now, even if it is renamed,
    /// replaced or appended to. An object is read by its ETag, and needs no pin.
    pub fn pin(&self) -> Result<Self> {
        let Place::Local(path) = &self.place else { return Ok(self.clone()) };
        let handle = File::open(path).map_err(|error| self.failure(&error))?;
        let metadata = handle.metadata().map_err(|error| self.failure(&error))?;
        let mut pinned = Self { partitions: self.partitions.clone(), ..Self::local(path, &metadata) };
        // Without /proc, the file is found by its name each time.
        if File::open(path_of(&handle)).is_ok() {
            pinned.place = Place::Local(path_of(&handle));
        }
        pinned.handle = Some(Arc::new(handle));
        Ok(pinned)
    }

    /// The first `bytes` of a pinned file or an object.
    pub fn cut(&self, bytes: u64) -> Self {
        let mut start = Self { bytes, ..self.clone() };
        if let Place::Object(_, object) = &mut start.place {
            object.size = bytes;
        }
        start
    }

    /// The stamp that the file has by now, or none if it is gone.
    pub fn current_stamp(&self) -> io::Result<Option<Stamp>> {
        let metadata = match (&self.place, &self.handle) {
            (Place::Object(bucket, object), _) => {
                let object = bucket.patiently(|| bucket.head(object.location.as_ref()))?;
                return Ok(object.as_ref().map(Stamp::of_object));
            }
            (Place::Local(_), Some(handle)) => handle.metadata(),
            (Place::Local(path), None) => std::fs::metadata(path),
        };
        match metadata {
            Ok(metadata) => Ok(Some(Stamp::of_local(&metadata))),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Its content, decompressed. The bytes that are read from the file itself are added to `progress`.
    pub fn open(&self, progress: Arc<AtomicU64>) -> Result<Reader> {
        let end = if self.handle.is_some() { self.bytes } else { u64::MAX };
        Compression::decompress(self.open_raw(0..end, progress)?).map_err(|error| self.failure(&error))
    }

    /// Some of its bytes, as they are stored.
    pub fn open_raw(&self, range: Range<u64>, progress: Arc<AtomicU64>) -> Result<Reader> {
        let raw: Reader = match &self.place {
            Place::Local(path) => {
                let file = File::open(path).and_then(|mut file| file.seek(SeekFrom::Start(range.start)).map(|_| file));
                Box::new(file.map_err(|error| self.failure(&error))?.take(range.end - range.start))
            }
            Place::Object(bucket, object) => Box::new(bucket.open(object, range)),
        };
        Ok(Box::new(Counted(raw, progress)))
    }

    /// For a format that does not say how many rows a file has.
    pub fn guessed_rows(&self) -> f64 {
        const ROW_BYTES: f64 = 80.0;
        self.bytes as f64 / ROW_BYTES
    }

    pub fn is_compressed(&self) -> Result<bool> {
        let (start, _) = peek(self.open_raw(0..4, Arc::default())?, 4).map_err(|error| self.failure(&error))?;
        Ok(Compression::of_start(&start) != Compression::None)
    }

    pub fn failure(&self, cause: &io::Error) -> Error {
        match cause.kind() {
            io::ErrorKind::UnexpectedEof => self.fault("it ends too soon, as a download that was cut short does"),
            // The machine's fault, and not the file's.
            _ if Errno::from_io_error(cause)
                .is_some_and(|errno| [Errno::IO, Errno::MFILE, Errno::NFILE, Errno::NOMEM].contains(&errno)) =>
            {
                self.fault(text::io_cause(cause)).after_start()
            }
            _ => self.fault(text::io_cause(cause)),
        }
    }

    pub fn fault(&self, cause: impl Display) -> Error {
        Error::invalid(format!("cannot read {}: {cause}", self.name))
    }
}

/// A path to an open file, which works even if the file has no name.
fn path_of(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

struct Counted(Reader, Arc<AtomicU64>);

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&bytes| _ = self.1.fetch_add(bytes as u64, Relaxed))
    }
}
