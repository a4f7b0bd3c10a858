//! Keeps the subtasks of a job that has a TestStream in step, so that its result is that of a local run.
//!
//! A script plays one event in each round, which is a *tick*, and sets the processing time. So every subtask plays the
//! scripts for itself, though only one emits their rows, and it plays a tick only once all its senders have.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use cofferdam_data::base::Result;

use crate::engine::cluster::placement::Placement;
use crate::operator::{Plan, Stream, Work};

pub struct Script<'a> {
    pub is_present: bool,
    /// The scripts that other subtasks read.
    others: Vec<&'a dyn Stream>,
    tick: AtomicU64,
    is_allowed: AtomicBool,
    is_awaited: AtomicBool,
}

impl<'a> Script<'a> {
    pub fn of(plan: &'a Plan, placement: &Placement) -> Self {
        let script = |step: usize| match &plan.steps[step].work {
            Work::Stream(stream) if stream.is_script() => Some(stream.as_ref() as &dyn Stream),
            _ => None,
        };
        Self {
            is_present: (0..plan.steps.len()).any(|step| script(step).is_some()),
            others: placement.others().filter_map(script).collect(),
            tick: 0.into(),
            is_allowed: false.into(),
            is_awaited: false.into(),
        }
    }

    pub fn tick(&self) -> u64 {
        self.tick.load(Relaxed)
    }

    /// Says whether the next round may be a tick, and whether rows of a later one are waiting.
    pub fn allow_tick(&self, is_allowed: bool, is_awaited: bool) {
        self.is_allowed.store(is_allowed, Relaxed);
        self.is_awaited.store(is_awaited, Relaxed);
    }

    /// Returns whether the subtask's own streams may be read in the round that begins.
    pub fn start_round(&self, has_bounded_input_come: bool, is_draining: bool) -> Result<bool> {
        if !self.is_present {
            return Ok(has_bounded_input_come);
        }
        // The rest of the bounded input may be among the rows that wait.
        if !self.is_allowed.load(Relaxed) || !(has_bounded_input_come || self.is_awaited.load(Relaxed)) {
            return Ok(false);
        }
        self.play(is_draining).map(|()| true)
    }

    /// Plays so many ticks again, after a restart.
    pub fn restore(&self, ticks: u64) -> Result<()> {
        (0..ticks).try_for_each(|_| self.play(false))
    }

    fn play(&self, is_draining: bool) -> Result<()> {
        for stream in &self.others {
            stream.start_round(is_draining)?;
        }
        self.tick.fetch_add(1, Relaxed);
        Ok(())
    }
}
