//! `count_distinct`, whose accumulator lists each value once. Values are equal as keys are, and nulls are skipped.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, Int64Array};
use cofferdam_data::base::Result;
use cofferdam_data::failure::Failures;
use cofferdam_data::row::{Type, Value, column};
use cofferdam_data::window::Window;

use super::aggregate::{Aggregate, Builtin};
use super::lists;
use crate::state::{Groups, Numbering};

pub fn count_distinct(ty: &Type) -> Option<Builtin> {
    Some(Builtin::new(ty.clone(), Type::Int64, Value::Int(0), CountDistinct))
}

#[derive(Clone)]
struct CountDistinct;

impl Aggregate for CountDistinct {
    fn add(&mut self, values: &ArrayRef, groups: &Groups) -> Result<(ArrayRef, Failures)> {
        let Numbering { ids, distinct } = Numbering::of(std::slice::from_ref(values), values.len());
        // For each value, the last group that had it.
        let mut seen_in = vec![u32::MAX; distinct];
        let mut kept = Vec::new();
        let mut lengths = Vec::with_capacity(groups.len());
        for (group, rows) in (0..).zip(groups.iter()) {
            let before = kept.len();
            for &row in rows.iter().filter(|&&row| values.is_valid(row as usize)) {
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

    fn extract(&mut self, accumulators: &ArrayRef, _: &[Window]) -> Result<(ArrayRef, Failures)> {
        let lengths = accumulators.as_list::<i32>().offsets().lengths();
        Ok((Arc::new(Int64Array::from_iter_values(lengths.map(|length| length as i64))), Failures::new()))
    }
}
