//! Runs a job on a cluster that someone else schedules.
//!
//! The command is the job's [`coordinator`]. It [`survey`]s the bounded input, and hands the cluster the plan's stages, as
//! [`waves`] of tasks on Spark, or all at once as a [`dataflow`] on Flink. A [`worker`] binds the same pipeline, and runs the steps of its [`placement`] in the local engine's
//! rounds. Its rows leave through an [`outbox`], and all that it says and hears is in the frames of one [`protocol`].

mod coordinator;
pub mod dataflow;
mod messages;
mod metrics;
mod outbox;
mod packing;
mod placement;
mod protocol;
mod splits;
mod survey;
mod task;
mod threads;
mod waves;
mod worker;

pub use coordinator::JobBundle;
pub use messages::{JobSpec, Opening, Task, TaskResult, Wave};
pub use packing::{Packed, PackingList};
pub use protocol::{Frame, Kind, Link, Pipes};
#[doc(hidden)]
pub use threads::Threads;
pub use waves::{Capacity, Executors};
pub use worker::serve;
