//! `count_distinct`, and SQL's DISTINCT within any aggregate. The accumulator lists each of a group's values once, and the
//! aggregate itself sees them only when the group is complete.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, Int64Array};
use cofferdam_data::base::{Error, Result};
use cofferdam_data::failure::{Failures, merge_failures};
use cofferdam_data::row::{Type, Value, column};
use cofferdam_data::window::Window;

use super::aggregate::{Aggregate, Aggregation, Builtin, MakeAggregate};
use super::lists;
use crate::state::{Groups, Numbering};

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

/// `count_distinct`, which skips nulls.
pub fn count_distinct(ty: &Type) -> Option<Builtin> {
    let make: MakeAggregate = Box::new(|_| Box::new(OnceEach(Box::new(CountPresent))));
    Some(Builtin { input: ty.clone(), result: Type::Int64, empty: Value::Int(0), make })
}

/// Counts the values of a complete group, so it has nothing to merge.
struct CountPresent;

impl Aggregate for CountPresent {
    fn add(&mut self, values: &ArrayRef, groups: &Groups) -> Result<(ArrayRef, Failures)> {
        let count = |rows: &[u32]| rows.iter().filter(|&&row| values.is_valid(row as usize)).count() as i64;
        Ok((Arc::new(Int64Array::from_iter_values(groups.iter().map(count))), Failures::new()))
    }

    fn merge(&mut self, _: &ArrayRef, _: &Groups) -> Result<(ArrayRef, Failures)> {
        Err(Error::internal("counts of distinct values cannot be merged"))
    }
}

impl Aggregate for OnceEach {
    /// Values are equal as keys are. One null stays, so that no list is empty.
    fn add(&mut self, values: &ArrayRef, groups: &Groups) -> Result<(ArrayRef, Failures)> {
        let Numbering { ids, distinct } = Numbering::of(std::slice::from_ref(values), values.len());
        // For each value, the last group that had it.
        let mut seen_in = vec![u32::MAX; distinct];
        let mut kept = Vec::new();
        let mut lengths = Vec::with_capacity(groups.len());
        for (group, rows) in (0..).zip(groups.iter()) {
            let before = kept.len();
            for &row in rows {
                if std::mem::replace(&mut seen_in[ids[row as usize] as usize], group) != group {
                    kept.push(row);
                }
            }
            lengths.push(kept.len() - before);
        }
        Ok((column::list(column::offsets(lengths)?, column::take(values, &kept)?, None)?, Failures::new()))
    }

    fn merge(&mut self, accumulators: &ArrayRef, groups: &Groups) -> Result<(ArrayRef, Failures)> {
        let (values, groups) = lists::items(&lists::join(accumulators, groups)?);
        self.add(&values, &groups)
    }

    /// A value that the aggregate rejects fails its whole group, since the rows that had it are gone.
    fn extract(&mut self, accumulators: &ArrayRef, windows: &[Window]) -> Result<(ArrayRef, Failures)> {
        let (values, groups) = lists::items(accumulators);
        let groups = Groups { windows: windows.to_vec(), ..groups };
        let (added, rejected) = self.0.add(&values, &groups)?;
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
