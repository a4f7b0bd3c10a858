//! DataFusion copies a subquery's constant column to each place that uses it, and then folds those places into constants.
//! With `a || a || ...` at each level, the text would be multiplied again and again. So a long one is marked, and stays put.

use datafusion::common::Result;
use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

use crate::expr::Marker;

const MOST_COPIED_BYTES: usize = 1024;

#[derive(Debug)]
pub struct KeepLongConstants;

impl OptimizerRule for KeepLongConstants {
    fn name(&self) -> &str {
        "keep_long_constants"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::TopDown)
    }

    fn rewrite(&self, plan: LogicalPlan, _: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        if !matches!(plan, LogicalPlan::Projection(_)) {
            return Ok(Transformed::no(plan));
        }
        let names = NamePreserver::new(&plan);
        plan.map_expressions(|column| {
            if !is_long(&column) {
                return Ok(Transformed::no(column));
            }
            let name = names.save(&column);
            Ok(Transformed::yes(name.restore(Marker::Constant.call(vec![column.unalias_nested().data]))))
        })
    }
}

fn is_long(column: &Expr) -> bool {
    match column {
        Expr::Alias(alias) => is_long(&alias.expr),
        _ => column.as_literal().is_some_and(|value| value.size() > MOST_COPIED_BYTES),
    }
}
