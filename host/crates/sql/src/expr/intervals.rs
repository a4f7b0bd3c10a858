//! Intervals multiplied by a whole number, and compared by their length.
//! Arrow compares their months, then their days, then the rest. The difference of two
//! times has no days, so by that order it would never be longer than `interval '1' day`.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Decimal128Type, DurationMicrosecondType, Int64Type, IntervalMonthDayNano, IntervalMonthDayNanoType,
};
use arrow_schema::{ArrowError, DataType, IntervalUnit, TimeUnit};
use datafusion::arrow::compute::try_binary;
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::{Between, BinaryExpr, ColumnarValue, Expr, ExprSchemable, Volatility, create_udf};

const INTERVAL: DataType = DataType::Interval(IntervalUnit::MonthDayNano);
const DIFFERENCE: DataType = DataType::Duration(TimeUnit::Microsecond);
const SECONDS: DataType = DataType::Decimal128(38, 9);
const NANOS_IN_DAY: i128 = 86_400_000_000_000;

/// Rewrites a comparison whose operands have been coerced.
pub fn compare_lengths(mut expr: Expr, schema: &DFSchema) -> Result<Expr> {
    let operands: Vec<&mut Expr> = match &mut expr {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) if op.negate().is_some() => vec![left, right],
        Expr::Between(Between { expr, low, high, .. }) => vec![expr, low, high],
        Expr::InList(test) => test.list.iter_mut().chain([&mut *test.expr]).collect(),
        _ => return Ok(expr),
    };
    if operands.iter().all(|operand| operand.get_type(schema).is_ok_and(|ty| ty == INTERVAL)) {
        for operand in operands {
            // A difference of more than 292 years does not fit the nanoseconds of an interval.
            let (length, ty) = match std::mem::take(operand) {
                Expr::Cast(cast) if cast.expr.get_type(schema)? == DIFFERENCE => (*cast.expr, DIFFERENCE),
                other => (other, INTERVAL),
            };
            *operand =
                create_udf("seconds", vec![ty], SECONDS, Volatility::Immutable, Arc::new(seconds)).call(vec![length]);
        }
    }
    Ok(expr)
}

/// A month counts as 30 days, as in PostgreSQL.
fn seconds(arguments: &[ColumnarValue]) -> Result<ColumnarValue> {
    let intervals = ColumnarValue::values_to_arrays(arguments)?.swap_remove(0);
    if let Some(differences) = intervals.as_primitive_opt::<DurationMicrosecondType>() {
        let lengths = differences.unary::<_, Decimal128Type>(|micros| i128::from(micros) * 1000);
        return Ok(ColumnarValue::Array(Arc::new(lengths.with_data_type(SECONDS))));
    }
    let lengths = intervals.as_primitive::<IntervalMonthDayNanoType>().unary::<_, Decimal128Type>(|interval| {
        (i128::from(interval.months) * 30 + i128::from(interval.days)) * NANOS_IN_DAY + i128::from(interval.nanoseconds)
    });
    Ok(ColumnarValue::Array(Arc::new(lengths.with_data_type(SECONDS))))
}

/// The product of an interval and a whole number, in either order. None for operands of other types.
pub fn multiple(left: &Expr, right: &Expr, schema: &DFSchema) -> Option<Expr> {
    // An interval is nearly always a literal, and the type of a long chain of arithmetic is slow to find.
    let is_interval = |operand: &Expr| operand.as_literal().is_some_and(|value| value.data_type() == INTERVAL);
    let (interval, factor) = [(left, right), (right, left)].into_iter().find(|(first, _)| is_interval(first))?;
    factor.get_type(schema).ok().filter(DataType::is_integer)?;
    let types = vec![INTERVAL, DataType::Int64];
    let function = create_udf("multiply_interval", types, INTERVAL, Volatility::Immutable, Arc::new(multiply));
    Some(function.call(vec![interval.clone(), factor.clone()]))
}

fn multiply(arguments: &[ColumnarValue]) -> Result<ColumnarValue> {
    let columns = ColumnarValue::values_to_arrays(arguments)?;
    let product = |interval: IntervalMonthDayNano, factor: i64| {
        let part = |count: i32| i32::try_from(i64::from(count).checked_mul(factor)?).ok();
        let nanos = interval.nanoseconds.checked_mul(factor)?;
        Some(IntervalMonthDayNano::new(part(interval.months)?, part(interval.days)?, nanos))
    };
    let intervals = columns[0].as_primitive::<IntervalMonthDayNanoType>();
    let factors = columns[1].as_primitive::<Int64Type>();
    let products = try_binary::<_, _, _, IntervalMonthDayNanoType>(intervals, factors, |interval, factor| {
        product(interval, factor).ok_or_else(|| ArrowError::ArithmeticOverflow(format!("an interval times {factor}")))
    });
    Ok(ColumnarValue::Array(Arc::new(products?)))
}
