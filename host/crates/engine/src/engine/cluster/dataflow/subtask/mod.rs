//! One subtask of a dataflow. It runs rounds on what its sources read and its inbox holds, and answers its host between them.
//!
//! A thread of its own reads the host's frames, so the host never waits to write. The host sends only so many bytes of rows
//! ahead of those that the subtask says it has taken, and a subtask with a backlog takes none.

mod barriers;
mod opening;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use cofferdam_data::base::{Error, Result};
use cofferdam_data::row::Batch;

use self::barriers::Checkpointing;
pub use self::opening::run;
use super::graph::Flow;
use super::inbox::Inbox;
use super::marks::Marks;
use super::progress::{Condition, Progress};
use super::script::Script;
use crate::engine::bind_widest::Bound;
use crate::engine::cluster::messages::TaskResult;
use crate::engine::cluster::metrics::{Counts, Logs, SinkOutputs};
use crate::engine::cluster::outbox::Outbox;
use crate::engine::cluster::protocol::{Frame, Kind, Link};
use crate::engine::rounds;
use crate::engine::shared::{Remote, Shared};
use crate::engine::subtask::Subtask;
use crate::engine::worker_pool::WorkerPool;
use crate::splits::{Fronts, Readers};

/// The subtasks of a stage together tell the coordinator of their progress at most this often.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(50);
const LEAST_PROGRESS_INTERVAL: Duration = Duration::from_millis(200);
/// How often the readers of a divided stream tell each other how far they have come.
const POST_INTERVAL: Duration = Duration::from_millis(200);

/// What the engine's rounds see of the rest of the job.
struct Peers<'a> {
    outbox: Outbox,
    script: Script<'a>,
}

impl Remote for Peers<'_> {
    fn runs(&self, step: usize) -> bool {
        self.outbox.runs(step)
    }

    fn send(&self, channel: usize, batch: &Batch) -> Result<()> {
        self.outbox.send(channel, batch)
    }

    fn start_streams(&self, has_bounded_input_come: bool, is_draining: bool) -> Result<bool> {
        self.script.start_round(has_bounded_input_come, is_draining)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Running,
    Finished,
    /// At a savepoint, with its windows still open.
    Stopped,
}

struct Running<'a> {
    bound: &'a Bound,
    flow: &'a Flow,
    shared: &'a Shared<'a>,
    worker_pool: &'a WorkerPool<'a>,
    peers: &'a Peers<'a>,
    link: &'a dyn Link,
    frames: Receiver<Frame>,
    /// Those that came while it waited for another.
    set_aside: VecDeque<Frame>,
    inbox: Inbox,
    marks: Marks,
    /// The positions of the sinks that it writes to.
    sinks: Vec<usize>,
    /// By step.
    readers: BTreeMap<usize, Arc<Readers>>,
    /// None for a bounded job.
    checkpointing: Option<Checkpointing<'a>>,
    /// What the job's earlier attempts had counted, by the checkpoint that this one started from.
    earlier_counts: Counts,
    phase: Phase,
    /// The bytes that have come since it last said that it had taken them.
    untaken: usize,
    next_progress: Instant,
    next_post: Instant,
}

