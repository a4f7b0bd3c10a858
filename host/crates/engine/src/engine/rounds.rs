//! The job's main loop. In a round the sources read a bounded amount, then each stage runs on all subtasks at once.
//! Between rounds no row is in flight, and that is when a [commit](super::commits) begins.

use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use cofferdam_data::base::{Result, sync};
use cofferdam_data::log::LogLevel;

use super::Options;
use super::bind_widest::Bound;
use super::checkpoint::{Checkpointer, Moment};
use super::commits::Commits;
use super::ramp::Ramp;
use super::shared::Shared;
use super::subtask::Subtask;
use super::worker_pool::WorkerPool;
use crate::operator::{Run, Work};

/// For a job whose options and pipeline give none.
pub const COMMIT_INTERVAL: Duration = Duration::from_secs(5);
/// Rows that trickle in are gathered for this long, since a round costs as much for one as for many.
const SHORTEST_ROUND: Duration = Duration::from_millis(5);
/// The pause after an idle round, however soon something is due.
const SHORTEST_PAUSE: Duration = Duration::from_millis(1);
/// After such a sleep, the next round is likely to be idle too.
const LONG_SLEEP: Duration = Duration::from_millis(100);

pub const HAS_FINISHED: &str = "the job has already finished; to run it again, remove its checkpoint folder";
pub const DRAINING: &str = "draining, since there is no checkpoint folder to keep open windows and state in";

struct Rounds<'scope, 'a> {
    shared: &'a Shared<'a>,
    worker_pool: &'scope WorkerPool<'a>,
    commits: Commits<'scope, 'a>,
    interval: Duration,
    drains_on_stop: bool,
    is_preview: bool,
}

pub fn run(bound: &Bound, options: &Options, run: &Run, checkpointer: Option<Checkpointer<'_>>) -> Result<()> {
    let result = open_and_run(bound, options, run, checkpointer);
    let has_finished = result.as_ref().is_ok_and(|has_finished| *has_finished);
    for step in &bound.plan.steps {
        if let Work::Stream(stream) = &step.work {
            stream.close(has_finished || run.checkpoints.is_none());
        }
    }
    result.map(drop)
}

/// Returns whether the job has reached its end.
fn open_and_run(bound: &Bound, options: &Options, run: &Run, checkpointer: Option<Checkpointer<'_>>) -> Result<bool> {
    let Bound { plan, statistics, context, .. } = bound;
    let is_periodic = run.is_continuous || checkpointer.is_some();
    // With no checkpoint to keep them in, a stream's open windows and state would be lost.
    let drains_on_stop =
        checkpointer.is_none() && !options.is_preview && (run.is_continuous || statistics.has_stream());
    let mut shared = Shared::new(plan, statistics, context, options.threads, is_periodic);
    shared.ramp = options.is_preview.then(Ramp::default);
    let worker_pool = WorkerPool::new(&shared, options.threads)?;
    context.stops_gently.store(is_periodic || drains_on_stop, Relaxed);
    context.is_checkpointed.fetch_or(checkpointer.is_some(), Relaxed);
    context.alarm.set()?;
    context.cancellation.wake_with(&context.alarm);
    context.own_switch.wake_with(&context.alarm);
    open(&shared, &worker_pool, run, checkpointer.as_ref())?;
    if run.is_finished {
        return Ok(true);
    }
    let is_new = checkpointer.as_ref().is_some_and(|checkpointer| !checkpointer.is_resumed);
    let checkpointer = checkpointer.map(Mutex::new);
    std::thread::scope(|scope| {
        let commits = Commits::new(scope, bound, &shared, &worker_pool, checkpointer.as_ref());
        let mut rounds = Rounds {
            shared: &shared,
            worker_pool: &worker_pool,
            commits,
            interval: options.checkpoint_interval.unwrap_or(COMMIT_INTERVAL),
            drains_on_stop,
            is_preview: options.is_preview,
        };
        let result = sync::catch_panic(|| {
            // Where a stream starts may depend on when it was opened, so that is settled before a row is read.
            if is_new {
                rounds.commits.checkpoint(Moment { is_last: false, is_committed: true })?;
            }
            rounds.run()
        });
        // A row in quarantine, or a commit that waits out an outage, may still be running.
        context.own_switch.cancel();
        result.map(|()| shared.is_finished())
    })
}

