//! Which conditions may move. One that can fail must see only the rows that it would see where it was written, or a row
//! that a join drops could end the job. So it is *held* there.
//!
//! The exception is a WHERE that says how the tables of `FROM a, b` are joined. That part of it is the join's ON.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, JoinType, Result};
use datafusion::logical_expr::expr::{Exists, InSubquery};
use datafusion::logical_expr::utils::{conjunction, find_valid_equijoin_key_pair, split_conjunction};
use datafusion::logical_expr::{BinaryExpr, Expr, Filter, Join, LogicalPlan, Operator, lit};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

use crate::expr::{Marker, cannot_fail};
use crate::functions::Functions;

/// The parts of a filter's AND.
pub struct Conditions {
    pub movable: Vec<Expr>,
    pub held: Vec<Expr>,
}

impl Conditions {
    pub fn of(filter: &Filter) -> Self {
        let input = &*filter.input;
        let parts = split_conjunction(&filter.predicate);
        let product_keys: Vec<&Expr> = parts.iter().copied().filter(|part| is_key_of_product(part, input)).collect();
        let mut keys = keys_of_subqueries(input);
        keys.extend(&product_keys);
        keys.retain(|key| !cannot_fail(key, input.schema()));
        // A key is worked out before its join, and so must be a call such as the first in `is_id(s) and cast(s as int) = id`.
        let guards_key = |part: &Expr| {
            let is_on_key = |key: &&Expr| part.column_refs().is_subset(&key.column_refs());
            Functions::is_called_in(part) && part.any_column_refs() && keys.iter().any(is_on_key)
        };
        let is_movable = |part: &Expr| {
            cannot_fail(part, input.schema())
                || product_keys.contains(&part)
                || spans_product(part, input)
                || guards_key(part)
        };
        let (movable, held) = parts.iter().map(|&part| part.clone()).partition(is_movable);
        Self { movable, held }
    }
}

/// Whether a row can fail in a key of `join`, or in the rest of its condition.
pub fn can_fail(join: &Join) -> bool {
    let is_safe =
        |(left, right): &(Expr, Expr)| cannot_fail(left, join.left.schema()) && cannot_fail(right, join.right.schema());
    let both = both_sides(join);
    !(join.on.iter().all(is_safe) && join.filter.iter().all(|filter| cannot_fail(filter, &both)))
}

/// The columns that a join's condition sees. A semi join gives only some of them.
pub fn both_sides(join: &Join) -> DFSchema {
    let mut both = (**join.left.schema()).clone();
    both.merge(join.right.schema());
    both
}

/// Whether it pairs each row with every other, as `FROM a, b` does.
pub fn is_product(join: &Join) -> bool {
    join.join_type == JoinType::Inner && join.on.is_empty() && join.filter.iter().all(|filter| *filter == lit(true))
}

pub fn has_columns(schema: &DFSchema, expr: &Expr) -> bool {
    expr.column_refs().into_iter().all(|column| schema.has_column(column))
}

pub fn filtered(plan: LogicalPlan, conditions: Vec<Expr>) -> Result<LogicalPlan> {
    match conjunction(conditions) {
        Some(predicate) => Filter::try_new(predicate, Arc::new(plan)).map(LogicalPlan::Filter),
        None => Ok(plan),
    }
}

/// Whether `condition` is an equality between the two sides of a product, among the joins at the top of `plan`.
fn is_key_of_product(condition: &Expr, mut plan: &LogicalPlan) -> bool {
    let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) = condition else { return false };
    while let LogicalPlan::Join(join) = plan {
        match [&join.left, &join.right].into_iter().find(|side| has_columns(side.schema(), condition)) {
            Some(side) => plan = side,
            None => {
                let pair = find_valid_equijoin_key_pair(left, right, join.left.schema(), join.right.schema());
                return is_product(join) && pair.is_ok_and(|pair| pair.is_some());
            }
        }
    }
    false
}

/// Whether `plan` is a product, and `condition` needs both its sides. As the join's own, it sees the same pairs.
fn spans_product(condition: &Expr, plan: &LogicalPlan) -> bool {
    let LogicalPlan::Join(join) = plan else { return false };
    is_product(join) && [&join.left, &join.right].iter().all(|side| !has_columns(side.schema(), condition))
}

/// The subqueries of a WHERE have become joins right below the rest of it. These are the outer rows' keys in them.
fn keys_of_subqueries(mut plan: &LogicalPlan) -> Vec<&Expr> {
    let mut keys = Vec::new();
    while let LogicalPlan::Join(join) = plan
        && matches!(join.join_type, JoinType::LeftSemi | JoinType::LeftAnti | JoinType::LeftMark)
    {
        keys.extend(join.on.iter().map(|(key, _)| key));
        plan = &join.left;
    }
    keys
}

/// In `EXISTS (SELECT * FROM b WHERE b.k = a.k AND 1 / b.n > 0)`, the division must see only the rows whose key some `a` has.
/// DataFusion would leave it below the join that it makes of the first condition, unless it seems to use `a` too.
#[derive(Debug)]
pub struct KeepWithCorrelation;

impl OptimizerRule for KeepWithCorrelation {
    fn name(&self) -> &str {
        "keep_with_correlation"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::TopDown)
    }

    fn rewrite(&self, plan: LogicalPlan, _: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        plan.map_expressions(|whole| {
            whole.transform_up(|mut part| {
                if let Expr::Exists(Exists { subquery, .. }) | Expr::InSubquery(InSubquery { subquery, .. }) = &mut part
                    && let Some(outer) = subquery.outer_ref_columns.first()
                {
                    subquery.subquery = Arc::new(correlate((*subquery.subquery).clone(), outer)?.data);
                    return Ok(Transformed::yes(part));
                }
                Ok(Transformed::no(part))
            })
        })
    }
}

fn correlate(plan: LogicalPlan, outer: &Expr) -> Result<Transformed<LogicalPlan>> {
    match plan {
        LogicalPlan::Projection(_) => plan.map_children(|input| correlate(input, outer)),
        LogicalPlan::Filter(mut filter) if filter.predicate.contains_outer() => {
            let Conditions { mut movable, held } = Conditions::of(&filter);
            if held.is_empty() {
                return Ok(Transformed::no(LogicalPlan::Filter(filter)));
            }
            for part in held {
                let has_subquery = part.exists(|inner| Ok(super::is_subquery(inner)))?;
                let is_left_alone = has_subquery || part.contains_outer();
                movable.push(if is_left_alone { part } else { Marker::Correlated.call(vec![part, outer.clone()]) });
            }
            filter.predicate = conjunction(movable).unwrap_or(filter.predicate);
            Ok(Transformed::yes(LogicalPlan::Filter(filter)))
        }
        _ => Ok(Transformed::no(plan)),
    }
}
