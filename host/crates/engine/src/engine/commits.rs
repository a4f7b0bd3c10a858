//! A commit makes a job's output visible, once and only once.
//!
//! The job pauses while its sinks prepare and the checkpoint's barrier is taken. The rest happens on another thread, as the
//! rounds go on: the checkpoint is written, and then the sinks commit. When that has ended, the sources and the finalizers
//! hear of it. One commit runs at a time.

use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::thread::Scope;
use std::time::{Duration, Instant};

use cofferdam_data::base::{Error, Result, sync};

use super::bind_widest::Bound;
use super::checkpoint::{Checkpointer, Moment};
use super::shared::Shared;
use super::subtask::Subtask;
use super::worker_pool::WorkerPool;
use crate::operator::{Stream, Work};

/// Starts a thread that ends before the job does.
type Spawn<'scope> = Box<dyn Fn(Box<dyn FnOnce() + Send + 'scope>) -> std::io::Result<()> + 'scope>;

pub struct Commits<'scope, 'a> {
    spawn: Spawn<'scope>,
    bound: &'scope Bound,
    shared: &'a Shared<'a>,
    worker_pool: &'scope WorkerPool<'a>,
    checkpointer: Option<&'scope Mutex<Checkpointer<'a>>>,
    running: Option<Receiver<Result<()>>>,
    /// When the last one ended.
    ended: Instant,
    /// Whether the one that is running makes safe all that the streams have given.
    covers_streams: bool,
}

impl<'scope, 'a> Commits<'scope, 'a> {
    pub fn new(
        scope: &'scope Scope<'scope, '_>,
        bound: &'scope Bound,
        shared: &'a Shared<'a>,
        worker_pool: &'scope WorkerPool<'a>,
        checkpointer: Option<&'scope Mutex<Checkpointer<'a>>>,
    ) -> Self {
        let spawn = Box::new(move |work| {
            std::thread::Builder::new().name("cofferdam-commit".into()).spawn_scoped(scope, work).map(drop)
        });
        Self {
            spawn,
            bound,
            shared,
            worker_pool,
            checkpointer,
            running: None,
            ended: Instant::now(),
            covers_streams: false,
        }
    }

    /// The one that is running rings the job's alarm when it ends.
    pub fn time_to_next(&self, interval: Duration) -> Duration {
        if self.running.is_some() {
            Duration::MAX
        } else if self.shared.job.wants_checkpoint.load(Relaxed) {
            Duration::ZERO
        } else {
            interval.saturating_sub(self.ended.elapsed())
        }
    }

    /// Whether a commit would need a checkpoint of a source that cannot be saved just now.
    pub fn is_put_off(&self) -> bool {
        self.checkpointer.is_some() && !self.shared.can_be_saved()
    }

    pub fn begin_if_due(&mut self, interval: Duration) -> Result<()> {
        if self.is_put_off() {
            return Ok(());
        }
        let sinks = &self.bound.plan.sinks;
        if sinks.iter().any(|(_, sink)| sink.is_full()) {
            self.wait()?;
        } else if !self.time_to_next(interval).is_zero() {
            return Ok(());
        }
        self.begin(false, false)
    }

    /// Commits all the output so far, and waits for that.
    pub fn commit(&mut self, is_last: bool) -> Result<()> {
        self.wait()?;
        self.begin(is_last, true)
    }

    /// Takes a checkpoint with no commit, if the job takes any, and waits for that. No commit may be running.
    pub fn checkpoint(&mut self, moment: Moment) -> Result<()> {
        let Some(mut checkpointer) = self.checkpointer.map(sync::lock) else { return Ok(()) };
        let barrier = checkpointer.barrier(self.shared, self.worker_pool, moment, Instant::now())?;
        checkpointer.write(barrier, true)
    }

    /// Finishes the commit that is running, if it has ended.
    pub fn poll(&mut self) -> Result<()> {
        match self.running.as_ref().map(Receiver::try_recv) {
            None | Some(Err(TryRecvError::Empty)) => Ok(()),
            Some(result) => self.finish(result.map_err(Error::internal)?),
        }
    }

    fn wait(&mut self) -> Result<()> {
        match self.running.as_ref().map(Receiver::recv) {
            None => Ok(()),
            Some(result) => self.finish(result.map_err(Error::internal)?),
        }
    }

    fn begin(&mut self, is_last: bool, must_wait: bool) -> Result<()> {
        let began = Instant::now();
        let Self { bound, shared, checkpointer, .. } = *self;
        shared.job.wants_checkpoint.store(false, Relaxed);
        self.worker_pool.run(Subtask::flush)?;
        bound.each_sink(|sink| sink.prepare(is_last))?;
        shared.job.check_running()?;
        // Only a checkpoint keeps the rows that are in quarantine, or in open windows and state.
        let has_held_rows =
            bound.statistics.transforms.iter().any(|transform| transform.monitor.quarantined.load(Relaxed) > 0);
        let has_kept_rows = !is_last && bound.plan.keeps_rows_of_streams();
        self.covers_streams = checkpointer.is_some() || !(has_held_rows || has_kept_rows);
        self.streams().for_each(Stream::prepare);
        let moment = Moment { is_last, is_committed: false };
        let barrier = checkpointer
            .map(|checkpointer| sync::lock(checkpointer).barrier(shared, self.worker_pool, moment, began))
            .transpose()?;

        // A script's output must not depend on how long a commit takes.
        let must_wait = must_wait
            || shared.job.clock.is_scripted()
            || !bound.plan.sinks.iter().all(|(_, sink)| sink.commits_in_background());
        let complete = move || {
            if let Some((checkpointer, barrier)) = checkpointer.zip(barrier) {
                sync::lock(checkpointer).write(barrier, must_wait)?;
            }
            bound.each_sink(|sink| sink.commit())
        };
        if must_wait {
            return self.finish(complete());
        }
        let (sender, receiver) = mpsc::channel();
        let in_background = move || {
            // Nobody listens once the job has failed.
            let _ = sender.send(sync::catch_panic(complete));
            bound.context.alarm.ring();
        };
        (self.spawn)(Box::new(in_background))
            .map_err(|error| Error::failed(format!("cannot start a thread: {error}")))?;
        self.running = Some(receiver);
        Ok(())
    }

    fn finish(&mut self, result: Result<()>) -> Result<()> {
        self.running = None;
        result?;
        self.streams().for_each(Stream::commit);
        self.ended = Instant::now();
        self.worker_pool.run(|subtask| {
            subtask.finalize();
            Ok(())
        })
    }

    /// Those that hear of the commit.
    fn streams(&self) -> impl Iterator<Item = &(dyn Stream + 'static)> {
        self.bound.plan.steps.iter().filter(|_| self.covers_streams).filter_map(|step| match &step.work {
            Work::Stream(stream) => Some(stream.as_ref()),
            _ => None,
        })
    }
}
