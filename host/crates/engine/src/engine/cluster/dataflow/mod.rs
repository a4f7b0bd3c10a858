//! Runs a job as a *dataflow*: all its stages at once, each as some subtasks, under a scheduler such as Flink.
//!
//! The scheduler carries blocks, aligns barriers, keeps state, restarts and rescales. A [`subtask`] runs ordinary rounds, and
//! ends each with [`marks`] that tell its receivers how far it has come. Their [`inbox`]es wait for those. At a barrier its
//! [`state`] goes to the scheduler, and its [`writers`] commit when it hears that the checkpoint is complete.
//!
//! A bounded job takes no checkpoints. It starts again after a failure, and its [`coordinator`] commits, as on Spark.
//! That takes a [`handover`] of their rows for some sinks.

mod coordinator;
mod graph;
mod handover;
mod inbox;
mod layout;
mod marks;
mod notes;
mod progress;
mod script;
pub(super) mod snapshot;
mod stand_in;
mod state;
pub(super) mod subtask;
mod writers;

pub use coordinator::{Event, Recovery, Scheduler, Start};
pub use graph::{Dataflow, DataflowSpec, Flow, Place, Vertex};
pub use layout::Layout;
pub use progress::Progress;
pub use stand_in::StandIn;

pub use crate::engine::checkpoint::{FOLDER_TITLE, lock_folder};
