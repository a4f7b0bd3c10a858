//! Makes a query's plan one that the engine's steps can run, and a fast one. Most of the rules are DataFusion's.
//!
//! Its rules that hoist common subexpressions are left out: they would evaluate an expression for rows that a CASE, an
//! AND or a FILTER keeps from it, and so make dead letters of good rows.

mod conditions;
mod constants;
mod join_order;
mod lateral;
mod products;
mod pushdown;
mod shares;
mod sizes;
mod subqueries;
mod wanted_groups;

use std::sync::Arc;

use cofferdam_data::window::Windowing;
use cofferdam_engine::operator::Collection;
use datafusion::common::Result;
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::optimize_projections::OptimizeProjections;
use datafusion::optimizer::{self as rules, Optimizer, OptimizerRule};

pub use self::conditions::has_columns;
pub use self::sizes::Sizes;
pub use self::subqueries::{count_correlated_rows, is_subquery};
use crate::session::Session;
use crate::streams;

type Rule = Arc<dyn OptimizerRule + Send + Sync>;

pub fn optimize(plan: LogicalPlan, session: &Session, inputs: &[(String, Collection)]) -> Result<LogicalPlan> {
    let run = |rules: Vec<Rule>, plan| Optimizer::with_rules(rules).optimize(plan, session, |_, _| {});
    let is_bounded = inputs.iter().all(|(_, rows)| !rows.is_stream);
    let has_sessions =
        inputs.iter().map(|(_, rows)| rows.windowing).chain(streams::own_windows(&plan)?).any(Windowing::merges);
    let plan = run(rules(is_bounded && !has_sessions), subqueries::prepare(lateral::unnest_in_place(plan)?)?)?;
    let prune = |plan| run(vec![Arc::new(OptimizeProjections::new())], plan);
    let pushed = pushdown::send_copies(plan, session)?;
    let plan = if pushed.transformed { prune(pushed.data)? } else { pushed.data };
    // A stream's checkpoint must suit its next run, whatever has become of the tables that it joins. Sessions merge anew
    // at each join, so there the order is part of the meaning.
    if !is_bounded || has_sessions {
        return Ok(plan);
    }
    let mut plan = join_order::reorder(plan)?;
    // Rows in windows could not restrict a grouping of a table that has none.
    if inputs.iter().all(|(_, rows)| rows.windowing == inputs[0].1.windowing) {
        plan = join_order::reorder(wanted_groups::restrict_groupings(plan)?)?;
    }
    prune(plan)
}

/// With `groups_twice`, `count(DISTINCT x)` may become a grouping by `x` and then a count, which spills well. That would
/// be wrong for sessions, and for windows that fire more than once.
fn rules(groups_twice: bool) -> Vec<Rule> {
    let mut all: Vec<Rule> = vec![
        Arc::new(rules::rewrite_set_comparison::RewriteSetComparison::new()),
        Arc::new(rules::optimize_unions::OptimizeUnions::new()),
        Arc::new(rules::simplify_expressions::SimplifyExpressions::new()),
        Arc::new(constants::KeepLongConstants),
        Arc::new(rules::replace_distinct_aggregate::ReplaceDistinctWithAggregate::new()),
        Arc::new(rules::eliminate_join::EliminateJoin::new()),
        Arc::new(conditions::KeepWithCorrelation),
        Arc::new(rules::decorrelate_predicate_subquery::DecorrelatePredicateSubquery::new()),
        Arc::new(rules::scalar_subquery_to_join::ScalarSubqueryToJoin::new()),
        Arc::new(rules::decorrelate_lateral_join::DecorrelateLateralJoin::new()),
        Arc::new(rules::extract_equijoin_predicate::ExtractEquijoinPredicate::new()),
        Arc::new(rules::eliminate_duplicated_expr::EliminateDuplicatedExpr::new()),
        Arc::new(rules::eliminate_filter::EliminateFilter::new()),
        Arc::new(products::EliminateProducts::default()),
        Arc::new(rules::eliminate_limit::EliminateLimit::new()),
        Arc::new(rules::propagate_empty_relation::PropagateEmptyRelation::new()),
        Arc::new(rules::eliminate_outer_join::EliminateOuterJoin::new()),
        Arc::new(rules::push_down_limit::PushDownLimit::new()),
        Arc::new(pushdown::PushDown::default()),
        Arc::new(rules::eliminate_aggregate_distinct::EliminateAggregateDistinct::new()),
    ];
    if groups_twice {
        all.push(Arc::new(rules::single_distinct_to_groupby::SingleDistinctToGroupBy::new()));
    }
    all.push(Arc::new(rules::eliminate_group_by_constant::EliminateGroupByConstant::new()));
    all.push(Arc::new(OptimizeProjections::new()));
    all
}
