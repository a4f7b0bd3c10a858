//! A subtask's half of a two-phase commit. At a barrier its sinks prepare and its state is saved, and they commit when the
//! checkpoint is complete.
//!
//! That notice may never come: the checkpoint may be aborted, or be a savepoint, or the message may be lost. The sinks then
//! prepare again at the next barrier, and one commit publishes both. After a restart, opening a sink finishes its commit.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::time::Instant;

use cofferdam_data::base::{Error, Result, sync};

use super::{Phase, Running};
use crate::engine::cluster::dataflow::progress::Checkpoint;
use crate::engine::cluster::dataflow::snapshot::{Head, VERSION};
use crate::engine::cluster::dataflow::state::{self, State};
use crate::engine::cluster::metrics::SinkOutputs;
use crate::engine::cluster::protocol::Kind;
use crate::engine::rounds;
use crate::engine::subtask::Subtask;
use crate::operator::{Stream, Work};

pub struct Checkpointing<'a> {
    state: State<'a>,
    job_id: String,
    /// By the position of each sink's part.
    writers: BTreeMap<usize, String>,
    /// How many it and its earlier attempts have taken.
    barriers: u64,
    /// The last barrier, until its commit begins.
    prepared: Option<Checkpoint>,
    /// Whether the subtask had finished or stopped by that barrier. Later ones then save nothing new until it is committed, and
    /// any of them will do for that. Flink may send one more barrier, and yet end the task when the earlier one is complete.
    is_prepared_last: bool,
    committing: Option<(Checkpoint, Receiver<Result<()>>)>,
    pub committed: Option<Checkpoint>,
    /// A limit of the user's that has been passed, and whether a barrier has come since. The job fails once that is
    /// committed, or each restart would meet the same rows.
    doom: Option<(Error, bool)>,
}

impl<'a> Checkpointing<'a> {
    pub fn new(state: State<'a>, job_id: String, writers: BTreeMap<usize, String>, barriers: u64) -> Self {
        Self {
            state,
            job_id,
            writers,
            barriers,
            prepared: None,
            is_prepared_last: false,
            committing: None,
            committed: None,
            doom: None,
        }
    }
}

impl<'a> Running<'a> {
    /// All that was sent before the barrier has come, and the host sends no rows until it has had both answers.
    pub(super) fn take_barrier(&mut self, number: u32) -> Result<()> {
        let began = Instant::now();
        while self.phase == Phase::Running && !(self.inbox.is_empty() && self.can_be_saved()) {
            let started = Instant::now();
            let longest = self.round(true)?.min(self.speak()?);
            if !self.inbox.is_empty() || !self.can_be_saved() {
                rounds::pause(self.shared, started, longest);
            }
        }
        let script = &self.peers.script;
        self.marks.end_round(self.shared, &self.peers.outbox, self.link, script.tick(), true)?;
        self.link.send(Kind::Flushed, number, &[])?;
        // A sink that keeps rows for a later commit must know, before it prepares, that there will be none.
        if self.await_frame(&[Kind::Resume, Kind::Stop])? == Kind::Stop && self.phase == Phase::Running {
            self.phase = Phase::Stopped;
            self.bound.context.own_switch.stop();
            self.worker_pool.run(Subtask::close)?;
        }
        // A bounded job gets a barrier only when it is drained, and starts again after any failure.
        if self.checkpointing.as_ref().is_some_and(|own| own.prepared.is_none() || !own.is_prepared_last) {
            self.await_commit()?;
            self.save(number, began)?;
        }
        self.link.send(Kind::Saved, number, &[])
    }

    fn can_be_saved(&self) -> bool {
        self.checkpointing.is_none() || self.shared.can_be_saved()
    }

    fn save(&mut self, number: u32, began: Instant) -> Result<()> {
        let Self { bound, shared, worker_pool, link, .. } = *self;
        worker_pool.run(Subtask::flush)?;
        for &sink in &self.sinks {
            bound.with_sink(sink, |sink| sink.prepare(self.phase == Phase::Finished))?;
        }
        self.streams().for_each(Stream::prepare);
        let counts = self.counts();
        let Some(checkpointing) = &mut self.checkpointing else { return Ok(()) };
        let bytes_written = checkpointing.state.save(&self.sinks, shared, worker_pool, link)?;
        checkpointing.barriers += 1;
        let unproven =
            bound.statistics.transforms.iter().filter(|transform| !transform.monitor.health().has_passed_a_row);
        let head = Head {
            version: VERSION,
            division: self.division,
            parts: checkpointing.state.parts.clone(),
            writers: checkpointing.writers.clone(),
            job_id: checkpointing.job_id.clone(),
            counts,
            barriers: checkpointing.barriers,
            tick: self.peers.script.tick(),
            is_draining: bound.context.is_draining(),
            unproven: unproven.map(|transform| transform.name.clone()).collect(),
        };
        state::send_head(link, &head)?;
        let bytes = checkpointing.state.bytes();
        checkpointing.prepared = Some(Checkpoint { number, pause: began.elapsed(), bytes_written, bytes });
        checkpointing.is_prepared_last = self.phase != Phase::Running;
        if let Some((_, is_saved)) = &mut checkpointing.doom {
            *is_saved = true;
        }
        Ok(())
    }

