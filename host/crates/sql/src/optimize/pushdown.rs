//! Moves filters towards the readers. DataFusion's rule does that, but is not shown the [conditions](super::conditions) that
//! are held. So that those still spare a join its work, each finally sends down a copy that fails no row.
//!
//! The rule pushes a filter below a projection by copying the projection's expressions into it. In a chain of projections
//! that each use a column twice, the filter would double at every link. Here it stops once it has grown large.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::utils::{conjunction, split_conjunction, split_conjunction_owned};
use datafusion::logical_expr::{Expr, Filter, Join, LogicalPlan, MaterializedCtePlan};
use datafusion::optimizer::push_down_filter::PushDownFilter;
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

use super::conditions::{self, Conditions, both_sides, filtered};
use crate::expr::{Marker, cannot_fail};
use crate::syntax::BYTES_PER_OPERATOR;

const MOST_OPERATORS: usize = 2000;

#[derive(Debug, Default)]
pub struct PushDown {
    rule: PushDownFilter,
    sends_copies: bool,
}

/// Has each held condition send its copy down. This comes once, after the rules that are repeated.
pub fn send_copies(plan: LogicalPlan, config: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
    let can_fail = plan.exists(|node| {
        Ok(match node {
            LogicalPlan::Filter(filter) => !cannot_fail(&filter.predicate, filter.input.schema()),
            LogicalPlan::Join(join) => conditions::can_fail(join),
            _ => false,
        })
    });
    if !can_fail? {
        return Ok(Transformed::no(plan));
    }
    let rule = PushDown { sends_copies: true, ..PushDown::default() };
    plan.transform_down(|node| rule.rewrite(node, config)).data().map(Transformed::yes)
}

impl OptimizerRule for PushDown {
    fn name(&self) -> &str {
        self.rule.name()
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        self.rule.apply_order()
    }

    fn rewrite(&self, plan: LogicalPlan, config: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        let filter = match plan {
            LogicalPlan::Filter(filter) => merged(filter),
            LogicalPlan::Join(join) => return self.push_into(join, Vec::new(), config).map(Transformed::yes),
            _ => return Ok(Transformed::no(plan)),
        };
        if would_grow_large(&filter)? {
            return Ok(Transformed::yes(LogicalPlan::Filter(filter)));
        }
        if is_passable(&filter.input) {
            return self.rule.rewrite(LogicalPlan::Filter(filter), config).data().map(Transformed::yes);
        }
        let Conditions { mut movable, held } = Conditions::of(&filter);
        let copies = self.copies(&held);
        movable.extend(copies.clone());
        let pushed = match Arc::unwrap_or_clone(filter.input) {
            LogicalPlan::Join(join) => self.push_into(join, movable, config)?,
            input => self.rule.rewrite(filtered(input, movable)?, config)?.data,
        };
        let (mut kept, pushed) = match pushed {
            LogicalPlan::Filter(kept) => (split_conjunction_owned(kept.predicate), Arc::unwrap_or_clone(kept.input)),
            other => (Vec::new(), other),
        };
        kept.retain(|part| !copies.contains(part));
        kept.extend(held);
        filtered(pushed, kept).map(Transformed::yes)
    }
}

impl PushDown {
    /// `join` with `conditions` on its rows. The parts of its own condition that can fail stay in it.
    fn push_into(&self, mut join: Join, conditions: Vec<Expr>, config: &dyn OptimizerConfig) -> Result<LogicalPlan> {
        let both = both_sides(&join);
        let own = join.filter.iter().flat_map(split_conjunction).map(|part| Marker::Correlated.strip(part).clone());
        let (mut movable, held): (Vec<_>, Vec<_>) = own.partition(|part| cannot_fail(part, &both));
        let copies = self.copies(&held);
        movable.extend(copies.clone());
        join.filter = conjunction(movable);
        let pushed = self.rule.rewrite(filtered(LogicalPlan::Join(join), conditions)?, config)?.data;
        if held.is_empty() {
            return Ok(pushed);
        }
        let restored = pushed.transform_down(|node| {
            let LogicalPlan::Join(mut join) = node else { return Ok(Transformed::no(node)) };
            let kept = join.filter.take().into_iter().flat_map(split_conjunction_owned);
            join.filter = conjunction(kept.filter(|part| !copies.contains(part)).chain(held.clone()));
            Ok(Transformed::new(LogicalPlan::Join(join), true, TreeNodeRecursion::Stop))
        });
        restored.data()
    }

    /// A sandboxed call is volatile, and so is made only where it was written.
    fn copies(&self, held: &[Expr]) -> Vec<Expr> {
        let repeatable = held.iter().filter(|part| self.sends_copies && !part.is_volatile());
        repeatable.map(|part| Marker::MayHold.call(vec![part.clone()])).collect()
    }
}

/// Whether a filter sees the same rows below `plan` as above it, or has nothing below it to go to.
fn is_passable(plan: &LogicalPlan) -> bool {
    matches!(
        plan,
        LogicalPlan::Projection(_)
            | LogicalPlan::SubqueryAlias(_)
            | LogicalPlan::Union(_)
            | LogicalPlan::Sort(_)
            | LogicalPlan::TableScan(_)
            | LogicalPlan::MaterializedCte(MaterializedCtePlan::Cte(_))
    )
}

/// One filter for those that follow each other. A row fails in no part of an AND that another part rules out.
fn merged(mut filter: Filter) -> Filter {
    while let LogicalPlan::Filter(inner) = &*filter.input {
        let mut parts: Vec<&Expr> = Vec::new();
        for part in [&inner.predicate, &filter.predicate].into_iter().flat_map(split_conjunction) {
            if part.is_volatile() || !parts.contains(&part) {
                parts.push(part);
            }
        }
        let mut both = inner.clone();
        both.predicate = conjunction(parts.into_iter().cloned()).unwrap_or(both.predicate);
        filter = both;
    }
    filter
}

fn would_grow_large(filter: &Filter) -> Result<bool> {
    let LogicalPlan::Projection(projection) = &*filter.input else { return Ok(false) };
    let sizes = projection.expr.iter().map(|expr| size(expr, &own_size)).collect::<Result<Vec<_>>>()?;
    let copied = |part: &Expr| {
        let column = part.try_as_col().and_then(|column| projection.schema.maybe_index_of_column(column));
        column.map_or_else(|| own_size(part), |column| sizes[column])
    };
    Ok(size(&filter.predicate, &copied)? > size(&filter.predicate, &own_size)?.max(MOST_OPERATORS))
}

fn own_size(part: &Expr) -> usize {
    let long = part.as_literal().filter(|value| !value.data_type().is_primitive());
    1 + long.map_or(0, |value| value.size() / BYTES_PER_OPERATOR)
}

fn size(expr: &Expr, weight: &dyn Fn(&Expr) -> usize) -> Result<usize> {
    let mut size = 0;
    expr.apply(|part| {
        size += weight(part);
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(size)
}
