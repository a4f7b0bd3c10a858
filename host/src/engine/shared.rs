//! What all lanes share while a job runs. The end of a stage orders each read after the writes, so all are relaxed.

use std::sync::atomic::{AtomicBool, AtomicI64, AtomicIsize, Ordering::Relaxed};

use super::report::Statistics;
use super::shuffle::Shuffle;
use crate::base::Result;
use crate::operator::{Inlet, JobContext, Plan, Work};
use crate::row::key::KeyGroup;
use crate::window::{END_OF_TIME, NO_TIME};

/// Lanes wait for each other at the end of each stage, so a round must be long beside one slice.
const SLICES_PER_LANE: usize = 32;

pub struct Shared<'a> {
    pub plan: &'a Plan,
    pub statistics: &'a Statistics,
    pub job: &'a JobContext,
    pub shuffle: Shuffle,
    lanes: usize,
    /// For each step, its output watermark on each lane. It never goes back.
    pub watermarks: Vec<Vec<AtomicI64>>,
    /// For each step, its input watermark over all lanes when the round began.
    settled: Vec<AtomicI64>,
    /// How many more slices the sources may read in this round.
    pub slices_left: AtomicIsize,
    pub now: AtomicI64,
    pub is_draining: AtomicBool,
    pub has_backlog: AtomicBool,
    /// Whether a row or a watermark has moved in this round.
    pub was_busy: AtomicBool,
}

impl<'a> Shared<'a> {
    pub fn new(plan: &'a Plan, statistics: &'a Statistics, job: &'a JobContext, lanes: usize) -> Self {
        let unknown = |count: usize| (0..count).map(|_| AtomicI64::new(NO_TIME)).collect::<Vec<_>>();
        let (slices_left, now, is_draining, has_backlog, was_busy) = Default::default();
        Self {
            shuffle: Shuffle::new(statistics.schedule.stage_count(), lanes, job.memory.clone()),
            watermarks: plan.steps.iter().map(|_| unknown(lanes)).collect(),
            settled: unknown(plan.steps.len()),
            plan,
            statistics,
            job,
            lanes,
            slices_left,
            now,
            is_draining,
            has_backlog,
            was_busy,
        }
    }

    /// A step's output watermark over all lanes.
    pub fn watermark(&self, step: usize) -> i64 {
        self.watermarks[step].iter().map(|lane| lane.load(Relaxed)).min().unwrap_or(END_OF_TIME)
    }

    pub fn inlet(&self, step: usize, key_group: KeyGroup) -> Inlet {
        Inlet { key_group, watermark: self.settled[step].load(Relaxed) }
    }

    pub fn is_finished(&self) -> bool {
        (0..self.plan.steps.len()).all(|step| self.watermark(step) == END_OF_TIME)
    }

    pub fn was_idle(&self) -> bool {
        !self.was_busy.load(Relaxed)
    }

    pub fn start_round(&self) -> Result<()> {
        for (step, settled) in self.plan.steps.iter().zip(&self.settled) {
            settled
                .store(step.inputs.iter().map(|edge| self.watermark(edge.from.step)).min().unwrap_or(NO_TIME), Relaxed);
        }
        let has_backlog = self.has_backlog.swap(false, Relaxed);
        self.was_busy.store(has_backlog, Relaxed);
        self.slices_left.store(if has_backlog { 0 } else { (SLICES_PER_LANE * self.lanes) as isize }, Relaxed);
        if !has_backlog {
            self.start_streams()?;
        }
        self.now.store(self.job.clock.now(), Relaxed);
        self.is_draining.store(self.job.is_draining(), Relaxed);
        Ok(())
    }

    /// Streams start once all bounded input has been read. So what is late in them does not depend on how long that took.
    fn start_streams(&self) -> Result<()> {
        let steps = || self.plan.steps.iter().enumerate().filter(|(index, _)| self.watermark(*index) < END_OF_TIME);
        let side_inputs = &self.statistics.schedule.side_inputs;
        if steps().any(|(index, step)| matches!(step.work, Work::Source(_)) || side_inputs.contains(&index)) {
            return Ok(());
        }
        let is_draining = self.job.is_draining();
        for (index, step) in steps() {
            if let Work::Stream(stream) = &step.work {
                let watermark =
                    stream.start_round(is_draining).map_err(|error| self.statistics.blame(step.transform, error))?;
                if watermark > self.watermark(index) {
                    self.watermarks[index].iter().for_each(|lane| lane.store(watermark, Relaxed));
                    self.was_busy.store(true, Relaxed);
                }
            }
        }
        Ok(())
    }
}
