//! ORDER BY and LIMIT.

use cofferdam_data::base::Result;
use cofferdam_engine::operator::Collection;
use datafusion::logical_expr::LogicalPlan;

use super::Lowering;

impl Lowering<'_, '_> {
    /// `plan` is a sort or a limit.
    pub fn order(&mut self, plan: &LogicalPlan) -> Result<Collection> {
        self.fallback(plan)
    }
}
