//! The stage graph: a plan, cut at its shuffles. It is the one cut that the local engine, Spark and Flink all go by.
//!
//! A *stage* is a set of steps that are fused, so that a batch passes between them by plain calls. Every other edge is a
//! *channel*. A forward edge becomes a channel only where fusing it would make a stage wait for itself, as when rows meet
//! a side input that is made from them.

use crate::operator::{Exchange, Plan};

pub struct StageGraph {
    /// Each comes after those that it takes rows or watermarks from.
    pub stages: Vec<Stage>,
    /// For each step, its position in `stages`.
    stage_of: Vec<usize>,
}

pub struct Stage {
    pub steps: Vec<usize>,
    /// The most channels on any path to it. Stages of one depth can run at once.
    pub depth: usize,
}

impl StageGraph {
    pub fn of(plan: &Plan) -> Self {
        let mut fusion = Fusion::of_single_steps(plan);
        // Steps that follow equally many shuffles can always be fused. Any others need a closer look.
        let levels = levels(plan);
        let (level, uneven): (Vec<_>, Vec<_>) =
            forward_edges(plan).into_iter().partition(|&(from, to)| levels[from] == levels[to]);
        for (from, to) in level {
            fusion.fuse(from, to);
        }
        for (from, to) in uneven {
            if !fusion.has_detour(from, to) {
                fusion.fuse(from, to);
            }
        }

        let depths = fusion.depths();
        let groups = fusion.members.into_iter().zip(depths).filter(|(steps, _)| !steps.is_empty());
        let mut stages: Vec<_> = groups.map(|(steps, depth)| Stage { steps, depth }).collect();
        for stage in &mut stages {
            stage.steps.sort_unstable();
        }
        stages.sort_by_key(|stage| (stage.depth, stage.steps[0]));
        let mut stage_of = vec![0; plan.steps.len()];
        for (position, stage) in stages.iter().enumerate() {
            for &step in &stage.steps {
                stage_of[step] = position;
            }
        }
        Self { stages, stage_of }
    }

    pub fn step_count(&self) -> usize {
        self.stage_of.len()
    }

    pub fn stage_of(&self, step: usize) -> usize {
        self.stage_of[step]
    }

    pub fn depth_of(&self, step: usize) -> usize {
        self.stages[self.stage_of[step]].depth
    }
}

/// For each step, the most shuffles on any path to it.
fn levels(plan: &Plan) -> Vec<usize> {
    let mut levels = Vec::<usize>::new();
    for step in &plan.steps {
        let after =
            step.inputs.iter().map(|edge| levels[edge.from.step] + usize::from(edge.exchange != Exchange::Forward));
        levels.push(after.max().unwrap_or(0));
    }
    levels
}

fn forward_edges(plan: &Plan) -> Vec<(usize, usize)> {
    let mut edges = Vec::new();
    for (to, step) in plan.steps.iter().enumerate() {
        let forward = step.inputs.iter().filter(|edge| edge.exchange == Exchange::Forward);
        edges.extend(forward.map(|edge| (edge.from.step, to)));
    }
    edges
}

/// The groups of steps that have been fused so far. No path leaves a group and comes back to it.
struct Fusion<'a> {
    plan: &'a Plan,
    group_of: Vec<usize>,
    /// For each group. One that has joined another is empty.
    members: Vec<Vec<usize>>,
}

impl<'a> Fusion<'a> {
    fn of_single_steps(plan: &'a Plan) -> Self {
        let steps = 0..plan.steps.len();
        Self { plan, group_of: steps.clone().collect(), members: steps.map(|step| vec![step]).collect() }
    }

    fn fuse(&mut self, from: usize, to: usize) {
        let group = self.group_of[from];
        let joining = std::mem::take(&mut self.members[self.group_of[to]]);
        for &step in &joining {
            self.group_of[step] = group;
        }
        self.members[group].extend(joining);
    }

    /// The other groups that have an edge to `group`, each with that edge's exchange.
    fn inputs_of(&self, group: usize) -> impl Iterator<Item = (usize, Exchange)> {
        let edges = self.members[group].iter().flat_map(|&step| &self.plan.steps[step].inputs);
        edges.map(|edge| (self.group_of[edge.from.step], edge.exchange)).filter(move |(other, _)| *other != group)
    }

    /// Whether the group of `from` reaches that of `to` by any path but a single forward edge.
    fn has_detour(&self, from: usize, to: usize) -> bool {
        let start = self.group_of[from];
        let inputs = self.inputs_of(self.group_of[to]).filter(|&input| input != (start, Exchange::Forward));
        let mut pending: Vec<usize> = inputs.map(|(group, _)| group).collect();
        let mut is_seen = vec![false; self.members.len()];
        while let Some(group) = pending.pop() {
            if group == start {
                return true;
            }
            if !std::mem::replace(&mut is_seen[group], true) {
                pending.extend(self.inputs_of(group).map(|(group, _)| group));
            }
        }
        false
    }

    /// For each group.
    fn depths(&self) -> Vec<usize> {
        let mut depths = vec![0; self.members.len()];
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for group in 0..depths.len() {
                let depth = self.inputs_of(group).map(|(input, _)| depths[input] + 1).max().unwrap_or(0);
                has_changed |= std::mem::replace(&mut depths[group], depth) != depth;
            }
        }
        depths
    }
}

#[cfg(test)]
mod tests {
    use cofferdam_data::row::Batch;

    use super::*;
    use crate::operator::Exchange::{Await, Broadcast, ByKey, Forward};
    use crate::operator::{Edge, Emitter, Outlet, Port, Stateless, Step, Work};

    /// The stages of a plan whose steps have these inputs.
    fn cut(inputs: &[&[(usize, Exchange)]]) -> Vec<Vec<usize>> {
        let mut plan = Plan::default();
        for edges in inputs {
            let edge = |&(step, exchange)| Edge { from: Outlet { step, port: Port::MAIN }, exchange };
            let work = Work::Operator(Box::new(|| Box::new(Stateless(|_: Batch, _: &mut dyn Emitter| Ok(())))));
            plan.steps.push(Step::new(0, "", edges.iter().map(edge).collect(), work));
        }
        StageGraph::of(&plan).stages.into_iter().map(|stage| stage.steps).collect()
    }

    #[test]
    fn a_shuffle_starts_a_stage() {
        assert_eq!(cut(&[&[], &[(0, Forward)], &[(1, ByKey(1))], &[(2, Forward)]]), [[0, 1], [2, 3]]);
    }

    #[test]
    fn a_source_is_fused_with_the_step_that_waits_for_another_source_s_table() {
        let stages = cut(&[&[], &[], &[(1, Broadcast)], &[(0, Forward), (2, Await)]]);
        assert_eq!(stages, [vec![1], vec![2], vec![0, 3]]);
    }

    #[test]
    fn rows_that_meet_a_table_made_from_them_cross_a_channel() {
        assert_eq!(cut(&[&[], &[(0, Broadcast)], &[(0, Forward), (1, Await)]]), [[0], [1], [2]]);
    }

    #[test]
    fn rows_from_both_sides_of_a_shuffle_meet_after_it() {
        assert_eq!(cut(&[&[], &[(0, ByKey(1))], &[(0, Forward), (1, Forward)]]), [vec![0], vec![1, 2]]);
    }
}
