//! Holds a main row until the side windows that it will see are complete.
//!
//! With bounded side inputs, that is needed only when they share a source with the main input. Any other source waits
//! its turn.

use std::sync::Arc;

use crate::base::Result;
use crate::operator::{Emitter, Inlet, Operator, Progress};
use crate::row::Batch;
use crate::state::{MemoryBudget, Reservation};
use crate::window::{END_OF_TIME, Firing, NO_TIME, Windowing};

pub struct Gate {
    sides: Vec<(Windowing, Firing)>,
    watermarks: Vec<i64>,
    is_stream: bool,
    held: Vec<Batch>,
    hold: i64,
    memory: Reservation,
}

impl Gate {
    pub fn new(sides: Vec<(Windowing, Firing)>, is_stream: bool, budget: &Arc<MemoryBudget>) -> Self {
        let (watermarks, memory) = (vec![NO_TIME; sides.len()], budget.reservation());
        Self { sides, watermarks, is_stream, held: Vec::new(), hold: END_OF_TIME, memory }
    }

    fn admit(&mut self, batch: Batch, out: &mut dyn Emitter) -> Result<()> {
        if self.watermarks.iter().all(|&side| side == END_OF_TIME) {
            return out.emit(batch);
        }
        let (ready, waiting) = batch.partition(|row| {
            let mut sides = self.sides.iter().zip(&self.watermarks);
            sides.all(|((windowing, firing), &side)| firing.expiry(windowing.side_window(batch.window(row))) <= side)
        })?;
        if let Some(earliest) = (0..waiting.rows).map(|row| waiting.times.at(row)).min() {
            // A bounded row may be given an earlier time later on, and must still not be late.
            self.hold = self.hold.min(if self.is_stream { earliest } else { NO_TIME });
            self.memory.grow(waiting.bytes())?;
            self.held.push(waiting);
        }
        out.emit(ready)
    }
}

impl Operator for Gate {
    fn push(&mut self, _: Inlet, batch: Batch, out: &mut dyn Emitter) -> Result<()> {
        self.admit(batch, out)
    }

    fn advance(&mut self, progress: Progress<'_>, out: &mut dyn Emitter) -> Result<()> {
        if self.watermarks == progress.watermarks[1..] {
            return Ok(());
        }
        (self.watermarks, self.hold) = (progress.watermarks[1..].to_vec(), END_OF_TIME);
        self.memory.release();
        std::mem::take(&mut self.held).into_iter().try_for_each(|batch| self.admit(batch, out))
    }

    fn watermark_hold(&self) -> i64 {
        self.hold
    }
}
