//! What all subtasks share while a job runs. The end of a stage orders each read after the writes, so all are relaxed.

use std::sync::atomic::{AtomicBool, AtomicI64, AtomicIsize, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use cofferdam_data::base::Result;
use cofferdam_data::row::Batch;
use cofferdam_data::row::key::KeyGroup;
use cofferdam_data::window::{END_OF_TIME, NO_TIME};

use super::ramp::Ramp;
use super::report::Statistics;
use super::schedule::Target;
use super::shuffle::Shuffle;
use crate::context::{JobContext, wall_time};
use crate::operator::{Edge, Exchange, Inlet, Plan, Progress, Work};

/// Subtasks wait for each other at the end of each stage, so a round must be long beside one slice.
pub const SLICES_PER_SUBTASK: usize = 32;

/// What moves with the clock and tells nobody, such as an audit's patience, is noticed within this time.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

/// The rest of a cluster, as one of its workers sees it.
pub trait Remote: Sync {
    /// Whether this process runs the step. The watermark of any other is what the worker sets.
    fn runs(&self, step: usize) -> bool;

    fn send(&self, channel: usize, batch: &Batch) -> Result<()>;

    /// Returns whether this process's streams are read in the round that begins. Its own bounded sources have ended.
    fn start_streams(&self, has_bounded_input_come: bool, _is_draining: bool) -> Result<bool> {
        Ok(has_bounded_input_come)
    }
}

pub struct Shared<'a> {
    pub plan: &'a Plan,
    pub statistics: &'a Statistics,
    pub job: &'a JobContext,
    pub shuffle: Shuffle,
    subtasks: usize,
    /// For each step, its output watermark on each subtask.
    pub watermarks: Vec<Vec<AtomicI64>>,
    /// For each step, its output watermark over all subtasks when the round began. No subtask goes back past that.
    floors: Vec<AtomicI64>,
    /// For each step, its input watermark over all subtasks when the round began.
    round_watermarks: Vec<AtomicI64>,
    /// For each step, its input watermark in the last run, and the time by which windows had expired in earlier ones.
    input_floors: Vec<AtomicI64>,
    expired_until: Vec<AtomicI64>,
    /// How long the job may sleep after this round, as far as the operators know, in microseconds.
    idle_micros: AtomicU64,
    follows_clock: bool,
    /// How many more slices the sources may read in this round.
    pub slices_left: AtomicIsize,
    now: AtomicI64,
    is_draining: AtomicBool,
    streams_are_on: AtomicBool,
    /// The last step that has a backlog, in this round and in the one before. Step 0 is a source, so 0 is none.
    pub backlog: AtomicUsize,
    earlier_backlog: AtomicUsize,
    /// The last step that has a backlog in another of a cluster's processes.
    pub remote_backlog: AtomicUsize,
    /// Whether a row or a watermark has moved in this round.
    pub was_busy: AtomicBool,
    /// Whether a source may have had more to give in this round.
    pub is_behind: AtomicBool,
    /// Whether checkpoints or commits wait for the round's end.
    pub is_periodic: bool,
    /// Its watermarks may follow the clock, so that their moving is no sign of work.
    is_endless: bool,
    /// Only a preview has one.
    pub ramp: Option<Ramp>,
    /// Only a cluster's worker has one.
    pub remote: Option<&'a dyn Remote>,
}

impl<'a> Shared<'a> {
    pub fn new(
        plan: &'a Plan,
        statistics: &'a Statistics,
        job: &'a JobContext,
        subtasks: usize,
        is_periodic: bool,
    ) -> Self {
        let unknown = |count: usize| (0..count).map(|_| AtomicI64::new(NO_TIME)).collect::<Vec<_>>();
        Self {
            shuffle: Shuffle::new(statistics.schedule.depth_count(), subtasks, job.memory.clone()),
            watermarks: plan.steps.iter().map(|_| unknown(subtasks)).collect(),
            floors: unknown(plan.steps.len()),
            round_watermarks: unknown(plan.steps.len()),
            input_floors: unknown(plan.steps.len()),
            expired_until: unknown(plan.steps.len()),
            idle_micros: AtomicU64::default(),
            follows_clock: plan
                .steps
                .iter()
                .any(|step| matches!(&step.work, Work::Stream(stream) if stream.follows_clock())),
            plan,
            statistics,
            job,
            subtasks,
            slices_left: AtomicIsize::default(),
            now: AtomicI64::default(),
            is_draining: AtomicBool::default(),
            backlog: AtomicUsize::default(),
            earlier_backlog: AtomicUsize::default(),
            remote_backlog: AtomicUsize::default(),
            was_busy: AtomicBool::default(),
            is_behind: AtomicBool::default(),
            streams_are_on: AtomicBool::default(),
            is_periodic,
            is_endless: plan.has_endless_stream(),
            ramp: None,
            remote: None,
        }
    }

