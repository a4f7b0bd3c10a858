//! The steps that one worker runs. It binds the whole plan, so a step has the same number in every process.
//!
//! They are steps of one stage, with a copy of each table that those look into, and the steps that tidy up after them.

use crate::engine::bind_widest::Bound;
use crate::engine::schedule::Channel;
use crate::operator::Exchange;

#[derive(Clone)]
pub struct Placement {
    /// For each step.
    runs: Vec<bool>,
}

impl Placement {
    pub fn of(bound: &Bound, steps: impl IntoIterator<Item = usize>) -> Self {
        let plan = &bound.plan;
        let mut runs = vec![false; plan.steps.len()];
        for step in steps {
            runs[step] = true;
            plan.tables_of(step).for_each(|table| runs[table] = true);
        }
        for (index, step) in plan.steps.iter().enumerate().filter(|(_, step)| step.only_awaits()) {
            runs[index] = step.inputs.iter().any(|edge| runs[edge.from.step]);
        }
        Self { runs }
    }

    /// With `root`, and the steps of its stage that its rows can reach.
    pub fn from_root(bound: &Bound, root: usize) -> Self {
        let graph = &bound.statistics.schedule.graph;
        let mut reached = vec![root];
        for &step in &graph.stages[graph.stage_of(root)].steps {
            if bound.plan.steps[step].inputs.iter().any(|edge| reached.binary_search(&edge.from.step).is_ok()) {
                reached.push(step);
            }
        }
        Self::of(bound, reached)
    }

    pub fn runs(&self, step: usize) -> bool {
        self.runs[step]
    }

    pub fn steps(&self) -> impl Iterator<Item = usize> + '_ {
        (0..self.runs.len()).filter(|&step| self.runs[step])
    }

    /// The steps that it leaves to other processes.
    pub fn others(&self) -> impl Iterator<Item = usize> + '_ {
        (0..self.runs.len()).filter(|&step| !self.runs[step])
    }

    /// The channels that bring it rows or watermarks, with their numbers.
    pub fn entries<'a>(&'a self, bound: &'a Bound) -> impl Iterator<Item = (usize, Channel)> + 'a {
        let is_local = |channel: &Channel| self.runs[channel.from] || bound.plan.steps[channel.to.step].only_awaits();
        channels(bound).filter(move |(_, channel)| self.runs[channel.to.step] && !is_local(channel))
    }

    /// The channels on which it sends rows, with their numbers.
    pub fn exits<'a>(&'a self, bound: &'a Bound) -> impl Iterator<Item = (usize, Channel)> + 'a {
        channels(bound).filter(|(_, channel)| self.runs[channel.from] && channel.to.exchange != Exchange::Await)
    }

    /// The positions of the sinks that it writes to.
    pub fn sinks(&self, bound: &Bound) -> Vec<usize> {
        let mut sinks: Vec<_> = self.steps().flat_map(|step| &bound.plan.steps[step].sinks).copied().collect();
        sinks.sort_unstable();
        sinks.dedup();
        sinks
    }

    /// The names of its transforms, for people.
    pub fn name(&self, bound: &Bound) -> String {
        let steps = self.steps().map(|step| &bound.plan.steps[step]).filter(|step| !step.fills_table());
        let mut names: Vec<_> = steps.map(|step| bound.statistics.transforms[step.transform].name.as_str()).collect();
        names.dedup();
        names.join(", ")
    }
}

fn channels(bound: &Bound) -> impl Iterator<Item = (usize, Channel)> + '_ {
    bound.statistics.schedule.channels.iter().copied().enumerate()
}
