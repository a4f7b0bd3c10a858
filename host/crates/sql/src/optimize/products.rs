//! Gives keys to the joins of `FROM a, b, c WHERE ...`, and orders them so that each has one.
//!
//! DataFusion's rule for that takes all inner joins apart, and makes a key of every equality. So it is shown one group of
//! joins at a time, with placeholders for their tables, and without the [conditions](super::conditions) that are held. A join
//! whose own condition can fail counts as a table, and so keeps its place.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{JoinType, Result};
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::eliminate_cross_join::EliminateCrossJoin;
use datafusion::optimizer::{OptimizerConfig, OptimizerRule};

use super::conditions::{self, Conditions, filtered, has_columns};
use crate::fallback::placeholder;
use crate::functions::Functions;

#[derive(Debug, Default)]
pub struct EliminateProducts(EliminateCrossJoin);

impl OptimizerRule for EliminateProducts {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn rewrite(&self, plan: LogicalPlan, config: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        match plan {
            LogicalPlan::Filter(filter) if can_be_taken_apart(&filter.input) => {
                let Conditions { movable, held } = Conditions::of(&filter);
                let joined = self.join(Arc::unwrap_or_clone(filter.input), movable, config)?;
                filtered(joined, held).map(Transformed::yes)
            }
            _ if can_be_taken_apart(&plan) => self.join(plan, Vec::new(), config).map(Transformed::yes),
            _ => {
                let rewrite = |inner| self.rewrite(inner, config);
                let plan =
                    plan.map_uncorrelated_subqueries(rewrite)?.transform_sibling(|plan| plan.map_children(rewrite))?;
                if plan.transformed { plan.map_data(LogicalPlan::recompute_schema) } else { Ok(plan) }
            }
        }
    }
}

impl EliminateProducts {
    fn join(&self, joins: LogicalPlan, mut conditions: Vec<Expr>, config: &dyn OptimizerConfig) -> Result<LogicalPlan> {
        let mut tables = Vec::new();
        let outline = joins.transform_down(|node| {
            if can_be_taken_apart(&node) {
                return Ok(Transformed::no(node));
            }
            // A call on one table is movable only as the guard of a key, and that equality is about to leave the filter.
            let is_guard = |part: &mut Expr| Functions::is_called_in(part) && has_columns(node.schema(), part);
            let guards = conditions.extract_if(.., is_guard).collect();
            let table = filtered(self.rewrite(node, config)?.data, guards)?;
            let stand_in = placeholder(table.schema());
            tables.push(table);
            Ok(Transformed::new(stand_in, true, TreeNodeRecursion::Jump))
        })?;
        let joined = self.0.rewrite(filtered(outline.data, conditions)?, config)?.data;
        // Two tables have the same schema only if they have no columns, and then either will do.
        let restored = joined.transform_up(|node| {
            let is_own = |table: &LogicalPlan| node.inputs().is_empty() && table.schema() == node.schema();
            Ok(match tables.iter().position(is_own) {
                Some(position) => Transformed::yes(tables.remove(position)),
                None => Transformed::no(node),
            })
        });
        restored.data()
    }
}

fn can_be_taken_apart(plan: &LogicalPlan) -> bool {
    let LogicalPlan::Join(join) = plan else { return false };
    join.join_type == JoinType::Inner && (!conditions::can_fail(join) || has_product(plan))
}

/// A product that stayed where it is could take days.
fn has_product(plan: &LogicalPlan) -> bool {
    let LogicalPlan::Join(join) = plan else { return false };
    let is_keyless = join.on.is_empty() && join.filter.is_none();
    join.join_type == JoinType::Inner && (is_keyless || has_product(&join.left) || has_product(&join.right))
}
