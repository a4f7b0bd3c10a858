//! What subtasks tell each other beside their rows. Each posts on a *board*, and its host answers with everyone's last post.
//!
//! The readers of a divided stream post their partitions' times, so that each has the whole stream's watermark.
//!
//! A stream's subtasks also post their backlogs. One that has a backlog takes no rows at first, and the scheduler's
//! back-pressure slows its senders. But barriers queue behind those rows, and the backlog may last as long as an outage, or
//! wait for the very checkpoint that it blocks. So a lasting one pauses the earlier stages, as it does in a local job, and
//! the subtask then takes the rows that are on their way.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cofferdam_data::base::Result;

use crate::context::Division;
use crate::engine::cluster::dataflow::graph::{sender_address, stage_at};
use crate::engine::cluster::protocol::{Frame, Kind, Link};
use crate::splits::{Fronts, Readers};

/// The address of the board of backlogs. That of a stage's readers is the stage's number.
const BACKLOGS: u32 = u32::MAX;
/// A subtask posts this often, or less often in a stage of very many.
const LEAST_INTERVAL: Duration = Duration::from_millis(200);
const INTERVAL_PER_SUBTASK: Duration = Duration::from_millis(10);
/// A backlog is posted once it has lasted so long.
const LASTING: Duration = Duration::from_millis(500);

pub struct Boards {
    stage: usize,
    division: Division,
    /// By step.
    pub readers: BTreeMap<usize, Arc<Readers>>,
    shares_backlogs: bool,
    /// The last of its own steps that has a backlog, and since when it has had one.
    backlog: Option<(usize, Instant)>,
    /// The last step of a later stage that has a lasting backlog, or 0.
    pub later_backlog: usize,
    next_post: Instant,
}

impl Boards {
    pub fn new(stage: usize, division: Division, shares_backlogs: bool) -> Self {
        Self {
            stage,
            division,
            readers: BTreeMap::new(),
            shares_backlogs,
            backlog: None,
            later_backlog: 0,
            next_post: Instant::now(),
        }
    }

    /// Hears of the last of the subtask's steps that has a backlog, which is 0 if none has.
    pub fn note_backlog(&mut self, step: usize) {
        let since = self.backlog.map_or_else(Instant::now, |(_, since)| since);
        self.backlog = (step > 0).then_some((step, since));
    }

    /// Whether the subtask may be sent more rows: it has no backlog, or the earlier stages have had time to hear of that.
    pub fn takes_rows(&self) -> bool {
        self.backlog.is_none_or(|(_, since)| self.shares_backlogs && since.elapsed() >= LASTING + 2 * self.interval())
    }

    /// Posts if that is due. Returns how long it is until the next time.
    pub fn post(&mut self, link: &dyn Link) -> Result<Duration> {
        let now = Instant::now();
        if now >= self.next_post {
            self.next_post = now + self.interval();
            if !self.readers.is_empty() {
                let fronts: BTreeMap<_, _> = self.readers.iter().map(|(step, readers)| (step, readers.own())).collect();
                link.send_json(Kind::Post, self.stage as u32, &fronts)?;
            }
            if self.shares_backlogs {
                let lasting = self.backlog.filter(|(_, since)| since.elapsed() >= LASTING);
                link.send_json(Kind::Post, BACKLOGS, &lasting.map_or(0, |(step, _)| step))?;
            }
        }
        Ok(self.next_post - now)
    }

    pub fn read(&mut self, board: &Frame) -> Result<()> {
        if board.address == BACKLOGS {
            let posts: BTreeMap<u32, usize> = board.json()?;
            let later = posts.into_iter().filter(|(sender, _)| stage_at(*sender) > self.stage);
            self.later_backlog = later.map(|(_, step)| step).max().unwrap_or(0);
            return Ok(());
        }
        let posts: BTreeMap<u32, BTreeMap<usize, Option<Fronts>>> = board.json()?;
        for (step, readers) in &self.readers {
            let others = (0..self.division.count).filter(|&index| index != self.division.index);
            let fronts = others.map(|index| posts.get(&sender_address(self.stage, index))?.get(step)?.clone());
            if let Some(fronts) = fronts.collect::<Option<Vec<_>>>() {
                readers.hear(fronts.concat());
            }
        }
        Ok(())
    }

    fn interval(&self) -> Duration {
        (INTERVAL_PER_SUBTASK * self.division.count as u32).max(LEAST_INTERVAL)
    }
}
