//! What all the steps of one job share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Secrets;
use crate::base::{Error, Result};
use crate::state::MemoryBudget;

/// Stops a job from another thread. Clones share one switch.
#[derive(Clone, Debug, Default)]
pub struct Cancellation(Arc<AtomicBool>);

impl Cancellation {
    /// A switch that has not been thrown.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes the job end soon with [`ErrorKind::Cancelled`](crate::ErrorKind::Cancelled), even inside a function
    /// that spins. The job's output is discarded.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether [`cancel`](Self::cancel) has been called.
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// What a [`LogLine`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LogLevel {
    /// Detail for a function's author.
    Debug,
    /// Normal progress, and whatever a function prints.
    Info,
    /// Something odd that did not stop a row.
    Warn,
    /// Something went wrong.
    Error,
    /// A row that `LogForTesting` shows.
    Row,
}

impl LogLevel {
    /// The level in lower case, as reports spell it.
    pub fn name(self) -> &'static str {
        ["debug", "info", "warn", "error", "row"][self as usize]
    }
}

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

pub struct JobContext {
    pub secrets: Secrets,
    pub memory: Arc<MemoryBudget>,
    pub logger: Logger,
    /// The owner's switch, which may serve other jobs too.
    pub cancellation: Cancellation,
    /// Thrown when one thread fails, to stop the others.
    pub failed: Cancellation,
}

impl JobContext {
    pub fn check_running(&self) -> Result<()> {
        if self.cancellation.is_cancelled() || self.failed.is_cancelled() { Err(Error::cancelled()) } else { Ok(()) }
    }
}
