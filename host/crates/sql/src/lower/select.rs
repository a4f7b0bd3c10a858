//! Scans, filters and projections. A filter and the projection after it are one step, which copies only the columns that
//! are used. A scan, and a projection that only picks columns, need no step at all.

use std::collections::HashSet;
use std::sync::Arc;

use cofferdam_data::base::{Error, Result};
use cofferdam_engine::transforms::expression::Expression;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{Column, DFSchema, TableReference};
use datafusion::logical_expr::{Expr, LogicalPlan, TableScan};

use super::{Lowering, Relation, columns, field_names};
use crate::expr;
use crate::optimize::is_subquery;
use crate::session::Input;
use crate::streams::WindowNode;

impl Lowering<'_, '_> {
    /// `exprs` of each row of `plan`.
    pub fn select(&mut self, plan: &LogicalPlan, exprs: &[Expr]) -> Result<Relation> {
        let plan = below_picks(plan);
        let (input, keep) = match plan {
            LogicalPlan::Filter(filter) => {
                let used: Vec<Expr> = exprs.iter().chain([&filter.predicate]).cloned().collect();
                (self.rows_to_filter(filter, &used)?, Some(&filter.predicate))
            }
            _ => (self.rows_for(plan, exprs)?, None),
        };
        let selected = self.step(&input, keep, exprs)?;
        Ok(self.sized(plan, selected))
    }

    /// The rows of `plan`, with the columns that `exprs` use, and any others that cost nothing.
    pub fn rows_for(&mut self, plan: &LogicalPlan, exprs: &[Expr]) -> Result<Relation> {
        let plan = below_picks(plan);
        match plan {
            LogicalPlan::TableScan(scan) => self.scan(scan, &scan.table_name),
            LogicalPlan::SubqueryAlias(alias) if let LogicalPlan::TableScan(scan) = &*alias.input => {
                self.scan(scan, &alias.alias)
            }
            LogicalPlan::Filter(filter) if self.keeps_whole_rows() => {
                let input = self.rows_to_filter(filter, &columns(plan.schema()))?;
                let kept = self.step(&input, Some(&filter.predicate), &input.columns())?;
                Ok(self.sized(plan, kept))
            }
            LogicalPlan::Filter(_) => self.select(plan, &used_columns(plan.schema(), exprs)),
            LogicalPlan::Join(join) => {
                let joined = self.join(join, &used_columns(plan.schema(), exprs))?;
                Ok(self.sized(plan, joined))
            }
            _ if let Some(node) = WindowNode::of(plan) => self.window(node, exprs),
            _ => self.lower(plan),
        }
    }

    /// As [`rows_for`](Self::rows_for), with a column for each of `wanted` too. Returns those columns.
    pub fn with_columns(
        &mut self,
        plan: &LogicalPlan,
        used: &[Expr],
        wanted: &[Expr],
    ) -> Result<(Relation, Vec<Expr>)> {
        let mut computed = Vec::new();
        let mut names = Vec::new();
        for expr in wanted {
            if matches!(expr, Expr::Column(_)) {
                names.push(expr.clone());
                continue;
            }
            let column = self.new_column();
            computed.push(expr.clone().alias(&column.name));
            names.push(Expr::Column(column));
        }
        let all = [used, &names].concat();
        if computed.is_empty() {
            return Ok((self.rows_for(plan, &all)?, names));
        }
        Ok((self.select(plan, &[used_columns(plan.schema(), &all), computed].concat())?, names))
    }

    /// One step, which gives `exprs` of the rows for which `keep` is true.
    pub fn step(&mut self, input: &Relation, keep: Option<&Expr>, exprs: &[Expr]) -> Result<Relation> {
        let schema = self.schema_of(exprs, &input.schema)?;
        let keep = keep.map(|keep| self.predicate(keep, &input.schema)).transpose()?;
        let mut values = Vec::new();
        for (name, expr) in field_names(&schema).into_iter().zip(exprs) {
            values.push((name, self.value(expr, &input.schema)?));
        }
        let role = if keep.is_some() { "filter" } else { "project" };
        let catcher = self.errors.for_part(self.binder, &input.rows).catcher;
        let (mut rows, step) = expr::add_step(self.binder, role, &input.rows, keep, values, &catcher)?;
        rows.key.clear();
        self.fallible.push(step);
        Ok(Relation { rows, schema })
    }

    pub fn value(&mut self, expr: &Expr, schema: &DFSchema) -> Result<Expression> {
        refuse_subqueries(expr)?;
        self.compiler.value(self.binder, expr, schema)
    }

    pub fn predicate(&mut self, expr: &Expr, schema: &DFSchema) -> Result<Expression> {
        refuse_subqueries(expr)?;
        self.compiler.predicate(self.binder, expr, schema)
    }

    /// An input with all its columns. Those that the query does not read may be null.
    fn scan(&mut self, scan: &TableScan, name: &TableReference) -> Result<Relation> {
        let input = Input::of(scan)?;
        self.fields_read[input.position]
            .extend(scan.projected_schema.fields().iter().map(|field| field.name().clone()));
        let schema = DFSchema::try_from_qualified_schema(name.clone(), &scan.source.schema());
        Ok(Relation { rows: input.rows.clone(), schema: Arc::new(schema.map_err(|error| self.mistake(error))?) })
    }
}

/// Passes over the projections that only pick columns, and keep their names.
fn below_picks(mut plan: &LogicalPlan) -> &LogicalPlan {
    while let LogicalPlan::Projection(projection) = plan
        && projection.expr.iter().all(|expr| matches!(expr, Expr::Column(_)))
    {
        plan = &projection.input;
    }
    plan
}

/// The columns of `schema` that `exprs` use, in its order.
pub fn used_columns(schema: &DFSchema, exprs: &[Expr]) -> Vec<Expr> {
    let used = exprs.iter().flat_map(Expr::column_refs).filter_map(|column| schema.maybe_index_of_column(column));
    let used: HashSet<usize> = used.collect();
    let kept = (0..schema.fields().len()).filter(|position| used.contains(position));
    kept.map(|position| Expr::Column(Column::from(schema.qualified_field(position)))).collect()
}

/// The optimiser has made a join of every subquery that it can.
fn refuse_subqueries(expr: &Expr) -> Result<()> {
    let is_left = expr.exists(|part| Ok(is_subquery(part) || matches!(part, Expr::OuterReferenceColumn(..))));
    if is_left.map_err(Error::internal)? { Err(unjoinable_subquery()) } else { Ok(()) }
}

pub fn unjoinable_subquery() -> Error {
    Error::invalid("a subquery here would have to run again for each row of the query around it")
        .help("write it as a join, or have it use that query's columns only in equalities of its own WHERE")
}
