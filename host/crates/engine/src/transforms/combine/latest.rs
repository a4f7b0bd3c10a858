//! `latest`, whose accumulator is a value with its row's event time. Of values with one time the greatest wins, so the
//! order in which they come does not matter. Nulls are skipped.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef, Int64Array};
use cofferdam_data::base::Result;
use cofferdam_data::failure::Failures;
use cofferdam_data::row::{PerRow, Type, Value, column};
use cofferdam_data::window::{NO_TIME, Window};

use super::aggregate::{Aggregate, Builtin};
use crate::graph::Node;
use crate::state::Groups;
use crate::transforms::Binder;

pub fn latest(ty: &Type) -> Option<Builtin> {
    Some(Builtin::new(ty.clone(), ty.clone(), Value::Null, Latest))
}

/// Refuses values that are known to have no times of their own.
pub fn check_times(binder: &Binder<'_>, function: &Node) -> Result<()> {
    if binder.kind == super::COMBINE_VALUES.name {
        return Err(function
            .error("`latest` needs event times, and the items of a list have none")
            .help("use Combine"));
    }
    if !binder.input()?.may_have_times {
        return Err(function
            .error("`latest` needs event times, and these rows have none")
            .help("put AssignTimestamps before it, to name the field that holds the event time"));
    }
    Ok(())
}

#[derive(Clone)]
struct Latest;

impl Aggregate for Latest {
    fn add(&mut self, values: &ArrayRef, groups: &Groups) -> Result<(ArrayRef, Failures)> {
        self.add_timed(values, &PerRow::Same(NO_TIME), groups)
    }

    fn add_timed(&mut self, values: &ArrayRef, times: &PerRow, groups: &Groups) -> Result<(ArrayRef, Failures)> {
        let compare = |a: &usize, b: &usize| {
            let by_value = || column::value_at(values, *a).compare(&column::value_at(values, *b));
            times.at(*a).cmp(&times.at(*b)).then_with(by_value)
        };
        let mut latest = Vec::with_capacity(groups.len());
        for rows in groups.iter() {
            let present = rows.iter().map(|&row| row as usize).filter(|&row| values.is_valid(row));
            latest.push(present.max_by(compare).map_or(rows[0], |row| row as u32));
        }
        let times: ArrayRef = Arc::new(Int64Array::from_iter_values(latest.iter().map(|&row| times.at(row as usize))));
        let fields = [("time", times), ("value", column::take(values, &latest)?)];
        Ok((column::record(fields, groups.len(), None)?, Failures::new()))
    }

    fn merge(&mut self, accumulators: &ArrayRef, groups: &Groups) -> Result<(ArrayRef, Failures)> {
        let fields = accumulators.as_struct();
        let times = PerRow::Each(fields.column(0).as_primitive::<Int64Type>().values().clone());
        self.add_timed(fields.column(1), &times, groups)
    }

    fn extract(&mut self, accumulators: &ArrayRef, _: &[Window]) -> Result<(ArrayRef, Failures)> {
        Ok((accumulators.as_struct().column(1).clone(), Failures::new()))
    }
}
