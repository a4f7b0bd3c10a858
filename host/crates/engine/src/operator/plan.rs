//! The steps of a job and the edges between them.

use std::sync::Arc;

use cofferdam_data::base::Result;
use cofferdam_data::row::{Batch, Schema};
use cofferdam_data::window::{Firing, Window, Windowing};
use serde::{Deserialize, Serialize};

use super::{Estimate, Operator, Sink, Source, StateSignature, Stream};

/// One of a step's outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Port {
    Rows(usize),
    /// Dead letters.
    Errors,
    /// Counts of all rows and of failed rows, for a threshold.
    Counts,
    /// Rows whose window had closed.
    Late,
    /// Input rows that must run in [quarantine](crate::quarantine), and those that have not been tried. No edge has either.
    Slow,
    Postponed,
    /// For an edge that only waits.
    Nothing,
}

impl Port {
    pub const MAIN: Port = Port::Rows(0);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Outlet {
    pub step: usize,
    pub port: Port,
}

/// How rows get from one thread's copy of a step to the copies of the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exchange {
    /// On the same thread, at once: the two steps are fused.
    Forward,
    /// To the thread that owns the key, which is this many leading columns.
    ByKey(usize),
    /// All to one thread, which is the only one that runs the step.
    Gather,
    /// As `Gather`, to a step that emits nothing and fills a *table* for others to look into. On a cluster, each process
    /// that runs one of those has its own copy of the step, which gets all the rows.
    Broadcast,
    /// In equal parts to all threads.
    Spread,
    /// As `Spread`, but on a cluster to just so many tasks.
    Among(usize),
    /// To the thread that owns the partition whose number is in the first column.
    ByPartition,
    /// No rows pass. The step only learns the other's watermark on all threads.
    Await,
}

#[derive(Clone, Copy, Debug)]
pub struct Edge {
    pub from: Outlet,
    pub exchange: Exchange,
}

#[derive(Clone)]
pub struct DefaultRow(pub Arc<dyn Fn(Window) -> Result<Batch> + Send + Sync>);

/// A stream of rows as it is known before the job runs.
#[derive(Clone)]
pub struct Collection {
    pub outlet: Outlet,
    pub schema: Schema,
    pub windowing: Windowing,
    pub firing: Firing,
    /// Whether the watermark moves while rows still come. Otherwise no row is late, and each window fires once.
    pub is_stream: bool,
    /// False when it is certain that no row has a timestamp.
    pub may_have_times: bool,
    /// The fields that the rows were last grouped by, while they still have them.
    pub key: Vec<String>,
    /// For a global combine: its result in a window that has no row.
    pub default: Option<DefaultRow>,
    /// None for a stream, and for rows whose number cannot be guessed.
    pub estimate: Option<Estimate>,
}

impl Collection {
    /// Rows as a source gives them: with no timestamp, in the global window.
    pub fn untimed(step: usize, schema: Schema) -> Self {
        let outlet = Outlet { step, port: Port::MAIN };
        Self {
            outlet,
            schema,
            windowing: Windowing::Global,
            firing: Firing::default(),
            is_stream: false,
            may_have_times: false,
            key: Vec::default(),
            default: Option::default(),
            estimate: None,
        }
    }

    /// Rows that a later step made from these, in the same windows.
    pub fn derive(&self, step: usize, port: Port, schema: Schema) -> Self {
        let keeps_key = self.key.iter().all(|field| schema.select(field).is_ok());
        let key = if keeps_key { self.key.clone() } else { Vec::new() };
        let firing = self.firing.clone();
        let estimate = self.estimate.clone();
        Self { outlet: Outlet { step, port }, schema, key, default: None, firing, estimate, ..*self }
    }

    pub fn edge(&self, exchange: Exchange) -> Edge {
        Edge { from: self.outlet, exchange }
    }

    pub fn forward(&self) -> Edge {
        self.edge(Exchange::Forward)
    }
}

pub enum Work {
    Source(Arc<dyn Source>),
    Stream(Arc<dyn Stream>),
    /// Makes one thread's copy of an operator.
    Operator(Box<dyn Fn() -> Box<dyn Operator> + Send + Sync>),
}

impl Work {
    pub fn can_be_saved(&self) -> bool {
        match self {
            Work::Source(source) => source.can_be_saved(),
            Work::Stream(stream) => stream.can_be_saved(),
            Work::Operator(_) => true,
        }
    }
}

pub struct Step {
    /// The position in the graph of the transform that this step is part of.
    pub transform: usize,
    /// Tells a transform's steps apart. The main one has none.
    pub role: &'static str,
    pub inputs: Vec<Edge>,
    pub work: Work,
    /// Set for an operator that keeps something between rounds.
    pub signature: Option<StateSignature>,
    /// The steps whose tables it looks into, besides those that it awaits.
    pub lookups: Vec<usize>,
    /// The positions in the plan of the sinks that it writes to.
    pub sinks: Vec<usize>,
    /// Set for a source or a stream that only the first thread reads, so that its rows stay in order.
    pub is_read_in_order: bool,
}

impl Step {
    pub fn new(transform: usize, role: &'static str, inputs: Vec<Edge>, work: Work) -> Self {
        Self {
            transform,
            role,
            inputs,
            work,
            signature: None,
            lookups: Vec::new(),
            sinks: Vec::new(),
            is_read_in_order: false,
        }
    }

    pub fn is_main(&self) -> bool {
        self.role.is_empty()
    }

    pub fn fills_table(&self) -> bool {
        self.inputs.iter().any(|edge| edge.exchange == Exchange::Broadcast)
    }

    /// Whether it takes no rows, and only tidies up after the steps that it awaits.
    pub fn only_awaits(&self) -> bool {
        !self.inputs.is_empty() && self.inputs.iter().all(|edge| edge.exchange == Exchange::Await)
    }
}

#[derive(Default)]
pub struct Plan {
    /// Each step comes after those that it reads.
    pub steps: Vec<Step>,
    /// The steps that gather bounded side inputs. Sources that feed none of them wait until all are complete.
    pub side_inputs: Vec<usize>,
    /// Each sink, with the position of its transform.
    pub sinks: Vec<(usize, Arc<dyn Sink>)>,
}

impl Plan {
    /// The steps whose tables `step` looks into.
    pub fn tables_of(&self, step: usize) -> impl Iterator<Item = usize> {
        let Step { inputs, lookups, .. } = &self.steps[step];
        let awaited = inputs.iter().map(|edge| edge.from.step).filter(|&from| self.steps[from].fills_table());
        awaited.chain(lookups.iter().copied())
    }

    pub fn has_endless_stream(&self) -> bool {
        self.steps.iter().any(|step| matches!(&step.work, Work::Stream(stream) if stream.is_endless()))
    }

    /// Whether a step keeps a stream's rows from one round to the next, as in an open window or a function's state.
    pub fn keeps_rows_of_streams(&self) -> bool {
        let mut follows_stream = Vec::new();
        for step in &self.steps {
            let mut edges = step.inputs.iter().filter(|edge| follows_stream[edge.from.step]);
            let is_shuffled = |edge: &Edge| !matches!(edge.exchange, Exchange::Forward | Exchange::Await);
            if step.signature.is_some() && edges.clone().any(is_shuffled) {
                return true;
            }
            let follows = matches!(step.work, Work::Stream(_)) || edges.next().is_some();
            follows_stream.push(follows);
        }
        false
    }
}
