//! Cuts a plan into stages. A step's stage is the most shuffles on any path to it, and the steps of a stage are fused.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::reading_order;
use crate::operator::{Exchange, Outlet, Plan, Work};

pub struct Schedule {
    /// For each step.
    pub stages: Vec<usize>,
    /// The steps that gather a side input which can be completed before any stream starts.
    pub side_inputs: Vec<usize>,
    /// For each step, whether a bounded side input is made from it.
    pub feeds_side_input: Vec<bool>,
    /// For each source, the side inputs that must be complete before it is read.
    pub awaited: Vec<Vec<usize>>,
    routes: HashMap<Outlet, Routes>,
}

/// Where one outlet's rows go, and how many have.
#[derive(Default)]
struct Routes {
    targets: Vec<Target>,
    rows: AtomicU64,
}

#[derive(Clone, Copy)]
pub struct Target {
    pub step: usize,
    pub exchange: Exchange,
}

impl Schedule {
    /// Rows are counted at every outlet that is read, and at those in `watched`.
    pub fn new(plan: &Plan, watched: impl Iterator<Item = Outlet>) -> Self {
        let mut follows_stream: Vec<bool> = Vec::new();
        for step in &plan.steps {
            let is_fed = step.inputs.iter().any(|edge| follows_stream[edge.from.step]);
            follows_stream.push(is_fed || matches!(step.work, Work::Stream(_)));
        }
        let side_inputs: Vec<_> = plan.side_inputs.iter().copied().filter(|&step| !follows_stream[step]).collect();
        let mut feeds_side_input = vec![false; plan.steps.len()];
        for step in (0..plan.steps.len()).rev() {
            if feeds_side_input[step] || side_inputs.contains(&step) {
                plan.steps[step].inputs.iter().for_each(|edge| feeds_side_input[edge.from.step] = true);
            }
        }
        let mut schedule = Self {
            stages: Vec::new(),
            awaited: reading_order::awaited(plan, &side_inputs, &feeds_side_input),
            side_inputs,
            feeds_side_input,
            routes: watched.map(|outlet| (outlet, Routes::default())).collect(),
        };
        for (step, edges) in plan.steps.iter().map(|step| &step.inputs).enumerate() {
            let mut stage = 0;
            for edge in edges {
                stage = stage.max(schedule.stages[edge.from.step] + usize::from(edge.exchange != Exchange::Forward));
                schedule.routes.entry(edge.from).or_default().targets.push(Target { step, exchange: edge.exchange });
            }
            schedule.stages.push(stage);
        }
        schedule
    }

    pub fn stage_count(&self) -> usize {
        self.stages.iter().max().map_or(0, |last| last + 1)
    }

    pub fn steps_of(&self, stage: usize) -> impl Iterator<Item = usize> {
        (0..self.stages.len()).filter(move |&step| self.stages[step] == stage)
    }

    /// Counts `rows` as emitted at `outlet`, and tells where they go.
    pub fn route(&self, outlet: Outlet, rows: usize) -> &[Target] {
        self.routes.get(&outlet).map_or(&[], |routes| {
            routes.rows.fetch_add(rows as u64, Relaxed);
            &routes.targets
        })
    }

    /// Those whose rows are counted.
    pub fn outlets(&self) -> impl Iterator<Item = Outlet> {
        self.routes.keys().copied()
    }

    pub fn rows(&self, outlet: Outlet) -> u64 {
        self.routes.get(&outlet).map_or(0, |routes| routes.rows.load(Relaxed))
    }
}
