//! Readies subqueries for DataFusion's rules, which turn them into joins. Those look only in projections and filters, and
//! take it on trust that a scalar subquery has one row.

use std::sync::Arc;

use cofferdam_data::base::Error;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, Result};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Aggregate, Expr, LogicalPlan, Projection, Subquery};

use crate::aggregates;
use crate::text::carried;

pub fn prepare(plan: LogicalPlan) -> Result<LogicalPlan> {
    let mut hoisted = 0;
    plan.transform_up_with_subqueries(|node| {
        check_reach(&node)?;
        let names = NamePreserver::new(&node);
        let node = node.map_expressions(|expr| {
            let name = names.save(&expr);
            Ok(expr.transform_up(insist_on_one_row)?.update_data(|expr| name.restore(expr)))
        })?;
        node.transform_data(|node| hoist(node, &mut hoisted))
    })
    .data()
}

/// A subquery can be joined only with the query right around it.
fn check_reach(node: &LogicalPlan) -> Result<()> {
    node.apply_subqueries(|inner| {
        let LogicalPlan::Subquery(inner) = inner else { return Ok(TreeNodeRecursion::Continue) };
        for reference in &inner.outer_ref_columns {
            if let Expr::OuterReferenceColumn(_, column) = reference
                && !node.inputs().iter().any(|input| input.schema().has_column(column))
            {
                let message =
                    format!("a subquery cannot use `{}`, which is two queries further out", column.flat_name());
                return Err(carried(Error::invalid(message).help("write one of the subqueries as a join")));
            }
        }
        Ok(TreeNodeRecursion::Continue)
    })
    .map(drop)
}

fn insist_on_one_row(expr: Expr) -> Result<Transformed<Expr>> {
    match expr {
        Expr::ScalarSubquery(inner)
            if inner.outer_ref_columns.is_empty()
                && inner.subquery.schema().fields().len() == 1
                && inner.subquery.max_rows().is_none_or(|rows| rows > 1) =>
        {
            let value = Expr::Column(Column::from(inner.subquery.schema().qualified_field(0)));
            let only = aggregates::only_value().call(vec![value]);
            let subquery =
                Arc::new(LogicalPlan::Aggregate(Aggregate::try_new(inner.subquery, Vec::new(), vec![only])?));
            Ok(Transformed::yes(Expr::ScalarSubquery(Subquery { subquery, ..inner })))
        }
        other => Ok(Transformed::no(other)),
    }
}

/// DataFusion takes a correlated subquery for a value only if that is an aggregate. So any other gets one, which also counts
/// its rows. The outer query checks the count, since the subquery is worked out for keys that no outer row has, too.
pub fn count_correlated_rows(plan: LogicalPlan) -> Result<LogicalPlan> {
    plan.transform_up_with_subqueries(|node| {
        let names = NamePreserver::new(&node);
        node.map_expressions(|whole| {
            if !whole.exists(|part| Ok(is_subquery(part)))? {
                return Ok(Transformed::no(whole));
            }
            let name = names.save(&whole);
            Ok(whole.transform_up(count_rows)?.update_data(|whole| name.restore(whole)))
        })
    })
    .data()
}

fn count_rows(expr: Expr) -> Result<Transformed<Expr>> {
    match expr {
        Expr::ScalarSubquery(inner)
            if !inner.outer_ref_columns.is_empty()
                && inner.subquery.schema().fields().len() == 1
                && inner.subquery.max_rows().is_none_or(|rows| rows > 1)
                && !is_aggregated(&inner.subquery) =>
        {
            let value = Expr::Column(Column::from(inner.subquery.schema().qualified_field(0)));
            let counted = aggregates::counted_value().call(vec![value]).alias("counted");
            let groups = LogicalPlan::Aggregate(Aggregate::try_new(inner.subquery, Vec::new(), vec![counted])?);
            let column = Expr::Column(Column::new_unqualified("counted"));
            let subquery = Arc::new(LogicalPlan::Projection(Projection::try_new(vec![column], Arc::new(groups))?));
            Ok(Transformed::yes(aggregates::checked_value(Expr::ScalarSubquery(Subquery { subquery, ..inner }))))
        }
        other => Ok(Transformed::no(other)),
    }
}

fn is_aggregated(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::Projection(projection) => is_aggregated(&projection.input),
        LogicalPlan::Filter(filter) => matches!(*filter.input, LogicalPlan::Aggregate(_)),
        _ => matches!(plan, LogicalPlan::Aggregate(_)),
    }
}

/// Moves the subqueries of an aggregate, an OVER or an ORDER BY into a projection below it. `hoisted` numbers them.
fn hoist(node: LogicalPlan, hoisted: &mut usize) -> Result<Transformed<LogicalPlan>> {
    if !matches!(node, LogicalPlan::Aggregate(_) | LogicalPlan::Window(_) | LogicalPlan::Sort(_)) {
        return Ok(Transformed::no(node));
    }
    let output = node.schema().columns();
    let names = NamePreserver::new(&node);
    let mut subqueries = Vec::new();
    let node = node.map_expressions(|expr| {
        let name = names.save(&expr);
        let expr = expr.transform_down(|part| {
            if !is_subquery(&part) || part.exists(|inner| Ok(is_of_many_rows(inner)))? {
                return Ok(Transformed::no(part));
            }
            *hoisted += 1;
            let column = Column::new_unqualified(format!("subquery {hoisted}"));
            subqueries.push(part.alias(&column.name));
            Ok(Transformed::new(Expr::Column(column), true, TreeNodeRecursion::Jump))
        })?;
        Ok(expr.update_data(|expr| name.restore(expr)))
    })?;
    if subqueries.is_empty() {
        return Ok(Transformed::no(node.data));
    }
    let node = node.data.map_children(|input| {
        let columns = input.schema().columns().into_iter().map(Expr::Column).chain(subqueries.drain(..));
        Ok(Transformed::yes(LogicalPlan::Projection(Projection::try_new(columns.collect(), Arc::new(input))?)))
    })?;
    let output = output.into_iter().map(Expr::Column).collect();
    Ok(Transformed::yes(LogicalPlan::Projection(Projection::try_new(output, Arc::new(node.data.recompute_schema()?))?)))
}

pub fn is_subquery(expr: &Expr) -> bool {
    matches!(expr, Expr::ScalarSubquery(_) | Expr::Exists(_) | Expr::InSubquery(_) | Expr::SetComparison(_))
}

fn is_of_many_rows(expr: &Expr) -> bool {
    matches!(expr, Expr::AggregateFunction(_) | Expr::WindowFunction(_))
}
