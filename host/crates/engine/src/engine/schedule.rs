//! The order in which a round runs the [stages](super::stages), and where each step's rows go.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::reading_order;
use super::stages::StageGraph;
use crate::operator::{Exchange, Outlet, Plan, Work};

pub struct Schedule {
    pub graph: StageGraph,
    /// The edges between stages. A cluster knows each by its position here.
    pub channels: Vec<Channel>,
    /// The steps that gather a side input which can be completed before any stream starts.
    pub side_inputs: Vec<usize>,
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
    /// None within a stage.
    pub channel: Option<usize>,
}

#[derive(Clone, Copy)]
pub struct Channel {
    /// The step that sends on it.
    pub from: usize,
    pub to: Target,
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
            graph: StageGraph::of(plan),
            channels: Vec::new(),
            awaited: reading_order::awaited(plan, &side_inputs, &feeds_side_input),
            side_inputs,
            routes: watched.map(|outlet| (outlet, Routes::default())).collect(),
        };
        for (step, edges) in plan.steps.iter().map(|step| &step.inputs).enumerate() {
            for edge in edges {
                let is_fused = schedule.graph.stage_of(edge.from.step) == schedule.graph.stage_of(step);
                let channel = (!is_fused).then_some(schedule.channels.len());
                let target = Target { step, exchange: edge.exchange, channel };
                schedule.channels.extend(channel.map(|_| Channel { from: edge.from.step, to: target }));
                schedule.routes.entry(edge.from).or_default().targets.push(target);
            }
        }
        schedule
    }

    /// A round runs the stages of each depth together.
    pub fn depth_count(&self) -> usize {
        self.graph.stages.last().map_or(0, |last| last.depth + 1)
    }

    pub fn steps_at(&self, depth: usize) -> impl Iterator<Item = usize> {
        (0..self.graph.step_count()).filter(move |&step| self.graph.depth_of(step) == depth)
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

    /// For a cluster's coordinator, which hears what its workers have counted.
    pub fn set_rows(&self, outlet: Outlet, rows: u64) {
        if let Some(routes) = self.routes.get(&outlet) {
            routes.rows.store(rows, Relaxed);
        }
    }

    pub fn rows(&self, outlet: Outlet) -> u64 {
        self.routes.get(&outlet).map_or(0, |routes| routes.rows.load(Relaxed))
    }
}
