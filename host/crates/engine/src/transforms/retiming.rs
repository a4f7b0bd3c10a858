//! A step may give rows new times, but only a source moves the watermark on.
//!
//! A watched path or stdin that has no `field` in its `watermark` keeps that at the present, so nearly every row that is then
//! given its own time is late. Such a pipeline is refused.

use cofferdam_data::base::{Error, Result};
use cofferdam_data::row::Batch;
use cofferdam_data::window::{END_OF_TIME, NO_TIME, Windowing};

use super::Binder;
use super::late::LateRows;
use crate::operator::{Collection, Emitter, Inlet, Operator, Port, Progress, StateSignature, Work};
use crate::state::Saver;

/// For a step that takes `rows` only until their window closes.
pub fn check_watermark(binder: &Binder<'_>, rows: &Collection) -> Result<()> {
    if rows.windowing == Windowing::Global || !clock_of(binder, rows).is_retimed {
        return Ok(());
    }
    refuse(binder, rows, "AssignTimestamps sets their times")
}

/// For a step that goes by the times in a column of `rows`.
pub fn check_column_times(binder: &Binder<'_>, rows: &Collection) -> Result<()> {
    if clock_of(binder, rows).is_followed { refuse(binder, rows, "a column has their times") } else { Ok(()) }
}

/// A pipeline that provides for late rows is let be.
fn refuse(binder: &Binder<'_>, rows: &Collection, why: &str) -> Result<()> {
    if !rows.is_stream || rows.firing.allowed_lateness > 0 || binder.config.get(LateRows::KEY).is_some() {
        return Ok(());
    }
    Err(Error::invalid(format!("these rows would be late: {why}, but their reader's watermark is the clock"))
        .help("name the field that holds the time in the reader, as in `watermark: {field: ts}`"))
}

/// How a step's rows stand to the clock.
#[derive(Clone, Copy)]
struct Clock {
    /// Whether their watermark follows it.
    is_followed: bool,
    /// Whether AssignTimestamps has set their times since it does.
    is_retimed: bool,
}

fn clock_of(binder: &Binder<'_>, rows: &Collection) -> Clock {
    let environment = &binder.environment;
    let mut clocks: Vec<Clock> = Vec::new();
    for (index, step) in environment.plan.steps[..=rows.outlet.step].iter().enumerate() {
        let inputs = || step.inputs.iter().map(|edge| clocks[edge.from.step]);
        let is_followed = match &step.work {
            Work::Stream(stream) => stream.follows_clock(),
            _ => inputs().any(|input| input.is_followed),
        };
        let retimes = is_followed && environment.retiming_steps.contains(&index);
        let is_retimed = retimes || inputs().any(|input| input.is_retimed);
        clocks.push(Clock { is_followed, is_retimed });
    }
    clocks[rows.outlet.step]
}

/// Keeps the watermark of `rows` behind by `micros`, for rows that hold times which are up to that much before it.
pub fn delay_watermark(binder: &mut Binder<'_>, rows: &Collection, micros: i64) -> Collection {
    let step = binder.stateful("delay", vec![rows.forward()], StateSignature::of_windows(rows), move || Delay {
        micros,
        hold: NO_TIME,
    });
    rows.derive(step, Port::MAIN, rows.schema.clone())
}

struct Delay {
    micros: i64,
    hold: i64,
}

impl Operator for Delay {
    fn push(&mut self, _: Inlet, batch: Batch, out: &mut dyn Emitter) -> Result<()> {
        out.emit(batch)
    }

    fn advance(&mut self, progress: Progress<'_>, _: &mut dyn Emitter) -> Result<()> {
        let delayed = progress.watermark().saturating_sub(self.micros);
        self.hold = if progress.is_finished() { END_OF_TIME } else { delayed };
        Ok(())
    }

    fn watermark_hold(&self) -> i64 {
        self.hold
    }

    /// Its watermark is all its state, and a checkpoint has that of each stateful step.
    fn save(&mut self, _: &mut Saver) -> Result<()> {
        Ok(())
    }
}
