//! Floats, and where a decimal should become one. A literal such as `0.5` is a decimal, so that money stays exact, and so decimals
//! meet floats often.

use arrow_schema::DataType;
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::{Between, BinaryExpr, Expr, ExprSchemable, cast, lit};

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

/// Where floats and decimals must have one type, casts the decimals. DataFusion would cast the floats, which fails for large
/// ones and NaN, and makes small ones 0.
pub fn prefer_floats(mut expr: Expr, schema: &DFSchema) -> Result<Expr> {
    const UNITING: [&str; 6] = ["coalesce", "nvl", "nullif", "greatest", "least", "make_array"];
    match &mut expr {
        Expr::BinaryExpr(BinaryExpr { left, right, .. }) => unite(vec![left, right], schema),
        Expr::Between(Between { expr, low, high, .. }) => unite(vec![expr, low, high], schema),
        Expr::InList(test) => unite(test.list.iter_mut().chain([&mut *test.expr]).collect(), schema),
        Expr::ScalarFunction(call) if UNITING.contains(&call.name()) => unite(call.args.iter_mut().collect(), schema),
        Expr::Case(case) => {
            let (mut tested, mut results): (Vec<&mut Expr>, Vec<&mut Expr>) =
                case.when_then_expr.iter_mut().map(|(when, then)| (&mut **when, &mut **then)).unzip();
            tested.extend(case.expr.as_deref_mut());
            results.extend(case.else_expr.as_deref_mut());
            unite(tested, schema);
            unite(results, schema);
        }
        _ => {}
    }
    Ok(expr)
}

/// DataFusion's `nullif` tells -0.0 from 0.0, so `nullif(x, 0)` would not guard a division. Adding zero drops that sign.
pub fn unsign_zeros(mut expr: Expr, schema: &DFSchema) -> Result<Expr> {
    if let Expr::ScalarFunction(call) = &mut expr
        && call.name() == "nullif"
    {
        for operand in &mut call.args {
            let ty = operand.get_type(schema)?;
            if ty.is_floating() {
                *operand = std::mem::take(operand) + lit(ScalarValue::new_zero(&ty)?);
            }
        }
    }
    Ok(expr)
}

/// An operand whose type is not known is left for DataFusion to refuse.
fn unite(operands: Vec<&mut Expr>, schema: &DFSchema) {
    let types: Vec<_> = operands.iter().map(|operand| operand.get_type(schema).unwrap_or(DataType::Null)).collect();
    let Some(float) = types.iter().filter(|ty| ty.is_floating()).max_by_key(|ty| ty.primitive_width()) else { return };
    for (operand, _) in operands.into_iter().zip(&types).filter(|(_, ty)| ty.is_decimal()) {
        *operand = cast(std::mem::take(operand), float.clone());
    }
}
