//! SQL's DISTINCT within any aggregate. The accumulator lists each of a group's values once, and the aggregate itself sees
//! them only when the group is complete.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, Int64Array};
use cofferdam_data::base::Result;
use cofferdam_data::failure::{Failures, merge_failures};
use cofferdam_data::row::{Batch, column};
use cofferdam_data::window::Window;

use super::aggregate::{Aggregate, Aggregation};
use super::lists;
use crate::state::Groups;

impl Aggregation {
    /// The same, but equal values are added once.
    pub fn of_distinct_values(mut self) -> Self {
        let inner = self.make;
        self.make = Box::new(move |pool| Box::new(OnceEach(inner(pool))));
        self.encoding = format!("the distinct values for {}", self.encoding);
        self
    }
}

struct OnceEach(Box<dyn Aggregate>);

/// The lists without their repeated items. One null stays, so that no list is empty.
fn without_repeats(lists: &ArrayRef) -> Result<(ArrayRef, Failures)> {
    let lists = lists.as_list::<i32>();
    let items = lists.values();
    let owners = (0..).zip(lists.offsets().lengths()).flat_map(|(list, length)| std::iter::repeat_n(list, length));
    let owners = Int64Array::from_iter_values(owners);
    let pairs = Groups::of(&Batch::new(vec![Arc::new(owners.clone()), items.clone()], items.len()), 2, false);
    let mut kept: Vec<u32> = pairs.iter().map(|equal| equal[0]).collect();
    kept.sort_unstable();
    let lengths = kept.chunk_by(|a, b| owners.value(*a as usize) == owners.value(*b as usize)).map(<[u32]>::len);
    Ok((column::list(column::offsets(lengths)?, column::take(items, &kept)?, None)?, Failures::new()))
}

impl Aggregate for OnceEach {
    fn add(&mut self, values: &ArrayRef, groups: &Groups) -> Result<(ArrayRef, Failures)> {
        without_repeats(&lists::gather(values, groups)?)
    }

    fn merge(&mut self, accumulators: &ArrayRef, groups: &Groups) -> Result<(ArrayRef, Failures)> {
        without_repeats(&lists::join(accumulators, groups)?)
    }

    /// A value that the aggregate rejects fails its whole group, since the rows that had it are gone.
    fn extract(&mut self, accumulators: &ArrayRef, windows: &[Window]) -> Result<(ArrayRef, Failures)> {
        let lists = accumulators.as_list::<i32>();
        let items = column::extent(lists.offsets(), 0..lists.len());
        let groups = Groups::consecutive(lists.offsets().lengths().zip(windows.iter().copied()));
        let (added, rejected) = self.0.add(&lists.values().slice(items.start, items.len()), &groups)?;
        let group_of = |item: u32| groups.offsets.partition_point(|&start| start <= item) as u32 - 1;
        let mut failures: Failures = rejected.into_iter().map(|(item, failure)| (group_of(item), failure)).collect();
        failures.sort_by_key(|(group, _)| *group);
        failures.dedup_by_key(|(group, _)| *group);
        let (results, failed) = self.0.extract(&added, windows)?;
        merge_failures(&mut failures, failed);
        Ok((results, failures))
    }

    fn close(&mut self) -> Result<()> {
        self.0.close()
    }
}
