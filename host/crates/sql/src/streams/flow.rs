//! Follows the windows of rows up an optimised plan, and judges each node that needs all of some rows at once.
//!
//! Such a node works a window at a time. In windows that the query has made, that is what SQL means only if the node keeps
//! them apart anyway, by having their bounds among its keys. Otherwise bounded rows leave their windows first. A stream's
//! cannot, as the result would change with every row, and only retractions could tell of that.

use std::collections::HashMap;

use cofferdam_data::base::Error;
use cofferdam_data::window::Windowing;
use cofferdam_engine::operator::Collection;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{DFSchema, JoinType, Result, ScalarValue};
use datafusion::logical_expr::{
    Aggregate, Expr, GroupingSet, Join, LogicalPlan, MaterializedCteId, MaterializedCtePlan, Window, lit,
};

use super::need::Need;
use super::{Action, TimeBounds, WindowNode};
use crate::session::Input;
use crate::text::carried;

pub fn follow_windows(plan: LogicalPlan) -> Result<LogicalPlan> {
    Ok(Follower::default().visit(plan)?.0)
}

/// What is known of the rows of one node.
#[derive(Clone)]
struct Flow {
    is_stream: bool,
    windowing: Windowing,
    /// Whether the query has made the windows, and given their bounds as columns.
    has_own_windows: bool,
    has_trigger: bool,
    /// Whether a grouping of the rows would give only one pane for each window.
    fires_once: bool,
    /// Whether a grouping has made the rows, and may follow one with another in its place.
    is_revised: bool,
    /// For each column, which bound of the row's window it is.
    bounds: Vec<Option<Bound>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Bound {
    Start,
    End,
}

impl Flow {
    const TABLE: Self = Self {
        is_stream: false,
        windowing: Windowing::Global,
        has_own_windows: false,
        has_trigger: false,
        fires_once: true,
        is_revised: false,
        bounds: Vec::new(),
    };

    fn of_input(rows: &Collection) -> Self {
        let Collection { is_stream, windowing, ref firing, .. } = *rows;
        let fires_once = !is_stream || (firing.trigger.waits_for_end() && firing.allowed_lateness == 0);
        Self { is_stream, windowing, has_trigger: !firing.trigger.is_default(), fires_once, ..Self::TABLE }
    }

    fn is_table(&self) -> bool {
        !self.is_stream && self.windowing == Windowing::Global
    }

    /// `schema` is that of the rows.
    fn bound_of(&self, expr: &Expr, schema: &DFSchema) -> Option<Bound> {
        match expr {
            Expr::Alias(alias) => self.bound_of(&alias.expr, schema),
            Expr::Column(column) => *self.bounds.get(schema.maybe_index_of_column(column)?)?,
            _ => None,
        }
    }

    /// Whether rows that have the same `bounds` are in the same window.
    fn is_told_apart_by(&self, bounds: &[Bound]) -> bool {
        match self.windowing {
            Windowing::Sliding { .. } => !bounds.is_empty(),
            _ => bounds.contains(&Bound::Start) && bounds.contains(&Bound::End),
        }
    }

    fn leave_own_windows(&mut self) {
        if std::mem::take(&mut self.has_own_windows) {
            self.windowing = Windowing::Global;
            self.bounds.clear();
        }
    }

    /// Readies the rows for a node that keeps apart those with different `bounds`.
    fn meet(&mut self, need: Need, bounds: &[Bound]) -> Result<()> {
        let mixes_windows = self.has_own_windows && !self.is_told_apart_by(bounds);
        if !self.is_stream {
            if mixes_windows {
                self.leave_own_windows();
            }
            return Ok(());
        }
        if mixes_windows {
            return Err(need.refuse_across_windows());
        }
        if self.windowing == Windowing::Global && !self.has_trigger {
            return Err(need.refuse_endless());
        }
        if self.is_revised || !(self.fires_once || matches!(need, Need::Group | Need::Distinct)) {
            return Err(need.refuse_panes());
        }
        self.is_revised = !self.fires_once;
        Ok(())
    }

    fn meet_by<'a>(&mut self, need: Need, keys: impl IntoIterator<Item = &'a Expr>, schema: &DFSchema) -> Result<()> {
        let bounds: Vec<Bound> = keys.into_iter().filter_map(|key| self.bound_of(key, schema)).collect();
        self.meet(need, &bounds)
    }
}

#[derive(Default)]
struct Follower {
    /// The rows of each WITH query that runs once for all its uses.
    shared: HashMap<MaterializedCteId, Flow>,
}

