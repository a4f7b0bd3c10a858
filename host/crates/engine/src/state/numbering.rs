//! Giving each distinct key of a batch a small number.

use std::hash::{BuildHasher, Hash};

use arrow_array::cast::AsArray;
use arrow_array::types::Decimal128Type;
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;
use cofferdam_data::row::column;
use cofferdam_data::row::key::Keys;
use hashbrown::{DefaultHashBuilder, HashTable};

/// A table with a slot for each possible key beats hashing, up to this many slots for each row.
pub const SLOTS_PER_ROW: usize = 4;
/// So many distinct keys show how large a hash table all of them will need.
const SAMPLE: usize = 1024;

/// The distinct keys, numbered in order of appearance.
pub struct Numbering {
    /// One for each row.
    pub ids: Vec<u32>,
    pub distinct: usize,
}

impl Numbering {
    pub fn of(keys: &[ArrayRef], rows: usize) -> Self {
        let [first, others @ ..] = keys else { return Self { ids: vec![0; rows], distinct: rows.min(1) } };
        let mut so_far = Self::of_column(first);
        // A pair of numbers is one integer, so no row's key is ever put together.
        for key in others {
            if so_far.distinct == rows {
                break;
            }
            let next = Self::of_column(key);
            let pairs =
                so_far.ids.iter().zip(next.ids).map(|(&a, b)| i64::from(a) * next.distinct as i64 + i64::from(b));
            so_far = Self::of_integers(&pairs.collect::<Vec<_>>());
        }
        so_far
    }

    fn of_column(key: &ArrayRef) -> Self {
        let has_nulls = key.null_count() > 0;
        match key.data_type() {
            DataType::Utf8 if !has_nulls => {
                let texts = key.as_string::<i32>();
                Self::of_texts(texts.value_offsets(), texts.value_data())
            }
            DataType::Decimal128(..) => Self::hashed(key.as_primitive::<Decimal128Type>().iter()),
            _ if !has_nulls && let Some(integers) = column::integers(key) => Self::of_integers(&integers),
            _ => Self::hashed(Keys::of(std::slice::from_ref(key), key.len()).iter()),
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
        let mut slots = vec![u32::MAX; most.abs_diff(least) as usize + 1];
        let mut distinct = 0;
        let ids = keys.iter().map(|key| {
            let slot = &mut slots[key.abs_diff(least) as usize];
            *slot = distinct.min(*slot);
            distinct += u32::from(*slot == distinct);
            *slot
        });
        Self { ids: ids.collect(), distinct: distinct as usize }
    }

    /// A short text is held as two numbers, so that comparing it follows no pointer.
    fn of_texts(offsets: &[i32], bytes: &[u8]) -> Self {
        let rows = offsets.len() - 1;
        let mut distinct = 0;
        let mut short = Numbers::new(rows);
        let mut long = Numbers::new(rows);
        let mut ids = Vec::with_capacity(rows);
        for (row, bounds) in offsets.windows(2).enumerate() {
            let start = bounds[0] as usize;
            let end = bounds[1] as usize;
            ids.push(match end - start {
                length @ ..16 => short.of(packed(&bytes[start..], length), row, &mut distinct),
                _ => long.of(&bytes[start..end], row, &mut distinct),
            });
        }
        Self { ids, distinct: distinct as usize }
    }

    fn hashed<K: Hash + Eq>(keys: impl ExactSizeIterator<Item = K>) -> Self {
        let mut numbers = Numbers::new(keys.len());
        let mut distinct = 0;
        let ids = keys.enumerate().map(|(row, key)| numbers.of(key, row, &mut distinct)).collect();
        Self { ids, distinct: distinct as usize }
    }
}

/// The table holds only places in a list, so it is small, and the commonest keys lie together at the list's start.
struct Numbers<K> {
    places: HashTable<u32>,
    known: Vec<(K, u32)>,
    hasher: DefaultHashBuilder,
    rows: usize,
}

impl<K: Hash + Eq> Numbers<K> {
    fn new(rows: usize) -> Self {
        Self { places: HashTable::new(), known: Vec::new(), hasher: DefaultHashBuilder::default(), rows }
    }

    /// A new key takes the number `next`.
    #[inline(always)]
    fn of(&mut self, key: K, row: usize, next: &mut u32) -> u32 {
        let Self { places, known, hasher, rows } = self;
        let hash = hasher.hash_one(&key);
        if let Some(&place) = places.find(hash, |&place| known[place as usize].0 == key) {
            return known[place as usize].1;
        }
        // It grows once, and not by many doublings.
        if known.len() == SAMPLE {
            let expected = (SAMPLE * *rows / row).min(64 * SAMPLE);
            places.reserve(expected, |&place| hasher.hash_one(&known[place as usize].0));
            known.reserve(expected);
        }
        places.insert_unique(hash, known.len() as u32, |&place| hasher.hash_one(&known[place as usize].0));
        known.push((key, *next));
        std::mem::replace(next, *next + 1)
    }
}

/// The first `length` bytes, which are fewer than 16, with that length in the last.
#[inline(always)]
fn packed(bytes: &[u8], length: usize) -> (u64, u64) {
    #[cold]
    #[inline(never)]
    fn padded(bytes: &[u8]) -> u128 {
        u128::from_le_bytes(std::array::from_fn(|at| *bytes.get(at).unwrap_or(&0)))
    }
    let word = bytes.first_chunk().map_or_else(|| padded(bytes), |word| u128::from_le_bytes(*word));
    let word = word & ((1 << (8 * length)) - 1) | (length as u128) << 120;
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

    use arrow_array::{Decimal128Array, Int64Array, StringArray};

    use super::*;

    fn assert_numbers_as_encoded(column: ArrayRef) {
        let rows = column.len();
        let tenths = Decimal128Array::from_iter((0..rows as i128).map(|row| (row % 5 > 0).then_some(row % 3)));
        let tenths: ArrayRef = Arc::new(tenths.with_precision_and_scale(38, 1).unwrap());
        for columns in [vec![column.clone()], vec![column.clone(), tenths.clone()], vec![tenths, column]] {
            let own = Numbering::of(&columns, rows);
            let plain = Numbering::hashed(Keys::of(&columns, rows).iter());
            assert_eq!((own.ids, own.distinct), (plain.ids, plain.distinct), "{columns:?}");
        }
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
