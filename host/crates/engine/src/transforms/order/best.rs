//! The aggregate whose accumulator is a list of a group's first rows. It picks them without sorting, and sorts only its result.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use cofferdam_data::base::Result;
use cofferdam_data::failure::Failures;
use cofferdam_data::row::{Batch, Schema, column};
use cofferdam_data::window::Window;

use super::keys::RowOrder;
use crate::state::Groups;
use crate::transforms::combine::{Aggregate, Aggregation, lists};

#[derive(Clone)]
pub struct Best {
    order: Arc<RowOrder>,
    count: usize,
}

impl Best {
    pub fn aggregation(schema: &Schema, order: Arc<RowOrder>, count: usize) -> Aggregation {
        let mut aggregation = Aggregation::gather_rest(schema, &[]);
        let which = if count == usize::MAX { "all".to_owned() } else { format!("the first {count}") };
        aggregation.encoding = format!("{which} of {schema} {order}");
        let best = Self { order, count };
        aggregation.make = Box::new(move |_| Box::new(best.clone()));
        aggregation
    }

    /// A list of the first rows of each group.
    fn pick(&self, rows: &ArrayRef, groups: &Groups, sorts: bool) -> Result<ArrayRef> {
        let most = if sorts { 1 } else { self.count };
        if groups.iter().all(|group| group.len() <= most) {
            return lists::gather(rows, groups);
        }
        let comparable = self.order.encode(Batch::new(Schema::columns_of(rows)?, rows.len()))?;
        let compare = |a: &u32, b: &u32| comparable.compare(*a as usize, &comparable, *b as usize);
        let mut picked = Vec::new();
        for group in groups.iter() {
            let start = picked.len();
            picked.extend_from_slice(group);
            if group.len() > self.count {
                picked[start..].select_nth_unstable_by(self.count, compare);
                picked.truncate(start + self.count);
            }
            if sorts {
                picked[start..].sort_unstable_by(compare);
            }
        }
        let offsets = column::offsets(groups.iter().map(|group| group.len().min(self.count)))?;
        Ok(column::list(offsets, column::take(rows, &picked)?, None)?)
    }
}

impl Aggregate for Best {
    fn add(&mut self, rows: &ArrayRef, groups: &Groups) -> Result<(ArrayRef, Failures)> {
        Ok((self.pick(rows, groups, false)?, Failures::new()))
    }

    fn merge(&mut self, accumulators: &ArrayRef, groups: &Groups) -> Result<(ArrayRef, Failures)> {
        let (rows, groups) = lists::items(&lists::join(accumulators, groups)?);
        self.add(&rows, &groups)
    }

    fn extract(&mut self, accumulators: &ArrayRef, _: &[Window]) -> Result<(ArrayRef, Failures)> {
        let (rows, groups) = lists::items(accumulators);
        Ok((self.pick(&rows, &groups, true)?, Failures::new()))
    }
}

/// Gives `emit` the rows in the lists that are the last column of `groups`, but for the first `skip` of each, with each
/// row's number in its list, from 1.
pub fn unpack(groups: &Batch, skip: usize, mut emit: impl FnMut(Batch, Vec<i64>) -> Result<()>) -> Result<()> {
    let lists = groups.columns[groups.columns.len() - 1].as_list::<i32>();
    let mut parents = Vec::new();
    let mut items = Vec::new();
    let mut ranks = Vec::new();
    for group in (0..groups.rows).filter(|&group| lists.is_valid(group)) {
        for (rank, item) in (1..).zip(column::extent(lists.offsets(), group..group + 1)).skip(skip) {
            parents.push(group as u32);
            items.push(item as u32);
            ranks.push(rank);
        }
    }
    let stamps = groups.with_columns(Vec::new());
    for start in (0..items.len()).step_by(Batch::ROWS) {
        let some = start..items.len().min(start + Batch::ROWS);
        let columns = Schema::columns_of(&column::take(lists.values(), &items[some.clone()])?)?;
        emit(stamps.take(&parents[some.clone()])?.with_columns(columns), ranks[some].to_vec())?;
    }
    Ok(())
}
