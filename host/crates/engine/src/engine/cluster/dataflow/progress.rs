//! What a subtask tells its coordinator while it runs, and the scheduler's own metrics.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use cofferdam_data::base::sync;
use cofferdam_data::window::{END_OF_TIME, Window};
use serde::{Deserialize, Serialize};

use crate::engine::bind_widest::Bound;
use crate::engine::cluster::metrics::{Counts, Logs, SinkOutputs};
use crate::engine::report::Taken;
use crate::engine::shared::Shared;

#[derive(Serialize, Deserialize)]
pub struct Progress {
    pub stage: usize,
    pub index: usize,
    /// The number of its stage's subtasks.
    pub(super) subtasks: usize,
    /// Since the job was submitted.
    pub(super) counts: Counts,
    /// By the transform's position.
    pub(super) conditions: BTreeMap<usize, Condition>,
    pub(super) checkpoint: Option<Checkpoint>,
    pub is_finished: bool,
    /// Since its last word.
    pub(super) logs: Logs,
    /// In the result of a bounded job's subtask.
    pub(super) sinks: SinkOutputs,
    /// Likewise, the file of the rows that it [hands over](super::handover).
    pub(super) handover: Option<PathBuf>,
}

/// How a transform stands at present.
#[derive(Serialize, Deserialize)]
pub struct Condition {
    watermark: i64,
    lag: BTreeMap<String, u64>,
    outage: Option<String>,
    degraded: Option<String>,
    quarantined: u64,
    late_file: Option<String>,
}

/// A subtask's part in the last checkpoint that it has committed.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Checkpoint {
    pub number: u32,
    pub pause: Duration,
    pub bytes_written: u64,
    pub bytes: u64,
}

impl Condition {
    /// Those of the transforms that the subtask has a step of.
    pub fn of_all(shared: &Shared<'_>) -> BTreeMap<usize, Self> {
        let mut conditions = BTreeMap::new();
        for (index, step) in shared.plan.steps.iter().enumerate().filter(|(index, _)| shared.runs(*index)) {
            let monitor = &shared.statistics.transforms[step.transform].monitor;
            let condition = conditions.entry(step.transform).or_insert_with(|| {
                let degraded = monitor.health().degraded.clone();
                let metrics = monitor.metrics();
                Self {
                    watermark: END_OF_TIME,
                    lag: metrics.lag.clone(),
                    outage: metrics.outage.clone(),
                    degraded,
                    quarantined: monitor.quarantined.load(Relaxed),
                    late_file: metrics.late_file.clone(),
                }
            });
            condition.watermark = condition.watermark.min(shared.watermark(index));
        }
        conditions
    }
}

impl Progress {
    /// For the scheduler's metrics: the name of a transform, that of a figure, and its value.
    pub(super) fn gauges<'a>(&self, bound: &'a Bound) -> Vec<(&'a str, String, i64)> {
        let mut gauges = Vec::new();
        for (position, condition) in &self.conditions {
            let transform = &bound.statistics.transforms[*position];
            let mut add = |name: String, value: u64| gauges.push((transform.name.as_str(), name, value as i64));
            let is_output = |outlet| transform.data_outputs().any(|(_, rows)| rows.outlet == outlet);
            let rows = self.counts.rows.iter().filter(|(outlet, _)| is_output(*outlet));
            add("rowsOut".into(), rows.map(|(_, rows)| rows).sum());
            add("quarantined".into(), condition.quarantined);
            add("degraded".into(), condition.degraded.is_some().into());
            if !condition.lag.is_empty() {
                add("lag".into(), condition.lag.values().sum());
            }
            let Some(effort) = self.counts.efforts.get(position) else { continue };
            add("instanceRestarts".into(), effort.restarts);
            add("deadLetters".into(), effort.dead.values().sum());
            for (kind, rows) in &effort.dead {
                add(format!("deadLetters_{}", kind.name()), *rows);
            }
            if Window::is_real_time(condition.watermark) {
                gauges.push((&transform.name, "watermark".into(), condition.watermark / 1000));
            }
            for (name, count) in &effort.counters {
                gauges.push((&transform.name, format!("counter_{name}"), *count));
            }
        }
        gauges
    }
}

/// The latest word of each subtask.
#[derive(Default)]
pub struct Overview(BTreeMap<(usize, usize), Progress>);

impl Overview {
    pub fn note(&mut self, progress: Progress) {
        // The counts of a subtask that a rescaling has removed go on in another's.
        self.0.retain(|&(stage, index), _| stage != progress.stage || index < progress.subtasks);
        self.0.insert((progress.stage, progress.index), progress);
    }

    pub fn are_all_finished(&self) -> bool {
        self.0.values().all(|progress| progress.is_finished)
    }

    /// Makes their sum the job's figures.
    pub fn show(&self, bound: &Bound, shows_checkpoints: bool) {
        let statistics = &bound.statistics;
        let mut counts = Counts::default();
        self.0.values().for_each(|progress| counts.add(&progress.counts));
        counts.show(bound);
        for (position, transform) in statistics.transforms.iter().enumerate() {
            let all: Vec<_> = self.0.values().filter_map(|progress| progress.conditions.get(&position)).collect();
            let Some(watermark) = all.iter().map(|condition| condition.watermark).min() else { continue };
            statistics.watermarks[position].store(watermark, Relaxed);
            transform.monitor.quarantined.store(all.iter().map(|condition| condition.quarantined).sum(), Relaxed);
            transform.monitor.health().degraded = all.iter().find_map(|condition| condition.degraded.clone());
            let mut metrics = transform.monitor.metrics();
            metrics.lag = all.iter().flat_map(|condition| condition.lag.clone()).collect();
            metrics.outage = all.iter().find_map(|condition| condition.outage.clone());
            metrics.late_file = all.iter().find_map(|condition| condition.late_file.clone());
        }
        let checkpoints: Vec<_> = self.0.values().filter_map(|progress| progress.checkpoint).collect();
        let number = checkpoints.iter().map(|checkpoint| u64::from(checkpoint.number)).max();
        if let Some(number) = number.filter(|_| shows_checkpoints) {
            let mut taken = sync::lock(&statistics.checkpoint);
            let pause = checkpoints.iter().map(|checkpoint| checkpoint.pause).max().unwrap_or_default();
            *taken = Some(Taken {
                number,
                at: taken.filter(|taken| taken.number == number).map_or_else(Instant::now, |taken| taken.at),
                took: pause,
                pause,
                bytes_written: checkpoints.iter().map(|checkpoint| checkpoint.bytes_written).sum(),
                bytes: checkpoints.iter().map(|checkpoint| checkpoint.bytes).sum(),
            });
        }
    }
}
