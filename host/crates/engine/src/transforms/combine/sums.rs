//! `count`, `sum` and `mean`, whose accumulators are totals.
//!
//! Integers add in 128 bits and decimals in 256, so whether a sum overflows never depends on the order of its rows.

use std::ops::Add;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Decimal256Type, Float64Type, Int64Type, UInt8Type};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, Int64Array, PrimitiveArray, UInt8Array};
use arrow_buffer::i256;
use arrow_schema::DataType;
use cofferdam_data::base::Result;
use cofferdam_data::failure::{Failure, Failures};
use cofferdam_data::row::{Decimal, Type, Value, column};
use cofferdam_data::window::Window;

use super::aggregate::{Aggregate, Builtin};
use super::any_totals;
use crate::state::Groups;

pub fn count(ty: &Type) -> Option<Builtin> {
    Some(Builtin::new(ty.clone(), Type::Int64, Value::Int(0), Count))
}

pub fn sum(ty: &Type) -> Option<Builtin> {
    let wide = widened(ty)?;
    Some(Builtin::new(added(ty, &wide), wide.clone(), Value::Int(0), Sum(wide)))
}

pub fn mean(ty: &Type) -> Option<Builtin> {
    let wide = widened(ty)?;
    Some(Builtin::new(added(ty, &wide), Type::Float64, Value::Null, Mean(Sum(wide))))
}

/// A bool adds as 0 or 1, which is no conversion that a value has elsewhere.
fn added(own: &Type, wide: &Type) -> Type {
    if *own == Type::Bool { own } else { wide }.clone()
}

fn widened(ty: &Type) -> Option<Type> {
    match ty {
        Type::Bool | Type::Int32 | Type::Int64 => Some(Type::Int64),
        Type::Float32 | Type::Float64 => Some(Type::Float64),
        Type::Decimal { .. } | Type::Any => Some(ty.clone()),
        _ => None,
    }
}

/// Each group's total, or null if it has only nulls.
fn totals<From: ArrowPrimitiveType, To: ArrowPrimitiveType<Native: Add<Output = To::Native>>>(
    values: &dyn Array,
    groups: &Groups,
    widen: impl Fn(From::Native) -> To::Native,
) -> ArrayRef {
    let values = values.as_primitive::<From>();
    let value = |&row: &u32| widen(values.value(row as usize));
    let totals: PrimitiveArray<To> = match values.nulls().filter(|nulls| nulls.null_count() > 0) {
        None => PrimitiveArray::from_iter_values(
            groups.iter().map(|rows| rows[1..].iter().map(value).fold(value(&rows[0]), Add::add)),
        ),
        Some(nulls) => {
            let total =
                |rows: &[u32]| rows.iter().filter(|&&row| nulls.is_valid(row as usize)).map(value).reduce(Add::add);
            groups.iter().map(total).collect()
        }
    };
    Arc::new(totals)
}

/// Adds up accumulators, which are totals or structs of totals.
fn merge_totals(accumulators: &ArrayRef, groups: &Groups) -> Result<ArrayRef> {
    Ok(match accumulators.data_type() {
        DataType::Int64 => totals::<Int64Type, Int64Type>(accumulators, groups, |total| total),
        DataType::Float64 => totals::<Float64Type, Float64Type>(accumulators, groups, |total| total),
        DataType::Decimal128(..) => totals::<Decimal128Type, Decimal128Type>(accumulators, groups, |total| total),
        DataType::Decimal256(..) => totals::<Decimal256Type, Decimal256Type>(accumulators, groups, |total| total),
        _ => {
            let parts = accumulators.as_struct();
            let mut merged = Vec::new();
            for (name, part) in parts.column_names().into_iter().zip(parts.columns()) {
                let is_scale = name == any_totals::SCALE;
                merged.push((name, if is_scale { largest_scales(part, groups) } else { merge_totals(part, groups)? }));
            }
            column::record(merged, groups.len(), None)?
        }
    })
}

fn largest_scales(scales: &ArrayRef, groups: &Groups) -> ArrayRef {
    let scales = scales.as_primitive::<UInt8Type>();
    let largest = |rows: &[u32]| rows.iter().map(|&row| scales.value(row as usize)).fold(0, u8::max);
    Arc::new(UInt8Array::from_iter_values(groups.iter().map(largest)))
}

#[derive(Clone)]
struct Count;

impl Aggregate for Count {
    fn add(&mut self, _: &ArrayRef, groups: &Groups) -> Result<(ArrayRef, Failures)> {
        Ok((Arc::new(Int64Array::from_iter_values(groups.iter().map(|rows| rows.len() as i64))), Failures::new()))
    }

    fn merge(&mut self, accumulators: &ArrayRef, groups: &Groups) -> Result<(ArrayRef, Failures)> {
        Ok((merge_totals(accumulators, groups)?, Failures::new()))
    }
}

/// The sum of values of this type.
#[derive(Clone)]
struct Sum(Type);

