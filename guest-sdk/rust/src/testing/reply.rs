//! The reply to one of a test's calls.

use super::RowError;
use crate::abi::{Part, Parts};
use crate::host::imports::state::Item;
use crate::{FromColumn, Result, Timestamp};

#[derive(Debug)]
pub struct Reply {
    pub parts: Vec<Part>,
    /// Each has the index of a row of the test.
    pub errors: Vec<RowError>,
    /// The positions in the call of the items that failed.
    failed: Vec<usize>,
    input_timestamps: Vec<Option<Timestamp>>,
}

impl Reply {
    /// `items` are the call's rows or timers, or none for a combine.
    pub fn new(parts: Vec<Part>, items: &[Item]) -> Result<Self> {
        let mut errors = RowError::all_in(&parts)?;
        let failed = errors.iter().map(|error| error.index).collect();
        for error in &mut errors {
            error.index = items.get(error.index).map_or(error.index, |item| item.row);
        }
        Ok(Self { parts, errors, failed, input_timestamps: items.iter().map(|item| item.timestamp).collect() })
    }

    /// An output's values, each with the position of the item that it came from.
    pub fn with_parents<'a, T: FromColumn<'a>>(&'a self, tag: &str) -> impl Iterator<Item = (T, usize)> {
        self.kept(tag, self.column("out", tag).unwrap_or_default())
    }

    pub fn timestamps(&self, tag: &str) -> Vec<Option<Timestamp>> {
        let count = Parts(&self.parts).find(&format!("out:{tag}")).map_or(0, Part::row_count);
        let own = self.column("timestamps", tag).unwrap_or_else(|| vec![None; count]);
        let inherited = |item: usize| self.input_timestamps.get(item).copied().flatten();
        self.kept(tag, own).map(|(own, item)| own.or(inherited(item))).collect()
    }

    /// Leaves out what failed items emitted. A negative parent marks an output of `finish_bundle`, which stays.
    fn kept<T>(&self, tag: &str, values: Vec<T>) -> impl Iterator<Item = (T, usize)> + use<'_, T> {
        let keeps = |parent: &i32| !usize::try_from(*parent).is_ok_and(|item| self.failed.binary_search(&item).is_ok());
        let parents = self.column("parents", tag).unwrap_or_else(|| (0..).filter(keeps).take(values.len()).collect());
        let kept = values.into_iter().zip(parents).filter(move |(_, parent)| keeps(parent));
        kept.map(|(value, parent)| (value, parent.max(-1 - parent) as usize))
    }

    fn column<'a, T: FromColumn<'a>>(&'a self, prefix: &str, tag: &str) -> Option<Vec<T>> {
        let part = Parts(&self.parts).find(&format!("{prefix}:{tag}"))?;
        Some(part.values().expect("the SDK reads what it writes"))
    }
}
