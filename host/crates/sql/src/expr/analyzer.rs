//! Where the rewrites of the other modules join DataFusion's planning.

use std::sync::Arc;

use arrow_schema::FieldRef;
use cofferdam_data::row::Type;
use datafusion::common::config::ConfigOptions;
use datafusion::common::datatype::DataTypeExt;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::planner::{ExprPlanner, PlannerResult, RawBinaryExpr, TypePlanner};
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::{Analyzer, AnalyzerRule};
use datafusion::sql::sqlparser::ast::{self, BinaryOperator};

use super::{any, arithmetic, common_types, intervals, mended, numbers, patterns};

/// DataFusion's rules, which coerce types, between ours.
pub fn analyzer() -> Analyzer {
    let mut analyzer = Analyzer::new();
    analyzer.rules.insert(
        0,
        Arc::new(Rewrites(
            "written types",
            &[
                any::check_use,
                numbers::widen_literal,
                patterns::escape_with_backslash,
                mended::give_microseconds,
                common_types::unite_operands,
            ],
        )),
    );
    analyzer.rules.push(Arc::new(Rewrites(
        "coerced types",
        &[any::convert_casts, arithmetic::check, intervals::compare_lengths],
    )));
    analyzer
}

/// It must come before DataFusion's planners.
pub fn expr_planner() -> Arc<dyn ExprPlanner> {
    Arc::new(Planner)
}

pub fn type_planner() -> Arc<dyn TypePlanner> {
    Arc::new(Planner)
}

/// Changes one part of an expression, whose operands have had their turn.
type Rewrite = fn(Expr, &DFSchema) -> Result<Expr>;

#[derive(Debug)]
struct Rewrites(&'static str, &'static [Rewrite]);

impl Rewrites {
    fn rewrite(&self, whole: Expr, schema: &DFSchema, names: &NamePreserver) -> Result<Transformed<Expr>> {
        // With an alias it would be no grouping set.
        if matches!(whole, Expr::GroupingSet(_)) {
            return whole.map_children(|member| self.rewrite(member, schema, names));
        }
        let name = names.save(&whole);
        let rewritten = whole.transform_up(|mut part| {
            for rewrite in self.1 {
                part = rewrite(part, schema)?;
            }
            Ok(Transformed::yes(part))
        })?;
        Ok(rewritten.update_data(|whole| name.restore(whole)))
    }
}

impl AnalyzerRule for Rewrites {
    fn name(&self) -> &str {
        self.0
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let rewritten = plan.transform_up_with_subqueries(|node| {
            let schema = merge_schema(&node.inputs());
            let names = NamePreserver::new(&node);
            let node = node.map_expressions(|whole| self.rewrite(whole, &schema, &names))?.data;
            common_types::unite_inputs(node)?.recompute_schema().map(Transformed::yes)
        })?;
        Ok(rewritten.data)
    }
}

#[derive(Debug)]
struct Planner;

impl ExprPlanner for Planner {
    fn plan_binary_op(&self, mut written: RawBinaryExpr, schema: &DFSchema) -> Result<PlannerResult<RawBinaryExpr>> {
        any::refuse(&written.left, schema)?;
        any::refuse(&written.right, schema)?;
        if written.op == BinaryOperator::Divide {
            numbers::divide_as_floats([&mut written.left, &mut written.right], schema);
        }
        if written.op == BinaryOperator::Multiply
            && let Some(product) = intervals::multiple(&written.left, &written.right, schema)
        {
            return Ok(PlannerResult::Planned(product));
        }
        Ok(PlannerResult::Original(written))
    }
}

impl TypePlanner for Planner {
    /// DataFusion's own TIMESTAMP counts nanoseconds, and so ends in the year 2262.
    fn plan_type_field(&self, written: &ast::DataType) -> Result<Option<FieldRef>> {
        let is_timestamp =
            matches!(written, ast::DataType::Timestamp(None | Some(6), _) | ast::DataType::Datetime(None));
        Ok(is_timestamp.then(|| Type::Timestamp.to_arrow().into_nullable_field_ref()))
    }
}
