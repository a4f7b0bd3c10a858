//! DataFusion mostly orders floats by their bits. So -0.0 is not 0.0, and a NaN is the least or the greatest number by its
//! sign, which depends on the processor that made it. Here floats that are compared get one zero and one NaN, the greatest.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{DFSchema, Result, ScalarValue};
use datafusion::logical_expr::{
    Between, BinaryExpr, Case, ColumnarValue, Expr, ExprSchemable, Operator, ScalarFunctionArgs, ScalarUDF,
    ScalarUDFImpl, Signature, Volatility, lit,
};

/// The functions that compare their arguments, scalar or aggregate.
const COMPARING: [&str; 7] = ["greatest", "least", "nullif", "min", "max", "median", "percentile_cont"];

pub fn is_comparison(operator: Operator) -> bool {
    use Operator::*;
    matches!(operator, Eq | NotEq | Lt | LtEq | Gt | GtEq | IsDistinctFrom | IsNotDistinctFrom)
}

/// `expr`, with canonical operands in all its comparisons.
pub fn canonical_comparisons(expr: Expr, schema: &DFSchema) -> Result<Expr> {
    expr.transform_up(|mut part| {
        let operands: Vec<&mut Expr> = match &mut part {
            Expr::BinaryExpr(BinaryExpr { left, op, right }) if is_comparison(*op) => vec![left, right],
            Expr::Between(Between { expr, low, high, .. }) => vec![expr, low, high],
            Expr::InList(test) => test.list.iter_mut().chain([&mut *test.expr]).collect(),
            Expr::ScalarFunction(call) if COMPARING.contains(&call.name()) => call.args.iter_mut().collect(),
            Expr::Case(Case { expr: Some(subject), when_then_expr, .. }) => {
                when_then_expr.iter_mut().map(|(when, _)| &mut **when).chain([&mut **subject]).collect()
            }
            _ => Vec::new(),
        };
        for operand in operands {
            canonical(operand, schema);
        }
        Ok(Transformed::yes(part))
    })
    .data()
}

/// For a call of the aggregate `function`.
pub fn canonical_arguments(function: &str, is_distinct: bool, arguments: &mut [Expr], schema: &DFSchema) {
    for argument in arguments.iter_mut().filter(|_| is_distinct || COMPARING.contains(&function)) {
        canonical(argument, schema);
    }
}

/// Leaves a value of any other type as it is.
pub fn canonical(expr: &mut Expr, schema: &DFSchema) {
    let Some(ty) = expr.get_type(schema).ok().filter(DataType::is_floating) else { return };
    // Some operations take only a literal in some places.
    if let Some(value) = expr.as_literal()
        && let Ok(value) = value.to_array().and_then(|values| ScalarValue::try_from_array(&canonical_values(values), 0))
    {
        *expr = lit(value);
        return;
    }
    let signature = Signature::exact(vec![ty], Volatility::Immutable);
    *expr = ScalarUDF::from(Canonical(signature)).call(vec![std::mem::take(expr)]);
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Canonical(Signature);

impl ScalarUDFImpl for Canonical {
    fn name(&self) -> &str {
        "canonical"
    }

    fn signature(&self) -> &Signature {
        &self.0
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        Ok(arguments[0].clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        Ok(canonical_values(call.args[0].to_array(call.number_rows)?).into())
    }
}

/// Adding zero drops the sign of -0.0.
pub fn canonical_values(values: ArrayRef) -> ArrayRef {
    match values.data_type() {
        DataType::Float64 => {
            let floats = values.as_primitive::<Float64Type>();
            Arc::new(floats.unary::<_, Float64Type>(|float| if float.is_nan() { f64::NAN } else { float + 0.0 }))
        }
        DataType::Float32 => {
            let floats = values.as_primitive::<Float32Type>();
            Arc::new(floats.unary::<_, Float32Type>(|float| if float.is_nan() { f32::NAN } else { float + 0.0 }))
        }
        _ => values,
    }
}
