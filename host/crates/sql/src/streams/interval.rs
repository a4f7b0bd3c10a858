//! Finds, in a join's condition, how far apart the times of two rows that match can be. The whole condition is still tested
//! on each pair, so the bounds may be wider than it is.

use std::ops::RangeInclusive;

use arrow_schema::{DataType, TimeUnit};
use datafusion::common::DFSchema;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{BinaryExpr, Expr, ExprSchemable, Operator};

use super::calls::micros_of;
use crate::expr::Marker;
use crate::optimize::has_columns;

pub struct TimeBounds {
    /// A timestamp of the left side, and one of the right.
    pub times: [Expr; 2],
    /// By how many microseconds the first may be later than the second.
    pub gaps: RangeInclusive<i64>,
}

impl TimeBounds {
    pub fn of(condition: &Expr, sides: [&DFSchema; 2]) -> Option<Self> {
        let limits: Vec<Limit<'_>> =
            split_conjunction(condition).into_iter().filter_map(|part| limit(part, sides)).collect();
        limits.iter().find_map(|Limit { times, .. }| {
            let gaps = |is_upper: bool| {
                limits
                    .iter()
                    .filter(move |limit| limit.times == *times && limit.is_upper == is_upper)
                    .map(|limit| limit.gap)
            };
            Some(Self { times: times.map(Expr::clone), gaps: gaps(false).max()?..=gaps(true).min()? })
        })
    }
}

/// Says that a left time less a right one is at most, or at least, `gap`.
struct Limit<'a> {
    times: [&'a Expr; 2],
    is_upper: bool,
    gap: i64,
}

fn limit<'a>(comparison: &'a Expr, sides: [&DFSchema; 2]) -> Option<Limit<'a>> {
    let Expr::BinaryExpr(BinaryExpr { left, op, right }) = Marker::MayHold.strip(comparison) else { return None };
    let is_less = match op {
        Operator::Lt | Operator::LtEq => true,
        Operator::Gt | Operator::GtEq => false,
        _ => return None,
    };
    [(left, right, is_less), (right, left, !is_less)].into_iter().find_map(|(left, right, is_upper)| {
        let left = Term::of(left, sides[0])?;
        let right = Term::of(right, sides[1])?;
        let rounding = left.rounding + right.rounding;
        let gap = right.offset.checked_sub(left.offset)?.checked_add(if is_upper { rounding } else { -rounding })?;
        Some(Limit { times: [left.time, right.time], is_upper, gap })
    })
}

/// A timestamp of one side, plus a constant.
struct Term<'a> {
    time: &'a Expr,
    offset: i64,
    /// The most that it may be off by, since it is counted in a unit other than microseconds.
    rounding: i64,
}

impl<'a> Term<'a> {
    fn of(expr: &'a Expr, side: &DFSchema) -> Option<Self> {
        let rounding = match expr.get_type(side).ok()? {
            DataType::Timestamp(TimeUnit::Second, _) => 1_000_000,
            DataType::Timestamp(TimeUnit::Millisecond, _) => 1000,
            DataType::Timestamp(TimeUnit::Microsecond, _) => 0,
            DataType::Timestamp(TimeUnit::Nanosecond, _) => 1,
            _ => return None,
        };
        let (inner, offset) = match expr {
            Expr::Cast(cast) => (Self::of(&cast.expr, side), 0),
            Expr::BinaryExpr(BinaryExpr { left, op: Operator::Minus, right }) => {
                (Self::of(left, side), -micros_of(right)?)
            }
            Expr::BinaryExpr(BinaryExpr { left, op: Operator::Plus, right }) => match micros_of(right) {
                Some(offset) => (Self::of(left, side), offset),
                None => (Self::of(right, side), micros_of(left)?),
            },
            _ => (None, 0),
        };
        match inner {
            Some(inner) => Some(Self {
                time: inner.time,
                offset: inner.offset.checked_add(offset)?,
                rounding: inner.rounding + rounding,
            }),
            None => {
                let is_own_time = expr.any_column_refs() && has_columns(side, expr) && !expr.is_volatile();
                is_own_time.then_some(Self { time: expr, offset: 0, rounding })
            }
        }
    }
}
