//! Directs a bounded job on a cluster that runs one *wave* of tasks at a time, and keeps their blocks for later waves.
//!
//! A stage has a wave for each of its *roots*, which are its sources and the steps that take rows from a channel. So the
//! steps after a Flatten run in several waves.

use std::collections::{BTreeMap, HashSet};

use cofferdam_data::base::{Error, Result};

use super::coordinator::JobBundle;
use super::messages::{Input, TaskResult, TaskSpec, Wave};
use super::metrics::Counts;
use super::placement::Placement;
use super::splits::Splits;
use super::survey::Survey;
use crate::engine::bind_widest::Bound;
use crate::engine::{Job, Report};
use crate::operator::{Exchange, Run, Work};
use crate::transforms::InferredSchemas;

/// Each task of a stage sends blocks to each of the next, so very many would make them tiny.
const MOST_SHUFFLE_TASKS: usize = 2000;

/// Whatever schedules the tasks, carries their blocks, and runs those again that fail.
pub trait Executors {
    fn capacity(&self) -> Capacity;

    /// Returns a result for each task, in order. Later waves get the blocks of just the attempts that gave those.
    fn run(&mut self, wave: &Wave) -> Result<Vec<TaskResult>>;
}

#[derive(Clone, Copy, Default, serde::Deserialize)]
pub struct Capacity {
    /// How many tasks can run at once.
    pub slots: usize,
    /// The most input for one task.
    pub split_bytes: u64,
    /// How many tasks follow a shuffle, if the user has said.
    pub shuffle_tasks: Option<usize>,
}

/// For each channel, the waves that have sent rows on it.
type Senders = BTreeMap<usize, Vec<usize>>;

impl Job {
    /// As [`run`](Self::run), for a job whose options are for a cluster. Nothing is started if it cannot run there.
    pub fn run_on<E: Executors>(self, start: impl FnOnce(JobBundle) -> Result<E>) -> Result<Report> {
        let prepare = |job: &mut Job| {
            job.check_for_waves()?;
            start(job.job_bundle()?)
        };
        self.coordinate(prepare, |job, executors| {
            let mut survey = Survey::begin(job, executors)?;
            // Output that cannot be taken back must wait until the types are known.
            if survey.job.bound.writes_at_once || !survey.run_waves()? {
                survey.full_scan()?;
                if !survey.run_waves()? {
                    return Err(InferredSchemas::betrayed());
                }
            }
            survey.job.commit_tasks()
        })
    }

    fn check_for_waves(&self) -> Result<()> {
        let statistics = &self.bound.statistics;
        let streams = self.bound.plan.steps.iter().filter(|step| matches!(step.work, Work::Stream(_)));
        let endless = statistics.transforms.iter().position(|each| each.data_outputs().any(|(_, rows)| rows.is_stream));
        if let Some(transform) = streams.map(|step| step.transform).chain(endless).min() {
            let error = Error::invalid("it gives a stream, and Spark runs only bounded pipelines")
                .help("run it with `--runner flink`, or without `--runner`");
            return Err(statistics.blame(transform, error));
        }
        self.bound.each_sink(|sink| sink.check(&Run::default()))
    }
}

impl<E: Executors> Survey<'_, E> {
    /// Returns false if a record has outgrown the types.
    fn run_waves(&mut self) -> Result<bool> {
        self.job.bound.each_sink(|sink| sink.open(&Run::default(), &mut std::iter::empty()))?;
        let mut senders = Senders::new();
        let mut counts = Counts::default();
        let mut said = HashSet::new();
        for root in roots(&self.job.bound) {
            let Some(wave) = self.wave_of(root, &senders) else { continue };
            let outputs = self.send(&wave)?.into_iter().map(|result| match result {
                TaskResult::Ran(output) => Some(output),
                _ => None,
            });
            let bound = &self.job.bound;
            let Some(outputs) = outputs.collect::<Option<Vec<_>>>() else {
                self.job.tell_of_outgrown_types(&bound.statistics.transforms[bound.plan.steps[root].transform].name);
                return Ok(false);
            };
            for channel in wave.stage_spec.widths.keys() {
                if outputs.iter().any(|output| output.bytes_sent[channel] > 0) {
                    senders.entry(*channel).or_default().push(wave.number);
                }
            }
            for output in outputs {
                counts.add(&output.counts);
                output.logs.show(bound, &mut said);
                output.sinks.adopt(bound)?;
            }
            counts.show(bound);
        }
        Ok(true)
    }

    /// None if the wave would have nothing to do.
    fn wave_of(&self, root: usize, senders: &Senders) -> Option<Wave> {
        let bound = &self.job.bound;
        let step = &bound.plan.steps[root];
        let placement = Placement::from_root(bound, root);
        let (identity, of_tasks) = match (&step.work, self.splits.get(&step.transform)) {
            (Work::Source(_), Some(Splits { identity, of_tasks })) => (identity.as_str(), of_tasks.clone()),
            _ => ("", vec![Vec::new(); self.width(root)]),
        };
        let tasks = of_tasks.into_iter().map(|splits| TaskSpec::Run { root, splits });
        let mut wave = self.wave(placement.name(bound), identity, tasks.collect());
        for (channel, ends) in placement.entries(bound) {
            let is_for_all = ends.to.exchange == Exchange::Broadcast;
            if is_for_all || ends.to.step == root {
                let waves = senders.get(&channel).into_iter().flatten();
                wave.inputs.extend(waves.map(|&wave| Input { wave, channel, is_for_all }));
            }
        }
        // Only a step that follows a shuffle may have something to give for no rows, such as a count of none.
        if arrival(bound, root) == Some(Exchange::Forward) && wave.inputs.iter().all(|input| input.is_for_all) {
            return None;
        }
        let exits = placement.exits(bound);
        wave.stage_spec.widths = exits.map(|(channel, ends)| (channel, self.width(ends.to.step))).collect();
        wave.sends_rows = !wave.stage_spec.widths.is_empty();
        Some(wave)
    }

    /// How many tasks share the rows that channels bring to a step.
    fn width(&self, step: usize) -> usize {
        let Capacity { slots, shuffle_tasks, .. } = self.executors.capacity();
        let splits: usize = self.splits.values().map(|splits| splits.of_tasks.len()).max().unwrap_or(0);
        match arrival(&self.job.bound, step) {
            Some(Exchange::Gather | Exchange::Broadcast) => 1,
            Some(Exchange::Among(tasks)) => tasks,
            _ => shuffle_tasks.unwrap_or(splits.min(MOST_SHUFFLE_TASKS).max(slots)).max(1),
        }
    }
}

/// Each comes after those whose rows it takes.
fn roots(bound: &Bound) -> Vec<usize> {
    let steps = bound.statistics.schedule.graph.stages.iter().flat_map(|stage| stage.steps.iter().copied());
    let is_root = |&step: &usize| match arrival(bound, step) {
        Some(exchange) => exchange != Exchange::Broadcast,
        None => bound.plan.steps[step].inputs.is_empty(),
    };
    steps.filter(is_root).collect()
}

/// How channels bring rows to a step, if any does.
fn arrival(bound: &Bound, step: usize) -> Option<Exchange> {
    let mut targets = bound.statistics.schedule.channels.iter().map(|channel| channel.to);
    targets.find(|to| to.step == step && to.exchange != Exchange::Await).map(|to| to.exchange)
}
