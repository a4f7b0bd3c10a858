//! Giving each distinct key of a batch a small number.

use std::hash::Hash;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;
use hashbrown::HashMap;

use crate::row::key::Keys;

/// A table with a slot for each possible key beats hashing, up to this many slots for each row.
pub const SLOTS_PER_ROW: usize = 4;
/// So many keys show how large a hash table all of them will need.
const SAMPLE: usize = 1024;

/// The distinct keys, numbered in order of appearance.
pub struct Numbering {
    /// One for each row.
    pub ids: Vec<u32>,
    pub distinct: usize,
}

impl Numbering {
    pub fn of(keys: &[ArrayRef], rows: usize) -> Self {
        match keys {
            [] => Self { ids: vec![0; rows], distinct: rows.min(1) },
            [key] if key.null_count() == 0 && *key.data_type() == DataType::Utf8 => {
                let texts = key.as_string::<i32>();
                Self::of_texts(texts.value_offsets(), texts.value_data())
            }
            [key] if key.null_count() == 0 && *key.data_type() == DataType::Int64 => {
                Self::of_integers(key.as_primitive::<Int64Type>().values())
            }
            _ => Self::hashed(Keys::of(keys, rows).iter()),
        }
    }

    fn of_integers(keys: &[i64]) -> Self {
        let (least, most) =
            keys.iter().fold((i64::MAX, i64::MIN), |(least, most), &key| (least.min(key), most.max(key)));
        if most == least {
            return Self::of(&[], keys.len());
        }
        if most.abs_diff(least) >= (SLOTS_PER_ROW * keys.len()) as u64 {
            return Self::hashed(keys.iter().copied());
        }
        let (mut slots, mut distinct) = (vec![u32::MAX; most.abs_diff(least) as usize + 1], 0);
        let ids = keys.iter().map(|key| {
            let slot = &mut slots[key.abs_diff(least) as usize];
            *slot = distinct.min(*slot);
            distinct += u32::from(*slot == distinct);
            *slot
        });
        Self { ids: ids.collect(), distinct: distinct as usize }
    }

    /// A short text is held in the table itself, so that comparing it follows no pointer.
    fn of_texts(offsets: &[i32], bytes: &[u8]) -> Self {
        let (mut short, mut long, rows) = (HashMap::new(), HashMap::new(), offsets.len() - 1);
        let ids = offsets.windows(2).enumerate().map(|(row, bounds)| {
            make_room(&mut short, row, rows);
            make_room(&mut long, row, rows);
            let (start, end, next) = (bounds[0] as usize, bounds[1] as usize, (short.len() + long.len()) as u32);
            match end - start {
                length @ ..16 => *short.entry(packed(&bytes[start..], length)).or_insert(next),
                _ => *long.entry(&bytes[start..end]).or_insert(next),
            }
        });
        Self { ids: ids.collect(), distinct: short.len() + long.len() }
    }

    fn hashed<K: Hash + Eq>(keys: impl ExactSizeIterator<Item = K>) -> Self {
        let (mut numbers, rows) = (HashMap::new(), keys.len());
        let ids = keys.enumerate().map(|(row, key)| {
            make_room(&mut numbers, row, rows);
            let next = numbers.len() as u32;
            *numbers.entry(key).or_insert(next)
        });
        Self { ids: ids.collect(), distinct: numbers.len() }
    }
}

/// Grows a table once, and not by many doublings.
#[inline]
fn make_room<K: Hash + Eq>(table: &mut HashMap<K, u32>, row: usize, rows: usize) {
    if row == SAMPLE && table.len() > SAMPLE / 4 {
        table.reserve((rows / SAMPLE * table.len()).min(64 * SAMPLE));
    }
}

/// The first `length` bytes, which are fewer than 16, with that length in the last.
#[inline]
fn packed(bytes: &[u8], length: usize) -> (u64, u64) {
    let padded = bytes.first_chunk().copied().unwrap_or_else(|| std::array::from_fn(|at| *bytes.get(at).unwrap_or(&0)));
    let word = u128::from_le_bytes(padded) & ((1 << (8 * length)) - 1) | (length as u128) << 120;
    (word as u64, (word >> 64) as u64)
}

/// A stable counting sort. Returns the rows in order of id, and where each id's rows start and the last end.
pub fn sort_by_id(ids: &[u32], distinct: usize) -> (Vec<u32>, Vec<u32>) {
    if distinct == 1 {
        return ((0..ids.len() as u32).collect(), vec![0, ids.len() as u32]);
    }
    let mut offsets = vec![0u32; distinct + 1];
    ids.iter().for_each(|&id| offsets[id as usize + 1] += 1);
    // For now an id's start stands one place late, where filling its rows in turns it into its end.
    offsets.iter_mut().fold(0, |start, offset| start + std::mem::replace(offset, start));
    let mut rows = vec![0; ids.len()];
    for (row, &id) in (0..).zip(ids) {
        let next = &mut offsets[id as usize + 1];
        rows[*next as usize] = row;
        *next += 1;
    }
    (rows, offsets)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::{Int64Array, StringArray};

    use super::*;

    fn assert_numbers_as_encoded(column: ArrayRef) {
        let (own, plain) = (
            Numbering::of(std::slice::from_ref(&column), column.len()),
            Keys::of(std::slice::from_ref(&column), column.len()),
        );
        let plain = Numbering::hashed(plain.iter());
        assert_eq!((own.ids, own.distinct), (plain.ids, plain.distinct), "{column:?}");
    }

    #[test]
    fn every_shortcut_numbers_as_the_encoded_keys_do() {
        let mut random = fastrand::Rng::with_seed(1);
        for rows in [0, 1, 2, 30, 3000] {
            for range in [5..=5, -20..=20, i64::MIN..=i64::MIN + 9, i64::MIN..=i64::MAX] {
                let keys = std::iter::repeat_with(|| random.i64(range.clone())).take(rows);
                assert_numbers_as_encoded(Arc::new(Int64Array::from_iter_values(keys)));
            }
            let text = || "\0".repeat(random.usize(..18)) + ["", "a", "\u{f}"][random.usize(..3)];
            let texts = StringArray::from_iter_values(std::iter::repeat_with(text).take(rows + 1).collect::<Vec<_>>());
            assert_numbers_as_encoded(Arc::new(texts.slice(1, rows)));
        }
    }

    #[test]
    fn sorting_keeps_the_order_of_equal_ids() {
        assert_eq!(sort_by_id(&[2, 0, 2, 0, 3], 5), (vec![1, 3, 0, 2, 4], vec![0, 2, 2, 4, 5, 5]));
    }
}
