//! The rows of an interval join that wait for partners, in the state store.
//!
//! An entry's key is the stem of the row's key and side, its time, and a number that tells equal rows apart. So a row's
//! partners lie together, in order of time. The value is a byte that says whether the row has matched, and then its fields
//! as a CBOR list.

use std::ops::RangeInclusive;
use std::sync::Arc;

use cofferdam_data::base::{Error, Result};
use cofferdam_data::row::{Batch, Schema, Value, cbor, column};
use cofferdam_data::window::END_OF_TIME;

use crate::state::store::{Change, PREFIX_BYTES, Queue, stem_of};
use crate::state::{Key, MemoryBudget, Record, Saver, Share, Store};
use crate::transforms::join::kind::JoinSide;

const NUMBER_BYTES: usize = 8;
const TIME_BYTES: usize = 8;

#[derive(Clone)]
pub struct WaitingRow {
    key: Key,
    value: Vec<u8>,
}

impl WaitingRow {
    pub fn time(&self) -> i64 {
        time_of(&self.key)
    }

    pub fn has_matched(&self) -> bool {
        self.value[0] != 0
    }

    pub fn bytes(&self) -> usize {
        self.value.len()
    }
}

/// The rows as a batch, each with its own time.
pub fn decode(rows: &[WaitingRow], schema: &Schema) -> Result<Batch> {
    let mut columns = vec![Vec::with_capacity(rows.len()); schema.fields().len()];
    for row in rows {
        let Value::List(values) = cbor::decode(&row.value[1..]) else {
            return Err(Error::internal("a join cannot read a row that it has kept"));
        };
        for (column, value) in columns.iter_mut().zip(values) {
            column.push(value);
        }
    }
    let columns = schema.fields().iter().zip(columns).map(|(field, values)| column::from_values(&field.ty, values));
    let batch = Batch::new(columns.collect::<Result<_>>()?, rows.len());
    Ok(Batch { times: rows.iter().map(WaitingRow::time).collect(), ..batch })
}

/// Sorts as the times do.
fn time_bytes(time: i64) -> [u8; TIME_BYTES] {
    (time ^ i64::MIN).to_be_bytes()
}

fn read_time(bytes: &[u8]) -> i64 {
    bytes.first_chunk().map_or(END_OF_TIME, |bytes| i64::from_be_bytes(*bytes) ^ i64::MIN)
}

fn time_of(key: &[u8]) -> i64 {
    read_time(&key[key.len() - NUMBER_BYTES - TIME_BYTES..])
}

/// A search for the rows of one key and side in a span of time. It can be taken up again where it has stopped.
pub struct Search {
    from: Key,
    stem_bytes: usize,
    last: i64,
}

impl Search {
    pub fn new(key: &[u8], side: JoinSide, times: RangeInclusive<i64>) -> Self {
        let mut from = stem_of(key, side as u8);
        let stem_bytes = from.len();
        from.extend(time_bytes(*times.start()));
        Self { from, stem_bytes, last: *times.end() }
    }
}

pub struct Waiting {
    store: Store,
    /// For each side, its rows' times, each followed by the row's key in the store. A restart fills them from the store.
    by_time: [Queue; 2],
    is_indexed: bool,
    /// It starts at random, so that no other copy or run has the same numbers.
    next_number: u64,
}

impl Waiting {
    pub fn new(budget: &Arc<MemoryBudget>) -> Self {
        Self {
            store: Store::new(budget),
            by_time: [Queue::new(budget), Queue::new(budget)],
            is_indexed: true,
            next_number: rand::random(),
        }
    }

    /// Keeps one of `rows`, at its time.
    pub fn add(&mut self, key: &[u8], side: JoinSide, rows: &Batch, row: usize, has_matched: bool) -> Result<()> {
        self.index()?;
        let mut key = stem_of(key, side as u8);
        key.extend(time_bytes(rows.times.at(row)));
        key.extend(self.next_number.to_be_bytes());
        self.next_number = self.next_number.wrapping_add(1);
        let mut value = vec![u8::from(has_matched)];
        cbor::encode(
            &Value::List(rows.columns.iter().map(|values| column::value_at(values, row)).collect()),
            &mut value,
        );
        self.by_time[side as usize].push(index_entry(&key))?;
        self.store.add(key, value)
    }

    /// Gives `take` the rows that are found, until it returns false. Returns whether the search is over.
    pub fn find(&self, search: &mut Search, mut take: impl FnMut(WaitingRow) -> bool) -> Result<bool> {
        let mut stopped_at = None;
        self.store.scan(&search.from, &search.from[..search.stem_bytes], &mut |key, value| {
            if time_of(key) > search.last {
                return Ok(false);
            }
            let wants_more = take(WaitingRow { key: Key::from_slice(key), value: value.to_vec() });
            stopped_at = (!wants_more).then(|| Key::from_slice(key));
            Ok(wants_more)
        })?;
        let Some(key) = stopped_at else { return Ok(true) };
        search.from = key;
        search.from.push(0);
        Ok(false)
    }

    pub fn mark_matched(&mut self, row: &WaitingRow) -> Result<()> {
        if row.has_matched() {
            return Ok(());
        }
        let value = [&[1], &row.value[1..]].concat();
        self.store.apply(row.key.clone(), Change { value: Some(value), is_first: false })
    }

    /// The time of a side's earliest row.
    pub fn earliest(&self, side: JoinSide) -> i64 {
        self.by_time[side as usize].first().map_or(END_OF_TIME, read_time)
    }

    /// Removes a side's earliest row, if its time is before `end`. Its fields are read only if they are `wanted`.
    pub fn take_before(&mut self, side: JoinSide, end: i64, wanted: bool) -> Result<Option<WaitingRow>> {
        self.index()?;
        if self.earliest(side) >= end {
            return Ok(None);
        }
        let Some(entry) = self.by_time[side as usize].pop()? else { return Ok(None) };
        let key = Key::from_slice(&entry[TIME_BYTES..]);
        let value = if wanted { self.store.get(&key)? } else { Some(Vec::new()) };
        let value = value.ok_or_else(|| Error::internal("a join has lost a row that it kept"))?;
        self.store.remove(key.clone())?;
        Ok(Some(WaitingRow { key, value }))
    }

    fn index(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.is_indexed, true) {
            return Ok(());
        }
        self.store.scan(&[], &[], &mut |key, _| {
            self.by_time[usize::from(key[PREFIX_BYTES])].push(index_entry(key))?;
            Ok(true)
        })
    }

    pub fn save(&mut self, saver: &mut Saver) -> Result<()> {
        self.store.save(saver)
    }

    pub fn restore(&mut self, record: &Record, share: Share) -> Result<()> {
        self.is_indexed = false;
        if record.kind == Store::KIND { self.store.restore(record, share) } else { Err(record.unknown()) }
    }
}

fn index_entry(key: &[u8]) -> Key {
    time_bytes(time_of(key)).iter().chain(key).copied().collect()
}
