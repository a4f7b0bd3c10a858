//! The node of a plan that changes the windows of its rows, or makes columns of them.

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

use arrow_schema::Field;
use cofferdam_data::row::Type;
use cofferdam_data::window::Windowing;
use datafusion::common::{DFSchema, DFSchemaRef, Result, internal_err};
use datafusion::logical_expr::{Expr, Extension, LogicalPlan, UserDefinedLogicalNodeCore};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    /// Puts each row in the windows of its `time`. The grouping that follows, if any, has the window as a key.
    Enter { time: Expr, windowing: Windowing },
    /// Adds the start and the end of each row's window, as columns of these names.
    Bounds([String; 2]),
    /// Puts the rows in the global window.
    Leave,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct WindowNode {
    pub action: Action,
    pub input: LogicalPlan,
    schema: DFSchemaRef,
}

impl WindowNode {
    pub fn above(input: LogicalPlan, action: Action) -> Result<LogicalPlan> {
        Ok(LogicalPlan::Extension(Extension { node: Arc::new(Self::new(input, action)?) }))
    }

    pub fn of(plan: &LogicalPlan) -> Option<&Self> {
        let LogicalPlan::Extension(extension) = plan else { return None };
        extension.node.as_any().downcast_ref()
    }

    /// The schema says nothing of which columns are unique, since a key comes again in each window.
    fn new(input: LogicalPlan, action: Action) -> Result<Self> {
        let mut fields: Vec<_> = input.schema().iter().map(|(table, field)| (table.cloned(), field.clone())).collect();
        if let Action::Bounds(names) = &action {
            fields
                .extend(names.iter().map(|name| (None, Arc::new(Field::new(name, Type::Timestamp.to_arrow(), true)))));
        }
        Ok(Self { action, input, schema: Arc::new(DFSchema::new_with_metadata(fields, HashMap::new())?) })
    }
}

/// DataFusion asks for an order of nodes, which may be partial.
impl PartialOrd for WindowNode {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (self == other).then_some(Ordering::Equal)
    }
}

impl UserDefinedLogicalNodeCore for WindowNode {
    fn name(&self) -> &str {
        "WindowInto"
    }

    fn inputs(&self) -> Vec<&LogicalPlan> {
        vec![&self.input]
    }

    fn schema(&self) -> &DFSchemaRef {
        &self.schema
    }

    fn expressions(&self) -> Vec<Expr> {
        if let Action::Enter { time, .. } = &self.action { vec![time.clone()] } else { Vec::new() }
    }

    fn prevent_predicate_push_down_columns(&self) -> HashSet<String> {
        if let Action::Bounds(names) = &self.action { names.iter().cloned().collect() } else { HashSet::new() }
    }

    fn necessary_children_exprs(&self, columns: &[usize]) -> Option<Vec<Vec<usize>>> {
        let width = self.input.schema().fields().len();
        Some(vec![columns.iter().copied().filter(|&column| column < width).collect()])
    }

    fn fmt_for_explain(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.action {
            Action::Enter { time, windowing } => write!(f, "WindowInto: {windowing}, by {time}"),
            Action::Bounds([start, end]) => write!(f, "WindowBounds: {start}, {end}"),
            Action::Leave => write!(f, "WindowInto: {}", Windowing::Global),
        }
    }

    fn with_exprs_and_inputs(&self, mut exprs: Vec<Expr>, mut inputs: Vec<LogicalPlan>) -> Result<Self> {
        let Some(input) = inputs.pop() else { return internal_err!("a window has lost its input") };
        let mut action = self.action.clone();
        if let (Action::Enter { time, .. }, Some(changed)) = (&mut action, exprs.pop()) {
            *time = changed.unalias();
        }
        Self::new(input, action)
    }
}
