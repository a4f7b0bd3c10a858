//! Arithmetic in the generic language. It means what it does in Python, in which Beam runs that language, except that a
//! null operand gives null, and a result that does not fit its type fails the row.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float32Type, Float64Type, Int32Type, Int64Type};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, PrimitiveArray};
use arrow_buffer::NullBuffer;
use arrow_schema::DataType;
use cofferdam_data::base::{Error, Result};
use cofferdam_data::failure::{Failure, Failures, merge_failures};
use cofferdam_data::row::{Batch, Decimal, Type, Value, column};

use super::generic::Generic;

#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Remainder,
}

impl Operation {
    pub fn sign(self) -> &'static str {
        ["+", "-", "*", "/", "//", "%"][self as usize]
    }

    fn of_integers(self, a: i64, b: i64) -> Option<i64> {
        match self {
            Self::Add => a.checked_add(b),
            Self::Subtract => a.checked_sub(b),
            Self::Multiply => a.checked_mul(b),
            _ => self.of_units(a.into(), b.into())?.try_into().ok(),
        }
    }

    /// For whole numbers. A quotient is rounded down, so a remainder has the sign of the divisor.
    fn of_units(self, a: i128, b: i128) -> Option<i128> {
        let is_rounded_up = |rest: i128| rest != 0 && (rest < 0) != (b < 0);
        match self {
            Self::Add => a.checked_add(b),
            Self::Subtract => a.checked_sub(b),
            Self::Multiply => a.checked_mul(b),
            Self::Divide | Self::FloorDivide => Some(a.checked_div(b)? - i128::from(is_rounded_up(a % b))),
            Self::Remainder => a.checked_rem(b).map(|rest| if is_rounded_up(rest) { rest + b } else { rest }),
        }
    }

    fn of_floats(self, a: f64, b: f64) -> Option<f64> {
        let remainder = || match a % b {
            rest if rest != 0.0 && (rest < 0.0) != (b < 0.0) => rest + b,
            rest => rest,
        };
        match self {
            Self::Add => Some(a + b),
            Self::Subtract => Some(a - b),
            Self::Multiply => Some(a * b),
            _ if b == 0.0 => None,
            Self::Divide => Some(a / b),
            Self::FloorDivide => Some(((a - remainder()) / b).round()),
            Self::Remainder => Some(remainder()),
        }
    }

    fn of_decimals(self, a: Decimal, b: Decimal) -> Option<Decimal> {
        let common = a.scale.max(b.scale);
        let aligned = |number: Decimal| match common - number.scale {
            zeros if zeros == 0 || self == Self::Multiply => Some(number.units),
            zeros => number.units.checked_mul(10i128.pow(zeros.into())),
        };
        Decimal::new(self.of_units(aligned(a)?, aligned(b)?)?, self.scale(a.scale, b.scale))
    }

    fn scale(self, a: u8, b: u8) -> u8 {
        match self {
            Self::Multiply => a + b,
            Self::FloorDivide => 0,
            _ => a.max(b),
        }
    }

    /// For values of type `any`, by the rules that [`Arithmetic::new`] has for types.
    fn of_values(self, a: &Value, b: &Value) -> Option<Value> {
        let is_exact = self != Self::Divide && ![a, b].iter().any(|value| matches!(value, Value::Float(_)));
        match (a, b) {
            (Value::Null, _) | (_, Value::Null) => Some(Value::Null),
            (Value::Int(a), Value::Int(b)) if is_exact => self.of_integers(*a, *b).map(Value::Int),
            _ if is_exact => self.of_decimals(a.as_decimal()?, b.as_decimal()?).map(Value::Decimal),
            _ => self.of_floats(a.as_float()?, b.as_float()?).map(Value::Float),
        }
    }

    /// Says why these two have no result.
    fn failure(self, a: &Value, b: &Value) -> Failure {
        let sign = self.sign();
        Failure::invalid(match (a.as_float(), b.as_float()) {
            (None, _) | (_, None) => format!("`{sign}` needs two numbers, and got {a} and {b}"),
            (_, Some(0.0)) if matches!(self, Self::Divide | Self::FloorDivide | Self::Remainder) => {
                format!("division by zero in {a} {sign} {b}")
            }
            _ => format!("overflow in {a} {sign} {b}"),
        })
    }
}

#[derive(Clone)]
pub struct Arithmetic {
    pub operands: [Generic; 2],
    operation: Operation,
    pub ty: Type,
}

