//! The file `checkpoint`, which says what the last checkpoint holds. Replacing it is what takes a checkpoint.
//!
//! Its first line is `cofferdam checkpoint VERSION CHECKSUM`, and the rest is JSON, of which that is the XXH3-64 in hex.

use cofferdam_data::window::NO_TIME;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::data::SavedLog;
use crate::operator::{SourceEstimates, StateSignature};
use crate::tenancy::Counts;

const TITLE: &str = "cofferdam checkpoint ";
/// What the file starts with in the folder of a dataflow, whose scheduler keeps the checkpoints.
pub const FOLDER_TITLE: &str = "cofferdam runs on a cluster 1\n";
/// Formats 1 and 2 lack the fields that have defaults. Their records differ, and each part still restores the old kinds.
const VERSION: u32 = 3;

#[derive(Default, Serialize, Deserialize)]
pub struct Manifest {
    /// Whether it was read from a file of format 1.
    #[serde(skip)]
    pub may_spell_secrets: bool,
    pub job_id: String,
    /// Counts the checkpoints of all runs. It names the data file.
    pub number: u64,
    pub is_continuous: bool,
    /// Whether inferred types come from all records, and not from a sample.
    pub is_surveyed: bool,
    pub is_draining: bool,
    pub is_finished: bool,
    /// Whether no sink has output waiting.
    pub is_committed: bool,
    /// None until the job has begun.
    pub parts: Option<Vec<Part>>,
    /// For a hosted job, what all its runs have counted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub counts: Option<Counts>,
    /// The transforms that no row has passed yet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unproven: Vec<String>,
    /// What the job's joins were planned by. Where there are none, each Join is a grouping.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub estimates: Option<SourceEstimates>,
}

/// A source, a sink, or a step that keeps state.
#[derive(Clone, Serialize, Deserialize)]
pub struct Part {
    pub transform: String,
    /// Tells the parts of a transform apart.
    pub role: String,
    #[serde(flatten)]
    pub signature: StateSignature,
    /// That of its output.
    pub watermark: i64,
    /// That of its inputs. It does not go back in a later run, even if that has a new source.
    #[serde(default = "no_time")]
    pub input_watermark: i64,
    /// Windows that end by this time expired before the lateness was raised.
    #[serde(default = "no_time")]
    pub expired_until: i64,
    /// Whether it has rows in quarantine.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub holds_rows: bool,
    /// The signature under which an earlier run saved the state that it goes on from, if it does.
    #[serde(skip)]
    pub saved_signature: Option<StateSignature>,
    /// One for each copy of the step.
    pub logs: Vec<SavedLog>,
}

fn no_time() -> i64 {
    NO_TIME
}

impl Part {
    pub fn new(transform: &str, signature: StateSignature) -> Self {
        Self {
            transform: transform.into(),
            role: String::new(),
            signature,
            watermark: NO_TIME,
            input_watermark: NO_TIME,
            expired_until: NO_TIME,
            holds_rows: false,
            saved_signature: None,
            logs: Vec::new(),
        }
    }

    pub fn is(&self, other: &Part) -> bool {
        (&self.transform, &self.role) == (&other.transform, &other.role)
    }
}

pub enum Damage {
    Corrupt(&'static str),
    Newer(u32),
    OfCluster,
}

impl Manifest {
    pub fn logs(&self) -> impl Iterator<Item = &SavedLog> {
        self.parts.iter().flatten().flat_map(|part| &part.logs)
    }

    pub fn to_bytes(&self) -> serde_json::Result<Vec<u8>> {
        let body = serde_json::to_string(self)? + "\n";
        Ok(format!("{TITLE}{VERSION} {:016x}\n{body}", xxh3_64(body.as_bytes())).into_bytes())
    }

    pub fn parse(bytes: &[u8]) -> Result<Self, Damage> {
        if bytes.starts_with(FOLDER_TITLE.as_bytes()) {
            return Err(Damage::OfCluster);
        }
        let split = || {
            let (head, body) = bytes.split_at(memchr::memchr(b'\n', bytes)? + 1);
            let (version, checksum) = str::from_utf8(head).ok()?.strip_prefix(TITLE)?.trim_end().split_once(' ')?;
            Some((version.parse::<u32>().ok()?, checksum, body))
        };
        match split() {
            Some((version, ..)) if version > VERSION => Err(Damage::Newer(version)),
            Some((version @ 1.., checksum, body)) if checksum == format!("{:016x}", xxh3_64(body)) => {
                let mut manifest: Self =
                    serde_json::from_slice(body).map_err(|_| Damage::Corrupt("it does not hold a checkpoint"))?;
                if version < 3 {
                    for part in manifest.parts.iter_mut().flatten() {
                        part.signature.upgrade();
                        part.input_watermark = part.watermark;
                    }
                }
                Ok(Self { may_spell_secrets: version == 1, ..manifest })
            }
            Some(_) => Err(Damage::Corrupt("it fails its checksum")),
            None => Err(Damage::Corrupt("it does not start as a checkpoint does")),
        }
    }
}
