//! What a worker has done. The coordinator adds up the figures of the attempts that count, and shows them as its own.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use cofferdam_data::base::{Result, sync};
use cofferdam_data::failure::FailureKind;
use cofferdam_data::log::LogLevel;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::outbox::Outbox;
use crate::engine::bind_widest::Bound;
use crate::engine::report::Traffic;
use crate::health::Outcomes;
use crate::monitor::Monitor;
use crate::operator::{Outlet, Work};

/// Counts that can be added up over workers.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Counts {
    pub rows: Vec<(Outlet, u64)>,
    /// By the transform's position.
    pub efforts: BTreeMap<usize, Effort>,
    traffic: Traffic,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Effort {
    nanos: u64,
    function_nanos: Vec<u64>,
    pub dead: BTreeMap<FailureKind, u64>,
    pub restarts: u64,
    outcomes: Outcomes,
    example: Option<String>,
    lost_time: Duration,
    pub counters: BTreeMap<String, i64>,
    dropped_log_bytes: u64,
}

/// Lines that transforms have logged, each with its transform's position.
#[derive(Default, Serialize, Deserialize)]
pub struct Logs(Vec<(usize, LogLevel, String)>);

/// What each sink's part in a task has prepared, by the position of its transform and its place among that one's sinks.
#[derive(Default, Serialize, Deserialize)]
pub struct SinkOutputs(Vec<((usize, usize), Json)>);

impl Counts {
    pub fn of_worker(bound: &Bound, outbox: &Outbox) -> Self {
        let Bound { plan, statistics, context, .. } = bound;
        let placement = &outbox.placement;
        let transforms: BTreeSet<_> = placement.steps().map(|step| plan.steps[step].transform).collect();
        let effort = |transform: usize| (transform, Effort::of(&statistics.transforms[transform].monitor));
        let outlets = statistics.schedule.outlets().filter(|outlet| placement.runs(outlet.step));
        let read = placement.steps().filter_map(|step| match &plan.steps[step].work {
            Work::Source(source) => source.bytes().map(|(read, _)| read),
            _ => None,
        });
        Self {
            rows: outlets.map(|outlet| (outlet, statistics.schedule.rows(outlet))).collect(),
            efforts: transforms.into_iter().map(effort).collect(),
            traffic: Traffic {
                read: read.sum(),
                spilled: context.memory.disk.bytes_written(),
                shuffled: outbox.bytes_sent().values().sum(),
            },
        }
    }

    pub fn add(&mut self, more: &Self) {
        let mut rows: HashMap<Outlet, u64> = self.rows.drain(..).collect();
        for (outlet, count) in &more.rows {
            *rows.entry(*outlet).or_default() += count;
        }
        self.rows.extend(rows);
        for (transform, effort) in &more.efforts {
            self.efforts.entry(*transform).or_default().add(effort);
        }
        self.traffic.read += more.traffic.read;
        self.traffic.spilled += more.traffic.spilled;
        self.traffic.shuffled += more.traffic.shuffled;
    }

    /// Makes them the job's figures.
    pub fn show(&self, bound: &Bound) {
        let statistics = &bound.statistics;
        for &(outlet, rows) in &self.rows {
            statistics.schedule.set_rows(outlet, rows);
        }
        for (&transform, effort) in &self.efforts {
            effort.show(&statistics.transforms[transform].monitor);
        }
        *sync::lock(&statistics.of_tasks) = self.traffic;
    }
}

impl Effort {
    fn of(monitor: &Monitor) -> Self {
        let metrics = monitor.metrics().copy(false);
        let health = monitor.health();
        Self {
            nanos: monitor.nanos.load(Relaxed),
            function_nanos: metrics.functions.iter().map(|function| function.nanos.load(Relaxed)).collect(),
            dead: metrics.dead,
            restarts: metrics.restarts,
            outcomes: health.outcomes,
            example: health.example.clone(),
            lost_time: metrics.lost_time,
            counters: metrics.counters,
            dropped_log_bytes: metrics.dropped_log_bytes,
        }
    }

