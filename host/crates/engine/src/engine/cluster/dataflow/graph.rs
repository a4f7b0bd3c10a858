//! The stage graph as a scheduler gets it: how many subtasks run each stage, and which stages send to which.
//!
//! A step has a *width*, and runs in so many of its stage's subtasks, from the first on. The scheduler may give a stage
//! any number of subtasks, and another after each restart.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use cofferdam_data::base::{Error, Result};
use cofferdam_data::row::key::KeyGroup;
use serde::{Deserialize, Serialize};

use super::layout::Layout;
use crate::context::Division;
use crate::engine::bind_widest::Bound;
use crate::engine::cluster::messages::{StageSpec, Task, TaskSpec};
use crate::engine::cluster::placement::Placement;
use crate::engine::cluster::protocol::{Kind, Link};
use crate::engine::cluster::splits::Splits;
use crate::operator::{Exchange, LateFolder, Work};

/// A job that is ready to be submitted.
#[derive(Clone)]
pub struct Dataflow {
    /// Each comes after those that it reads.
    pub vertices: Vec<Vertex>,
    /// For a stream, the time between checkpoints, and what a later run must know of this one.
    pub checkpoints: Option<(Duration, Layout)>,
    pub(super) stage_spec: StageSpec,
    /// By the position of each source's transform. A stream's bounded sources have none, and are read whole.
    pub(super) splits: BTreeMap<usize, Splits>,
}

/// A stage that has subtasks of its own.
#[derive(Clone, Serialize)]
pub struct Vertex {
    /// Its position in the stage graph, which is a part of its subtasks' addresses.
    pub stage: usize,
    /// Its state belongs to this name, which lasts while the pipeline changes.
    pub id: String,
    /// For people.
    pub name: String,
    /// The stages that send to it.
    pub inputs: BTreeSet<usize>,
    #[serde(skip)]
    most_subtasks: usize,
}

/// What holds for all of a dataflow's subtasks.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct DataflowSpec {
    /// All machines see it. It has [notes](super::notes), what sinks keep beside the checkpoints, and rows that are handed over.
    pub(super) folder: PathBuf,
    /// For each bounded source's transform, how many subtasks read it, if that is more than one.
    pub(super) readers: BTreeMap<usize, usize>,
    pub(super) continuous: Option<Continuous>,
    /// For each stream that several subtasks read, the records that say where it starts. So a job that fails before its
    /// first checkpoint starts at the same place again.
    pub(super) starts: BTreeMap<usize, Vec<u8>>,
}

/// For a job that commits at each checkpoint.
#[derive(Clone, Serialize, Deserialize)]
pub struct Continuous {
    pub late_rows: LateFolder,
    pub droppable: Vec<String>,
}

/// What holds for all of one stage's subtasks.
#[derive(Serialize, Deserialize)]
pub struct Flow {
    pub stage: usize,
    /// Whether no stage comes before it.
    pub is_first: bool,
    /// By the position of each source's transform.
    pub(super) splits: BTreeMap<usize, Splits>,
}

/// Where the scheduler has put a subtask in this attempt.
pub struct Place {
    pub division: Division,
    /// The number of subtasks in its own stage and in its neighbours, by stage.
    pub(super) subtasks: BTreeMap<usize, usize>,
}

impl Place {
    pub fn receive(link: &dyn Link, stage: usize) -> Result<Self> {
        let frame = link.next()?;
        if frame.kind != Kind::Place {
            return Err(frame.out_of_turn());
        }
        let subtasks: BTreeMap<usize, usize> = frame.json()?;
        let count = *subtasks.get(&stage).ok_or_else(|| Error::internal("a subtask's stage has no subtasks"))?;
        Ok(Self { division: Division { index: frame.address as usize, count }, subtasks })
    }
}

impl Vertex {
    pub fn subtasks(&self, parallelism: usize) -> usize {
        self.most_subtasks.min(parallelism)
    }
}

impl Dataflow {
    /// Those of all its stages.
    pub fn subtasks(&self, parallelism: usize) -> usize {
        self.vertices.iter().map(|vertex| vertex.subtasks(parallelism)).sum()
    }

    /// The first frame after the job's, for each of a stage's subtasks.
    pub fn task(&self, vertex: &Vertex) -> Task {
        let flow = Flow { stage: vertex.stage, is_first: vertex.inputs.is_empty(), splits: self.splits.clone() };
        Task { stage_spec: self.stage_spec.clone(), number: 0, spec: TaskSpec::Flow(flow) }
    }
}

/// The address of a subtask in the frames that it sends.
pub fn sender_address(stage: usize, index: usize) -> u32 {
    (stage << 8 | index) as u32
}

/// The stage of the subtask that has this address, as a sender or as a receiver.
pub fn stage_at(address: u32) -> usize {
    address as usize >> 8
}

/// Frames for a subtask are addressed to one of its key groups, so that a scheduler's shuffle by key can carry them.
pub fn receiver_address(stage: usize, division: Division) -> u32 {
    sender_address(stage, division.first_key_group().index())
}

