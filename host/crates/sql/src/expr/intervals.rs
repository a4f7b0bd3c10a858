//! Intervals compared by their length. Arrow compares their months, then their days, then the rest. The difference of two
//! times has no days, so by that order it would never be longer than `interval '1' day`.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, IntervalMonthDayNanoType};
use arrow_schema::{DataType, IntervalUnit};
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::{Between, BinaryExpr, ColumnarValue, Expr, ExprSchemable, Volatility, create_udf};

const INTERVAL: DataType = DataType::Interval(IntervalUnit::MonthDayNano);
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
        let length = create_udf("seconds", vec![INTERVAL], SECONDS, Volatility::Immutable, Arc::new(seconds));
        for operand in operands {
            *operand = length.call(vec![std::mem::take(operand)]);
        }
    }
    Ok(expr)
}

/// A month counts as 30 days, as in PostgreSQL.
fn seconds(arguments: &[ColumnarValue]) -> Result<ColumnarValue> {
    let intervals = ColumnarValue::values_to_arrays(arguments)?.swap_remove(0);
    let lengths = intervals.as_primitive::<IntervalMonthDayNanoType>().unary::<_, Decimal128Type>(|interval| {
        (i128::from(interval.months) * 30 + i128::from(interval.days)) * NANOS_IN_DAY + i128::from(interval.nanoseconds)
    });
    Ok(ColumnarValue::Array(Arc::new(lengths.with_data_type(SECONDS))))
}
