//! What a job has done, while it runs and after.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use cofferdam_data::base::{Error, Result, sync};
use cofferdam_data::window::{NO_TIME, Window};
use serde::{Deserialize, Serialize};

use super::bind::BoundTransform;
use super::schedule::Schedule;
use crate::context::JobContext;
use crate::graph::Role;
use crate::operator::{Plan, Source, Work};

/// The figures of one job.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// Wall time since the job began to run.
    pub seconds: f64,
    /// The bytes read from files so far.
    pub bytes_read: u64,
    /// The size of all the files to read.
    pub bytes_total: u64,
    /// The bytes of rows that went to disk for lack of memory.
    pub bytes_spilled: u64,
    /// On a cluster, the bytes that tasks have passed to later stages, before compression.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bytes_shuffled: Option<u64>,
    /// Whether the job commits its output at intervals, and not just at its end.
    pub is_continuous: bool,
    /// Whether [`Cancellation::stop`](crate::Cancellation::stop) ended it. A stream with no checkpoints was then drained.
    pub is_stopped: bool,
    /// Whether it goes on on a cluster, where the command no longer follows it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_detached: bool,
    /// The last checkpoint that this run has taken.
    pub checkpoint: Option<CheckpointReport>,
    /// Each transform, after those that it reads.
    pub transforms: Vec<TransformReport>,
}

/// The figures of one checkpoint.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CheckpointReport {
    /// Counts the checkpoints of all runs in the folder.
    pub number: u64,
    /// The time since it was taken.
    pub age_seconds: f64,
    /// The time that it took.
    pub seconds: f64,
    /// The part of that time in which no row moved.
    #[serde(default)]
    pub pause_seconds: f64,
    /// What it added to the folder.
    pub bytes_written: u64,
    /// What a restart would read.
    pub bytes: u64,
}

#[derive(Clone, Copy)]
pub struct Taken {
    pub number: u64,
    pub at: Instant,
    pub took: Duration,
    pub pause: Duration,
    pub bytes_written: u64,
    pub bytes: u64,
}

/// The figures of one transform.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TransformReport {
    /// Its name. The parts of a composite are named `Composite/Part`.
    pub name: String,
    /// Its `type`.
    #[serde(rename = "type")]
    pub kind: String,
    /// The rows that it was given, not counting side inputs.
    pub rows_in: u64,
    /// The rows that it gave on all outputs but the dead letters. For a sink, those that it wrote.
    pub rows_out: u64,
    /// Its dead letters, by kind.
    pub dead: BTreeMap<String, u64>,
    /// The time that threads spent in it, added up.
    pub seconds: f64,
    /// In a stream, the event time before which it will give no more rows, in seconds since the epoch.
    pub watermark: Option<f64>,
    /// For a source, how many records of each partition are yet to be read.
    pub lag: BTreeMap<String, u64>,
    /// Why the system that it reads or writes cannot be reached, while that is so.
    pub outage: Option<String>,
    /// In a stream, why it is degraded, while it is: most of its rows fail, or their failures cost much time.
    #[serde(default)]
    pub degraded: Option<String>,
    /// The rows that wait because they, or rows before them, were slow.
    #[serde(default)]
    pub quarantined: u64,
    /// The file that has the late rows which no transform read, if there are any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub late_file: Option<String>,
    /// How often an instance of its functions was lost to a trap or a limit.
    pub restarts: u64,
    /// The time that those calls and the repeated setup cost, which `limits.lost_time` bounds.
    pub lost_seconds: f64,
    /// The sandboxed functions that it used.
    pub functions: Vec<FunctionReport>,
    /// What its functions counted.
    pub counters: BTreeMap<String, i64>,
    /// What its functions logged or printed, up to `limits.logs`. Only the last 4 MiB are kept.
    pub logs: Vec<LogRecord>,
    /// The log text past that limit.
    pub dropped_log_bytes: u64,
}

/// Exactly which code and data a transform ran.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FunctionReport {
    /// The function's name.
    pub name: String,
    /// Its component's path, as the pipeline gave it.
    pub path: String,
    /// The component's SHA-256.
    pub sha256: String,
    /// The SHA-256 of each file that it was granted.
    pub files: BTreeMap<String, String>,
    /// The time that its calls on rows have taken, added up.
    pub seconds: f64,
}

/// One line of a function's log.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LogRecord {
    /// `debug`, `info`, `warn` or `error`.
    pub level: String,
    /// The line.
    pub text: String,
}

/// Reads a job's figures from any thread: while it runs, and after it has failed.
#[derive(Clone)]
pub struct Watcher(Arc<Mutex<Arc<Statistics>>>);

impl Watcher {
    pub(super) fn of(statistics: &Arc<Statistics>) -> Self {
        Self(Arc::new(Mutex::new(statistics.clone())))
    }

    /// For a job that starts again.
    pub(super) fn follow(&self, statistics: &Arc<Statistics>) {
        *sync::lock(&self.0) = statistics.clone();
    }

    /// The figures so far.
    pub fn report(&self) -> Report {
        self.gather(true)
    }

    /// Without the logs.
    #[doc(hidden)]
    pub fn figures(&self) -> Report {
        self.gather(false)
    }

