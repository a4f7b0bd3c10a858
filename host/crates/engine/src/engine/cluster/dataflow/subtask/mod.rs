//! One subtask of a dataflow. It runs rounds on what its sources read and its inbox holds, and answers its host between them.
//!
//! A thread of its own reads the host's frames, so the host never waits to write. The host sends only so many bytes of rows
//! ahead of those that the subtask says it has taken, and its [`boards`] say when it takes none.

mod barriers;
mod boards;
mod opening;

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use cofferdam_data::base::{Error, Result};
use cofferdam_data::row::Batch;

use self::barriers::Checkpointing;
use self::boards::Boards;
pub use self::opening::run;
use super::graph::Flow;
use super::handover;
use super::inbox::Inbox;
use super::marks::Marks;
use super::notes::Note;
use super::progress::{Condition, Progress};
use super::script::Script;
use crate::context::Division;
use crate::engine::bind_widest::Bound;
use crate::engine::cluster::messages::TaskResult;
use crate::engine::cluster::metrics::{Counts, Logs, SinkOutputs};
use crate::engine::cluster::outbox::Outbox;
use crate::engine::cluster::protocol::{Frame, Kind, Link};
use crate::engine::rounds;
use crate::engine::shared::{Remote, Shared};
use crate::engine::subtask::Subtask;
use crate::engine::worker_pool::WorkerPool;

/// The subtasks of a stage together tell the coordinator of their progress at most this often.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(50);
const LEAST_PROGRESS_INTERVAL: Duration = Duration::from_millis(200);

const DRAINS_BY_ITSELF: &str = "the job's calls must be in a checkpoint before they are made, and none is taken during \
                                this drain; so the job restarts, drains by itself, and finishes";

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
    division: Division,
    /// All machines see it.
    folder: &'a Path,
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
    boards: Boards,
    /// Set if the job can only be drained while its checkpoints go on.
    drain_note: Option<Note>,
    /// None for a bounded job.
    checkpointing: Option<Checkpointing<'a>>,
    /// What the job's earlier attempts had counted, by the checkpoint that this one started from.
    earlier_counts: Counts,
    phase: Phase,
    /// The bytes that have come since it last said that it had taken them.
    untaken: usize,
    next_progress: Instant,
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
                Kind::Board => self.boards.read(&frame)?,
                Kind::End => self.end_input()?,
                _ => return Err(frame.out_of_turn()),
            }
        }
        Ok(())
    }

    /// A job ends by itself only when all its subtasks have finished, so any other is being drained by its scheduler. That
    /// takes no checkpoint until the drain is over.
    fn end_input(&mut self) -> Result<()> {
        let Some(note) = self.drain_note.as_ref().filter(|_| !self.shared.is_finished()) else {
            self.bound.context.own_switch.drain();
            return Ok(());
        };
        note.leave()?;
        self.link.send(Kind::Restart, 0, DRAINS_BY_ITSELF.as_bytes())?;
        self.await_frame(&[]).map(drop)
    }

    /// `is_urgent` says that a barrier waits for the inbox to empty. Returns how soon the next round is due at the latest.
    fn round(&mut self, is_urgent: bool) -> Result<Duration> {
        let Self { shared, peers: Peers { outbox, script }, .. } = *self;
        let may_tick = |inbox: &Inbox| {
            let tick = script.tick();
            script.is_present && !inbox.has_round_of(tick) && (is_urgent || inbox.have_all_passed(tick))
        };
        script.allow_tick(may_tick(&self.inbox), !self.inbox.is_empty());
        // A barrier may be waiting for a source to come to a place where it can be saved.
        shared.remote_backlog.store(if is_urgent { 0 } else { self.boards.later_backlog }, Relaxed);
        shared.start_round()?;
        self.bound.context.wants_checkpoint.store(false, Relaxed);
        let has_delivered = self.inbox.deliver(shared, script.tick())?;
        self.worker_pool.run_round(shared.statistics.schedule.depth_count())?;
        if let Some(error) = shared.statistics.review() {
            self.fail_after_commit(error)?;
        }
        if shared.is_finished() {
            self.fail_if_doomed()?;
        }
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
        if self.checkpointing.is_some() {
            self.send_result(SinkOutputs::default(), None)?;
        } else {
            let sinks = SinkOutputs::prepare(self.bound, &self.sinks)?;
            self.send_result(sinks, handover::give(self.bound, &self.sinks, self.folder)?)?;
        }
        self.link.send(Kind::Finished, 0, &[])
    }

    /// Says what is due to be said, and returns how long it is until more is.
    fn speak(&mut self) -> Result<Duration> {
        self.boards.note_backlog(if self.phase == Phase::Running { self.shared.backlog.load(Relaxed) } else { 0 });
        if self.untaken > 0 && self.boards.takes_rows() {
            let bytes = self.untaken.min(i32::MAX as usize);
            self.untaken -= bytes;
            self.link.send(Kind::Taken, bytes as u32, &[])?;
        }
        let now = Instant::now();
        if now >= self.next_progress {
            self.send_progress()?;
            if let Some(note) = &self.drain_note
                && !self.bound.context.is_draining()
                && note.exists()?
            {
                self.bound.context.own_switch.drain();
            }
        }
        Ok(self.boards.post(self.link)?.min(self.next_progress.saturating_duration_since(now)))
    }

    fn counts(&self) -> Counts {
        let mut counts = Counts::of_worker(self.bound, &self.peers.outbox);
        counts.add(&self.earlier_counts);
        counts
    }

    fn progress(&self) -> Progress {
        Progress {
            stage: self.flow.stage,
            index: self.division.index,
            subtasks: self.division.count,
            counts: self.counts(),
            conditions: Condition::of_all(self.shared),
            checkpoint: self.checkpointing.as_ref().and_then(|checkpointing| checkpointing.committed),
            is_finished: self.phase == Phase::Finished,
            logs: Logs::default(),
            sinks: SinkOutputs::default(),
            handover: None,
        }
    }

    fn send_progress(&mut self) -> Result<()> {
        self.next_progress =
            Instant::now() + (PROGRESS_INTERVAL * self.division.count as u32).max(LEAST_PROGRESS_INTERVAL);
        let progress = Progress { logs: Logs::take(self.bound, usize::MAX), ..self.progress() };
        self.link.send_json(Kind::Gauges, 0, &progress.gauges(self.bound))?;
        self.link.send_json(Kind::Progress, 0, &progress)
    }

    /// A later result replaces an earlier one, so the logs go apart from it.
    fn send_result(&mut self, sinks: SinkOutputs, handover: Option<PathBuf>) -> Result<()> {
        self.send_progress()?;
        self.link.send_json(Kind::Result, 0, &TaskResult::Flowed(Progress { sinks, handover, ..self.progress() }))
    }

    /// Waits for a frame of one of these kinds. It fails once the host has gone.
    fn await_frame(&mut self, kinds: &[Kind]) -> Result<Kind> {
        loop {
            match self.frames.recv().map_err(|_| Error::cancelled())? {
                frame if kinds.contains(&frame.kind) => return Ok(frame.kind),
                other => self.set_aside.push_back(other),
            }
        }
    }
}
