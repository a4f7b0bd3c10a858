//! Spares a grouping the groups that its join will drop. A correlated subquery becomes a grouping of a whole table, joined by
//! its key with the outer rows. If that key comes from a table of which a filter keeps little, the grouping first does a semi
//! join with what the filter keeps.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{Column, JoinConstraint, JoinType, NullEquality, Result};
use datafusion::logical_expr::{Expr, Join, LogicalPlan, Projection};

use super::sizes::Sizes;
use crate::expr;

/// A semi join costs about as much as it saves, if it keeps more of the key's values than this.
const MOST_SHARE: f64 = 0.25;

pub fn restrict_groupings(plan: LogicalPlan) -> Result<LogicalPlan> {
    let sizes = Sizes::new(&plan);
    let mut made = 0;
    plan.transform_up(|node| {
        let LogicalPlan::Join(mut join) = node else { return Ok(Transformed::no(node)) };
        let (drops_left, drops_right) = match join.join_type {
            _ if join.null_aware || join.null_equality == NullEquality::NullEqualsNull => (false, false),
            JoinType::Inner | JoinType::LeftSemi => (true, true),
            JoinType::Left | JoinType::LeftAnti | JoinType::LeftMark => (false, true),
            _ => (false, false),
        };
        for (left, right) in join.on.clone() {
            let (Expr::Column(left), Expr::Column(right)) = (left, right) else { continue };
            made += 1;
            let name = format!("wanted\u{a0}{made}");
            if drops_right && let Some(keys) = Keys::find(&join.left, &left, &sizes) {
                join.right = keys.restrict(&join.right, &right, &name, &sizes)?.map_or(join.right, Arc::new);
            }
            if drops_left && let Some(keys) = Keys::find(&join.right, &right, &sizes) {
                join.left = keys.restrict(&join.left, &left, &name, &sizes)?.map_or(join.left, Arc::new);
            }
        }
        Ok(Transformed::yes(LogicalPlan::Join(join)))
    })
    .data()
}

/// A column of a filtered input, which has every value of some key that is not null.
struct Keys {
    plan: LogicalPlan,
    column: Column,
    rows: f64,
}

impl Keys {
    /// The fewest rows that are known to have all the values of `column` in `plan`.
    fn find(plan: &LogicalPlan, column: &Column, sizes: &Sizes) -> Option<Self> {
        match plan {
            // The filter will run twice, so it must make no dead letter, and give the same rows each time.
            LogicalPlan::Filter(filter)
                if matches!(*filter.input, LogicalPlan::TableScan(_))
                    && !filter.predicate.is_volatile()
                    && expr::cannot_fail(&filter.predicate, plan.schema()) =>
            {
                Some(Self { plan: plan.clone(), column: column.clone(), rows: sizes.of(plan)?.rows })
            }
            LogicalPlan::Join(join) if matches!(join.join_type, JoinType::Inner | JoinType::LeftSemi) => {
                let equal = join.on.iter().filter(|_| join.null_equality == NullEquality::NullEqualsNothing);
                let equal = equal.filter_map(|(left, right)| Some([left.try_as_col()?, right.try_as_col()?]));
                let columns = equal.filter(|pair| pair.contains(&column)).flatten().filter(|other| *other != column);
                let found = columns.chain([column]).filter_map(|column| {
                    let side = [&join.left, &join.right].into_iter().find(|side| side.schema().has_column(column))?;
                    Self::find(side, column, sizes)
                });
                found.min_by(|a, b| a.rows.total_cmp(&b.rows))
            }
            _ => Self::find(plan.inputs().first()?, &passed_column(plan, column)?, sizes),
        }
    }

    /// `plan` with a semi join under the grouping whose key is `column`. None if it has none, or that would not pay.
    fn restrict(&self, plan: &LogicalPlan, column: &Column, name: &str, sizes: &Sizes) -> Result<Option<LogicalPlan>> {
        let (Some(inner), [input]) = (passed_column(plan, column), &plan.inputs()[..]) else { return Ok(None) };
        let restricted = match plan {
            LogicalPlan::Aggregate(_) => self.semi_join(input, Expr::Column(inner), name, sizes)?,
            _ => self.restrict(input, &inner, name, sizes)?,
        };
        restricted.map(|input| plan.clone().map_children(|_| Ok(Transformed::yes(input.clone()))).data()).transpose()
    }

    fn semi_join(&self, rows: &LogicalPlan, key: Expr, name: &str, sizes: &Sizes) -> Result<Option<LogicalPlan>> {
        let distinct = sizes.of(rows).and_then(|size| size.domain(&key, rows.schema()).distinct);
        if distinct.is_none_or(|distinct| self.rows > MOST_SHARE * distinct) {
            return Ok(None);
        }
        let wanted =
            Projection::try_new(vec![Expr::Column(self.column.clone()).alias(name)], Arc::new(self.plan.clone()))?;
        let join = Join::try_new(
            Arc::new(rows.clone()),
            Arc::new(LogicalPlan::Projection(wanted)),
            vec![(key, Expr::Column(Column::new_unqualified(name)))],
            None,
            JoinType::LeftSemi,
            JoinConstraint::On,
            NullEquality::NullEqualsNothing,
            false,
        )?;
        Ok(Some(LogicalPlan::Join(join)))
    }
}

/// The column of its input that a node passes on as `column`, if no row with another value there affects the result.
fn passed_column(plan: &LogicalPlan, column: &Column) -> Option<Column> {
    let position = plan.schema().maybe_index_of_column(column)?;
    let source = match plan {
        LogicalPlan::Filter(_) => return Some(column.clone()),
        LogicalPlan::SubqueryAlias(alias) => return Some(alias.input.schema().qualified_field(position).into()),
        LogicalPlan::Projection(projection) => projection.expr.get(position)?,
        LogicalPlan::Aggregate(aggregate) => aggregate.group_expr.get(position)?,
        _ => return None,
    };
    source.clone().unalias().try_as_col().cloned()
}
