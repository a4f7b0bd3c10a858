//! What a coordinator learns of a job's bounded input before any row runs: how each source is divided, and the types that
//! hold all its records. Tasks do the reading.

use std::collections::BTreeMap;

use cofferdam_data::base::Result;

use super::messages::{StageSpec, TaskResult, TaskSpec, Wave};
use super::splits::{self, Splits};
use super::waves::Executors;
use super::worker::{fingerprint, source_of, with_source};
use crate::engine::Job;
use crate::operator::Work;
use crate::splits::WideningRecord;

/// The log text that all tasks of a stage may bring back, and that each may at the least.
const LOG_BYTES: usize = 32 << 20;
const LEAST_LOG_BYTES: usize = 4 << 10;

pub struct Survey<'a, E> {
    pub job: &'a mut Job,
    pub executors: E,
    /// By the position of each source's transform.
    pub splits: BTreeMap<usize, Splits>,
    waves: usize,
    scans: Vec<Vec<(usize, WideningRecord)>>,
}

impl<'a, E: Executors> Survey<'a, E> {
    /// Divides each source into splits.
    pub fn begin(job: &'a mut Job, executors: E) -> Result<Self> {
        let sources = job.bound.plan.steps.iter().filter(|step| matches!(step.work, Work::Source(_)));
        let sources = Vec::from_iter(sources.map(|step| step.transform));
        let mut survey = Self { job, executors, splits: BTreeMap::new(), waves: 0, scans: Vec::new() };
        for source in sources {
            let splits = survey.divide(source)?;
            survey.splits.insert(source, splits);
        }
        Ok(survey)
    }

    fn divide(&mut self, source: usize) -> Result<Splits> {
        let parts = with_source(&self.job.bound, source, |source| source.parts())?;
        let capacity = self.executors.capacity();
        let bytes = splits::size(&parts, capacity.slots.max(1), capacity.split_bytes);
        let tasks = splits::large_parts(&parts, bytes).into_iter().map(|part| TaskSpec::Cut { source, part, bytes });
        let wave = self.wave(format!("Dividing {}", self.name(source)), &parts.identity, tasks.collect());
        let cut = self.send(&wave)?.into_iter().flat_map(|result| match result {
            TaskResult::Cut(splits) => splits,
            _ => Vec::new(),
        });
        Ok(splits::pack(parts, cut.collect(), bytes))
    }

    /// Infers types from all records. A value that fitted one type may not fit the wider one, so it goes on until none
    /// has changed.
    pub fn full_scan(&mut self) -> Result<()> {
        loop {
            let mut scan = Vec::new();
            for source in Vec::from_iter(self.splits.keys().copied()) {
                if !source_of(&self.job.bound, source)?.is_inferring() {
                    continue;
                }
                let Splits { identity, of_tasks } = &self.splits[&source];
                let tasks = of_tasks.iter().map(|splits| TaskSpec::Scan { source, splits: splits.clone() });
                let wave = self.wave(format!("Scanning {}", self.name(source)), identity, tasks.collect());
                for result in self.send(&wave)? {
                    if let TaskResult::Scanned(widening_records) = result {
                        scan.extend(widening_records.into_iter().map(|widening_record| (source, widening_record)));
                    }
                }
            }
            if scan.is_empty() {
                return Ok(());
            }
            for (source, widening_record) in &scan {
                source_of(&self.job.bound, *source)?.learn(widening_record);
            }
            self.scans.push(scan);
            self.job.rebind_in_place()?;
        }
    }

    /// For a stage of so many tasks.
    pub fn stage_spec(&self, identity: &str, tasks: usize) -> StageSpec {
        StageSpec {
            fingerprint: fingerprint(&self.job.bound),
            identity: identity.to_owned(),
            log_bytes: (LOG_BYTES / tasks.max(1)).max(LEAST_LOG_BYTES),
            scans: self.scans.clone(),
            widths: BTreeMap::new(),
            estimates: self.job.bound.estimates.clone(),
            dataflow: Default::default(),
        }
    }

    pub fn wave(&self, name: String, identity: &str, tasks: Vec<TaskSpec>) -> Wave {
        let stage_spec = self.stage_spec(identity, tasks.len());
        Wave { number: self.waves, name, stage_spec, tasks, inputs: Vec::new(), sends_rows: false }
    }

    pub fn send(&mut self, wave: &Wave) -> Result<Vec<TaskResult>> {
        self.waves += 1;
        if wave.tasks.is_empty() { Ok(Vec::new()) } else { self.executors.run(wave) }
    }

    fn name(&self, transform: usize) -> &str {
        &self.job.bound.statistics.transforms[transform].name
    }
}
