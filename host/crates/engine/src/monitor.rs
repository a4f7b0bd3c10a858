//! What one transform has done so far, as all its threads add to it.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use cofferdam_data::base::{Error, Result, sync, text};
use cofferdam_data::failure::FailureKind;
use cofferdam_data::log::LogLevel;

use crate::context::{JobContext, LogLine};
use crate::health::Health;

/// A stream logs without end, so a report has only so much of it.
const KEPT_LOG_BYTES: usize = 4 << 20;
const LINE_OVERHEAD: usize = 32;

pub struct Monitor {
    pub transform: String,
    /// For its log and its secrets.
    job: Arc<JobContext>,
    /// Whether the job goes on from a checkpoint, so that this run sees only some of the rows.
    pub is_resumed: AtomicBool,
    /// Whether its rows are bounded, and its user has set no `limits.lost_time`.
    pub is_judged_by_lost_time: AtomicBool,
    /// How many rows wait for a service, or because they or rows before them were slow.
    pub quarantined: AtomicU64,
    /// The time that threads have spent in it.
    pub nanos: AtomicU64,
    metrics: Mutex<TransformMetrics>,
    health: Mutex<Health>,
    /// A limit of the user's that has been passed. The job fails with it once its progress is committed.
    passed_limit: Mutex<Option<Error>>,
}

#[derive(Clone, Default)]
pub struct TransformMetrics {
    pub dead: BTreeMap<FailureKind, u64>,
    /// Calls that ended with the instance being dropped.
    pub restarts: u64,
    /// The time in those calls and in setting up again.
    pub lost_time: Duration,
    pub counters: BTreeMap<String, i64>,
    /// The latest lines.
    pub logs: VecDeque<(LogLevel, String)>,
    log_bytes: usize,
    pub dropped_log_bytes: u64,
    pub functions: Vec<UsedFunction>,
    /// Whether fields that the pipeline does not use may be null in its rows, since they were not read.
    pub lacks_fields: bool,
    /// For a source, how many records of each partition are yet to be read.
    pub lag: BTreeMap<String, u64>,
    /// Why the system that it reads or writes cannot be reached, while that is so.
    pub outage: Option<String>,
    /// The file that has its late rows, once there is one.
    pub late_file: Option<String>,
}

impl TransformMetrics {
    /// Keeps only what binding has found out.
    pub fn clear(&mut self) {
        let functions = std::mem::take(&mut self.functions);
        *self = Self { functions, lacks_fields: self.lacks_fields, ..Self::default() };
    }

    pub fn take_logs(&mut self) -> VecDeque<(LogLevel, String)> {
        self.log_bytes = 0;
        std::mem::take(&mut self.logs)
    }

    pub fn copy(&mut self, has_logs: bool) -> Self {
        let set_aside = if has_logs { VecDeque::new() } else { std::mem::take(&mut self.logs) };
        let copy = self.clone();
        self.logs.extend(set_aside);
        copy
    }
}

#[derive(Clone, Default)]
pub struct UsedFunction {
    pub name: String,
    pub path: String,
    pub sha256: String,
    /// The digest of each granted file.
    pub files: BTreeMap<String, String>,
    /// The time that its calls have taken.
    pub nanos: Arc<AtomicU64>,
}

impl Monitor {
    pub fn new(transform: &str, job: Arc<JobContext>) -> Arc<Self> {
        Arc::new(Self {
            transform: transform.to_owned(),
            job,
            is_resumed: false.into(),
            metrics: Mutex::default(),
            is_judged_by_lost_time: false.into(),
            quarantined: 0.into(),
            nanos: 0.into(),
            health: Mutex::default(),
            passed_limit: Mutex::default(),
        })
    }

    pub fn add_time(&self, time: Duration) {
        self.nanos.fetch_add(time.as_nanos() as u64, Relaxed);
    }

    pub fn health(&self) -> MutexGuard<'_, Health> {
        sync::lock(&self.health)
    }

    /// Ends the job for a limit that its user has set. One that commits as it goes first commits this round, or each restart
    /// would meet the same rows.
    pub fn end_job(&self, error: Error) -> Result<()> {
        if !self.job.stops_gently.load(Relaxed) {
            return Err(error);
        }
        sync::lock(&self.passed_limit).get_or_insert(error);
        self.job.alarm.ring();
        Ok(())
    }

    pub(crate) fn take_passed_limit(&self) -> Option<Error> {
        sync::lock(&self.passed_limit).take()
    }

    /// Says in the log when a stream's transform becomes degraded, and when it recovers.
    pub(crate) fn review_health(&self) {
        let lost_time = self.metrics().lost_time;
        let news = self.health().review(lost_time, Instant::now());
        if let Some((level, text)) = news {
            self.log(level, &text);
        }
    }

    pub fn metrics(&self) -> MutexGuard<'_, TransformMetrics> {
        sync::lock(&self.metrics)
    }

    /// Adds to a counter of the host's own.
    pub fn count(&self, name: &str, amount: i64) {
        let mut metrics = self.metrics();
        let count = metrics.counters.entry(name.to_owned()).or_default();
        *count = count.saturating_add(amount);
    }

    /// Hides the job's secrets in text that is to be kept or shown.
    pub fn mask(&self, text: &str) -> String {
        self.job.secrets.mask(text)
    }

    /// Shows `text`, and keeps it for the report unless it is a row.
    pub fn log(&self, level: LogLevel, text: &str) {
        for line in self.mask(text).lines() {
            self.log_masked(level, line);
        }
    }

    /// As [`log`](Self::log), for one line whose secrets are already hidden.
    pub fn log_masked(&self, level: LogLevel, line: &str) {
        let line = text::printable(line);
        (self.job.logger)(LogLine { transform: &self.transform, level, text: &line });
        if level != LogLevel::Row {
            let mut metrics = self.metrics();
            metrics.log_bytes += line.len() + LINE_OVERHEAD;
            metrics.logs.push_back((level, line.into_owned()));
            while metrics.log_bytes > KEPT_LOG_BYTES
                && let Some((_, oldest)) = metrics.logs.pop_front()
            {
                metrics.log_bytes -= oldest.len() + LINE_OVERHEAD;
                // Of a cluster's task, only what is kept is ever shown.
                metrics.dropped_log_bytes += self.job.task().map_or(0, |_| oldest.len() as u64);
            }
        }
    }
}
