//! A subtask's state as a scheduler keeps it: named *entries*, each of which is some whole records of one log.
//!
//! An entry belongs to a key group, and then goes to whichever subtask owns that after a restart, or else it is *shared*, and
//! goes to all. Each subtask also writes one shared [`Head`], which says what its logs are.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Cursor;
use std::os::unix::fs::FileExt;

use cofferdam_data::base::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::context::Division;
use crate::engine::bind_widest::Bound;
use crate::engine::checkpoint::Part;
use crate::engine::cluster::metrics::Counts;
use crate::engine::cluster::protocol::{Frame, Kind, Link};
use crate::state::Record;

/// The address of a shared entry. That of any other is its key group.
pub const SHARED: u32 = 255;
pub const HEAD: &str = "head";
/// Of heads and of entries' names. The records are those of a checkpoint folder.
pub const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Head {
    pub version: u32,
    pub division: Division,
    /// Those of the whole stage. An entry names one by its position here.
    pub parts: Vec<Part>,
    /// The id of each sink's writer, by the position of its part.
    pub writers: BTreeMap<usize, String>,
    /// The submission that it is from. Counts go on only within one.
    pub job_id: String,
    pub counts: Counts,
    pub barriers: u64,
    pub tick: u64,
    pub is_draining: bool,
    /// The transforms that no row has passed yet.
    pub unproven: Vec<String>,
}

/// Entries are played in the order of their names.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct EntryName(pub LogName, pub u64);

/// The position of a part, the number of the subtask that wrote the log, and the copy of the step in that.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LogName(pub usize, pub usize, pub usize);

/// What a subtask has been given to start from. The records wait in a file, since they may not fit in memory.
#[derive(Default)]
pub struct Snapshot {
    /// Empty for a job that starts from nothing.
    pub heads: Vec<Head>,
    entries: BTreeMap<EntryName, Extent>,
    file: Option<File>,
}

struct Extent {
    address: u32,
    offset: u64,
    length: usize,
}

impl Snapshot {
    /// Takes the entries that come before the subtask is told to start.
    pub fn receive(bound: &Bound, link: &dyn Link) -> Result<Self> {
        let disk = &bound.context.memory.disk;
        let mut snapshot = Self::default();
        let mut offset = 0;
        while let Some(frame) = next_entry(link)? {
            let (name, bytes) = split_entry(&frame);
            if name == HEAD.as_bytes() {
                snapshot.heads.push(Head::parse(bytes)?);
                continue;
            }
            let file = match &snapshot.file {
                Some(file) => file,
                None => snapshot.file.insert(disk.scratch()?),
            };
            file.write_all_at(bytes, offset).map_err(|error| disk.failure(&error))?;
            let name = serde_json::from_slice(name).map_err(damaged)?;
            snapshot.entries.insert(name, Extent { address: frame.address, offset, length: bytes.len() });
            offset += bytes.len() as u64;
        }
        snapshot.heads.sort_by_key(|head| head.division.index);
        Ok(snapshot)
    }

    /// The parts as they stood over all subtasks.
    pub fn parts(&self) -> Vec<Part> {
        let mut parts = self.heads.first().map(|head| head.parts.clone()).unwrap_or_default();
        for head in &self.heads {
            for (part, own) in parts.iter_mut().zip(&head.parts) {
                part.watermark = part.watermark.min(own.watermark);
                part.input_watermark = part.input_watermark.min(own.input_watermark);
                part.holds_rows |= own.holds_rows;
            }
        }
        parts
    }

    /// The entries that belong to a key group, with its address.
    pub fn keyed_entries(&self) -> Vec<(u32, EntryName)> {
        let keyed = self.entries.iter().filter(|(_, extent)| extent.address != SHARED);
        keyed.map(|(name, extent)| (extent.address, *name)).collect()
    }

    /// A part's shared records, which are the same in all subtasks, and then those of this one's key groups.
    pub fn records(&self, part: Option<usize>) -> impl Iterator<Item = Result<Record>> + '_ {
        let entries = move |is_shared: bool| {
            self.entries
                .iter()
                .filter(move |(name, extent)| Some(name.0.0) == part && (extent.address == SHARED) == is_shared)
        };
        entries(true).chain(entries(false)).flat_map(|(_, extent)| self.read(extent))
    }

    /// The records of a part that one subtask wrote.
    pub fn records_of(&self, part: usize, subtask: usize) -> impl Iterator<Item = Result<Record>> + '_ {
        let own = self.entries.iter().filter(move |(name, _)| (name.0.0, name.0.1) == (part, subtask));
        own.flat_map(|(_, extent)| self.read(extent))
    }

    fn read(&self, extent: &Extent) -> Vec<Result<Record>> {
        let mut bytes = vec![0; extent.length];
        match self.file.as_ref().map(|file| file.read_exact_at(&mut bytes, extent.offset)) {
            Some(Err(error)) => vec![Err(Error::internal(error))],
            _ => records_in(&bytes).collect(),
        }
    }
}

/// Takes a subtask's entries, only to tell whether that submission of the job has saved them.
pub fn is_from(job_id: &str, link: &dyn Link) -> Result<bool> {
    let mut is_own = false;
    while let Some(frame) = next_entry(link)? {
        let (name, bytes) = split_entry(&frame);
        is_own |= name == HEAD.as_bytes() && Head::parse(bytes)?.job_id == job_id;
    }
    Ok(is_own)
}

/// None once the subtask is told to start.
fn next_entry(link: &dyn Link) -> Result<Option<Frame>> {
    let frame = link.next()?;
    match frame.kind {
        Kind::Put => Ok(Some(frame)),
        Kind::Start => Ok(None),
        _ => Err(frame.out_of_turn()),
    }
}

/// Its name and its bytes.
fn split_entry(frame: &Frame) -> (&[u8], &[u8]) {
    let (name, bytes) = frame.body.split_at(memchr::memchr(b'\n', &frame.body).map_or(0, |end| end + 1));
    (name.trim_ascii_end(), bytes)
}

pub fn records_in(bytes: &[u8]) -> impl Iterator<Item = Result<Record>> + '_ {
    let mut cursor = Cursor::new(bytes);
    std::iter::from_fn(move || {
        (cursor.position() < bytes.len() as u64).then(|| Record::read(&mut cursor).map_err(damaged))
    })
}

impl Head {
    fn parse(bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        match serde_json::from_slice(bytes).map_err(damaged)? {
            Versioned { version: VERSION } => serde_json::from_slice(bytes).map_err(damaged),
            _ => Err(Error::failed("the job's state is from a later release").help("upgrade Cofferdam")),
        }
    }
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::failed(format!("the job's state is damaged: {cause}"))
}
