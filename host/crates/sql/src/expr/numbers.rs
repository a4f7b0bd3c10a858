//! Floats, and where a decimal should become one. A literal such as `0.5` is a decimal, so that money stays exact, and so decimals
//! meet floats often.

use arrow_schema::DataType;
use datafusion::common::DFSchema;
use datafusion::logical_expr::{Expr, ExprSchemable, cast};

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