impl Arithmetic {
    pub fn new(mut left: Generic, operation: Operation, mut right: Generic) -> Result<Self> {
        let sign = operation.sign();
        make_exact(&mut left, right.ty());
        make_exact(&mut right, left.ty());
        let scale = |ty: &Type| if let Type::Decimal { scale } = ty { *scale } else { 0 };
        let ty = match (left.ty(), right.ty()) {
            (a, b) if [a, b].iter().any(|ty| !ty.is_number() && **ty != Type::Any) => {
                return Err(Error::invalid(format!("`{sign}` needs two numbers, and these are {a} and {b}")));
            }
            (Type::Any, _) | (_, Type::Any) => Type::Any,
            _ if operation == Operation::Divide => Type::Float64,
            (Type::Float32 | Type::Float64, _) | (_, Type::Float32 | Type::Float64) => Type::Float64,
            (a, b) if a.is_integer() && b.is_integer() => Type::Int64,
            (a, b) => Type::Decimal { scale: operation.scale(scale(a), scale(b)) },
        };
        if scale(&ty) > Decimal::MAX_DIGITS {
            return Err(Error::invalid(format!("`{sign}` would give more than 38 digits after the point")));
        }
        Ok(Self { operands: [left, right], operation, ty })
    }

    pub fn evaluate(&self, batch: &Batch) -> Result<(ArrayRef, Failures)> {
        let (left, mut failures) = self.operands[0].evaluate(batch)?;
        let (right, failed) = self.operands[1].evaluate(batch)?;
        merge_failures(&mut failures, failed);
        let operation = self.operation;
        let mut failed = Vec::new();
        let values = match self.ty {
            Type::Int64 => {
                self.each(integers(&left), integers(&right), &mut failed, |a, b| operation.of_integers(a, b))
            }
            Type::Float64 => self.each(floats(&left), floats(&right), &mut failed, |a, b| operation.of_floats(a, b)),
            Type::Decimal { .. } => {
                let (lefts, left_scale) = units(&left);
                let (rights, right_scale) = units(&right);
                self.each(lefts, rights, &mut failed, |a, b| {
                    let a = Decimal { units: a, scale: left_scale };
                    let b = Decimal { units: b, scale: right_scale };
                    operation.of_decimals(a, b).map(|result| result.units)
                })
            }
            _ => {
                let results = column::values(&left).zip(column::values(&right)).enumerate().map(|(row, (a, b))| {
                    let result = operation.of_values(&a, &b);
                    failed.extend(result.is_none().then_some(row));
                    result.unwrap_or_default()
                });
                column::from_values(&Type::Any, results)?
            }
        };
        let failure = |row| operation.failure(&column::value_at(&left, row), &column::value_at(&right, row));
        merge_failures(&mut failures, failed.into_iter().map(|row| (row as u32, failure(row))));
        Ok((values, failures))
    }

    /// Applies `operation` to each row's pair. A row for which it has no result is null, and is added to `failed`.
    fn each<T: ArrowPrimitiveType>(
        &self,
        left: PrimitiveArray<T>,
        right: PrimitiveArray<T>,
        failed: &mut Vec<usize>,
        operation: impl Fn(T::Native, T::Native) -> Option<T::Native>,
    ) -> ArrayRef {
        let mut nulls = NullBuffer::union(left.nulls(), right.nulls());
        let results = left.values().iter().zip(right.values()).enumerate().map(|(row, (a, b))| {
            operation(*a, *b).unwrap_or_else(|| {
                failed.extend(nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)).then_some(row));
                T::Native::default()
            })
        });
        let results = results.collect();
        if !failed.is_empty() {
            let passed = (0..left.len()).map(|row| failed.binary_search(&row).is_err()).collect();
            nulls = NullBuffer::union(nulls.as_ref(), Some(&passed));
        }
        Arc::new(PrimitiveArray::<T>::new(results, nulls).with_data_type(self.ty.to_arrow()))
    }
}

/// Reads a literal such as `0.1` as a decimal if it meets one, so that the result stays exact.
fn make_exact(operand: &mut Generic, other: &Type) {
    if let (Generic::Literal(value @ Value::Float(_), _), Type::Decimal { .. }) = (&*operand, other)
        && let Some(exact) = value.as_decimal()
    {
        *operand = Generic::Literal(Value::Decimal(exact), Type::Decimal { scale: exact.scale });
    }
}

fn integers(values: &ArrayRef) -> PrimitiveArray<Int64Type> {
    match values.as_primitive_opt::<Int32Type>() {
        Some(short) => short.unary(i64::from),
        None => values.as_primitive().clone(),
    }
}

fn floats(values: &ArrayRef) -> PrimitiveArray<Float64Type> {
    match values.data_type() {
        DataType::Float64 => values.as_primitive().clone(),
        DataType::Float32 => values.as_primitive::<Float32Type>().unary(f64::from),
        DataType::Decimal128(_, scale) => {
            let one = 10f64.powi((*scale).into());
            values.as_primitive::<Decimal128Type>().unary(|units| units as f64 / one)
        }
        _ => integers(values).unary(|number| number as f64),
    }
}

/// The units of decimals or integers, and their scale.
fn units(values: &ArrayRef) -> (PrimitiveArray<Decimal128Type>, u8) {
    match values.data_type() {
        DataType::Decimal128(_, scale) => (values.as_primitive().clone(), *scale as u8),
        _ => (integers(values).unary(i128::from), 0),
    }
}
