//! `min`, `max`, `any` and `all`, whose accumulator is the best value so far. Nulls are skipped.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float64Type};
use arrow_array::{Array, ArrayRef, BooleanArray};
use arrow_schema::DataType;
use cofferdam_data::base::Result;
use cofferdam_data::failure::{Failure, Failures};
use cofferdam_data::row::{Type, Value, column};
use cofferdam_data::window::Window;

use super::aggregate::{Aggregate, Builtin};
use crate::state::Groups;

pub fn min(ty: &Type) -> Option<Builtin> {
    Some(extreme(ty, Ordering::Less))
}

pub fn max(ty: &Type) -> Option<Builtin> {
    Some(extreme(ty, Ordering::Greater))
}

fn extreme(ty: &Type, order: Ordering) -> Builtin {
    match ty {
        Type::Any => Builtin::new(Type::Any, Type::Any, Value::Null, ExtremeOfAny(order)),
        _ => Builtin::new(ty.clone(), ty.clone(), Value::Null, Extreme(order)),
    }
}

pub fn any(ty: &Type) -> Option<Builtin> {
    Some(Builtin::new(ty.clone(), Type::Bool, Value::Bool(false), Quantifier { decisive: true }))
}

pub fn all(ty: &Type) -> Option<Builtin> {
    Some(Builtin::new(ty.clone(), Type::Bool, Value::Bool(true), Quantifier { decisive: false }))
}

/// Keeps the value that compares this way with the others.
#[derive(Clone)]
struct Extreme(Ordering);

impl Extreme {
    fn best_rows<T>(
        &self,
        values: &dyn Array,
        groups: &Groups,
        get: impl Fn(usize) -> T,
        compare: impl Fn(&T, &T) -> Ordering,
    ) -> Vec<u32> {
        let nulls = values.nulls();
        let best = |rows: &[u32]| {
            let present = rows.iter().filter(|&&row| nulls.is_none_or(|nulls| nulls.is_valid(row as usize)));
            let candidates = present.map(|&row| (row, get(row as usize)));
            let best = candidates.reduce(|best, next| if compare(&next.1, &best.1) == self.0 { next } else { best });
            best.map_or(rows[0], |(row, _)| row)
        };
        groups.iter().map(best).collect()
    }
}

impl Aggregate for Extreme {
    fn add(&mut self, values: &ArrayRef, groups: &Groups) -> Result<(ArrayRef, Failures)> {
        let rows = match values.data_type() {
            _ if let Some(numbers) = column::integers(values) => {
                self.best_rows(values, groups, |row| numbers[row], i64::cmp)
            }
            DataType::Decimal128(..) => {
                let units = values.as_primitive::<Decimal128Type>().values();
                self.best_rows(values, groups, |row| units[row], i128::cmp)
            }
            DataType::Float64 => {
                let numbers = values.as_primitive::<Float64Type>().values();
                self.best_rows(values, groups, |row| numbers[row], |a, b| Value::compare_floats(*a, *b))
            }
            DataType::Utf8 => {
                let texts = values.as_string::<i32>();
                self.best_rows(values, groups, |row| texts.value(row), Ord::cmp)
            }
            _ => self.best_rows(values, groups, |row| column::value_at(values, row), Value::compare),
        };
        Ok((column::take(values, &rows)?, Failures::new()))
    }

    fn merge(&mut self, accumulators: &ArrayRef, groups: &Groups) -> Result<(ArrayRef, Failures)> {
        self.add(accumulators, groups)
    }
}

/// The extreme of values that may be of several kinds, which have no order among them. Its accumulator has both ends of
/// the order of [`Value::compare`], which sorts by kind first. So a group is mixed exactly if those differ in kind.
#[derive(Clone)]
struct ExtremeOfAny(Ordering);

impl ExtremeOfAny {
    fn accumulators(least: ArrayRef, greatest: ArrayRef) -> Result<ArrayRef> {
        let groups = least.len();
        Ok(column::record([("least", least), ("greatest", greatest)], groups, None)?)
    }
}

impl Aggregate for ExtremeOfAny {
    fn add(&mut self, values: &ArrayRef, groups: &Groups) -> Result<(ArrayRef, Failures)> {
        let decoded: Vec<Value> = column::values(values).collect();
        let [least, greatest] = [Ordering::Less, Ordering::Greater].map(|order| {
            column::take(values, &Extreme(order).best_rows(values, groups, |row| &decoded[row], |a, b| a.compare(b)))
        });
        Ok((Self::accumulators(least?, greatest?)?, Failures::new()))
    }

    fn merge(&mut self, accumulators: &ArrayRef, groups: &Groups) -> Result<(ArrayRef, Failures)> {
        let ends = accumulators.as_struct();
        let (least, _) = Extreme(Ordering::Less).add(ends.column(0), groups)?;
        let (greatest, _) = Extreme(Ordering::Greater).add(ends.column(1), groups)?;
        Ok((Self::accumulators(least, greatest)?, Failures::new()))
    }

    fn extract(&mut self, accumulators: &ArrayRef, _: &[Window]) -> Result<(ArrayRef, Failures)> {
        let ends = accumulators.as_struct();
        let (name, wanted) = if self.0.is_lt() { ("min", 0) } else { ("max", 1) };
        let mut failures = Failures::new();
        for (group, (least, greatest)) in (0..).zip(column::values(ends.column(0)).zip(column::values(ends.column(1))))
        {
            if least.kind() != greatest.kind() {
                failures.push((group, Failure::invalid(format!("`{name}` cannot compare {least} with {greatest}"))));
            }
        }
        Ok((ends.column(wanted).clone(), failures))
    }

    /// A checkpoint of format 1 has only the wanted end.
    fn upgrade(&self, saved: &ArrayRef) -> Result<ArrayRef> {
        if saved.as_struct_opt().is_some() {
            Ok(saved.clone())
        } else {
            Self::accumulators(saved.clone(), saved.clone())
        }
    }
}

/// One value of this truth settles the group.
#[derive(Clone)]
struct Quantifier {
    decisive: bool,
}

/// As in Python, zero and what is empty are false.
fn truth(value: Value) -> Option<bool> {
    match value {
        Value::Null => None,
        Value::Bool(flag) => Some(flag),
        Value::String(text) => Some(!text.is_empty()),
        Value::Bytes(bytes) => Some(!bytes.is_empty()),
        Value::List(items) => Some(!items.is_empty()),
        Value::Map(entries) => Some(!entries.is_empty()),
        other => Some(other.as_float() != Some(0.0)),
    }
}

impl Aggregate for Quantifier {
    fn add(&mut self, values: &ArrayRef, groups: &Groups) -> Result<(ArrayRef, Failures)> {
        let decides = |&row: &u32| truth(column::value_at(values, row as usize)) == Some(self.decisive);
        let results: BooleanArray = groups.iter().map(|rows| Some(rows.iter().any(decides) == self.decisive)).collect();
        Ok((Arc::new(results), Failures::new()))
    }

    fn merge(&mut self, accumulators: &ArrayRef, groups: &Groups) -> Result<(ArrayRef, Failures)> {
        self.add(accumulators, groups)
    }
}
