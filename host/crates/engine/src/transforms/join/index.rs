//! Finds the rows of a join's table that have a given key.
//!
//! Each distinct key gets a number, and the rows are sorted by those. Integers that lie close together are numbered by their rank
//! in a bitmap, which is small enough to stay in cache and needs no hashing. Other keys go through a hash table.

use hashbrown::hash_table::Entry;
use hashbrown::{DefaultHashBuilder, HashTable};

use super::keys::JoinKeys;
use crate::state::sort_by_id;

/// A bitmap is used up to this many bits for each row.
const BITS_PER_ROW: u64 = 128;

pub struct Index {
    numbers: Numbers,
    /// The rows in the order of their keys' numbers.
    rows: Vec<u32>,
    /// Where each key's rows start, and where the last end. None if each key has one row.
    offsets: Option<Vec<u32>>,
}

enum Numbers {
    Ranked(Bitmap),
    /// The table has a row of each key, and the key's number.
    Hashed {
        table: HashTable<(u32, u32)>,
        keys: JoinKeys,
        hasher: DefaultHashBuilder,
    },
}

/// The rows of a batch whose keys are in an index, and the numbers of those keys.
pub struct Found {
    pub rows: Vec<u32>,
    pub numbers: Vec<u32>,
}

impl Index {
    /// About the most that it takes for each row.
    pub const ROW_BYTES: usize = 32;

    pub fn new(keys: JoinKeys) -> Self {
        let present = (0..keys.rows).filter(|&row| keys.is_present(row));
        // A row that matches nothing keeps the last number, which no key has.
        let mut of_rows = vec![u32::MAX; keys.rows];
        let present_rows = keys.rows - keys.present.as_ref().map_or(0, |present| present.null_count());
        let bitmap = keys.as_integers().and_then(|all| Bitmap::new(present.clone().map(|row| all[row]), keys.rows));
        let (numbers, distinct) = if let Some((bitmap, integers)) = bitmap.zip(keys.as_integers()) {
            for row in present {
                of_rows[row] = bitmap.rank(integers[row]);
            }
            let distinct = bitmap.count;
            (Numbers::Ranked(bitmap), distinct)
        } else {
            let hasher = DefaultHashBuilder::default();
            let hashes = keys.hashes(&hasher);
            let mut table = HashTable::<(u32, u32)>::with_capacity(present_rows);
            for row in present {
                let next = table.len() as u32;
                let is_same = |known: &(u32, u32)| keys.equal(row, &keys, known.0 as usize);
                of_rows[row] = match table.entry(hashes[row], is_same, |known| hashes[known.0 as usize]) {
                    Entry::Occupied(known) => known.get().1,
                    Entry::Vacant(place) => place.insert((row as u32, next)).get().1,
                };
            }
            let distinct = table.len() as u32;
            (Numbers::Hashed { table, keys, hasher }, distinct)
        };
        for number in &mut of_rows {
            *number = distinct.min(*number);
        }
        let (rows, offsets) = sort_by_id(&of_rows, distinct as usize + 1);
        Self { numbers, rows, offsets: (present_rows > distinct as usize).then_some(offsets) }
    }

    pub fn has_repeated_keys(&self) -> bool {
        self.offsets.is_some()
    }

    pub fn find(&self, sought: &JoinKeys) -> Found {
        match &self.numbers {
            Numbers::Ranked(bitmap) => {
                let integers = sought.as_integers().unwrap_or_default();
                let mut rows = bitmap.rows_among(integers);
                if let Some(present) = &sought.present {
                    rows.retain(|&row| present.is_valid(row as usize));
                }
                Found { numbers: rows.iter().map(|&row| bitmap.rank(integers[row as usize])).collect(), rows }
            }
            Numbers::Hashed { table, keys, hasher } => {
                let mut found = Found { rows: Vec::new(), numbers: Vec::new() };
                for (row, hash) in sought.hashes(hasher).into_iter().enumerate() {
                    if let Some((_, number)) = table.find(hash, |known| sought.equal(row, keys, known.0 as usize))
                        && sought.is_present(row)
                    {
                        found.rows.push(row as u32);
                        found.numbers.push(*number);
                    }
                }
                found
            }
        }
    }

