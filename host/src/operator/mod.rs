//! The pieces that a job is made of, and what they may ask of the engine.
//!
//! None of them knows about threads. The engine gives each thread its own copy of every [`Operator`], and
//! shares each [`Source`] and [`Sink`].

mod clock;
mod context;
mod failure;
mod monitor;
mod needs;
mod plan;
mod secrets;

pub use clock::{Clock, wall_time};
pub use context::{Cancellation, JobContext, LogLevel, LogLine, Logger};
pub use failure::{Catch, Failure, FailureKind, Failures, merge_failures};
pub use monitor::{Monitor, UsedFunction};
pub use needs::Needs;
pub use plan::{Collection, DefaultRow, Edge, Exchange, Outlet, Plan, Port, Step, Work};
pub use secrets::Secrets;

use crate::base::Result;
use crate::row::Batch;
use crate::row::key::KeyGroup;
use crate::window::END_OF_TIME;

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
}

impl Progress<'_> {
    pub fn watermark(&self) -> i64 {
        self.watermarks.iter().copied().min().unwrap_or(END_OF_TIME)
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

    /// Ends a job that went well.
    fn close(&mut self) -> Result<()> {
        Ok(())
    }

    /// Runs once all that it has emitted is durable. That cannot be taken back, so a failure here is only a warning.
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

/// Gives rows, a slice at a time, to any number of callers at once.
pub trait Source: Send + Sync {
    /// Emits the next bounded slice. Returns false, with nothing emitted, when none is left.
    fn read(&self, out: &mut dyn Emitter) -> Result<bool>;

    /// Hears, before it is read, that only some of its fields are used. Returns whether it will leave others null.
    fn narrow(&self, _needs: Needs) -> bool {
        false
    }

    /// The bytes read so far and in all, where that is known.
    fn bytes(&self) -> Option<(u64, u64)> {
        None
    }
}

/// A source that tells the time as it goes, and may never end.
pub trait Stream: Send + Sync {
    /// Picks a bounded number of rows for the next round. Returns the watermark that holds after them.
    fn start_round(&self, is_draining: bool) -> Result<i64>;

    /// Emits those of the round's rows that no other caller has.
    fn read(&self, out: &mut dyn Emitter) -> Result<()>;
}

/// Makes what was written visible, in two phases, so that no output appears unless all can.
/// Dropping a sink discards whatever it has not committed.
pub trait Sink: Send + Sync {
    /// Runs before any row is read, so that a place which cannot be written costs no work.
    fn open(&self) -> Result<()>;

    /// Does everything that can fail for lack of space.
    fn prepare(&self) -> Result<()>;

    fn commit(&self) -> Result<()>;
}
