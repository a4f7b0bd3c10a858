//! DataFusion pushes a filter below a projection by copying the projection's expressions into it. In a chain of projections
//! that each use a column twice, the filter would double at every link. Here it stops once it has grown large.

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::push_down_filter::PushDownFilter;
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

const MOST_OPERATORS: usize = 2000;

#[derive(Debug, Default)]
pub struct BoundedPushDown(PushDownFilter);

impl OptimizerRule for BoundedPushDown {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        self.0.apply_order()
    }

    fn rewrite(&self, plan: LogicalPlan, config: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        // The rule first joins filters that follow each other.
        let mut predicates = Vec::new();
        let mut below = &plan;
        while let LogicalPlan::Filter(filter) = below {
            predicates.push(&filter.predicate);
            below = &filter.input;
        }
        if let LogicalPlan::Projection(projection) = below {
            let sizes = projection.expr.iter().map(|expr| size(expr, &|_| 1)).collect::<Result<Vec<_>>>()?;
            let copied = |part: &Expr| {
                let column = part.try_as_col().and_then(|column| projection.schema.maybe_index_of_column(column));
                column.map_or(1, |column| sizes[column])
            };
            for predicate in predicates {
                if size(predicate, &copied)? > size(predicate, &|_| 1)?.max(MOST_OPERATORS) {
                    return Ok(Transformed::no(plan));
                }
            }
        }
        self.0.rewrite(plan, config)
    }
}

fn size(expr: &Expr, weight: &dyn Fn(&Expr) -> usize) -> Result<usize> {
    let mut size = 0;
    expr.apply(|part| {
        size += weight(part);
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(size)
}
