//! Orders joins by their inputs' sizes, where DataFusion would keep the order of the query.
//!
//! Inner joins that follow each other are taken apart into tables and conditions. A semi or anti join among them only drops
//! rows, so it may come at any point where its columns are there. Then, again and again, the join with the smallest result
//! is made, until one table is left. A join whose condition can fail keeps its place, so that it sees no other rows.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, JoinConstraint, JoinType, NullEquality, Result};
use datafusion::logical_expr::utils::{conjunction, find_valid_equijoin_key_pair, split_conjunction};
use datafusion::logical_expr::{BinaryExpr, Expr, Join, LogicalPlan, Operator, Projection, build_join_schema};

use super::conditions::{can_fail, has_columns};
use super::sizes::{Size, Sizes, of_join};

/// The search takes cubic time, so more tables than this are joined as they were written.
const MOST_TABLES: usize = 32;

pub fn reorder(plan: LogicalPlan) -> Result<LogicalPlan> {
    let sizes = Sizes::new(&plan);
    reorder_with(plan, &sizes)
}

fn reorder_with(plan: LogicalPlan, sizes: &Sizes) -> Result<LogicalPlan> {
    plan.transform_down(|node| {
        let mut parts = Parts::default();
        parts.take_apart(&node);
        if parts.tables.len() < 2 || !parts.can_be_reordered() || sizes.of(&node).is_none() {
            return Ok(Transformed::no(node));
        }
        let columns = node.schema().columns().into_iter().map(Expr::Column).collect();
        let Some(joined) = parts.join(sizes)? else { return Ok(Transformed::no(node)) };
        Ok(Transformed::new(
            LogicalPlan::Projection(Projection::try_new(columns, joined)?),
            true,
            TreeNodeRecursion::Jump,
        ))
    })
    .data()
}

#[derive(Default)]
struct Parts {
    tables: Vec<LogicalPlan>,
    conditions: Vec<Expr>,
    /// Semi and anti joins, whose left side is yet to be chosen.
    restrictions: Vec<Join>,
}

struct Table {
    plan: Arc<LogicalPlan>,
    size: Size,
}

/// A join that could be made next.
struct Choice {
    join: Join,
    size: Size,
    /// The positions of the tables that it uses up, the later one first.
    tables: Vec<usize>,
    restriction: Option<usize>,
}

impl Parts {
    fn take_apart(&mut self, plan: &LogicalPlan) {
        match plan {
            LogicalPlan::Join(join)
                if join.join_type == JoinType::Inner
                    && join.null_equality == NullEquality::NullEqualsNothing
                    && !can_fail(join) =>
            {
                self.take_apart(&join.left);
                self.take_apart(&join.right);
                self.conditions.extend(join.on.iter().map(|(left, right)| left.clone().eq(right.clone())));
                self.conditions.extend(join.filter.iter().flat_map(split_conjunction).cloned());
            }
            LogicalPlan::Join(join)
                if matches!(join.join_type, JoinType::LeftSemi | JoinType::LeftAnti) && !can_fail(join) =>
            {
                self.take_apart(&join.left);
                self.restrictions.push(join.clone());
            }
            LogicalPlan::Projection(projection)
                if matches!(*projection.input, LogicalPlan::Join(_))
                    && projection.expr.iter().all(|expr| matches!(expr, Expr::Column(_))) =>
            {
                self.take_apart(&projection.input);
            }
            _ => self.tables.push(plan.clone()),
        }
    }

    /// A projection that is gone may have kept two columns of one name apart.
    fn can_be_reordered(&self) -> bool {
        if self.tables.len() + self.restrictions.len() > MOST_TABLES {
            return false;
        }
        let all = self.tables.iter().try_fold(DFSchema::empty(), |all, table| all.join(table.schema()));
        all.is_ok_and(|all| self.restrictions.iter().all(|join| all.join(join.right.schema()).is_ok()))
    }

