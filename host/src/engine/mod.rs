//! Runs a graph: [`bind`] checks it and makes the plan, [`schedule`] cuts that into stages, and [`rounds`] drives
//! a [`lane`] on each thread, with [`shuffle`]s between the stages.

mod bind;
mod explain;
mod job;
mod lane;
mod needs;
mod options;
mod report;
mod rounds;
mod schedule;
mod settle;
mod shared;
mod shuffle;

pub use job::{Job, Pipeline};
pub use options::Options;
pub use report::{FunctionReport, LogRecord, Report, TransformReport, Watcher};
