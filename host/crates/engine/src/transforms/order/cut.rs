//! Keeps the ordered rows that are at some positions in their pane. A step before it may give a pane over several rounds.

use std::ops::Range;

use cofferdam_data::base::Result;
use cofferdam_data::row::Batch;
use cofferdam_data::row::key::KeyGroup;
use cofferdam_data::window::{Firing, Window};
use hashbrown::HashMap;

use super::ranking::Output;
use crate::operator::{Emitter, Inlet, Operator, Progress};
use crate::state::{Record, Saver, Share};

const COUNTED: &str = "counted";

pub struct Cut {
    wanted: Range<usize>,
    output: Output,
    firing: Firing,
    /// For each open window, its latest pane, and how many rows that has had.
    counts: HashMap<Window, (i64, usize)>,
}

impl Cut {
    pub fn new(wanted: Range<usize>, output: Output, firing: Firing) -> Self {
        Self { wanted, output, firing, counts: HashMap::new() }
    }
}

impl Operator for Cut {
    fn push(&mut self, _: Inlet, batch: Batch, out: &mut dyn Emitter) -> Result<()> {
        let mut kept = Vec::new();
        let mut ranks = Vec::new();
        for row in 0..batch.rows {
            let (pane, count) = self.counts.entry(batch.window(row)).or_default();
            if std::mem::replace(pane, batch.panes.at(row)) != batch.panes.at(row) {
                *count = 0;
            }
            if self.wanted.contains(count) {
                kept.push(row as u32);
                ranks.push(*count as i64 + 1);
            }
            *count += 1;
        }
        out.emit(self.output.of(batch.take(&kept)?, ranks)?)
    }

    fn advance(&mut self, progress: Progress<'_>, _: &mut dyn Emitter) -> Result<()> {
        self.counts.retain(|window, _| self.firing.expiry(*window) > progress.watermark());
        Ok(())
    }

    fn save(&mut self, saver: &mut Saver) -> Result<()> {
        saver.start_afresh();
        for (window, (pane, count)) in &self.counts {
            saver.note(COUNTED, (window.start, window.end, pane, count))?;
        }
        Ok(())
    }

    /// Ordered rows come on the thread that gathers.
    fn restore(&mut self, record: &Record, share: Share) -> Result<()> {
        let (start, end, pane, count) = record.note()?;
        if share.owns(KeyGroup::default()) {
            self.counts.insert(Window { start, end }, (pane, count));
        }
        Ok(())
    }
}
