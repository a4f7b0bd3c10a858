//! `FROM t CROSS JOIN UNNEST(t.items)`, which is how Beam's SQL unnests a list. DataFusion plans it as a subquery for each
//! row of `t`, and has no way to run that. Here the subquery's nodes are put on top of `t`, and carry its columns along.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Column, DFSchema, JoinType, Result};
use datafusion::logical_expr::builder::unnest_with_options;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, Filter, Join, LogicalPlan, Projection};

pub fn unnest_in_place(plan: LogicalPlan) -> Result<LogicalPlan> {
    plan.transform_up_with_subqueries(|node| match &node {
        LogicalPlan::Join(join) if join.join_type == JoinType::Inner && is_unnest_of_row(&join.right) => {
            flatten(join).map(Transformed::yes)
        }
        _ => Ok(Transformed::no(node)),
    })
    .data()
}

/// Whether `plan` makes its rows from the outer row alone.
fn is_unnest_of_row(mut plan: &LogicalPlan) -> bool {
    let mut is_lateral = false;
    loop {
        plan = match plan {
            LogicalPlan::EmptyRelation(empty) => return is_lateral && empty.produce_one_row,
            LogicalPlan::Projection(projection) => &projection.input,
            LogicalPlan::SubqueryAlias(alias) => &alias.input,
            LogicalPlan::Unnest(unnest) => &unnest.input,
            LogicalPlan::Subquery(inner) => {
                is_lateral = true;
                &inner.subquery
            }
            _ => return false,
        };
    }
}

fn flatten(join: &Join) -> Result<LogicalPlan> {
    // Meanwhile the left side's columns have names that none of the right side's can clash with.
    let left = join.left.schema();
    let carried: Vec<Column> = (0..left.fields().len())
        .map(|position| format!("outer\u{a0}{position}"))
        .map(Column::new_unqualified)
        .collect();
    let renamed = left.columns().into_iter().zip(&carried).map(|(own, name)| Expr::Column(own).alias(&name.name));
    let base = project(renamed.collect(), (*join.left).clone())?;
    let rows = rebuild(&join.right, &base, left, &carried)?;
    let rows = project(named_as(rows.schema().columns(), &join.schema), rows)?;
    let keys = join.on.iter().map(|(left, right)| left.clone().eq(right.clone()));
    match conjunction(keys.chain(join.filter.clone())) {
        Some(condition) => Ok(LogicalPlan::Filter(Filter::try_new(condition, Arc::new(rows))?)),
        None => Ok(rows),
    }
}

/// `plan` on the rows of `base`. It gives the columns `carried`, which were those of `left`, and then its own.
fn rebuild(plan: &LogicalPlan, base: &LogicalPlan, left: &DFSchema, carried: &[Column]) -> Result<LogicalPlan> {
    let below = |input| rebuild(input, base, left, carried);
    let (own, input) = match plan {
        LogicalPlan::Subquery(inner) => return below(&inner.subquery),
        LogicalPlan::Unnest(unnest) => {
            return unnest_with_options(below(&unnest.input)?, unnest.exec_columns.clone(), unnest.options.clone());
        }
        LogicalPlan::SubqueryAlias(alias) => {
            let input = below(&alias.input)?;
            (named_as(input.schema().columns().split_off(carried.len()), &alias.schema), input)
        }
        LogicalPlan::Projection(projection) => {
            let inward = |part: Expr| match &part {
                Expr::OuterReferenceColumn(_, column) if let Some(position) = left.maybe_index_of_column(column) => {
                    Ok(Transformed::yes(Expr::Column(carried[position].clone())))
                }
                _ => Ok(Transformed::no(part)),
            };
            let exprs = projection.expr.iter().zip(projection.schema.iter()).map(|(expr, (table, field))| {
                Ok(expr.clone().unalias().transform_up(inward)?.data.alias_qualified(table.cloned(), field.name()))
            });
            (exprs.collect::<Result<_>>()?, below(&projection.input)?)
        }
        _ => return Ok(base.clone()),
    };
    project(carried.iter().cloned().map(Expr::Column).chain(own).collect(), input)
}

fn named_as(columns: Vec<Column>, schema: &DFSchema) -> Vec<Expr> {
    let pairs = columns.into_iter().zip(schema.iter());
    pairs.map(|(column, (table, field))| Expr::Column(column).alias_qualified(table.cloned(), field.name())).collect()
}

fn project(exprs: Vec<Expr>, input: LogicalPlan) -> Result<LogicalPlan> {
    Projection::try_new(exprs, Arc::new(input)).map(LogicalPlan::Projection)
}
