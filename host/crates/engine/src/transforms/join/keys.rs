//! A batch's join keys, in forms that are quick to hash and to compare.
//!
//! Both sides' keys have been converted to the same types. So most are compared as they stand, and only those whose equal
//! values may differ in their bits, such as floats and `any`, need the canonical encoding.

use std::hash::{BuildHasher, Hash};

use arrow_array::cast::AsArray;
use arrow_array::types::Decimal128Type;
use arrow_array::{Array, ArrayRef, BinaryArray};
use arrow_buffer::{NullBuffer, ScalarBuffer};
use arrow_schema::DataType;
use cofferdam_data::row::key::Keys;
use cofferdam_data::row::{Batch, PerRow, column};
use hashbrown::DefaultHashBuilder;

/// What a join's rows are matched by.
#[derive(Clone, Copy)]
pub struct Matching {
    /// The key is so many leading columns.
    pub columns: usize,
    pub nulls_match: bool,
    /// Whether rows must be in the same window too.
    pub by_window: bool,
}

pub struct JoinKeys {
    columns: Vec<KeyColumn>,
    /// Null for the rows that match nothing.
    pub present: Option<NullBuffer>,
    pub rows: usize,
}

enum KeyColumn {
    Integers(ScalarBuffer<i64>),
    Bytes(BinaryArray),
    Encoded(Keys),
}

impl JoinKeys {
    pub fn of(batch: &Batch, matching: Matching) -> Self {
        let own = &batch.columns[..matching.columns];
        let mut columns = Vec::new();
        let mut present = None;
        if matching.nulls_match {
            columns.push(KeyColumn::Encoded(Keys::of(own, batch.rows)));
        } else {
            for values in own {
                present = NullBuffer::union(present.as_ref(), values.nulls().filter(|nulls| nulls.null_count() > 0));
                add_columns(values, &mut columns);
            }
        }
        for bounds in [&batch.window_starts, &batch.window_ends].into_iter().filter(|_| matching.by_window) {
            columns.push(KeyColumn::Integers(match bounds {
                PerRow::Same(bound) => vec![*bound; batch.rows].into(),
                PerRow::Each(bounds) => bounds.clone(),
            }));
        }
        Self { columns, present, rows: batch.rows }
    }

    /// Each row's key, if that is one integer.
    pub fn as_integers(&self) -> Option<&[i64]> {
        match &self.columns[..] {
            [KeyColumn::Integers(integers)] => Some(integers),
            _ => None,
        }
    }

    #[inline]
    pub fn is_present(&self, row: usize) -> bool {
        self.present.as_ref().is_none_or(|present| present.is_valid(row))
    }

    pub fn hashes(&self, hasher: &DefaultHashBuilder) -> Vec<u64> {
        fn mix<T: Hash>(hashes: &mut [u64], hasher: &DefaultHashBuilder, values: impl Iterator<Item = T>) {
            for (hash, value) in hashes.iter_mut().zip(values) {
                *hash = hasher.hash_one((*hash, value));
            }
        }
        let mut hashes = vec![0; self.rows];
        for column in &self.columns {
            match column {
                KeyColumn::Integers(integers) => mix(&mut hashes, hasher, integers.iter()),
                KeyColumn::Bytes(bytes) => mix(&mut hashes, hasher, (0..self.rows).map(|row| bytes.value(row))),
                KeyColumn::Encoded(keys) => mix(&mut hashes, hasher, keys.iter()),
            }
        }
        hashes
    }

    #[inline]
    pub fn equal(&self, row: usize, other: &Self, other_row: usize) -> bool {
        self.columns.iter().zip(&other.columns).all(|columns| match columns {
            (KeyColumn::Integers(a), KeyColumn::Integers(b)) => a[row] == b[other_row],
            (KeyColumn::Bytes(a), KeyColumn::Bytes(b)) => a.value(row) == b.value(other_row),
            (KeyColumn::Encoded(a), KeyColumn::Encoded(b)) => a.get(row) == b.get(other_row),
            _ => false,
        })
    }
}

fn add_columns(values: &ArrayRef, columns: &mut Vec<KeyColumn>) {
    match values.data_type() {
        _ if let Some(integers) = column::integers(values) => columns.push(KeyColumn::Integers(integers)),
        DataType::Utf8 => columns.push(KeyColumn::Bytes(values.as_string::<i32>().clone().into())),
        DataType::Binary => columns.push(KeyColumn::Bytes(values.as_binary::<i32>().clone())),
        DataType::Decimal128(..) => {
            let units = values.as_primitive::<Decimal128Type>().values();
            for shift in [0, 64] {
                columns.push(KeyColumn::Integers(units.iter().map(|units| (units >> shift) as i64).collect()));
            }
        }
        _ => columns.push(KeyColumn::Encoded(Keys::of(std::slice::from_ref(values), values.len()))),
    }
}