    pub fn runs(&self, step: usize) -> bool {
        self.remote.is_none_or(|remote| remote.runs(step))
    }

    /// Hands rows that another process has sent on `channel` to the threads of this one.
    pub fn deliver(&self, channel: usize, batch: &Batch) -> Result<()> {
        let schedule = &self.statistics.schedule;
        let to = schedule.channels[channel].to;
        let (exchange, most_rows) = match to.exchange {
            Exchange::ByKey(_) => (to.exchange, batch.rows.max(1)),
            Exchange::Forward => (Exchange::Spread, Batch::ROWS),
            other => (other, Batch::ROWS),
        };
        self.was_busy.store(true, Relaxed);
        for piece in batch.pieces(most_rows) {
            self.shuffle.send(schedule.graph.depth_of(to.step), Target { exchange, ..to }, &piece)?;
        }
        Ok(())
    }

    /// Sets the watermark of a step that another process runs.
    pub fn set_remote_watermark(&self, step: usize, watermark: i64) {
        (0..self.subtasks).for_each(|subtask| self.set_watermark(step, subtask, watermark));
    }

    /// A step's output watermark over all subtasks when the round began.
    pub fn floor(&self, step: usize) -> i64 {
        self.floors[step].load(Relaxed)
    }

    /// Whether a step had a backlog in the last round.
    pub fn has_backlog(&self) -> bool {
        self.last_backlog() > 0
    }

    /// The steps before this one are held back.
    fn last_backlog(&self) -> usize {
        self.earlier_backlog.load(Relaxed).max(self.remote_backlog.load(Relaxed))
    }

    /// Whether a later run could go on from where this process's sources are.
    pub fn can_be_saved(&self) -> bool {
        self.plan.steps.iter().enumerate().all(|(index, step)| !self.runs(index) || step.work.can_be_saved())
    }

    /// A step's output watermark over all subtasks.
    pub fn watermark(&self, step: usize) -> i64 {
        self.watermarks[step].iter().map(|subtask| subtask.load(Relaxed)).min().unwrap_or(END_OF_TIME)
    }

    pub fn set_watermark(&self, step: usize, subtask: usize, watermark: i64) {
        let watermark = watermark.max(self.floors[step].load(Relaxed));
        if self.watermarks[step][subtask].swap(watermark, Relaxed) != watermark
            && (!self.is_endless || watermark == END_OF_TIME)
        {
            self.was_busy.store(true, Relaxed);
        }
    }

    pub fn restore_watermark(&self, step: usize, watermark: i64) {
        self.watermarks[step].iter().for_each(|subtask| subtask.store(watermark, Relaxed));
    }

    pub fn restore_input(&self, step: usize, watermark: i64, expired_until: i64) {
        self.input_floors[step].store(watermark, Relaxed);
        self.expired_until[step].store(expired_until, Relaxed);
    }

    pub fn input_floor(&self, step: usize) -> i64 {
        self.input_floors[step].load(Relaxed)
    }

    /// A step's input watermark over all subtasks.
    pub fn input_watermark(&self, step: usize) -> i64 {
        let least = self.plan.steps[step].inputs.iter().map(|edge| self.watermark(edge.from.step)).min();
        least.unwrap_or(NO_TIME).max(self.input_floor(step))
    }

    /// How many subtasks run an operator.
    pub fn copies(&self, step: usize) -> usize {
        let gathers = |edge: &Edge| matches!(edge.exchange, Exchange::Gather | Exchange::Broadcast);
        if !self.runs(step) {
            0
        } else if self.plan.steps[step].inputs.iter().any(gathers) {
            1
        } else {
            self.subtasks
        }
    }