fn open(
    shared: &Shared<'_>,
    worker_pool: &WorkerPool<'_>,
    run: &Run,
    checkpointer: Option<&Checkpointer<'_>>,
) -> Result<()> {
    let Shared { plan, statistics, job, .. } = shared;
    if let Some(resumed) = checkpointer.filter(|checkpointer| checkpointer.is_resumed) {
        for transform in &statistics.transforms {
            transform.monitor.is_resumed.store(true, Relaxed);
        }
        let text = if run.is_finished {
            HAS_FINISHED.into()
        } else {
            format!("resuming from checkpoint {}", resumed.number())
        };
        job.log("job", LogLevel::Info, &text);
    }
    for (index, (transform, sink)) in plan.sinks.iter().enumerate() {
        let mut saved = checkpointer.into_iter().flat_map(|checkpointer| checkpointer.records_of_sink(index));
        sink.open(run, &mut saved).map_err(|error| statistics.blame(*transform, error))?;
    }
    if run.is_finished {
        return Ok(());
    }
    if let Some(checkpointer) = checkpointer {
        checkpointer.restore(shared, worker_pool)?;
    }
    for (index, step) in plan.steps.iter().enumerate() {
        if let Work::Stream(stream) = &step.work {
            let mut saved = checkpointer.into_iter().flat_map(|checkpointer| checkpointer.records_of_step(index));
            stream.open(&mut saved).map_err(|error| statistics.blame(step.transform, error))?;
        }
    }
    Ok(())
}

impl Rounds<'_, '_> {
    fn run(&mut self) -> Result<()> {
        let shared = self.shared;
        let mut is_quiet = false;
        while !shared.is_finished() {
            let started = Instant::now();
            shared.start_round()?;
            let depths = shared.statistics.schedule.depth_count();
            if is_quiet {
                self.worker_pool.run_in_turn(depths)?;
            } else {
                self.worker_pool.run_round(depths)?;
            }
            shared.end_round();
            self.commits.poll()?;
            if let Some(error) = shared.statistics.review() {
                // A commit at the job's end would make it a finished one.
                if shared.is_periodic && !shared.is_finished() {
                    self.commit_and_end(false)?;
                }
                return Err(error);
            }
            if shared.is_finished() || self.should_stop() {
                break;
            }
            if shared.is_periodic {
                self.commits.begin_if_due(self.interval)?;
            }
            let ended = Instant::now();
            let until_commit =
                if shared.is_periodic { self.commits.time_to_next(self.interval) } else { Duration::MAX };
            pause(shared, started, until_commit);
            is_quiet = shared.was_idle() && (is_quiet || ended.elapsed() >= LONG_SLEEP);
        }
        if shared.is_finished() {
            shared.statistics.check_health()?;
        }
        self.worker_pool.run(Subtask::close)?;
        self.commit_and_end(shared.is_finished())
    }

    fn commit_and_end(&mut self, is_last: bool) -> Result<()> {
        // Even with no sink, a commit would move a reader's offsets and run the finalizers.
        if self.is_preview {
            return Ok(());
        }
        // The next run goes on from the checkpoint before.
        if !is_last && self.commits.is_put_off() {
            return Ok(());
        }
        self.commits.commit(is_last)?;
        // With no commit left to finish, the next run does not depend on what a sink's system remembers.
        self.commits.checkpoint(Moment { is_last, is_committed: true })
    }

    /// Answers a request to stop, with a drain if the job has nowhere to keep its state.
    fn should_stop(&self) -> bool {
        let Shared { job, statistics, is_periodic, .. } = self.shared;
        if !(*is_periodic || self.drains_on_stop) || !job.cancellation.is_stopping() {
            return false;
        }
        let was_stopping = statistics.is_stopped.swap(true, Relaxed);
        if self.drains_on_stop && !was_stopping {
            job.log("job", LogLevel::Info, DRAINING);
            job.own_switch.drain();
        }
        !self.drains_on_stop
    }
}

/// Waits, for at most about `longest`, after a round that began at `started` and has left little to do.
pub fn pause(shared: &Shared<'_>, started: Instant, longest: Duration) {
    if shared.was_idle() {
        std::thread::sleep(SHORTEST_PAUSE);
        shared.sleep(longest);
    } else if shared.has_caught_up() {
        std::thread::sleep(SHORTEST_ROUND.saturating_sub(started.elapsed()));
    }
}
