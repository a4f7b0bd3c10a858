//! What all the steps of one job share: its memory budget, secrets, clock and switches.
//!
//! A transform takes what it needs of these from its [`Binder`](crate::transforms::Binder).

mod alarm;
mod cancellation;
mod clock;
mod cluster;
mod scratch;
mod secrets;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use cofferdam_data::base::{Error, Result};
use cofferdam_data::log::LogLevel;

pub use self::alarm::Alarm;
pub use self::cancellation::Cancellation;
pub use self::clock::{Clock, wall_time};
pub use self::cluster::{Assets, Cluster, Division};
pub use self::scratch::ScratchFiles;
pub use self::secrets::{Secrets, TextDigest};
use crate::state::MemoryBudget;
use crate::tenancy::Tenancy;

/// One line that a transform logged. Secrets are masked and control characters are escaped.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct LogLine<'a> {
    /// The transform's name.
    pub transform: &'a str,
    /// How much the line matters.
    pub level: LogLevel,
    /// The line, without its end.
    pub text: &'a str,
}

pub type Logger = Arc<dyn Fn(LogLine<'_>) + Send + Sync>;

/// Writes whole lines to stdout.
pub type Printer = fn(&[u8]) -> Result<()>;

pub struct JobContext {
    pub secrets: Secrets,
    /// Set on a server. Transforms meet it only through their [`Resolver`](crate::resolver::Resolver).
    pub(crate) tenancy: Option<Arc<Tenancy>>,
    pub(crate) cluster: Option<Arc<Cluster>>,
    /// How many threads run the job in this process.
    pub threads: usize,
    pub memory: Arc<MemoryBudget>,
    pub logger: Logger,
    /// Takes the rows of `LogForTesting` in place of the logger, which could not say that they were lost.
    pub printer: Option<Printer>,
    /// The owner's switch, which may serve other jobs too.
    pub cancellation: Cancellation,
    /// This job's own switch. A thread that fails throws it, to stop the others.
    pub own_switch: Cancellation,
    pub clock: Clock,
    pub alarm: Arc<Alarm>,
    /// Whether a request to stop waits for a checkpoint or a drain.
    pub stops_gently: AtomicBool,
    /// Whether the job takes checkpoints. It is known once the job runs.
    pub is_checkpointed: AtomicBool,
    /// Set by a step that can do nothing more until a checkpoint has its rows.
    pub wants_checkpoint: AtomicBool,
    /// The tables that its sources read, which no sink may empty before they have.
    pub tables_read: Mutex<BTreeSet<String>>,
    pub scratch: ScratchFiles,
}

impl JobContext {
    /// On a cluster, the number of the task that this process runs.
    pub(crate) fn task(&self) -> Option<usize> {
        self.cluster.as_ref()?.task
    }

    /// On a cluster, what all of the job's processes know it by.
    pub(crate) fn job_id(&self) -> &str {
        self.cluster.as_ref().map_or("", |cluster| &cluster.job_id)
    }

    /// The path of a file that the job needs wherever it runs.
    pub fn asset(&self, name: &str, find: impl FnOnce() -> Result<PathBuf>) -> Result<PathBuf> {
        match &self.cluster {
            Some(cluster) => cluster.asset(name, find),
            None => find(),
        }
    }

    /// Shows a line that belongs to no transform's report.
    pub fn log(&self, source: &str, level: LogLevel, text: &str) {
        (self.logger)(LogLine { transform: source, level, text });
    }

    pub fn is_draining(&self) -> bool {
        self.cancellation.is_draining() || self.own_switch.is_draining()
    }

    /// Whether the next commit is this run's last.
    pub fn is_stopping(&self) -> bool {
        self.cancellation.is_stopping() || self.own_switch.is_stopping()
    }

    pub fn check_running(&self) -> Result<()> {
        if self.is_cancelled_by_owner() || self.own_switch.is_cancelled() { Err(Error::cancelled()) } else { Ok(()) }
    }

    pub fn is_cancelled_by_owner(&self) -> bool {
        self.cancellation.is_cancelled()
            || (self.cancellation.is_stopping() && !self.stops_gently.load(Ordering::Relaxed))
    }
}