    fn add(&mut self, more: &Self) {
        self.nanos += more.nanos;
        self.function_nanos.resize(self.function_nanos.len().max(more.function_nanos.len()), 0);
        for (total, nanos) in self.function_nanos.iter_mut().zip(&more.function_nanos) {
            *total += nanos;
        }
        for (kind, rows) in &more.dead {
            *self.dead.entry(*kind).or_default() += rows;
        }
        self.restarts += more.restarts;
        self.outcomes.add(more.outcomes);
        self.example = self.example.take().or_else(|| more.example.clone());
        self.lost_time += more.lost_time;
        for (name, count) in &more.counters {
            let total = self.counters.entry(name.clone()).or_default();
            *total = total.saturating_add(*count);
        }
        self.dropped_log_bytes += more.dropped_log_bytes;
    }

    fn show(&self, monitor: &Monitor) {
        monitor.nanos.store(self.nanos, Relaxed);
        let mut health = monitor.health();
        health.outcomes = self.outcomes;
        health.example.clone_from(&self.example);
        drop(health);
        let mut metrics = monitor.metrics();
        for (function, &nanos) in metrics.functions.iter().zip(&self.function_nanos) {
            function.nanos.store(nanos, Relaxed);
        }
        metrics.dead.clone_from(&self.dead);
        metrics.restarts = self.restarts;
        metrics.lost_time = self.lost_time;
        metrics.counters.extend(self.counters.clone());
        metrics.dropped_log_bytes = self.dropped_log_bytes;
    }
}

impl Logs {
    /// Takes the lines that have been logged since the last call. Those past `most_bytes` are counted as dropped.
    pub fn take(bound: &Bound, mut most_bytes: usize) -> Self {
        let mut lines = Vec::new();
        for (position, transform) in bound.statistics.transforms.iter().enumerate() {
            let mut metrics = transform.monitor.metrics();
            for (level, line) in metrics.take_logs() {
                most_bytes = most_bytes.saturating_sub(line.len() + 1);
                if most_bytes > 0 {
                    lines.push((position, level, line));
                } else {
                    metrics.dropped_log_bytes += line.len() as u64;
                }
            }
        }
        Self(lines)
    }

    /// Each task of a source finds the same things to say about its files, so `said` keeps them from being repeated.
    pub fn show(self, bound: &Bound, said: &mut HashSet<String>) {
        for (position, level, line) in self.0 {
            let transform = &bound.statistics.transforms[position];
            if !transform.inputs.is_empty() || said.insert(line.clone()) {
                transform.monitor.log_masked(level, &line);
            }
        }
    }
}

impl SinkOutputs {
    /// Has the sinks at these positions prepare all that they have been given.
    pub fn prepare(bound: &Bound, sinks: &[usize]) -> Result<Self> {
        let mut outputs = Vec::new();
        for &position in sinks {
            let output = bound.with_sink(position, |sink| {
                sink.prepare(true)?;
                sink.task_output()
            })?;
            outputs.push((name_of_sink(bound, position), output));
        }
        Ok(Self(outputs))
    }

    /// Makes them a part of the coordinator's commit.
    pub fn adopt(self, bound: &Bound) -> Result<()> {
        for (name, output) in self.0 {
            if let Some(position) = sink_named(bound, name) {
                bound.with_sink(position, |sink| sink.adopt(output))?;
            }
        }
        Ok(())
    }
}

/// A position would not do, since the coordinator lacks the sinks that only its tasks need.
pub fn name_of_sink(bound: &Bound, position: usize) -> (usize, usize) {
    let transform = bound.plan.sinks[position].0;
    (transform, bound.plan.sinks[..position].iter().filter(|(other, _)| *other == transform).count())
}

pub fn sink_named(bound: &Bound, name: (usize, usize)) -> Option<usize> {
    (0..bound.plan.sinks.len()).find(|&sink| name_of_sink(bound, sink) == name)
}
