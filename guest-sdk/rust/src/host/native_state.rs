//! A stand-in for the `state` interface, which keeps everything in memory.

use std::collections::BTreeMap;
use std::ops::Bound;

use super::HOST;
use crate::abi::Part;
use crate::{Pane, Timestamp, Window};

const MAX_TAG_BYTES: usize = 1024;

/// A key and a window. The key is the buffers of a column of one value.
pub type Scope = (Vec<Vec<u8>>, Option<Window>);

/// A row of a test, or a timer that goes back to one.
#[derive(Clone, Debug)]
pub struct Item {
    pub row: usize,
    pub key: Option<Part>,
    pub window: Option<Window>,
    pub timestamp: Option<Timestamp>,
    pub pane: Pane,
}

impl Item {
    pub fn scope(&self) -> Scope {
        (self.key.as_ref().map(|key| key.buffers.clone()).unwrap_or_default(), self.window)
    }
}

#[derive(Debug)]
pub struct SetTimer {
    pub time: Timestamp,
    pub output_time: Option<Timestamp>,
    pub set_by: Item,
    /// How many changes came before this one.
    pub serial: u64,
}

type Entries = BTreeMap<Vec<u8>, Vec<u8>>;

/// What one key has in one window.
#[derive(Debug, Default)]
pub struct Kept {
    cells: BTreeMap<u32, Entries>,
    /// By family and tag.
    pub timers: BTreeMap<(u32, String), SetTimer>,
}

#[derive(Debug, Default)]
pub struct Store {
    pub scopes: BTreeMap<Scope, Kept>,
    /// How many changes there have been.
    pub changes: u64,
    /// The items of the running call.
    items: Vec<Item>,
    /// What each of them has changed, as the changes that take it back.
    journal: Vec<(u32, Change)>,
}

#[derive(Debug)]
enum Change {
    Entry(u32, Vec<u8>, Option<Vec<u8>>),
    Cell(u32, Entries),
    Timer((u32, String), Option<SetTimer>),
}

/// Works on the running test's store.
pub fn with_store<R>(work: impl FnOnce(&mut Store) -> R) -> R {
    HOST.with_borrow_mut(|host| work(&mut host.state))
}

impl Store {
    pub fn begin_call(&mut self, items: Vec<Item>) {
        (self.items, self.journal) = (items, Vec::new());
    }

    fn item(&self, item: u32) -> &Item {
        self.items.get(item as usize).expect("state and timers work only in a pipeline or a `Test`")
    }

    fn kept(&mut self, item: u32) -> &mut Kept {
        self.scopes.entry(self.item(item).scope()).or_default()
    }
}

fn read<R>(item: u32, cell: u32, read: impl FnOnce(&Entries) -> R) -> R {
    with_store(|store| read(store.kept(item).cells.entry(cell).or_default()))
}

fn change(item: u32, change: Change) {
    with_store(|store| {
        let inverse = store.kept(item).apply(change);
        store.journal.push((item, inverse));
        store.changes += 1;
    });
}

impl Kept {
    /// Makes a change, and gives the one that takes it back.
    fn apply(&mut self, change: Change) -> Change {
        match change {
            Change::Entry(cell, key, value) => {
                let old = replace(self.cells.entry(cell).or_default(), key.clone(), value);
                Change::Entry(cell, key, old)
            }
            Change::Cell(cell, entries) => Change::Cell(cell, self.cells.insert(cell, entries).unwrap_or_default()),
            Change::Timer(id, timer) => Change::Timer(id.clone(), replace(&mut self.timers, id, timer)),
        }
    }
}

fn replace<K: Ord, V>(map: &mut BTreeMap<K, V>, key: K, value: Option<V>) -> Option<V> {
    match value {
        Some(value) => map.insert(key, value),
        None => map.remove(&key),
    }
}

pub fn get(item: u32, cell: u32, key: &[u8]) -> Option<Vec<u8>> {
    read(item, cell, |entries| entries.get(key).cloned())
}

pub fn scan(item: u32, cell: u32, after: Option<&[u8]>, most: u32) -> Vec<(Vec<u8>, Vec<u8>)> {
    let keys = (after.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded);
    read(item, cell, |entries| {
        entries.range::<[u8], _>(keys).take(most as usize).map(|(key, value)| (key.clone(), value.clone())).collect()
    })
}

pub fn put(item: u32, cell: u32, key: &[u8], value: &[u8]) {
    change(item, Change::Entry(cell, key.to_vec(), Some(value.to_vec())));
}

pub fn remove(item: u32, cell: u32, key: &[u8]) {
    change(item, Change::Entry(cell, key.to_vec(), None));
}

pub fn append(item: u32, cell: u32, value: &[u8]) {
    put(item, cell, &with_store(|store| store.changes).to_be_bytes(), value);
}

pub fn clear(item: u32, cell: u32) {
    change(item, Change::Cell(cell, Entries::new()));
}

pub fn set_timer(item: u32, family: u32, tag: &str, time: i64, output_time: Option<i64>) {
    assert!(tag.len() <= MAX_TAG_BYTES, "a timer's tag may have {MAX_TAG_BYTES} bytes, but has {}", tag.len());
    let (time, output_time) = (Timestamp::from_micros(time), output_time.map(Timestamp::from_micros));
    let (set_by, serial) = with_store(|store| (store.item(item).clone(), store.changes));
    change(item, Change::Timer((family, tag.to_owned()), Some(SetTimer { time, output_time, set_by, serial })));
}

pub fn clear_timer(item: u32, family: u32, tag: &str) {
    change(item, Change::Timer((family, tag.to_owned()), None));
}

pub fn undo(item: u32) {
    with_store(|store| {
        while let Some((_, step)) = store.journal.pop_if(|(changed_by, _)| *changed_by == item) {
            store.kept(item).apply(step);
        }
    });
}