    /// Begins the commit. If a later barrier has been taken meanwhile, the sinks hold its rows too, and must wait for it.
    pub(super) fn complete(&mut self, number: u32) -> Result<()> {
        let is_latest = |checkpoint: &mut Checkpoint| checkpoint.number <= number;
        let latest = self.checkpointing.as_mut().and_then(|own| Some((own.prepared.take_if(is_latest)?, own)));
        let Some((checkpoint, checkpointing)) = latest else { return self.link.send(Kind::Committed, number, &[]) };
        let sinks: Vec<_> = self.sinks.iter().map(|&sink| self.bound.plan.sinks[sink].clone()).collect();
        let must_wait = !sinks.iter().all(|(_, sink)| sink.commits_in_background());
        let statistics = Arc::clone(&self.bound.statistics);
        let alarm = self.bound.context.alarm.clone();
        let (sender, receiver) = mpsc::channel();
        let commit = move || {
            let result = sync::catch_panic(|| {
                for (transform, sink) in sinks {
                    sink.commit().map_err(|error| statistics.blame(transform, error))?;
                }
                Ok(())
            });
            // Nobody listens once the subtask has failed.
            let _ = sender.send(result);
            alarm.ring();
        };
        let thread = std::thread::Builder::new().name("cofferdam-commit".into()).spawn(commit);
        thread.map_err(|error| Error::failed(format!("cannot start a thread: {error}")))?;
        checkpointing.committing = Some((Checkpoint { number, ..checkpoint }, receiver));
        if must_wait { self.await_commit() } else { Ok(()) }
    }

    /// Finishes the commit that is running, if it has ended.
    pub(super) fn poll_commit(&mut self) -> Result<()> {
        match self.commit_in_progress().map(Receiver::try_recv) {
            None | Some(Err(TryRecvError::Empty)) => Ok(()),
            Some(result) => self.finish_commit(result.map_err(Error::internal)?),
        }
    }

    pub(super) fn await_commit(&mut self) -> Result<()> {
        match self.commit_in_progress().map(Receiver::recv) {
            None => Ok(()),
            Some(result) => self.finish_commit(result.map_err(Error::internal)?),
        }
    }

    fn commit_in_progress(&self) -> Option<&Receiver<Result<()>>> {
        self.checkpointing.as_ref()?.committing.as_ref().map(|(_, receiver)| receiver)
    }

    fn finish_commit(&mut self, result: Result<()>) -> Result<()> {
        let Some(checkpointing) = &mut self.checkpointing else { return result };
        let Some((checkpoint, _)) = checkpointing.committing.take() else { return result };
        result?;
        checkpointing.committed = Some(checkpoint);
        let doom = checkpointing.doom.take_if(|(_, is_saved)| *is_saved);
        self.streams().for_each(Stream::commit);
        self.worker_pool.run(|subtask| {
            subtask.finalize();
            Ok(())
        })?;
        if let Some((error, _)) = doom {
            return Err(error);
        }
        if self.phase != Phase::Running {
            self.send_result(SinkOutputs::default(), None)?;
        } else {
            self.send_progress()?;
        }
        self.link.send(Kind::Committed, checkpoint.number, &[])
    }

    pub(super) fn fail_after_commit(&mut self, error: Error) -> Result<()> {
        let Some(checkpointing) = &mut self.checkpointing else { return Err(error) };
        checkpointing.doom.get_or_insert((error, false));
        Ok(())
    }

    /// For a subtask that has reached its end, where a commit would make the job a finished one.
    pub(super) fn fail_if_doomed(&mut self) -> Result<()> {
        let doom = self.checkpointing.as_mut().and_then(|checkpointing| checkpointing.doom.take());
        doom.map_or(Ok(()), |(error, _)| Err(error))
    }

    fn streams(&self) -> impl Iterator<Item = &'a (dyn Stream + 'static)> + use<'a> {
        let Self { bound, peers, .. } = *self;
        peers.outbox.placement.steps().filter_map(|step| match &bound.plan.steps[step].work {
            Work::Stream(stream) => Some(stream.as_ref()),
            _ => None,
        })
    }
}
