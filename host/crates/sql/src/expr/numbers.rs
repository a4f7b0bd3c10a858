//! Floats, and where a decimal should become one. A literal such as `0.5` is a decimal, so that money stays exact, and so decimals
//! meet floats often.

use arrow_schema::DataType;
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::{Expr, ExprSchemable, cast, lit};

/// Makes a quotient with a decimal in it a float. Arrow would keep four more digits than the dividend has, and so give 0 for
/// `1 / 100000.0`.
pub fn divide_as_floats(operands: [&mut Expr; 2], schema: &DFSchema) {
    let types: Vec<_> = operands.iter().filter_map(|operand| operand.get_type(schema).ok()).collect();
    if types.iter().any(DataType::is_decimal) && types.iter().all(|ty| ty.is_numeric() || ty.is_null()) {
        for operand in operands {
            *operand = cast(std::mem::take(operand), DataType::Float64);
        }
    }
}

/// DataFusion makes a whole number that is just too large for `int64` an unsigned one, which no field can hold.
pub fn widen_literal(expr: Expr, _: &DFSchema) -> Result<Expr> {
    Ok(match expr {
        Expr::Literal(ScalarValue::UInt64(Some(number)), _) if i64::try_from(number).is_err() => {
            lit(ScalarValue::Decimal128(Some(number.into()), 20, 0))
        }
        other => other,
    })
}