    /// The rows of the key that has this number. There is at least one.
    #[inline]
    pub fn rows_of(&self, number: u32) -> &[u32] {
        let number = number as usize;
        match &self.offsets {
            Some(offsets) => &self.rows[offsets[number] as usize..offsets[number + 1] as usize],
            None => &self.rows[number..=number],
        }
    }
}

/// A set of integers, with a bit for each that lies between the least and the greatest, and one more that is never set.
struct Bitmap {
    least: i64,
    /// The position of that last bit.
    end: u64,
    words: Vec<Word>,
    count: u32,
}

#[derive(Clone, Copy, Default)]
struct Word {
    bits: u32,
    /// How many bits are set in the earlier words.
    before: u32,
}

impl Bitmap {
    /// None if the integers are too far apart.
    fn new(integers: impl Iterator<Item = i64> + Clone, rows: usize) -> Option<Self> {
        let (least, greatest) =
            integers.clone().fold((i64::MAX, i64::MIN), |(least, greatest), key| (least.min(key), greatest.max(key)));
        let span = greatest.abs_diff(least);
        if span >= BITS_PER_ROW * (rows as u64 + 64) {
            return None;
        }
        let end = span + 1;
        let mut words = vec![Word::default(); (end / 32) as usize + 1];
        for position in integers.map(|key| key.abs_diff(least)) {
            words[(position / 32) as usize].bits |= 1 << (position % 32);
        }
        let mut count = 0;
        for word in &mut words {
            word.before = count;
            count += word.bits.count_ones();
        }
        Some(Self { least, end, words, count })
    }

    /// An integer below the least wraps around to beyond the greatest.
    #[inline]
    fn word_and_bit(&self, key: i64) -> (Word, u64) {
        let position = (key.wrapping_sub(self.least) as u64).min(self.end);
        (self.words[(position / 32) as usize], position % 32)
    }

    /// The positions of those of `keys` that it has. Whether it has one is unpredictable, so nothing branches on that.
    fn rows_among(&self, keys: &[i64]) -> Vec<u32> {
        let mut rows = vec![0; keys.len()];
        let mut count = 0;
        for (row, &key) in (0..).zip(keys) {
            let (word, bit) = self.word_and_bit(key);
            rows[count] = row;
            count += (word.bits >> bit & 1) as usize;
        }
        rows.truncate(count);
        rows
    }

    /// How many of its integers are less than `key`.
    #[inline]
    fn rank(&self, key: i64) -> u32 {
        let (word, bit) = self.word_and_bit(key);
        word.before + (word.bits & ((1 << bit) - 1)).count_ones()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::Int64Array;
    use cofferdam_data::row::Batch;

    use super::super::keys::Matching;
    use super::*;

    fn keys(values: &[Option<i64>]) -> JoinKeys {
        let batch = Batch::new(vec![Arc::new(Int64Array::from(values.to_vec()))], values.len());
        JoinKeys::of(&batch, Matching { columns: 1, nulls_match: false, by_window: false })
    }

    #[test]
    fn it_finds_the_pairs_that_trying_all_finds() {
        let mut random = fastrand::Rng::with_seed(1);
        let extremes = [i64::MIN, -1, 0, i64::MAX].map(Some);
        for (first, step) in [(-20, 1), (i64::MIN, 1), (i64::MAX - 200, 5), (0, 1 << 40)] {
            for rows in [0, 1, 5, 200] {
                let mut key = || (random.u8(..8) > 0).then(|| first + step * random.i64(0..=40));
                let table: Vec<_> = std::iter::repeat_with(&mut key).take(rows).collect();
                let sought: Vec<_> = std::iter::repeat_with(key).take(100).chain(extremes).collect();
                let index = Index::new(keys(&table));
                let Found { rows: found, numbers } = index.find(&keys(&sought));
                let pairs = found.iter().zip(numbers).flat_map(|(&row, number)| {
                    index.rows_of(number).iter().map(move |&partner| (row as usize, partner as usize))
                });
                let all = (0..sought.len()).flat_map(|row| (0..rows).map(move |partner| (row, partner)));
                assert!(pairs.eq(all.filter(|&(row, partner)| sought[row].is_some() && sought[row] == table[partner])));
            }
        }
    }
}
