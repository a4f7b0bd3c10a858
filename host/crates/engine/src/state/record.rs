//! What a step writes to a checkpoint, and reads back.
//!
//! Each thread's copy of a step has a *log* of records. A checkpoint adds what has changed, and a restart plays all the
//! logs of the step, each in order, to every new copy.
//!
//! A record is the length of its head in 32 bits, that of its body in 64, the head, and the body if it has one. Numbers are
//! little-endian. The head is JSON: `[kind, note]`.

use std::io::Read;

use arrow_buffer::{Buffer, MutableBuffer};
use cofferdam_data::base::{Error, Result};
use cofferdam_data::row::Batch;
use cofferdam_data::row::key::KeyGroup;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Stored, encoding};
use crate::context::Division;

/// A log is written anew when its changes have outgrown both this and what it started with.
const LEAST_CHANGES: u64 = 64 << 10;

pub trait Log {
    /// Takes whole records.
    fn append(&mut self, bytes: &[u8]) -> Result<()>;

    /// Hears that the next records are of just one key group, or that they no longer are. A cluster keeps them by that.
    fn enter(&mut self, _key_group: Option<KeyGroup>) -> Result<()> {
        Ok(())
    }
}

impl Log for Vec<u8> {
    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.extend_from_slice(bytes);
        Ok(())
    }
}

type Deferred = Box<dyn FnOnce(&mut RecordWriter<'_>) -> Result<()> + Send>;

/// Takes a step's records while the job is paused. It only keeps hold of their rows, and writes them once the job goes on.
pub struct Saver {
    /// Whether the step has rows in quarantine.
    pub holds_rows: bool,
    is_whole: bool,
    records: Vec<Deferred>,
}

impl Saver {
    /// `is_whole` says that the records will replace the log.
    pub fn new(is_whole: bool) -> Self {
        Self { holds_rows: false, is_whole, records: Vec::new() }
    }

    /// For a log of so many `bytes`, of which it had `whole_bytes` when this run last wrote all the state to it.
    pub fn of_log(bytes: u64, whole_bytes: Option<u64>) -> Self {
        Self::new(whole_bytes.is_none_or(|whole| bytes > whole + whole.max(LEAST_CHANGES)))
    }

    /// Whether all the state is wanted, and not just what has changed. That is so the first time in each run.
    pub fn is_whole(&self) -> bool {
        self.is_whole
    }

    /// Drops the earlier records, so that all the state must follow.
    pub fn start_afresh(&mut self) {
        *self = Self::new(true);
    }

    /// As [`Log::enter`].
    pub fn enter(&mut self, key_group: Option<KeyGroup>) {
        self.later(move |log| log.enter(key_group));
    }

    pub fn note(&mut self, kind: &str, note: impl Serialize) -> Result<()> {
        let head = head_of(kind, note)?;
        self.later(move |log| log.write(&head, |_| Ok(())));
        Ok(())
    }

    pub fn rows(&mut self, kind: &str, note: impl Serialize, rows: &Batch) -> Result<()> {
        self.stored(kind, note, &Stored::of_owner(rows.clone()))
    }

    pub fn stored(&mut self, kind: &str, note: impl Serialize, rows: &Stored) -> Result<()> {
        let head = head_of(kind, note)?;
        let rows = rows.clone();
        self.later(move |log| log.write(&head, |out| encoding::encode(&rows.load()?, out)));
        Ok(())
    }

    /// Adds the records that `write` will make. It runs on another thread, and must own all that it needs.
    pub fn later(&mut self, write: impl FnOnce(&mut RecordWriter<'_>) -> Result<()> + Send + 'static) {
        self.records.push(Box::new(write));
    }

    pub fn write_to(self, log: &mut dyn Log) -> Result<()> {
        let mut writer = RecordWriter(log);
        for write in self.records {
            write(&mut writer)?;
        }
        Ok(())
    }
}

fn head_of(kind: &str, note: impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(&(kind, note)).map_err(Error::internal)
}

pub struct RecordWriter<'a>(&'a mut dyn Log);

impl RecordWriter<'_> {
    /// As [`Log::enter`].
    pub fn enter(&mut self, key_group: Option<KeyGroup>) -> Result<()> {
        self.0.enter(key_group)
    }

    pub fn rows(&mut self, kind: &str, note: impl Serialize, rows: &Batch) -> Result<()> {
        self.write(&head_of(kind, note)?, |out| encoding::encode(rows, out))
    }

    pub fn bytes(&mut self, kind: &str, note: impl Serialize, body: &[u8]) -> Result<()> {
        self.write(&head_of(kind, note)?, |out| {
            out.extend_from_slice(body);
            Ok(())
        })
    }

    fn write(&mut self, head: &[u8], body: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<()> {
        let mut bytes = [&(head.len() as u32).to_le_bytes()[..], &[0; 8], head].concat();
        let start = bytes.len();
        body(&mut bytes)?;
        let length = (bytes.len() - start) as u64;
        bytes[4..12].copy_from_slice(&length.to_le_bytes());
        self.0.append(&bytes)
    }
}

pub struct Record {
    pub kind: String,
    note: serde_json::Value,
    rows: Buffer,
}

pub type Records<'a> = &'a mut dyn Iterator<Item = Result<Record>>;

impl Record {
    pub fn read(log: &mut impl Read) -> std::io::Result<Self> {
        let mut head_length = [0; 4];
        let mut rows_length = [0; 8];
        log.read_exact(&mut head_length)?;
        log.read_exact(&mut rows_length)?;
        let mut head = vec![0; u32::from_le_bytes(head_length) as usize];
        let mut rows = MutableBuffer::from_len_zeroed(u64::from_le_bytes(rows_length) as usize);
        log.read_exact(&mut head)?;
        log.read_exact(&mut rows)?;
        let (kind, note) = serde_json::from_slice(&head)?;
        Ok(Self { kind, note, rows: rows.into() })
    }

    pub fn note<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(&self.note).map_err(|error| self.unknown().note("cause", error.to_string()))
    }

    pub fn rows(&self) -> Result<Batch> {
        encoding::decode(&self.rows)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.rows
    }

    pub fn unknown(&self) -> Error {
        Error::invalid(format!("the checkpoint has a `{}` record that this release cannot use here", self.kind))
    }
}

/// The part of a step's saved state that one of its copies takes.
#[derive(Clone, Copy)]
pub struct Share {
    pub copy: usize,
    pub copies: usize,
    /// The position of the record at hand.
    pub record: usize,
    /// On a cluster, which of the processes that run the step has the copies.
    pub division: Division,
}

impl Share {
    pub fn of(copy: usize, copies: usize) -> Self {
        Self { copy, copies, record: 0, division: Division::WHOLE }
    }

    pub fn owns(self, key_group: KeyGroup) -> bool {
        self.division.owns(key_group) && key_group.index() % self.copies == self.copy
    }

    /// For state that any copy may hold: whether this one takes an item of the record.
    pub fn takes(self, item: usize) -> bool {
        (self.record + item) % (self.division.count * self.copies) == self.division.index * self.copies + self.copy
    }
}
