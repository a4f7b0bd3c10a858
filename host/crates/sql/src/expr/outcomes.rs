//! What can be told of an expression before the job runs: whether a row can fail in it, and for which rows it can be true.

use arrow_schema::DataType;
use cofferdam_data::row::{Value, column};
use cofferdam_engine::operator::{Predicate, Sign};
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, Operator};

use super::Marker;
use crate::functions::Functions;
use crate::types;

/// The built-ins that take any value of their arguments' types, and give no more than they get.
const TOTAL_FUNCTIONS: [&str; 15] = [
    "get_field",
    "named_struct",
    "coalesce",
    "nullif",
    "greatest",
    "least",
    "starts_with",
    "ends_with",
    "contains",
    "character_length",
    "lower",
    "upper",
    "btrim",
    "ltrim",
    "rtrim",
];

/// True only if it is certain that no row fails in `expr`, and that it calls no sandboxed function.
pub fn cannot_fail(expr: &Expr, schema: &DFSchema) -> bool {
    let search = expr.apply(|part| {
        Ok(match part {
            _ if Marker::MayHold.inside(part).is_some() => TreeNodeRecursion::Jump,
            _ if is_total(part, schema) => TreeNodeRecursion::Continue,
            _ => TreeNodeRecursion::Stop,
        })
    });
    search.is_ok_and(|ending| ending != TreeNodeRecursion::Stop)
}

/// Whether the outermost operation has an answer for all operands.
fn is_total(expr: &Expr, schema: &DFSchema) -> bool {
    use Operator::*;
    match expr {
        Expr::Alias(_) | Expr::Column(_) | Expr::Literal(..) | Expr::OuterReferenceColumn(..) => true,
        Expr::Not(_) | Expr::IsNull(_) | Expr::IsNotNull(_) | Expr::IsUnknown(_) | Expr::IsNotUnknown(_) => true,
        Expr::IsTrue(_) | Expr::IsNotTrue(_) | Expr::IsFalse(_) | Expr::IsNotFalse(_) => true,
        // The analyzer has replaced the negation of integers.
        Expr::Between(_) | Expr::InList(_) | Expr::Case(_) | Expr::TryCast(_) | Expr::Negative(_) => true,
        Expr::BinaryExpr(BinaryExpr { op: Plus | Minus | Multiply, .. }) => {
            expr.get_type(schema).is_ok_and(|ty| ty.is_floating())
        }
        Expr::BinaryExpr(BinaryExpr { op, .. }) => {
            sign(*op).is_some() || matches!(op, And | Or | IsDistinctFrom | IsNotDistinctFrom)
        }
        Expr::Like(like) => matches!(*like.pattern, Expr::Literal(..)),
        Expr::Cast(cast) => cast.expr.get_type(schema).is_ok_and(|from| widens(&from, cast.field.data_type())),
        Expr::ScalarFunction(call) if Functions::is_scalar(call) => false,
        Expr::ScalarFunction(call) if call.name() == "substr" => call.args.iter().skip(1).all(|place| {
            matches!(place.as_literal(), Some(ScalarValue::Int64(Some(place))) if u32::try_from(*place).is_ok())
        }),
        Expr::ScalarFunction(call) => TOTAL_FUNCTIONS.contains(&call.name()),
        _ => false,
    }
}

fn widens(from: &DataType, to: &DataType) -> bool {
    use DataType::*;
    match (from, to) {
        (Null, _) | (Int8 | Int16 | Int32, Int64) => true,
        (_, Float64) => from.is_numeric(),
        (_, Utf8 | Utf8View) => from.is_numeric() || matches!(from, Boolean | Utf8 | Utf8View),
        (_, Decimal128(digits, scale)) if from.is_integer() => i16::from(*digits) - i16::from(*scale) >= 20,
        (Decimal128(own_digits, own_scale), Decimal128(digits, scale)) => own_scale == scale && own_digits <= digits,
        _ => from == to,
    }
}

/// As [`Expression::outcomes`](cofferdam_engine::transforms::expression::Expression::outcomes).
pub fn of(expr: &Expr, schema: &DFSchema, is_condition: bool) -> (Predicate, Predicate) {
    let keeps = keeps(expr, schema).unwrap_or(Predicate::ALWAYS);
    let fails = match cannot_fail(expr, schema) {
        true => Predicate::NEVER,
        // `keeps` has only parts that cannot fail. A row that those rule out is shown to no other part.
        false if is_condition => keeps.clone(),
        false => Predicate::ALWAYS,
    };
    (keeps, fails)
}

/// None if nothing is known.
fn keeps(expr: &Expr, schema: &DFSchema) -> Option<Predicate> {
    let position = |operand: &Expr| schema.index_of_column(operand.try_as_col()?).ok();
    let compare = |operand: &Expr, sign, other: &Expr| {
        let column = position(operand)?;
        Some(Predicate::Compare { column, sign, value: literal(other, schema.field(column).data_type())? })
    };
    match expr {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::And, right }) => {
            Some(Predicate::all([left, right].into_iter().filter_map(|part| keeps(part, schema))))
        }
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => {
            Some(Predicate::any([keeps(left, schema)?, keeps(right, schema)?]))
        }
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
            let sign = sign(*op)?;
            compare(left, sign, right).or_else(|| compare(right, sign.flipped(), left))
        }
        Expr::Between(range) if !range.negated => {
            let low = compare(&range.expr, Sign::GreaterOrEqual, &range.low)?;
            Some(Predicate::all([low, compare(&range.expr, Sign::LessOrEqual, &range.high)?]))
        }
        Expr::InList(test) if !test.negated => {
            let column = position(&test.expr)?;
            let values = test.list.iter().map(|item| literal(item, schema.field(column).data_type()));
            Some(Predicate::one_of(column, values.collect::<Option<Vec<_>>>()?))
        }
        Expr::IsNull(operand) => position(operand).map(Predicate::IsNull),
        Expr::IsNotNull(operand) => position(operand).map(Predicate::IsNotNull),
        _ => None,
    }
}

/// A literal that is not null, if the engine orders values of `ty` as SQL does.
fn literal(expr: &Expr, ty: &DataType) -> Option<Value> {
    let value = expr.as_literal().filter(|value| !value.is_null() && value.data_type() == *ty)?;
    let (values, _) = types::to_ours(&value.to_array().ok()?).ok()?;
    let is_plain = (values.data_type() == ty || ty.is_decimal()) && !ty.is_nested() && !ty.is_floating();
    Some(column::value_at(&values, 0)).filter(|value| is_plain && !value.is_null())
}

fn sign(operator: Operator) -> Option<Sign> {
    match operator {
        Operator::Eq => Some(Sign::Equal),
        Operator::NotEq => Some(Sign::NotEqual),
        Operator::Lt => Some(Sign::Less),
        Operator::LtEq => Some(Sign::LessOrEqual),
        Operator::Gt => Some(Sign::Greater),
        Operator::GtEq => Some(Sign::GreaterOrEqual),
        _ => None,
    }
}
