//! Runs a graph: [`bind`] checks it and makes the plan, [`stages`] cuts that at its shuffles, and [`rounds`] drives
//! a [`subtask`] on each thread, with [`shuffle`]s between the stages.

mod bind;
mod bind_widest;
mod checkpoint;
pub mod cluster;
mod commits;
mod counts;
mod explain;
mod fresh_start;
mod job;
mod metrics;
mod mistakes;
mod options;
mod preview;
mod projection;
mod pushdown;
mod ramp;
mod reading_order;
mod report;
mod rerun;
mod responder;
mod rounds;
mod schedule;
mod shared;
mod shuffle;
mod sink_checks;
mod stages;
mod subtask;
mod trial;
mod warm;
mod worker_pool;

pub use checkpoint::{StagedFiles, discard_uncommitted};
pub use job::{Job, Pipeline};
pub use metrics::Metrics;
pub use mistakes::Draft;
pub use options::Options;
pub use preview::{Preview, Previewed};
pub use report::{CheckpointReport, FunctionReport, LogRecord, Report, TransformReport, Watcher};
pub use responder::{Remarks, Reply, Responder};
pub use trial::{Outcome, Trial};
pub use warm::WarmFunction;
