//! Sorting a batch's rows into groups of one key and one window.

use std::hash::Hash;
use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;
use hashbrown::HashMap;

use crate::base::Result;
use crate::row::key::Keys;
use crate::row::{Batch, PerRow, column};
use crate::window::{NO_TIME, Pane, PaneTime, Window};

/// Lists of row numbers, each with the window that they share. No list is empty.
#[derive(Clone)]
pub struct Groups {
    /// All the rows, group after group.
    pub rows: Vec<u32>,
    /// Where each group starts in `rows`, and where the last ends.
    pub offsets: Vec<u32>,
    pub windows: Vec<Window>,
}

impl Groups {
    /// Groups by the first `keys` columns and by window. With `merge`, a key's overlapping windows become one.
    pub fn of(batch: &Batch, keys: usize, merge: bool) -> Self {
        let (ids, distinct) = number_keys(&batch.columns[..keys], batch.rows);
        let (rows, offsets) = sort_by_id(&ids, distinct);
        if let (PerRow::Same(_), PerRow::Same(_)) = (&batch.window_starts, &batch.window_ends) {
            return Self { rows, offsets, windows: vec![batch.window(0); distinct] };
        }
        let mut groups = Self::with_capacity(batch.rows);
        let mut of_key = Vec::new();
        for bounds in offsets.windows(2) {
            of_key.clear();
            let key_rows = &rows[bounds[0] as usize..bounds[1] as usize];
            of_key.extend(key_rows.iter().map(|&row| (batch.window(row as usize), row)));
            of_key.sort_unstable();
            groups.push_key(&of_key, merge);
        }
        groups
    }

    /// Each row in a group of its own.
    pub fn singletons(batch: &Batch) -> Self {
        let rows = batch.rows as u32;

        Self { rows: (0..rows).collect(), offsets: (0..=rows).collect(), windows: batch.windows() }
    }

    /// Rows that are in order already, from each group's length and window.
    pub fn consecutive(groups: impl Iterator<Item = (usize, Window)>) -> Self {
        let mut all = Self::with_capacity(0);
        for (length, window) in groups {
            all.rows.extend(all.rows.len() as u32..(all.rows.len() + length) as u32);
            all.end_group(window);
        }
        all
    }

    fn with_capacity(rows: usize) -> Self {
        Self { rows: Vec::with_capacity(rows), offsets: vec![0], windows: Vec::new() }
    }

    fn push_key(&mut self, sorted: &[(Window, u32)], merge: bool) {
        let mut open = sorted[0].0;
        for &(window, row) in sorted {
            if merge && window.start < open.end {
                open.end = open.end.max(window.end);
            } else if window != open {
                self.end_group(std::mem::replace(&mut open, window));
            }
            self.rows.push(row);
        }
        self.end_group(open);
    }

    fn end_group(&mut self, window: Window) {
        self.offsets.push(self.rows.len() as u32);
        self.windows.push(window);
    }

    pub fn len(&self) -> usize {
        self.windows.len()
    }

    /// Where a group lies in `rows`.
    pub fn extent(&self, group: usize) -> Range<usize> {
        self.offsets[group] as usize..self.offsets[group + 1] as usize
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u32]> {
        (0..self.len()).map(|group| &self.rows[self.extent(group)])
    }

    /// Some of the groups, in the order given.
    pub fn select(&self, groups: &[u32]) -> Self {
        let mut selected = Self::with_capacity(0);
        for &group in groups {
            selected.rows.extend_from_slice(&self.rows[self.extent(group as usize)]);
            selected.end_group(self.windows[group as usize]);
        }
        selected
    }

    /// The groups for which `first` holds, and the others.
    pub fn partition(self, first: impl Fn(usize, &Self) -> bool) -> (Self, Self) {
        if (0..self.len()).all(|group| first(group, &self)) {
            return (self, Self::with_capacity(0));
        }
        let (chosen, others): (Vec<u32>, Vec<u32>) =
            (0..self.len() as u32).partition(|&group| first(group as usize, &self));
        (self.select(&chosen), self.select(&others))
    }

    /// The time that `rule` picks for each group, from among its rows' `times`.
    pub fn times(&self, times: &PerRow, rule: PaneTime, watermark: i64) -> PerRow {
        let pick = |rows: &[u32]| rule.pick(rows.iter().map(|&row| times.at(row as usize)), watermark);
        self.iter().map(|rows| pick(rows).unwrap_or(NO_TIME)).collect()
    }

    /// A row for each group: its key, then `values`, in its window and at that window's last instant.
    pub fn summarize(&self, keys: &[ArrayRef], values: Vec<ArrayRef>) -> Result<Batch> {
        let first_rows: Vec<u32> = self.iter().map(|rows| rows[0]).collect();
        let mut columns = keys.iter().map(|key| column::take(key, &first_rows)).collect::<Result<Vec<_>>>()?;
        columns.extend(values);
        let bound = |of: fn(&Window) -> i64| match self.windows.first() {
            Some(first) if self.windows.iter().all(|window| window == first) => PerRow::Same(of(first)),
            _ => self.windows.iter().map(of).collect(),
        };
        Ok(Batch {
            times: bound(|window| window.last_instant()),
            window_starts: bound(|window| window.start),
            window_ends: bound(|window| window.end),
            panes: PerRow::Same(Pane::ONLY.pack()),
            ..Batch::new(columns, self.len())
        })
    }
}

/// Numbers the distinct keys in order of appearance. Returns each row's number, and how many there are.
fn number_keys(keys: &[ArrayRef], rows: usize) -> (Vec<u32>, usize) {
    match keys {
        [] => (vec![0; rows], rows.min(1)),
        [key] if key.null_count() == 0 && *key.data_type() == DataType::Utf8 => {
            let texts = key.as_string::<i32>();
            number((0..rows).map(|row| texts.value(row).as_bytes()))
        }
        [key] if key.null_count() == 0 && *key.data_type() == DataType::Int64 => {
            number(key.as_primitive::<Int64Type>().values().iter().copied())
        }
        _ => number(Keys::of(keys, rows).iter()),
    }
}

fn number<K: Hash + Eq>(keys: impl ExactSizeIterator<Item = K>) -> (Vec<u32>, usize) {
    let mut numbers = HashMap::with_capacity(keys.len().min(2 * Batch::ROWS));
    let ids = keys.map(|key| {
        let next = numbers.len() as u32;
        *numbers.entry(key).or_insert(next)
    });
    (ids.collect(), numbers.len())
}

/// A stable counting sort. Returns the rows in order of id, and where each id's rows start and the last end.
pub fn sort_by_id(ids: &[u32], distinct: usize) -> (Vec<u32>, Vec<u32>) {
    let mut offsets = vec![0u32; distinct + 1];
    ids.iter().for_each(|&id| offsets[id as usize + 1] += 1);
    (1..=distinct).for_each(|id| offsets[id] += offsets[id - 1]);
    let (mut rows, mut next) = (vec![0; ids.len()], offsets.clone());
    for (row, &id) in (0..).zip(ids) {
        rows[next[id as usize] as usize] = row;
        next[id as usize] += 1;
    }
    (rows, offsets)
}
