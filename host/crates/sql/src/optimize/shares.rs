//! Guesses the share of rows that a condition keeps. Values are taken to be spread evenly, and columns to be independent.

use std::collections::BTreeMap;

use arrow_schema::DataType;
use datafusion::common::{Column, DFSchema, ScalarValue};
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator};

use super::sizes::{Domain, Size};
use crate::expr::Marker;

/// For a column whose number of values is not known, and for LIKE and IS NULL.
const EQUAL_SHARE: f64 = 0.1;
const UNKNOWN_SHARE: f64 = 0.4;
/// A table this small is usually a list of names, each of which it has once.
const MOST_LOOKUP_ROWS: f64 = 256.0;

pub fn share(condition: &Expr, schema: &DFSchema, size: &Size) -> f64 {
    let mut all = 1.0;
    // The two ends of a range are not independent. Each is kept as a share of its column's whole range.
    let mut ranges: BTreeMap<&Column, (f64, f64)> = BTreeMap::new();
    for part in split_conjunction(condition).into_iter().map(|part| Marker::MayHold.strip(part)) {
        match bounds(part, schema, size) {
            Some((column, from, to)) => {
                let range = ranges.entry(column).or_insert((0.0, 1.0));
                *range = (range.0.max(from), range.1.min(to));
            }
            None => all *= share_of_part(part, schema, size).clamp(0.0, 1.0),
        }
    }
    ranges.values().fold(all, |all, (from, to)| all * (to - from).max(0.0))
}

fn share_of_part(condition: &Expr, schema: &DFSchema, size: &Size) -> f64 {
    let equal = |expr: &Expr| {
        let Domain { distinct, table_rows, .. } = size.domain(expr, schema);
        distinct
            .or((table_rows <= MOST_LOOKUP_ROWS).then_some(table_rows))
            .map_or(EQUAL_SHARE, |all| 1.0 / all.max(1.0))
    };
    let unless = |is_negated: bool, share: f64| if is_negated { 1.0 - share } else { share };
    match condition {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) => {
            1.0 - (1.0 - share(left, schema, size)) * (1.0 - share(right, schema, size))
        }
        Expr::BinaryExpr(BinaryExpr { left, op: op @ (Operator::Eq | Operator::NotEq), .. }) => {
            unless(*op == Operator::NotEq, equal(left))
        }
        Expr::InList(list) => unless(list.negated, (equal(&list.expr) * list.list.len() as f64).min(1.0 - EQUAL_SHARE)),
        Expr::Like(like) => unless(like.negated, EQUAL_SHARE),
        Expr::IsNull(_) => EQUAL_SHARE,
        Expr::IsNotNull(_) => 1.0,
        Expr::Not(inner) => 1.0 - share(inner, schema, size),
        _ => UNKNOWN_SHARE,
    }
}

/// For a comparison of a column with a constant, the part of the column's range that it keeps.
fn bounds<'a>(condition: &'a Expr, schema: &DFSchema, size: &Size) -> Option<(&'a Column, f64, f64)> {
    let Expr::BinaryExpr(BinaryExpr { left, op, right }) = condition else { return None };
    let (least, greatest) = size.domain(left, schema).range.filter(|(least, greatest)| least < greatest)?;
    let below = (number(right.as_literal()?)? - least) / (greatest - least);
    let column = left.column_refs().into_iter().next()?;
    match op {
        Operator::Lt | Operator::LtEq => Some((column, 0.0, below)),
        Operator::Gt | Operator::GtEq => Some((column, below, 1.0)),
        _ => None,
    }
}

/// In the units of a reader's estimate: days for a date, and microseconds for a timestamp.
fn number(value: &ScalarValue) -> Option<f64> {
    match value {
        ScalarValue::Date32(days) => days.map(f64::from),
        ScalarValue::TimestampMicrosecond(micros, _) => micros.map(|micros| micros as f64),
        _ if !value.data_type().is_numeric() => None,
        _ => match value.cast_to(&DataType::Float64) {
            Ok(ScalarValue::Float64(number)) => number.filter(|number| number.is_finite()),
            _ => None,
        },
    }
}
