//! Guesses how many rows each node of a plan gives, from what the readers know of their files. A wrong guess costs time, and
//! never changes a result.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, JoinType};
use datafusion::logical_expr::{
    Aggregate, Expr, FetchType, Join, LogicalPlan, MaterializedCteId, MaterializedCtePlan, TableScan,
};

use super::shares::share;
use crate::session::Input;

/// An anti join is usually there to drop a few rows.
const UNMATCHED_SHARE: f64 = 0.9;

#[derive(Clone)]
pub struct Size {
    pub rows: f64,
    pub columns: Vec<Domain>,
}

/// The values of a column as its table has them, before any filter or join.
#[derive(Clone, Copy)]
pub struct Domain {
    pub table_rows: f64,
    pub distinct: Option<f64>,
    pub range: Option<(f64, f64)>,
}

impl Domain {
    fn unknown(table_rows: f64) -> Self {
        Self { table_rows, distinct: None, range: None }
    }
}

impl Size {
    fn unknown(rows: f64, schema: &DFSchema) -> Self {
        Self { rows, columns: vec![Domain::unknown(rows); schema.fields().len()] }
    }

    pub fn domain(&self, expr: &Expr, schema: &DFSchema) -> Domain {
        match expr {
            Expr::Alias(alias) => self.domain(&alias.expr, schema),
            Expr::Cast(cast) => self.domain(&cast.expr, schema),
            Expr::Column(column) if let Some(position) = schema.maybe_index_of_column(column) => self.columns[position],
            _ => Domain::unknown(self.rows),
        }
    }

    /// How many values some expressions can have together. No table has more than it has rows.
    fn combinations<'a>(&self, exprs: impl Iterator<Item = &'a Expr>, schema: &DFSchema) -> f64 {
        let mut product = 1.0;
        let mut most = 1.0_f64;
        for domain in exprs.map(|expr| self.domain(expr, schema)) {
            product *= domain.distinct.unwrap_or(domain.table_rows).max(1.0);
            most = most.max(domain.table_rows);
        }
        most.min(product)
    }

    fn with_rows(self, rows: f64) -> Self {
        Self { rows: rows.clamp(1.0, 1e30), ..self }
    }
}

pub struct Sizes {
    /// The WITH queries that run once for all their uses.
    shared: HashMap<MaterializedCteId, Arc<LogicalPlan>>,
}

impl Sizes {
    pub fn new(whole: &LogicalPlan) -> Self {
        let mut shared = HashMap::new();
        // The visit has no way to fail.
        let _ = whole.apply(|node| {
            if let LogicalPlan::MaterializedCte(MaterializedCtePlan::Cte(named)) = node {
                shared.insert(named.id, named.cte.clone());
            }
            Ok(TreeNodeRecursion::Continue)
        });
        Self { shared }
    }

    /// None if the plan reads an input of unknown size.
    pub fn of(&self, plan: &LogicalPlan) -> Option<Size> {
        Some(match plan {
            LogicalPlan::TableScan(scan) => of_table(scan)?,
            LogicalPlan::SubqueryAlias(alias) => self.of(&alias.input)?,
            LogicalPlan::MaterializedCte(MaterializedCtePlan::Cte(named)) => self.of(&named.continuation)?,
            LogicalPlan::MaterializedCte(MaterializedCtePlan::Scan(scan)) => self.of(self.shared.get(&scan.id)?)?,
            LogicalPlan::Values(values) => Size::unknown(values.values.len() as f64, &values.schema),
            LogicalPlan::Join(join) => of_join(join, self.of(&join.left)?, self.of(&join.right)?),
            LogicalPlan::Aggregate(aggregate) => of_groups(aggregate, &self.of(&aggregate.input)?),
            LogicalPlan::Projection(projection) => {
                let input = self.of(&projection.input)?;
                let columns = projection.expr.iter().map(|expr| input.domain(expr, projection.input.schema()));
                Size { rows: input.rows, columns: columns.collect() }
            }
            LogicalPlan::Filter(filter) => {
                let input = self.of(&filter.input)?;
                let rows = input.rows * share(&filter.predicate, filter.input.schema(), &input);
                input.with_rows(rows)
            }
            LogicalPlan::Sort(sort) => at_most(self.of(&sort.input)?, sort.fetch),
            LogicalPlan::Limit(limit) => match limit.get_fetch_type() {
                Ok(FetchType::Literal(fetch)) => at_most(self.of(&limit.input)?, fetch),
                _ => self.of(&limit.input)?,
            },
            other => {
                let rows = other.inputs().into_iter().map(|input| Some(self.of(input)?.rows)).sum::<Option<f64>>()?;
                Size::unknown(rows.max(1.0), other.schema())
            }
        })
    }
}

fn at_most(size: Size, fetch: Option<usize>) -> Size {
    let rows = fetch.map_or(size.rows, |fetch| size.rows.min(fetch as f64));
    size.with_rows(rows)
}

fn of_table(scan: &TableScan) -> Option<Size> {
    let estimate = Input::of(scan).ok()?.rows.estimate.as_ref()?;
    let rows = estimate.rows.max(1.0);
    let columns = scan.projected_schema.fields().iter().map(|field| {
        let known = estimate.columns.get(field.name()).copied().unwrap_or_default();
        Domain { table_rows: rows, distinct: known.distinct, range: known.range }
    });
    Some(Size { rows, columns: columns.collect() })
}

fn of_groups(aggregate: &Aggregate, input: &Size) -> Size {
    let schema = aggregate.input.schema();
    let rows = input.combinations(aggregate.group_expr.iter(), schema).min(input.rows);
    let mut size = Size::unknown(rows, &aggregate.schema);
    for (column, key) in size.columns.iter_mut().zip(&aggregate.group_expr) {
        *column = input.domain(key, schema);
    }
    size
}

pub fn of_join(join: &Join, left: Size, right: Size) -> Size {
    let left_keys = left.combinations(join.on.iter().map(|(key, _)| key), join.left.schema());
    let right_keys = right.combinations(join.on.iter().map(|(_, key)| key), join.right.schema());
    // A key usually refers to the rows of one table, which is then the side that has fewer possible values.
    let pairs = left.rows * right.rows / left_keys.min(right_keys);
    let matched = |own_keys: f64, other: &Size, other_keys: f64| {
        (other.rows / other_keys).min(1.0) * (other_keys / own_keys).min(1.0)
    };
    let (rows, kept) = match join.join_type {
        JoinType::LeftSemi => (left.rows * matched(left_keys, &right, right_keys), left),
        JoinType::RightSemi => (right.rows * matched(right_keys, &left, left_keys), right),
        JoinType::LeftAnti => (left.rows * UNMATCHED_SHARE, left),
        JoinType::RightAnti => (right.rows * UNMATCHED_SHARE, right),
        JoinType::LeftMark => (left.rows, left),
        JoinType::RightMark => (right.rows, right),
        JoinType::Inner | JoinType::Left | JoinType::Right | JoinType::Full => {
            let least = match join.join_type {
                JoinType::Left => left.rows,
                JoinType::Right => right.rows,
                JoinType::Full => left.rows.max(right.rows),
                _ => 0.0,
            };
            let both = Size { rows: pairs, columns: [left.columns, right.columns].concat() };
            let passing = join.filter.as_ref().map_or(1.0, |filter| share(filter, &join.schema, &both));
            (least.max(pairs * passing), both)
        }
    };
    let mut size = kept.with_rows(rows);
    size.columns.resize(join.schema.fields().len(), Domain::unknown(size.rows));
    size
}
