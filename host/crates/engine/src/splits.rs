//! How a source is shared among a cluster's tasks.
//!
//! A source is a row of *parts*, such as files. The coordinator cuts those into *splits*, and each task confines its own
//! copy of the source to some of them.

use std::sync::Mutex;

use cofferdam_data::base::{Result, sync};
use serde::{Deserialize, Serialize};

use crate::context::Division;

/// For each partition of a stream, the latest time in it, and for how long it has been quiet.
pub type Fronts = Vec<(i64, i64)>;

/// The subtasks that share a stream, as one of them sees them. They tell each other how far their partitions have come, so
/// each has the watermark that a single reader would have, a moment later.
pub struct Readers {
    pub division: Division,
    own: Mutex<Option<Fronts>>,
    others: Mutex<Option<Fronts>>,
}

impl Readers {
    pub(crate) fn new(division: Division) -> Self {
        Self { division, own: Mutex::default(), others: Mutex::default() }
    }

    /// Takes this reader's fronts. Returns those of all readers, once each has been heard.
    pub fn exchange(&self, own: Fronts) -> Option<Fronts> {
        let all = sync::lock(&self.others).as_ref().map(|others| [&own[..], others].concat());
        *sync::lock(&self.own) = Some(own);
        all
    }

    pub(crate) fn own(&self) -> Option<Fronts> {
        sync::lock(&self.own).clone()
    }

    pub(crate) fn hear(&self, others: Fronts) {
        *sync::lock(&self.others) = Some(others);
    }
}

/// A source as a cluster sees it. By default it is one part, for one task.
pub trait SplittableSource {
    fn parts(&self) -> Result<Parts> {
        Ok(Parts { identity: String::new(), sizes: vec![None], can_be_cut: false })
    }

    /// Reads through a part, to cut it into splits of about `bytes`.
    fn cut(&self, part: usize, _bytes: u64) -> Result<Vec<Split>> {
        Ok(vec![Split { part, extent: None }])
    }

    /// Makes it read nothing but `splits`. It fails if its parts are not those of `identity`.
    fn confine(&self, _identity: &str, _splits: &[Split]) -> Result<()> {
        Ok(())
    }

    /// Whether a record that it has not seen may yet widen its types.
    fn is_inferring(&self) -> bool {
        false
    }

    /// Reads all that it is confined to, and returns the records that widened its types.
    fn full_scan(&self) -> Result<Vec<WideningRecord>> {
        Ok(Vec::new())
    }

    /// Widens its types as the record did. They hold from the next binding on.
    fn learn(&self, _record: &WideningRecord) {}
}

pub struct Parts {
    /// Tells this input from another.
    pub identity: String,
    /// In bytes, where that is known.
    pub sizes: Vec<Option<u64>>,
    pub can_be_cut: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Split {
    pub part: usize,
    /// None for all of it.
    pub extent: Option<Extent>,
}

/// Some whole records of a text file.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Extent {
    pub start: u64,
    pub end: u64,
    /// The number of its first line.
    pub line: u64,
    pub is_last: bool,
}

/// A record that did not fit the types of those before it.
#[derive(Clone, Serialize, Deserialize)]
pub struct WideningRecord {
    pub part: usize,
    pub line: u64,
    pub text: String,
}
