//! A map of bytes in the host, on which each kind of state is built.

use std::{fmt, vec};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::accumulator;
use crate::host::imports::state;

/// Pages double from the first length to the last, so that a reader who stops early has fetched little.
const FIRST_PAGE_LENGTH: u32 = 32;
const LAST_PAGE_LENGTH: u32 = 4096;

/// The key of a cell that has one entry.
pub const SOLE_KEY: &[u8] = &[];

type Entry = (Vec<u8>, Vec<u8>);

/// One cell, for the key and window of one row or timer.
#[doc(hidden)]
pub struct Cell {
    name: &'static str,
    cell: u32,
    item: u32,
}

impl Cell {
    #[inline]
    pub fn new(name: &'static str, cell: u32, item: usize) -> Self {
        Self { name, cell, item: item as u32 }
    }

    #[track_caller]
    pub(super) fn get<V: DeserializeOwned>(&self, key: &[u8]) -> Option<V> {
        Some(self.decode(&state::get(self.item, self.cell, key)?))
    }

    pub(super) fn contains(&self, key: &[u8]) -> bool {
        state::get(self.item, self.cell, key).is_some()
    }

    #[track_caller]
    pub(super) fn put(&self, key: &[u8], value: &impl Serialize) {
        state::put(self.item, self.cell, key, &self.encode(value));
    }

    pub(super) fn remove(&self, key: &[u8]) {
        state::remove(self.item, self.cell, key);
    }

    #[track_caller]
    pub(super) fn append(&self, value: &impl Serialize) {
        state::append(self.item, self.cell, &self.encode(value));
    }

    pub(super) fn clear(&self) {
        state::clear(self.item, self.cell);
    }

    pub(super) fn is_empty(&self) -> bool {
        state::scan(self.item, self.cell, None, 1).is_empty()
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = Entry> {
        Entries { cell: self, page: vec::IntoIter::default(), last_key: None, page_length: FIRST_PAGE_LENGTH }.fuse()
    }

    #[track_caller]
    pub(super) fn encode(&self, value: &(impl Serialize + ?Sized)) -> Vec<u8> {
        match accumulator::to_bytes(self, &value) {
            Ok(bytes) => bytes,
            Err(error) => panic!("{error}"),
        }
    }

    #[track_caller]
    pub(super) fn decode<V: DeserializeOwned>(&self, bytes: &[u8]) -> V {
        match accumulator::decode(self, bytes) {
            Ok(value) => value,
            Err(error) => panic!("{error}"),
        }
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the state `{}`", self.name)
    }
}

struct Entries<'a> {
    cell: &'a Cell,
    page: vec::IntoIter<Entry>,
    last_key: Option<Vec<u8>>,
    page_length: u32,
}

impl Iterator for Entries<'_> {
    type Item = Entry;

    fn next(&mut self) -> Option<Entry> {
        self.page.next().or_else(|| {
            let page = state::scan(self.cell.item, self.cell.cell, self.last_key.as_deref(), self.page_length);
            self.last_key = Some(page.last()?.0.clone());
            self.page_length = LAST_PAGE_LENGTH.min(2 * self.page_length);
            self.page = page.into_iter();
            self.page.next()
        })
    }
}