impl Sum {
    /// The exact total, or none if it has more than 38 digits.
    fn total(&self, totals: &dyn Array, group: usize) -> Option<Value> {
        match (&self.0, totals.data_type()) {
            _ if totals.is_null(group) => Some(Value::Null),
            (Type::Decimal { scale }, _) => {
                Decimal::new(totals.as_primitive::<Decimal256Type>().value(group).to_i128()?, *scale)
                    .map(Value::Decimal)
            }
            (_, DataType::Decimal128(..)) => Value::integer(totals.as_primitive::<Decimal128Type>().value(group)),
            (Type::Any, _) => any_totals::total(totals.as_struct(), group),
            _ => Some(column::value_at(totals, group)),
        }
    }

    /// The totals of integers or decimals in the sum's own type. None unless they all fit it.
    fn narrowed(&self, totals: &dyn Array) -> Option<ArrayRef> {
        if let Type::Decimal { scale } = self.0 {
            let narrow = |total: i256| total.to_i128().and_then(|units| Decimal::new(units, scale)).ok_or(());
            let wide = totals.as_primitive::<Decimal256Type>();
            let decimals = wide.try_unary::<_, Decimal128Type, ()>(|total| Ok(narrow(total)?.units)).ok()?;
            return Some(Arc::new(decimals.with_data_type(self.0.to_arrow())));
        }
        Some(Arc::new(totals.as_primitive_opt::<Decimal128Type>()?.try_unary::<_, Int64Type, _>(i64::try_from).ok()?))
    }

    /// A column of `ty` from each group's `result`. One that does not fit fails its group.
    fn results(groups: usize, ty: &Type, result: impl Fn(usize) -> Option<Value>) -> Result<(ArrayRef, Failures)> {
        let mut failures = Failures::new();
        let results = (0..groups).map(|group| {
            result(group).and_then(|value| value.convert(ty).ok()).unwrap_or_else(|| {
                failures.push((group as u32, Failure::invalid(format!("the sum overflows {ty}"))));
                Value::Null
            })
        });
        Ok((column::from_values(ty, results)?, failures))
    }
}

impl Aggregate for Sum {
    fn add(&mut self, values: &ArrayRef, groups: &Groups) -> Result<(ArrayRef, Failures)> {
        let mut failures = Failures::new();
        let totals = match self.0 {
            Type::Int64 if let Some(flags) = values.as_boolean_opt() => {
                let ones = Int64Array::from_iter(flags.iter().map(|flag| flag.map(i64::from)));
                totals::<Int64Type, Decimal128Type>(&ones, groups, i128::from)
            }
            Type::Int64 => totals::<Int64Type, Decimal128Type>(values, groups, i128::from),
            Type::Decimal { .. } => totals::<Decimal128Type, Decimal256Type>(values, groups, i256::from_i128),
            Type::Any => {
                let parts;
                (parts, failures) = any_totals::of_values(values)?;
                merge_totals(&parts, groups)?
            }
            _ => merge_totals(values, groups)?,
        };
        Ok((totals, failures))
    }

    fn merge(&mut self, accumulators: &ArrayRef, groups: &Groups) -> Result<(ArrayRef, Failures)> {
        Ok((merge_totals(accumulators, groups)?, Failures::new()))
    }

    fn extract(&mut self, totals: &ArrayRef, _: &[Window]) -> Result<(ArrayRef, Failures)> {
        match self.narrowed(totals) {
            Some(sums) => Ok((sums, Failures::new())),
            _ if self.0 == Type::Float64 => Ok((totals.clone(), Failures::new())),
            _ => Self::results(totals.len(), &self.0, |group| self.total(totals, group)),
        }
    }

    fn upgrade(&self, saved: &ArrayRef) -> Result<ArrayRef> {
        if self.0 == Type::Any { any_totals::upgrade(saved) } else { Ok(saved.clone()) }
    }
}

#[derive(Clone)]
struct Mean(Sum);

impl Aggregate for Mean {
    fn add(&mut self, values: &ArrayRef, groups: &Groups) -> Result<(ArrayRef, Failures)> {
        let (totals, failures) = self.0.add(values, groups)?;
        let count = |rows: &[u32]| match values.nulls() {
            Some(nulls) => rows.iter().filter(|&&row| nulls.is_valid(row as usize)).count() as i64,
            None => rows.len() as i64,
        };
        let counts: ArrayRef = Arc::new(Int64Array::from_iter_values(groups.iter().map(count)));
        Ok((column::record([("total", totals), ("count", counts)], groups.len(), None)?, failures))
    }

    fn merge(&mut self, accumulators: &ArrayRef, groups: &Groups) -> Result<(ArrayRef, Failures)> {
        self.0.merge(accumulators, groups)
    }

    fn extract(&mut self, accumulators: &ArrayRef, _: &[Window]) -> Result<(ArrayRef, Failures)> {
        let totals = accumulators.as_struct().column(0);
        let counts = accumulators.as_struct().column(1);
        Sum::results(accumulators.len(), &Type::Float64, |group| {
            let count = counts.as_primitive::<Int64Type>().value(group);
            Some(match self.0.total(totals, group)? {
                Value::Decimal(total) => Value::Float(total.divided_by(count)),
                total => total.as_float().map_or(Value::Null, |total| Value::Float(total / count as f64)),
            })
        })
    }

    fn upgrade(&self, saved: &ArrayRef) -> Result<ArrayRef> {
        let totals = self.0.upgrade(saved.as_struct().column(0))?;
        Ok(column::record([("total", totals), ("count", saved.as_struct().column(1).clone())], saved.len(), None)?)
    }
}
