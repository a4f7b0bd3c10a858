//! A CombineFn whose accumulator suits groups of three values and of three million.

use std::hash::BuildHasher;

use cofferdam_sdk::{CombineFn, Result};
use hashbrown::hash_table::Entry;
use hashbrown::{DefaultHashBuilder, HashTable};
use serde::{Deserialize, Serialize};

#[derive(Default)]
pub struct CountDistinct;

/// Counts the distinct strings, exactly.
#[cofferdam_sdk::combine_fn]
impl CombineFn for CountDistinct {
    type Input<'a> = &'a str;
    type Accumulator = StringSet;
    type Output = i64;

    fn create(&self) -> StringSet {
        let strings = Strings { text: String::with_capacity(8 * FEW), ends: Vec::with_capacity(FEW) };
        StringSet { strings, index: None }
    }

    fn add_input(&self, set: &mut StringSet, value: &str) -> Result<()> {
        set.insert(value);
        Ok(())
    }

    fn merge(&self, set: &mut StringSet, other: StringSet) -> Result<()> {
        other.strings.iter().for_each(|value| set.insert(value));
        Ok(())
    }

    fn extract(&self, set: StringSet) -> Result<i64> {
        Ok(set.strings.len().try_into()?)
    }
}

/// Up to this many strings, looking at each is quicker than building an index.
const FEW: usize = 16;

/// Unlike a `HashSet<String>`, this makes no allocation for each string, and is decoded without hashing.
#[derive(Serialize, Deserialize)]
pub struct StringSet {
    strings: Strings,
    #[serde(skip)]
    index: Option<Index>,
}

impl StringSet {
    fn insert(&mut self, value: &str) {
        let strings = &mut self.strings;
        let is_new = if strings.len() < FEW {
            !strings.contains(value)
        } else {
            self.index.get_or_insert_with(|| Index::of(strings)).claim(value, strings.len(), strings)
        };
        if is_new {
            strings.push(value);
        }
    }
}

/// Strings laid end to end.
#[derive(Serialize, Deserialize)]
struct Strings {
    text: String,
    ends: Vec<usize>,
}

impl Strings {
    fn len(&self) -> usize {
        self.ends.len()
    }

    fn get(&self, position: usize) -> &str {
        let start = if position == 0 { 0 } else { self.ends[position - 1] };
        &self.text[start..self.ends[position]]
    }

    fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|position| self.get(position))
    }

    fn contains(&self, value: &str) -> bool {
        // Most strings differ in length, and that shows without touching the text.
        let mut start = 0;
        self.ends.iter().any(|&end| {
            let range = std::mem::replace(&mut start, end)..end;
            range.len() == value.len() && self.text.as_bytes()[range].iter().copied().eq(value.bytes())
        })
    }

    fn push(&mut self, value: &str) {
        self.text.push_str(value);
        self.ends.push(self.text.len());
    }
}

/// Finds a string's position in a [`Strings`].
struct Index {
    positions: HashTable<usize>,
    hasher: DefaultHashBuilder,
}

impl Index {
    fn of(strings: &Strings) -> Self {
        let mut index = Self { positions: HashTable::with_capacity(2 * strings.len()), hasher: Default::default() };
        for (position, value) in strings.iter().enumerate() {
            index.claim(value, position, strings);
        }
        index
    }

    /// Records `value` as being at `position`, unless it is known. Tells whether it was new.
    fn claim(&mut self, value: &str, position: usize, strings: &Strings) -> bool {
        let hash = |value: &str| self.hasher.hash_one(value);
        match self.positions.entry(hash(value), |&known| strings.get(known) == value, |&known| hash(strings.get(known)))
        {
            Entry::Occupied(_) => false,
            Entry::Vacant(vacancy) => {
                vacancy.insert(position);
                true
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use cofferdam_sdk::testing::Test;

    use super::*;

    fn count(values: impl IntoIterator<Item = String>) -> Vec<i64> {
        Test::of::<CountDistinct>().combine(values).unwrap().output()
    }

    #[test]
    fn tells_apart_strings_that_join_up_alike() {
        assert_eq!(count(["a", "", "ab", "b", "café", "", "ab", "a"].map(String::from)), [5]);
        assert_eq!(count([]), [0]);
    }

    #[test]
    fn is_exact_with_and_without_an_index() {
        for distinct in (1..3 * FEW as i64).chain([50_000]) {
            assert_eq!(count((0..distinct * 3 / 2).map(|n| (n % distinct).to_string())), [distinct]);
            assert_eq!(count((0..distinct * 5).map(|n| (n % distinct).to_string())), [distinct]);
        }
    }
}
