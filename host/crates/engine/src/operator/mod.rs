//! The parts that a job is made of, and what they may ask of the engine.
//!
//! None of them knows about threads. The engine gives each thread its own copy of every [`Operator`], and
//! shares each [`Source`] and [`Sink`].

mod connectors;
mod estimate;
mod gathering;
mod plan;
mod predicate;
mod projection;
mod signature;

pub use connectors::{
    Checkpoints, EarlierOutput, Fingerprint, LateFolder, OnCluster, Position, Run, Sink, Source, Stream,
};
pub use estimate::{ColumnEstimate, Estimate, SourceEstimates};
pub use gathering::Gathering;
pub use plan::{Collection, DefaultRow, Edge, Exchange, Outlet, Plan, Port, Step, Work};
pub use predicate::{ColumnRange, Passage, Predicate, Sign};
pub use projection::Projection;
pub use signature::{AggregateSignature, Difference, StateSignature};

use std::time::Duration;

use cofferdam_data::base::{Error, Result};
use cofferdam_data::row::Batch;
use cofferdam_data::row::key::KeyGroup;
use cofferdam_data::window::{END_OF_TIME, NO_TIME};

use crate::state::{Record, Saver, Share};

/// Takes a step's results.
pub trait Emitter {
    /// Runs the fused steps downstream before it returns.
    fn emit_to(&mut self, port: Port, batch: Batch) -> Result<()>;

    fn emit(&mut self, batch: Batch) -> Result<()> {
        self.emit_to(Port::MAIN, batch)
    }
}

/// Where a batch came in.
#[derive(Clone, Copy, Debug)]
pub struct Inlet {
    /// After a shuffle by key, the group of every key in the batch.
    pub key_group: KeyGroup,
    /// The step's input watermark when the round began. It is the same on all threads, so they agree on what is late.
    pub watermark: i64,
    /// Windows that end by this time expired in an earlier run, which allowed less lateness.
    pub expired_until: i64,
}

/// How far the inputs have come. Time is passed in, so an operator never reads a clock.
#[derive(Clone, Copy, Debug)]
pub struct Progress<'a> {
    /// For each input, the time before which no more rows are expected.
    pub watermarks: &'a [i64],
    /// The processing time when the round began.
    pub now: i64,
    /// The time outside, which a script cannot stop.
    pub wall_time: i64,
    /// Whether a later step has a backlog, so that this one should make no rows of its own.
    pub is_held_back: bool,
    /// Whether the job has been asked to wind up what has no end of its own.
    pub is_draining: bool,
    /// Whether the watermarks may move with the clock, though no row comes.
    pub follows_clock: bool,
}

impl<'a> Progress<'a> {
    /// For an operator that keeps no state, and so has no use for the time.
    pub fn standing_at(watermarks: &'a [i64]) -> Self {
        Self {
            watermarks,
            now: NO_TIME,
            wall_time: NO_TIME,
            is_held_back: false,
            is_draining: false,
            follows_clock: false,
        }
    }

    pub fn watermark(&self) -> i64 {
        self.watermarks.iter().copied().min().unwrap_or(END_OF_TIME)
    }

    /// How long it is at the least until the watermark or the processing time reaches one of these, if no row comes.
    pub fn time_until(&self, watermark: i64, processing_time: i64) -> Duration {
        let by_watermark = if self.follows_clock { watermark.saturating_sub(self.watermark()) } else { i64::MAX };
        Duration::from_micros(by_watermark.min(processing_time.saturating_sub(self.now)).max(0) as u64)
    }

    pub fn is_finished(&self) -> bool {
        self.watermark() == END_OF_TIME
    }
}

/// Turns input batches into output batches.
pub trait Operator: Send {
    /// Takes a batch, which is never empty.
    fn push(&mut self, inlet: Inlet, batch: Batch, out: &mut dyn Emitter) -> Result<()>;

    /// Ends a round. Whatever is not kept as state must be emitted now.
    fn advance(&mut self, _progress: Progress<'_>, _out: &mut dyn Emitter) -> Result<()> {
        Ok(())
    }

    /// The earliest time at which kept rows may yet be emitted, if that is before the inputs' watermark.
    fn watermark_hold(&self) -> i64 {
        END_OF_TIME
    }

    /// Whether so much work is waiting that the sources should read nothing in the next round.
    fn has_backlog(&self) -> bool {
        false
    }

    /// How long an idle job may sleep before this needs another round. It is asked after [`advance`](Self::advance).
    fn idle_for(&self, _progress: Progress<'_>) -> Duration {
        Duration::MAX
    }

    /// Hands its sink all that it has kept back, since a commit is to come.
    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    /// Writes what it keeps between rounds. Only a step that has a [`StateSignature`] is asked.
    fn save(&mut self, _saver: &mut Saver) -> Result<()> {
        Err(Error::internal("a step that has a state signature cannot save its state"))
    }

    /// Hears, before any record, the signature under which its state was saved, and its own.
    fn resume(&mut self, _saved: &StateSignature, _own: &StateSignature) -> Result<()> {
        Ok(())
    }

    /// Takes its share of a record that any copy of the step wrote in an earlier run.
    fn restore(&mut self, record: &Record, _share: Share) -> Result<()> {
        Err(record.unknown())
    }

    /// Ends a run that went well.
    fn close(&mut self) -> Result<()> {
        Ok(())
    }

    /// Runs once all that it emitted before the last [`flush`](Self::flush) is durable. That cannot be taken back, so a
    /// failure here is only a warning.
    fn finalize(&mut self) -> Result<()> {
        Ok(())
    }
}

/// An operator that keeps nothing between batches.
pub struct Stateless<F>(pub F);

impl<F: FnMut(Batch, &mut dyn Emitter) -> Result<()> + Send> Operator for Stateless<F> {
    fn push(&mut self, _: Inlet, batch: Batch, out: &mut dyn Emitter) -> Result<()> {
        self.0(batch, out)
    }
}