impl Follower {
    fn visit(&mut self, plan: LogicalPlan) -> Result<(LogicalPlan, Flow)> {
        let mut named = match &plan {
            LogicalPlan::MaterializedCte(MaterializedCtePlan::Cte(named)) => Some(named.id),
            _ => None,
        };
        let mut inputs = Vec::new();
        let plan = plan.map_children(|child| {
            let (child, flow) = self.visit(child)?;
            // A WITH query comes before the query that uses it.
            self.shared.extend(named.take().map(|id| (id, flow.clone())));
            inputs.push(flow);
            Ok(Transformed::yes(child))
        });
        let plan = plan.data()?;
        let before: Vec<bool> = inputs.iter().map(|flow| flow.has_own_windows).collect();
        let flow = self.judge(&plan, &mut inputs)?;
        let mut leaving = before.into_iter().zip(&inputs).map(|(had, flow)| had && !flow.has_own_windows);
        let plan = plan.map_children(|child| match leaving.next() {
            Some(true) => WindowNode::above(child, Action::Leave).map(Transformed::yes),
            _ => Ok(Transformed::no(child)),
        });
        Ok((plan.data()?, flow))
    }

    /// The rows of `plan`. It takes those of its `inputs` out of their own windows that must leave them.
    fn judge(&self, plan: &LogicalPlan, inputs: &mut [Flow]) -> Result<Flow> {
        let input = match (plan, inputs) {
            (LogicalPlan::TableScan(scan), _) => return Ok(Flow::of_input(&Input::of(scan).map_err(carried)?.rows)),
            (LogicalPlan::MaterializedCte(MaterializedCtePlan::Scan(scan)), _) => {
                return Ok(self.shared.get(&scan.id).cloned().unwrap_or(Flow::TABLE));
            }
            (LogicalPlan::MaterializedCte(_), [_, continuation]) => return Ok(continuation.clone()),
            (LogicalPlan::Join(join), [left, right]) => return judge_join(join, [left, right]),
            (LogicalPlan::Union(_), parts) => return Ok(judge_union(parts)),
            (_, []) => return Ok(Flow::TABLE),
            (_, [input]) => input,
            (_, sides) => {
                for side in sides.iter_mut() {
                    side.meet(Need::Join, &[])?;
                }
                return Ok(Flow { bounds: Vec::new(), ..judge_union(sides) });
            }
        };
        if let Some(node) = WindowNode::of(plan) {
            return Ok(judge_window(node, input.clone()));
        }
        let schema = plan.inputs()[0].schema();
        let mut columns: Vec<Expr> = plan.schema().columns().into_iter().map(Expr::Column).collect();
        match plan {
            LogicalPlan::SubqueryAlias(_) => return Ok(input.clone()),
            LogicalPlan::Projection(projection) => columns.clone_from(&projection.expr),
            LogicalPlan::Aggregate(aggregate) => {
                let need = if aggregate.aggr_expr.is_empty() { Need::Distinct } else { Need::Group };
                columns = common_keys(aggregate);
                input.meet_by(need, &columns, schema)?;
            }
            LogicalPlan::Window(window) => input.meet_by(Need::Over, &common_partition(window), schema)?,
            LogicalPlan::Sort(sort) => {
                // A stream's windows close in order, so sorting each of them sorts the whole.
                let first = sort.expr.first().filter(|first| input.is_stream && first.asc && sort.fetch.is_none());
                input.meet_by(Need::Sort, first.map(|first| &first.expr), schema)?;
            }
            LogicalPlan::Limit(_) => input.meet(Need::Limit, &[])?,
            _ => {}
        }
        Ok(Flow { bounds: columns.iter().map(|column| input.bound_of(column, schema)).collect(), ..input.clone() })
    }
}

fn judge_window(node: &WindowNode, mut flow: Flow) -> Flow {
    match &node.action {
        Action::Enter { windowing, .. } => {
            Flow { windowing: *windowing, has_own_windows: false, bounds: Vec::new(), ..flow }
        }
        Action::Bounds(_) => {
            let mut bounds = vec![None; node.input.schema().fields().len()];
            bounds.extend([Some(Bound::Start), Some(Bound::End)]);
            Flow { has_own_windows: true, bounds, ..flow }
        }
        Action::Leave => {
            flow.leave_own_windows();
            flow
        }
    }
}

