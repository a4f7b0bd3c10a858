//! Runs one node of a plan in DataFusion, where the engine has no step for it.
//!
//! The node's input rows are first grouped by window, and by partition if it has one. That is an ordinary grouping, so it
//! spills, is saved in checkpoints and runs on a cluster. DataFusion then gets some whole groups at a time. What it keeps of
//! them comes out of the job's memory budget, and it has no disk.

mod memory;
mod result_sizes;
mod run;
pub mod sliding;

use std::sync::Arc;

use cofferdam_data::base::{Error, Result};
use cofferdam_data::row::Selector;
use cofferdam_engine::operator::{Collection, Port};
use cofferdam_engine::transforms::group::{Side, SideKey, co_group};
use datafusion::common::{DFSchema, DFSchemaRef};
use datafusion::logical_expr::{EmptyRelation, LogicalPlan};

use self::run::{Node, Runner};
use crate::lower::{Lowering, Relation, renamed};
use crate::{expr, types};

impl Lowering<'_, '_> {
    /// Runs `node` on all the rows of each window.
    pub fn fallback(&mut self, node: &LogicalPlan) -> Result<Collection> {
        let mut all = DFSchema::empty();
        for input in node.inputs() {
            all.merge(input.schema());
        }
        if let Some(fallible) = node.expressions().iter().find(|part| !expr::cannot_fail(part, &all)) {
            return Err(Error::invalid(format!(
                "no row could be blamed here if `{}` failed",
                fallible.human_display()
            ))
            .help("compute it in a subquery, and use its name here"));
        }
        let inputs = node.inputs().into_iter().map(|input| self.lower(input)).collect::<Result<_>>()?;
        Ok(self.run_in_fallback(node.clone(), inputs, &[])?.rows)
    }

    /// Runs `node` on `inputs` in the place of its own. Rows that differ in the columns `partition` must not affect each other.
    pub fn run_in_fallback(
        &mut self,
        node: LogicalPlan,
        inputs: Vec<Relation>,
        partition: &[usize],
    ) -> Result<Relation> {
        let key_names: Vec<String> = (0..partition.len()).map(|key| format!("key {key}")).collect();
        let sides = inputs.iter().enumerate().map(|(position, input)| {
            let keys = partition.iter().map(|&column| {
                let field = &input.rows.schema.fields()[column];
                SideKey {
                    fields: vec![Selector::column(column, field.ty.clone())],
                    label: format!("`{}`", field.name),
                    span: self.text.span(),
                }
            });
            Side {
                name: format!("rows {position}"),
                rows: input.rows.clone(),
                keys: keys.collect(),
                left_out: Vec::new(),
            }
        });
        let sides = sides.collect();
        let (groups, late) = co_group(self.binder, &key_names, sides)?;
        self.late.extend(late);

        let schema = node.schema().clone();
        let rows = renamed(groups.derive(0, Port::MAIN, types::schema_of(&schema)?), &schema);
        let catcher = self.errors.for_part(self.binder, &rows).catcher;
        let node =
            Arc::new(Node::new(node, self.session, self.binder.job, catcher).map_err(|error| self.mistake(error))?);
        node.check().map_err(|error| self.mistake(error))?;
        let step = self.binder.operator("datafusion", vec![groups.forward()], move || Runner::new(node.clone()));
        self.fallible.push(step);
        Ok(Relation { rows: groups.derive(step, Port::MAIN, rows.schema), schema })
    }
}

/// Stands for a node's input until that has rows.
pub fn placeholder(schema: &DFSchemaRef) -> LogicalPlan {
    LogicalPlan::EmptyRelation(EmptyRelation { produce_one_row: false, schema: schema.clone() })
}
