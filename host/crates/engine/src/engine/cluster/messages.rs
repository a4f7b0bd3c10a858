//! What the coordinator and its workers tell each other. Both are the same program, so none of this has a version.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::dataflow::{DataflowSpec, Flow, Progress};
use super::metrics::{Counts, Logs, SinkOutputs};
use crate::graph::Graph;
use crate::operator::SourceEstimates;
use crate::splits::{Split, WideningRecord};

/// What holds for all of a job's tasks.
#[derive(Serialize, Deserialize)]
pub struct JobSpec {
    pub job_id: String,
    pub(super) graph: Graph,
    pub(super) secrets: BTreeMap<String, String>,
    pub threads: usize,
    pub(super) memory: u64,
    pub(super) batch_rows: usize,
    /// Where the pipeline's relative paths start.
    pub working_folder: PathBuf,
    pub checkpoint_folder: Option<PathBuf>,
    pub(super) is_dataflow: bool,
}

/// A worker's first frame.
#[derive(Serialize, Deserialize)]
pub struct Opening {
    pub order: JobSpec,
    /// The assets' names in the folder that the process starts in.
    pub(super) assets: BTreeMap<String, String>,
}

/// Tasks that can run at once.
#[derive(Serialize)]
pub struct Wave {
    pub(super) number: usize,
    /// For people.
    pub(super) name: String,
    pub(super) stage_spec: StageSpec,
    pub(super) tasks: Vec<TaskSpec>,
    pub(super) inputs: Vec<Input>,
    /// Whether a later wave reads rows that it sends.
    pub(super) sends_rows: bool,
}

/// The blocks that an earlier wave has sent on one channel.
#[derive(Serialize)]
pub struct Input {
    pub wave: usize,
    pub channel: usize,
    /// Whether each task gets all of them, and not just those that name it.
    pub is_for_all: bool,
}

/// What holds for all of a wave's tasks, or of a dataflow's.
#[derive(Clone, Serialize, Deserialize)]
pub struct StageSpec {
    /// What each scan has found, with the position of the source's transform. The job is bound anew after each.
    pub scans: Vec<Vec<(usize, WideningRecord)>>,
    /// A digest of the plan, its types and its functions.
    pub fingerprint: u64,
    /// That of the source which the wave reads.
    pub identity: String,
    /// For each channel that the wave sends on, the number of tasks that read it.
    pub widths: BTreeMap<usize, usize>,
    /// How much of its log a task may bring back.
    pub log_bytes: usize,
    /// What the job's joins were planned by.
    pub estimates: Option<SourceEstimates>,
    pub dataflow: DataflowSpec,
}

/// A `source` is the position of its transform, which stays the same when the job is bound anew.
#[derive(Serialize, Deserialize)]
pub enum TaskSpec {
    Cut { source: usize, part: usize, bytes: u64 },
    Scan { source: usize, splits: Vec<Split> },
    Run { root: usize, splits: Vec<Split> },
    Flow(Flow),
}

#[derive(Serialize, Deserialize)]
pub struct Task {
    pub(super) stage_spec: StageSpec,
    /// Its position in its wave. A dataflow's subtask hears its own from its scheduler.
    pub(super) number: usize,
    pub(super) spec: TaskSpec,
}

#[derive(Serialize, Deserialize)]
pub enum TaskResult {
    Cut(Vec<Split>),
    Scanned(Vec<WideningRecord>),
    Ran(TaskOutput),
    Flowed(Progress),
    /// A record did not fit the types that were inferred.
    Outgrown,
}

#[derive(Serialize, Deserialize)]
pub struct TaskOutput {
    pub(super) counts: Counts,
    pub(super) logs: Logs,
    pub(super) sinks: SinkOutputs,
    /// By channel.
    pub(super) bytes_sent: BTreeMap<usize, u64>,
}