    fn gather(&self, has_logs: bool) -> Report {
        let statistics = sync::lock(&self.0).clone();
        let bytes: Vec<_> = statistics.sources.iter().filter_map(|source| source.bytes()).collect();
        let so_far = || statistics.started.get().map(Instant::elapsed);
        let of_tasks = *sync::lock(&statistics.of_tasks);
        Report {
            seconds: statistics.took.get().copied().or_else(so_far).unwrap_or_default().as_secs_f64(),
            bytes_read: bytes.iter().map(|(read, _)| read).sum::<u64>() + of_tasks.read,
            bytes_total: bytes.iter().map(|(_, total)| total).sum(),
            bytes_spilled: statistics.job.memory.disk.bytes_written() + of_tasks.spilled,
            bytes_shuffled: statistics.job.cluster.as_ref().map(|_| of_tasks.shuffled),
            is_continuous: statistics.is_continuous.load(Relaxed),
            is_stopped: statistics.is_stopped.load(Relaxed),
            is_detached: statistics.is_detached.load(Relaxed),
            checkpoint: sync::lock(&statistics.checkpoint).map(
                |Taken { number, at, took, pause, bytes_written, bytes }| CheckpointReport {
                    number,
                    age_seconds: at.elapsed().as_secs_f64(),
                    seconds: took.as_secs_f64(),
                    pause_seconds: pause.as_secs_f64(),
                    bytes_written,
                    bytes,
                },
            ),
            transforms: (0..statistics.transforms.len()).map(|index| statistics.report(index, has_logs)).collect(),
        }
    }
}

/// The bytes that a cluster's tasks have moved.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Traffic {
    pub read: u64,
    pub spilled: u64,
    pub shuffled: u64,
}

pub struct Statistics {
    pub transforms: Vec<BoundTransform>,
    pub schedule: Schedule,
    pub started: OnceLock<Instant>,
    pub took: OnceLock<Duration>,
    pub is_continuous: AtomicBool,
    pub is_stopped: AtomicBool,
    pub is_detached: AtomicBool,
    pub checkpoint: Mutex<Option<Taken>>,
    pub of_tasks: Mutex<Traffic>,
    /// For each transform.
    pub watermarks: Vec<AtomicI64>,

    sources: Vec<Arc<dyn Source>>,
    job: Arc<JobContext>,
}

impl Statistics {
    pub fn new(plan: &Plan, transforms: Vec<BoundTransform>, job: &Arc<JobContext>) -> Self {
        let outputs = transforms.iter().flat_map(BoundTransform::data_outputs).map(|(_, collection)| collection.outlet);
        let sources = plan.steps.iter().filter_map(|step| match &step.work {
            Work::Source(source) => Some(source.clone()),
            Work::Stream(_) | Work::Operator(_) => None,
        });
        Self {
            schedule: Schedule::new(plan, outputs),
            started: OnceLock::new(),
            took: OnceLock::new(),
            is_continuous: false.into(),
            is_stopped: false.into(),
            is_detached: false.into(),
            checkpoint: Mutex::default(),
            of_tasks: Mutex::default(),
            watermarks: transforms.iter().map(|_| AtomicI64::new(NO_TIME)).collect(),

            sources: sources.collect(),
            transforms,
            job: job.clone(),
        }
    }

    pub fn has_stream(&self) -> bool {
        self.transforms.iter().flat_map(BoundTransform::data_outputs).any(|(_, rows)| rows.is_stream)
    }

    /// Fails if most of a transform's bounded rows have failed, from the start.
    pub fn check_health(&self) -> Result<()> {
        for (index, transform) in self.transforms.iter().enumerate() {
            transform.monitor.health().check_at_end().map_err(|error| self.blame(index, error))?;
        }
        Ok(())
    }

    /// Looks at each transform's health. Returns the error of one that has passed a limit.
    pub fn review(&self) -> Option<Error> {
        for (index, transform) in self.transforms.iter().enumerate() {
            if transform.data_outputs().any(|(_, rows)| rows.is_stream) {
                transform.monitor.review_health();
            }
            if let Some(error) = transform.monitor.take_passed_limit() {
                return Some(self.blame(index, error));
            }
        }
        None
    }

    pub fn add_time(&self, transform: usize, time: Duration) {
        self.transforms[transform].monitor.add_time(time);
    }

    pub fn blame(&self, transform: usize, error: Error) -> Error {
        error.within(&self.transforms[transform].name, self.transforms[transform].span)
    }

    fn report(&self, index: usize, has_logs: bool) -> TransformReport {
        let transform = &self.transforms[index];
        let metrics = transform.monitor.metrics().copy(has_logs);
        let functions = metrics.functions.into_iter();
        TransformReport {
            name: transform.name.clone(),
            kind: transform.kind.clone(),
            rows_in: transform
                .inputs
                .iter()
                .filter(|input| input.role == Role::Main)
                .map(|input| self.schedule.rows(input.outlet))
                .sum(),
            rows_out: transform.data_outputs().map(|(_, collection)| self.schedule.rows(collection.outlet)).sum(),
            dead: metrics.dead.into_iter().map(|(kind, rows)| (kind.name().to_owned(), rows)).collect(),
            seconds: Duration::from_nanos(self.transforms[index].monitor.nanos.load(Relaxed)).as_secs_f64(),
            watermark: Some(self.watermarks[index].load(Relaxed))
                .filter(|&time| Window::is_real_time(time))
                .map(|micros| micros as f64 / 1e6),
            lag: metrics.lag,
            outage: metrics.outage,
            degraded: transform.monitor.health().degraded.clone(),
            quarantined: transform.monitor.quarantined.load(Relaxed),
            late_file: metrics.late_file,
            restarts: metrics.restarts,
            lost_seconds: metrics.lost_time.as_secs_f64(),
            functions: functions
                .map(|f| FunctionReport {
                    seconds: Duration::from_nanos(f.nanos.load(Relaxed)).as_secs_f64(),
                    name: f.name,
                    path: f.path,
                    sha256: f.sha256,
                    files: f.files,
                })
                .collect(),
            counters: metrics.counters,
            logs: metrics
                .logs
                .into_iter()
                .map(|(level, text)| LogRecord { level: level.name().to_owned(), text })
                .collect(),
            dropped_log_bytes: metrics.dropped_log_bytes,
        }
    }
}