    /// None if a size is unknown, or a condition has no join to belong to.
    fn join(mut self, sizes: &Sizes) -> Result<Option<Arc<LogicalPlan>>> {
        let mut tables = Vec::new();
        for plan in std::mem::take(&mut self.tables) {
            let plan = Arc::new(reorder_with(plan, sizes)?);
            let Some(size) = sizes.of(&plan) else { return Ok(None) };
            tables.push(Table { plan, size });
        }
        for join in &mut self.restrictions {
            join.right = Arc::new(reorder_with((*join.right).clone(), sizes)?);
        }
        while let Some(Choice { join, size, tables: used, restriction }) = self.choose(&tables, sizes)? {
            if let Some(position) = restriction {
                self.restrictions.remove(position);
            } else {
                self.conditions.retain(|condition| !has_columns(&join.schema, condition));
            }
            for position in used {
                tables.remove(position);
            }
            tables.push(Table { plan: Arc::new(LogicalPlan::Join(join)), size });
        }
        Ok(tables.pop().filter(|_| self.conditions.is_empty() && self.restrictions.is_empty()).map(|table| table.plan))
    }

    fn choose(&self, tables: &[Table], sizes: &Sizes) -> Result<Option<Choice>> {
        let mut choices = Vec::new();
        for (position, table) in tables.iter().enumerate() {
            for (other_position, other) in tables[..position].iter().enumerate() {
                let (left, right) = if table.size.rows > other.size.rows { (table, other) } else { (other, table) };
                let join = self.inner_join(left, right)?;
                let size = of_join(&join, left.size.clone(), right.size.clone());
                choices.push(Choice { join, size, tables: vec![position, other_position], restriction: None });
            }
            for (restriction, join) in self.restrictions.iter().enumerate() {
                let (Some(join), Some(right)) = (restrict(table, join)?, sizes.of(&join.right)) else { continue };
                let size = of_join(&join, table.size.clone(), right);
                choices.push(Choice { join, size, tables: vec![position], restriction: Some(restriction) });
            }
        }
        // A join that has no key tries every pair of rows, however few it keeps. With one row that costs nothing.
        let is_product = |choice: &Choice| {
            let has_one_row = choice.tables.iter().any(|&table| tables[table].plan.max_rows() == Some(1));
            choice.join.on.is_empty() && !(has_one_row && choice.join.filter.is_some())
        };
        Ok(choices
            .into_iter()
            .min_by(|a, b| is_product(a).cmp(&is_product(b)).then(a.size.rows.total_cmp(&b.size.rows))))
    }

    /// The join of two tables on every condition that needs no other.
    fn inner_join(&self, left: &Table, right: &Table) -> Result<Join> {
        let (left, right) = (&left.plan, &right.plan);
        let both = left.schema().join(right.schema())?;
        let mut keys = Vec::new();
        let mut others = Vec::new();
        for condition in self.conditions.iter().filter(|condition| has_columns(&both, condition)) {
            if let Expr::BinaryExpr(BinaryExpr { left: first, op: Operator::Eq, right: second }) = condition
                && let Some(pair) = find_valid_equijoin_key_pair(first, second, left.schema(), right.schema())?
            {
                keys.push(pair);
            } else {
                others.push(condition.clone());
            }
        }
        let nulls = NullEquality::NullEqualsNothing;
        Join::try_new(
            left.clone(),
            right.clone(),
            keys,
            conjunction(others),
            JoinType::Inner,
            JoinConstraint::On,
            nulls,
            false,
        )
    }
}

/// A semi or anti join with `table` as its left side, if that has the columns for it.
fn restrict(table: &Table, join: &Join) -> Result<Option<Join>> {
    let both = table.plan.schema().join(join.right.schema())?;
    if !join.on.iter().map(|(key, _)| key).chain(&join.filter).all(|expr| has_columns(&both, expr)) {
        return Ok(None);
    }
    let schema = Arc::new(build_join_schema(table.plan.schema(), join.right.schema(), &join.join_type)?);
    Ok(Some(Join { left: table.plan.clone(), schema, ..join.clone() }))
}