impl Running<'_> {
    /// Ends only with an error, which it is too when the host has gone.
    fn run(&mut self) -> Result<()> {
        loop {
            let started = Instant::now();
            self.bound.context.check_running()?;
            self.listen()?;
            self.poll_commit()?;
            let longest = if self.phase == Phase::Running { self.round(false)? } else { Duration::MAX };
            let longest = longest.min(self.speak()?);
            if self.phase == Phase::Running {
                rounds::pause(self.shared, started, longest);
            } else {
                self.bound.context.alarm.wait(&[], longest);
            }
        }
    }

    fn listen(&mut self) -> Result<()> {
        while let Some(frame) = self.set_aside.pop_front().or_else(|| self.frames.try_recv().ok()) {
            match frame.kind {
                Kind::Block(_) | Kind::Mark => {
                    self.untaken += frame.body.len();
                    if self.phase == Phase::Running {
                        self.inbox.accept(&frame, self.shared)?;
                    }
                }
                Kind::Barrier => self.take_barrier(frame.address)?,
                Kind::Complete => self.complete(frame.address)?,
                Kind::Board => self.read_board(&frame)?,
                // A job ends by itself only when all its subtasks have finished, so any other is being drained.
                Kind::End => {
                    self.bound.context.own_switch.drain();
                    self.expect_no_barrier();
                }
                _ => return Err(frame.out_of_turn()),
            }
        }
        Ok(())
    }

    /// `is_urgent` says that a barrier waits for the inbox to empty. Returns how soon the next round is due at the latest.
    fn round(&mut self, is_urgent: bool) -> Result<Duration> {
        let Self { shared, peers: Peers { outbox, script }, .. } = *self;
        let may_tick = |inbox: &Inbox| {
            let tick = script.tick();
            script.is_present && !inbox.has_round_of(tick) && (is_urgent || inbox.have_all_passed(tick))
        };
        self.bound.context.wants_checkpoint.store(false, Relaxed);
        script.allow_tick(may_tick(&self.inbox), !self.inbox.is_empty());
        shared.start_round()?;
        let has_delivered = self.inbox.deliver(shared, script.tick())?;
        self.worker_pool.run_round(shared.statistics.schedule.depth_count())?;
        if let Some(error) = shared.statistics.review() {
            self.fail_after_commit(error)?;
        }
        if shared.is_finished() {
            self.fail_if_doomed()?;
        }
        self.release_waiting_rows()?;
        let until_mark = self.marks.end_round(shared, outbox, self.link, script.tick(), is_urgent)?;
        if shared.is_finished() {
            self.finish()?;
        }
        let has_work = has_delivered && !self.inbox.is_empty() || may_tick(&self.inbox) && !shared.has_backlog();
        Ok(if has_work { Duration::ZERO } else { until_mark })
    }

    fn finish(&mut self) -> Result<()> {
        self.phase = Phase::Finished;
        self.worker_pool.run(Subtask::close)?;
        self.worker_pool.run(Subtask::flush)?;
        let sinks = match self.checkpointing {
            Some(_) => SinkOutputs::default(),
            None => SinkOutputs::prepare(self.bound, &self.sinks)?,
        };
        self.send_result(sinks)?;
        self.link.send(Kind::Finished, 0, &[])
    }

    /// Says what is due to be said, and returns how long it is until more is.
    fn speak(&mut self) -> Result<Duration> {
        let has_backlog = self.phase == Phase::Running && self.shared.backlog.load(Relaxed) > 0;
        // The barrier that a step waits for may be behind rows that are yet to come.
        if self.untaken > 0 && (!has_backlog || self.bound.context.wants_checkpoint.load(Relaxed)) {
            let bytes = self.untaken.min(i32::MAX as usize);
            self.untaken -= bytes;
            self.link.send(Kind::Taken, bytes as u32, &[])?;
        }
        let now = Instant::now();
        if now >= self.next_progress {
            self.send_progress()?;
        }
        if self.readers.is_empty() {
            return Ok(self.next_progress.saturating_duration_since(now));
        }
        if now >= self.next_post {
            self.next_post = now + POST_INTERVAL;
            let post: BTreeMap<_, _> = self.readers.iter().map(|(step, readers)| (step, readers.own())).collect();
            self.link.send_json(Kind::Post, 0, &post)?;
        }
        Ok(self.next_progress.min(self.next_post).saturating_duration_since(now))
    }

    /// The board has the last post of each of the stage's subtasks.
    fn read_board(&self, frame: &Frame) -> Result<()> {
        let posts: Vec<Option<BTreeMap<usize, Option<Fronts>>>> = frame.json()?;
        for (step, readers) in &self.readers {
            let others = posts.iter().enumerate().filter(|(index, _)| *index != self.flow.division.index);
            let fronts = others.map(|(_, post)| post.as_ref()?.get(step)?.clone());
            if let Some(fronts) = fronts.collect::<Option<Vec<_>>>() {
                readers.hear(fronts.concat());
            }
        }
        Ok(())
    }

    fn counts(&self) -> Counts {
        let mut counts = Counts::of_worker(self.bound, &self.peers.outbox);
        counts.add(&self.earlier_counts);
        counts
    }

    fn progress(&self) -> Progress {
        Progress {
            stage: self.flow.stage,
            index: self.flow.division.index,
            subtasks: self.flow.division.count,
            counts: self.counts(),
            conditions: Condition::of_all(self.shared),
            checkpoint: self.checkpointing.as_ref().and_then(|checkpointing| checkpointing.committed),
            is_finished: self.phase == Phase::Finished,
            logs: Logs::default(),
            sinks: SinkOutputs::default(),
        }
    }

    fn send_progress(&mut self) -> Result<()> {
        self.next_progress =
            Instant::now() + (PROGRESS_INTERVAL * self.flow.division.count as u32).max(LEAST_PROGRESS_INTERVAL);
        let progress = Progress { logs: Logs::take(self.bound, usize::MAX), ..self.progress() };
        self.link.send_json(Kind::Gauges, 0, &progress.gauges(self.bound))?;
        self.link.send_json(Kind::Progress, 0, &progress)
    }

    /// A later result replaces an earlier one, so the logs go apart from it.
    fn send_result(&mut self, sinks: SinkOutputs) -> Result<()> {
        self.send_progress()?;
        self.link.send_json(Kind::Result, 0, &TaskResult::Flowed(Progress { sinks, ..self.progress() }))
    }

    /// Waits for the host's answer to a barrier.
    fn await_frame(&mut self, kinds: &[Kind]) -> Result<Kind> {
        loop {
            match self.frames.recv().map_err(|_| Error::cancelled())? {
                frame if kinds.contains(&frame.kind) => return Ok(frame.kind),
                other => self.set_aside.push_back(other),
            }
        }
    }
}