pub struct Topology<'a> {
    bound: &'a Bound,
    /// For each step. A table has none of its own, and neither has a step that only awaits others.
    widths: Vec<usize>,
    /// For each stage.
    subtasks: Vec<usize>,
    /// For each stage, all that its widest subtask runs.
    placements: Vec<Placement>,
}

impl<'a> Topology<'a> {
    /// `given` has the number of subtasks of some stages. Each other has as many as it can use.
    pub fn new(bound: &'a Bound, given: &BTreeMap<usize, usize>, readers: &BTreeMap<usize, usize>) -> Self {
        let stages = &bound.statistics.schedule.graph.stages;
        let mut widths = greatest_widths(bound, readers);
        let mut subtasks = Vec::new();
        for (position, stage) in stages.iter().enumerate() {
            let most = stage.steps.iter().map(|&step| widths[step]).max().unwrap_or(0);
            let count = given.get(&position).copied().unwrap_or(most);
            for &step in &stage.steps {
                widths[step] = widths[step].min(count);
            }
            subtasks.push(count);
        }
        let mut topology = Self { bound, widths, subtasks, placements: Vec::new() };
        topology.placements = (0..stages.len()).map(|stage| topology.placement(stage, 0)).collect();
        topology
    }

    pub fn width(&self, step: usize) -> usize {
        self.widths[step]
    }

    pub fn subtasks(&self, stage: usize) -> usize {
        self.subtasks[stage]
    }

    pub fn placement(&self, stage: usize, index: usize) -> Placement {
        Placement::of(self.bound, self.steps_of(stage).filter(|&step| index < self.widths[step]))
    }

    /// All that some subtask of the stage runs.
    pub fn whole(&self, stage: usize) -> &Placement {
        &self.placements[stage]
    }

    /// The stages that send rows or watermarks to `stage`.
    pub fn inputs(&self, stage: usize) -> BTreeSet<usize> {
        let graph = &self.bound.statistics.schedule.graph;
        let senders = self.whole(stage).entries(self.bound).map(|(_, channel)| graph.stage_of(channel.from));
        senders.filter(|&sender| self.subtasks(sender) > 0).collect()
    }

    /// The addresses of the subtasks of all the stages that `stage` sends to.
    pub fn listeners(&self, stage: usize) -> Vec<u32> {
        let later = (stage + 1..self.placements.len()).filter(|&later| self.inputs(later).contains(&stage));
        later.flat_map(|later| self.addresses(later, self.subtasks(later))).collect()
    }

    /// The addresses of the subtasks that take the rows of a channel.
    pub fn receivers(&self, channel: usize) -> Vec<u32> {
        let schedule = &self.bound.statistics.schedule;
        let step = schedule.channels[channel].to.step;
        if !self.bound.plan.steps[step].fills_table() {
            return self.addresses(schedule.graph.stage_of(step), self.widths[step]).collect();
        }
        let mut addresses = Vec::new();
        for stage in 0..self.placements.len() {
            let readers =
                self.steps_of(stage).filter(|&reader| self.bound.plan.tables_of(reader).any(|table| table == step));
            addresses.extend(self.addresses(stage, readers.map(|reader| self.widths[reader]).max().unwrap_or(0)));
        }
        addresses
    }

    /// The stages that have subtasks. Their ids are yet to be given.
    pub fn vertices(&self) -> Vec<Vertex> {
        let stages = (0..self.placements.len()).filter(|&stage| self.subtasks(stage) > 0);
        let vertex = |stage| Vertex {
            stage,
            id: String::new(),
            name: self.whole(stage).name(self.bound),
            inputs: self.inputs(stage),
            most_subtasks: self.subtasks(stage),
        };
        stages.map(vertex).collect()
    }

    fn addresses(&self, stage: usize, width: usize) -> impl Iterator<Item = u32> + use<> {
        let count = self.subtasks(stage);
        (0..width).map(move |index| receiver_address(stage, Division { index, count }))
    }

    fn steps_of(&self, stage: usize) -> impl Iterator<Item = usize> + 'a {
        self.bound.statistics.schedule.graph.stages[stage].steps.iter().copied()
    }
}

/// For each step, the most subtasks that can run it.
fn greatest_widths(bound: &Bound, readers: &BTreeMap<usize, usize>) -> Vec<usize> {
    let mut widths = Vec::<usize>::new();
    for step in &bound.plan.steps {
        let of_edges = step.inputs.iter().map(|edge| match edge.exchange {
            Exchange::Forward => widths[edge.from.step],
            Exchange::ByKey(_) | Exchange::ByPartition | Exchange::Spread => KeyGroup::COUNT,
            Exchange::Among(most) => most,
            Exchange::Gather => 1,
            Exchange::Broadcast | Exchange::Await => 0,
        });
        let width = match &step.work {
            Work::Source(_) => readers.get(&step.transform).copied().unwrap_or(1),
            Work::Stream(stream) if stream.is_divisible() => KeyGroup::COUNT,
            Work::Stream(_) => 1,
            Work::Operator(_) => of_edges.max().unwrap_or(0),
        };
        widths.push(width.min(KeyGroup::COUNT));
    }
    widths
}