/// The keys of a grouping, with null in the place of each that some of its grouping sets lack.
fn common_keys(aggregate: &Aggregate) -> Vec<Expr> {
    let is_common = |key: &Expr| match &aggregate.group_expr[..] {
        [Expr::GroupingSet(GroupingSet::GroupingSets(sets))] => sets.iter().all(|set| set.contains(key)),
        [Expr::GroupingSet(_)] => false,
        _ => true,
    };
    let keys = match &aggregate.group_expr[..] {
        [Expr::GroupingSet(sets)] => sets.distinct_expr(),
        plain => plain.iter().collect(),
    };
    keys.into_iter().map(|key| if is_common(key) { key.clone() } else { lit(ScalarValue::Null) }).collect()
}

fn common_partition(window: &Window) -> Vec<Expr> {
    let partitions = window.window_expr.iter().map(|call| match call.clone().unalias_nested().data {
        Expr::WindowFunction(call) => call.params.partition_by,
        _ => Vec::new(),
    });
    let common = |all: Vec<Expr>, next: Vec<Expr>| all.into_iter().filter(|key| next.contains(key)).collect();
    partitions.reduce(common).unwrap_or_default()
}

fn judge_union(parts: &mut [Flow]) -> Flow {
    let Some(first) = parts.first().cloned() else { return Flow::TABLE };
    if parts.iter().any(|part| part.windowing != first.windowing || part.has_own_windows != first.has_own_windows) {
        parts.iter_mut().for_each(Flow::leave_own_windows);
    }
    let mut flow = parts.iter().find(|part| part.is_stream).unwrap_or(&parts[0]).clone();
    flow.is_revised = parts.iter().any(|part| part.is_revised);
    for (column, bound) in flow.bounds.iter_mut().enumerate() {
        bound.take_if(|bound| parts.iter().any(|part| part.bounds.get(column) != Some(&Some(*bound))));
    }
    flow
}

fn judge_join(join: &Join, mut sides: [&mut Flow; 2]) -> Result<Flow> {
    let schemas = [&**join.left.schema(), &**join.right.schema()];
    let [left, right] = &sides;
    let has_same_windows = left.has_own_windows && right.has_own_windows && left.windowing == right.windowing;
    let equal_bounds = join.on.iter().filter(|_| has_same_windows).filter_map(|(of_left, of_right)| {
        left.bound_of(of_left, schemas[0]).filter(|bound| right.bound_of(of_right, schemas[1]) == Some(*bound))
    });
    let equal_bounds: Vec<Bound> = equal_bounds.collect();
    if !left.is_told_apart_by(&equal_bounds) {
        sides.iter_mut().filter(|side| !side.is_stream).for_each(|side| side.leave_own_windows());
    }

    let is_free = |side: &&mut Flow| side.is_stream && (side.has_own_windows || side.windowing == Windowing::Global);
    let times = join.filter.as_ref().and_then(|condition| TimeBounds::of(condition, schemas));
    let times = times.filter(|_| sides.iter().all(is_free) && !sides[0].is_told_apart_by(&equal_bounds));
    if let Some(TimeBounds { times, .. }) = times {
        for ((side, time), schema) in sides.iter_mut().zip(&times).zip(schemas) {
            if side.is_revised {
                return Err(Need::Join.refuse_panes());
            }
            if side.windowing.merges() && side.bound_of(time, schema) != Some(Bound::End) {
                let error = Error::invalid("a session may be of any length, so only its end can bound a `JOIN`");
                return Err(carried(error.help("select SESSION_END, and compare that")));
            }
            side.leave_own_windows();
        }
    } else if sides.iter().all(|side| !side.is_table()) {
        // Rows in windows are the likelier to be what the author has in mind.
        let first = usize::from(sides[1].has_own_windows);
        sides[first].meet(Need::Join, &equal_bounds)?;
        sides[1 - first].meet(Need::Join, &equal_bounds)?;
    }

    // The columns of a side that may have no partner may be null.
    let is_always_there = [
        !matches!(join.join_type, JoinType::Right | JoinType::Full),
        !matches!(join.join_type, JoinType::Left | JoinType::Full),
    ];
    let bounds = join.schema.columns().into_iter().map(Expr::Column).map(|column| {
        (0..2).filter(|&side| is_always_there[side]).find_map(|side| sides[side].bound_of(&column, schemas[side]))
    });
    let leading = usize::from(sides[0].is_table() || (sides[1].is_stream && !sides[0].is_stream));
    Ok(Flow { bounds: bounds.collect(), ..sides[leading].clone() })
}