    pub fn progress<'w>(&self, step: usize, watermarks: &'w [i64]) -> Progress<'w> {
        let now = self.now.load(Relaxed);
        let is_draining = self.is_draining.load(Relaxed);
        let is_held_back = step < self.last_backlog();
        Progress {
            watermarks,
            now,
            wall_time: wall_time(),
            is_draining,
            is_held_back,
            follows_clock: self.follows_clock,
        }
    }

    pub fn inlet(&self, step: usize, key_group: KeyGroup) -> Inlet {
        Inlet {
            key_group,
            watermark: self.round_watermarks[step].load(Relaxed),
            expired_until: self.expired_until[step].load(Relaxed),
        }
    }

    pub fn is_finished(&self) -> bool {
        (0..self.plan.steps.len()).all(|step| self.watermark(step) == END_OF_TIME)
    }

    pub fn was_idle(&self) -> bool {
        let has_worked_off_backlog = self.backlog.load(Relaxed) < self.earlier_backlog.load(Relaxed);
        !self.was_busy.load(Relaxed) && !has_worked_off_backlog
    }

    pub fn wake_within(&self, time: Duration) {
        if time < LONGEST_SLEEP {
            self.idle_micros.fetch_min(time.as_micros() as u64, Relaxed);
        }
    }

    /// After an idle round, sleeps for at most `longest`, until a step or a source has something to do.
    pub fn sleep(&self, longest: Duration) {
        let mut longest = longest.min(Duration::from_micros(self.idle_micros.load(Relaxed)));
        let mut inputs = Vec::new();
        if !self.has_backlog() && self.is_behind.load(Relaxed) {
            longest = Duration::ZERO;
        }
        for (index, step) in self.plan.steps.iter().enumerate().filter(|_| self.streams_are_on()) {
            if let Work::Stream(stream) = &step.work
                && self.runs(index)
                && self.watermark(index) < END_OF_TIME
            {
                longest = longest.min(stream.idle_for());
                inputs.extend(stream.descriptor());
            }
        }
        self.job.alarm.wait(&inputs, longest);
    }

    pub fn has_caught_up(&self) -> bool {
        self.is_endless && !self.is_behind.load(Relaxed)
    }

    /// Whether the streams have been started in this round.
    pub fn streams_are_on(&self) -> bool {
        self.streams_are_on.load(Relaxed)
    }

    pub fn end_round(&self) {
        // A transform's last step is not always the one that is furthest behind.
        for steps in Vec::from_iter(self.plan.steps.iter().enumerate()).chunk_by(|a, b| a.1.transform == b.1.transform)
        {
            let least = steps.iter().map(|(index, _)| self.watermark(*index)).min().unwrap_or(NO_TIME);
            self.statistics.watermarks[steps[0].1.transform].store(least, Relaxed);
        }
    }

    pub fn start_round(&self) -> Result<()> {
        for (step, watermark) in self.round_watermarks.iter().enumerate() {
            watermark.store(self.input_watermark(step), Relaxed);
        }
        self.idle_micros.store(LONGEST_SLEEP.as_micros() as u64, Relaxed);
        self.floors.iter().enumerate().for_each(|(step, floor)| floor.store(self.watermark(step), Relaxed));
        self.earlier_backlog.store(self.backlog.swap(0, Relaxed), Relaxed);
        // A backlog that waits for a checkpoint must not keep a source from getting to where one can be taken.
        let must_read_on = self.job.wants_checkpoint.load(Relaxed) && !self.can_be_saved();
        let has_backlog = self.has_backlog() && !must_read_on;
        self.was_busy.store(false, Relaxed);
        self.slices_left.store(if has_backlog { 0 } else { (SLICES_PER_SUBTASK * self.subtasks) as isize }, Relaxed);
        self.is_behind.store(has_backlog, Relaxed);
        self.streams_are_on.store(!has_backlog && self.start_streams()?, Relaxed);
        self.now.store(self.job.clock.now(), Relaxed);
        self.is_draining.store(self.job.is_draining(), Relaxed);
        Ok(())
    }

    /// Streams start once all bounded input has been read. So what is late in them does not depend on how long that took.
    fn start_streams(&self) -> Result<bool> {
        let steps = || self.plan.steps.iter().enumerate().filter(|(index, _)| self.watermark(*index) < END_OF_TIME);
        let side_inputs = &self.statistics.schedule.side_inputs;
        let sources = || steps().filter(|(_, step)| matches!(step.work, Work::Source(_))).map(|(index, _)| index);
        let is_ready = sources().next().is_none() && !steps().any(|(index, _)| side_inputs.contains(&index));
        let is_draining = self.job.is_draining();
        let may_start = match self.remote {
            Some(remote) => {
                !sources().any(|index| remote.runs(index)) && remote.start_streams(is_ready, is_draining)?
            }
            None => is_ready,
        };
        if !may_start {
            return Ok(false);
        }
        for (index, step) in steps().filter(|(index, _)| self.runs(*index)) {
            if let Work::Stream(stream) = &step.work {
                let watermark =
                    stream.start_round(is_draining).map_err(|error| self.statistics.blame(step.transform, error))?;
                self.floors[index].fetch_max(watermark, Relaxed);
            }
        }
        Ok(true)
    }
}
