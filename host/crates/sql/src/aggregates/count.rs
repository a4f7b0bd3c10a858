//! The aggregates that count: SQL's `count`, which skips nulls, and the value of a scalar subquery.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef, Int64Array};
use cofferdam_data::base::Result;
use cofferdam_data::failure::{Failure, Failures};
use cofferdam_data::row::{Field, Type, Value, column};
use cofferdam_data::window::Window;
use cofferdam_engine::state::Groups;
use cofferdam_engine::transforms::combine::{Aggregate, Builtin};

pub fn present(ty: &Type) -> Builtin {
    Builtin::new(ty.clone(), Type::Int64, Value::Int(0), CountPresent)
}

pub fn only_value(ty: &Type) -> Builtin {
    Builtin::new(ty.clone(), ty.clone(), Value::Null, OnlyValue { is_checked: true })
}

pub fn counted_value(ty: &Type) -> Builtin {
    let result = Type::Struct([Field::new("value", ty.clone()), Field::new("rows", Type::Int64)].into());
    Builtin::new(ty.clone(), result, Value::Null, OnlyValue { is_checked: false })
}

pub fn too_many_rows(rows: i64) -> String {
    format!("a subquery that stands for one value gave {rows} rows")
}

fn counts(groups: &Groups, count: impl Fn(&[u32]) -> i64) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(groups.iter().map(count)))
}

fn totals(counted: &ArrayRef, groups: &Groups) -> ArrayRef {
    let counted = counted.as_primitive::<Int64Type>().values();
    counts(groups, |rows| rows.iter().map(|&row| counted[row as usize]).sum())
}

#[derive(Clone)]
struct CountPresent;

impl Aggregate for CountPresent {
    fn add(&mut self, values: &ArrayRef, groups: &Groups) -> Result<(ArrayRef, Failures)> {
        let counted = match values.nulls() {
            Some(nulls) => counts(groups, |rows| rows.iter().map(|&row| i64::from(nulls.is_valid(row as usize))).sum()),
            None => counts(groups, |rows| rows.len() as i64),
        };
        Ok((counted, Failures::new()))
    }

    fn merge(&mut self, accumulators: &ArrayRef, groups: &Groups) -> Result<(ArrayRef, Failures)> {
        Ok((totals(accumulators, groups), Failures::new()))
    }
}

/// Its accumulator is one of the values, and how many there were.
#[derive(Clone)]
struct OnlyValue {
    /// Otherwise its result is its accumulator.
    is_checked: bool,
}

impl OnlyValue {
    fn accumulators(values: &ArrayRef, rows: ArrayRef, groups: &Groups) -> Result<(ArrayRef, Failures)> {
        let first = column::take(values, &groups.iter().map(|rows| rows[0]).collect::<Vec<_>>())?;
        Ok((column::record([("value", first), ("rows", rows)], groups.len(), None)?, Failures::new()))
    }
}

impl Aggregate for OnlyValue {
    fn add(&mut self, values: &ArrayRef, groups: &Groups) -> Result<(ArrayRef, Failures)> {
        Self::accumulators(values, counts(groups, |rows| rows.len() as i64), groups)
    }

    fn merge(&mut self, accumulators: &ArrayRef, groups: &Groups) -> Result<(ArrayRef, Failures)> {
        let parts = accumulators.as_struct();
        Self::accumulators(parts.column(0), totals(parts.column(1), groups), groups)
    }

    fn extract(&mut self, accumulators: &ArrayRef, _: &[Window]) -> Result<(ArrayRef, Failures)> {
        if !self.is_checked {
            return Ok((accumulators.clone(), Failures::new()));
        }
        let parts = accumulators.as_struct();
        let counted = (0..).zip(parts.column(1).as_primitive::<Int64Type>().values());
        let failures =
            counted.filter(|(_, rows)| **rows > 1).map(|(group, rows)| (group, Failure::invalid(too_many_rows(*rows))));
        Ok((parts.column(0).clone(), failures.collect()))
    }
}
