//! A *mark* follows the blocks that a subtask has sent in a round, and says how far the subtask has come.
//!
//! A scheduler's own watermarks would not do, since each of a stage's steps has one, and they count microseconds.

use std::time::{Duration, Instant};

use cofferdam_data::base::Result;
use serde::{Deserialize, Serialize};

use crate::engine::cluster::outbox::Outbox;
use crate::engine::cluster::protocol::{Kind, Link};
use crate::engine::shared::Shared;

/// Every subtask sends marks to every one of the next stage, so one that got no rows hears of a change only this often.
const INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    /// For each step of the stage that sends on a channel.
    pub watermarks: Vec<(usize, i64)>,
    /// For each table of the sender's, its input watermark. The rows may rely on a table that has come so far.
    pub tables: Vec<(usize, i64)>,
    /// How many events of the job's [script](super::script) have been played.
    pub tick: u64,
    pub is_last: bool,
}

pub struct Marks {
    steps: Vec<usize>,
    tables: Vec<usize>,
    listeners: Vec<u32>,
    /// The last one that all listeners got, and when.
    announced: Option<(Mark, Instant)>,
}

impl Marks {
    pub fn new(shared: &Shared<'_>, stage: usize, listeners: Vec<u32>) -> Self {
        let schedule = &shared.statistics.schedule;
        let sends = |step: &usize| schedule.channels.iter().any(|channel| channel.from == *step);
        let is_table = |step: &usize| shared.runs(*step) && shared.plan.steps[*step].fills_table();
        Self {
            steps: schedule.graph.stages[stage].steps.iter().copied().filter(sends).collect(),
            tables: (0..shared.plan.steps.len()).filter(is_table).collect(),
            listeners,
            announced: None,
        }
    }

    /// Sends the round's rows and marks. Returns how soon it must be called again.
    pub fn end_round(
        &mut self,
        shared: &Shared<'_>,
        outbox: &Outbox,
        link: &dyn Link,
        tick: u64,
        is_urgent: bool,
    ) -> Result<Duration> {
        outbox.flush()?;
        let mark = Mark {
            watermarks: self.steps.iter().map(|&step| (step, shared.watermark(step))).collect(),
            tables: self.tables.iter().map(|&table| (table, shared.input_watermark(table))).collect(),
            tick,
            is_last: shared.is_finished(),
        };
        let until_due = match &self.announced {
            Some((announced, _)) if *announced == mark => Duration::MAX,
            Some((announced, time)) if !is_urgent && !mark.is_last && announced.tick == tick => {
                INTERVAL.saturating_sub(time.elapsed())
            }
            _ => Duration::ZERO,
        };
        let have_rows = outbox.take_receivers();
        for address in self.listeners.iter().filter(|address| until_due.is_zero() || have_rows.contains(address)) {
            link.send_json(Kind::Mark, *address, &mark)?;
        }
        if !until_due.is_zero() {
            return Ok(until_due);
        }
        self.announced = Some((mark, Instant::now()));
        Ok(Duration::MAX)
    }
}
