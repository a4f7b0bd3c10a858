//! The thread that makes one step's calls. It goes on while the job's own threads are busy or asleep, and all that happens
//! reaches it as an [`Event`], so its state needs no lock.
//!
//! A call is blamed only once a later one has been answered, and none comes after the input's *last calls*. Where calls have
//! no effects, one that has worked is made again as a witness. Any other could be applied twice, so there only time decides:
//! if the service has worked, and goes on failing just the last few rows, those are blamed.

mod pace;
mod queue;

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use cofferdam_data::base::units::format_duration;
use cofferdam_data::base::{Error, Result, sync};
use cofferdam_data::failure::Failure;
use cofferdam_data::log::LogLevel;
use cofferdam_data::row::{Value, key};

use self::pace::Pace;
use self::queue::{Pending, Queue, Row};
use super::cache::Cache;
use super::idempotency::Keys;
use super::judge::{Judge, Verdict};
use super::mailbox::Reply;
use super::{Call, Fault, Options, Outcome, Service};
use crate::context::JobContext;
use crate::monitor::Monitor;
use crate::outage::{self, Outage};

/// Trouble that passes sooner than this is not worth a line in the log.
const QUIET_TROUBLE: Duration = Duration::from_secs(2);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(24 * 3600);
/// More rows than these, or than fill so many batches, do not all fail by their own fault.
const MOST_LAST_ROWS: usize = 100;
const MOST_LAST_BATCHES: usize = 8;

/// What the scheduler shares with the step's copies.
pub struct Context {
    pub service: Box<dyn Service>,
    pub options: Options,
    pub system: String,
    pub outage: Outage,
    pub job: Arc<JobContext>,
    pub monitor: Arc<Monitor>,
    /// The bytes of the replies that the step has yet to emit. While they are many, no call starts.
    pub unread_bytes: Arc<AtomicUsize>,
    /// Each of the step's copies holds a clone until it has submitted all of its input.
    pub feeders: Arc<()>,
    /// Why the scheduler has stopped.
    pub error: Mutex<Option<Error>>,
}

/// The requests of one chunk.
pub struct Submission {
    pub seed: u64,
    pub requests: Vec<Row>,
}

enum Event {
    Submitted(Submission),
    Ended(u64, Outcome),
    Wake,
    Stop,
}

/// Takes the outcome of one attempt.
pub struct Done {
    attempt: u64,
    events: Option<Sender<Event>>,
}

impl Done {
    pub fn send(mut self, outcome: Outcome) {
        self.end(outcome);
    }

    fn end(&mut self, outcome: Outcome) {
        if let Some(events) = self.events.take() {
            // Nobody listens once the job has ended.
            let _ = events.send(Event::Ended(self.attempt, outcome));
        }
    }
}

impl Drop for Done {
    /// An attempt that panics must not leave the job waiting for it.
    fn drop(&mut self) {
        if self.events.is_some() {
            self.end(Outcome::Fatal(Error::internal("a call has ended with no outcome")));
        }
    }
}

/// The handle of the thread, which ends when this is dropped.
pub struct Scheduler(Sender<Event>);

impl Scheduler {
    pub fn start(context: Arc<Context>) -> Result<Self> {
        let (sender, receiver) = mpsc::channel();
        let mut state = State::new(context.clone(), sender.clone());
        let run = move || {
            if let Err(error) = sync::catch_panic(|| state.run(&receiver)) {
                *sync::lock(&context.error) = Some(error);
                context.job.alarm.ring();
            }
        };
        let thread = std::thread::Builder::new().name("cofferdam-calls".into()).spawn(run);
        thread.map_err(|error| Error::failed(format!("cannot start a thread: {error}")))?;
        Ok(Self(sender))
    }

    pub fn submit(&self, submission: Submission) {
        self.send(Event::Submitted(submission));
    }

    /// Tells it that replies have been read.
    pub fn wake(&self) {
        self.send(Event::Wake);
    }

    fn send(&self, event: Event) {
        // A thread that has stopped has left its error in the context.
        let _ = self.0.send(event);
    }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        self.send(Event::Stop);
    }
}

struct State {
    context: Arc<Context>,
    events: Sender<Event>,
    keys: Keys,
    cache: Option<Cache>,
    queue: Queue,
    /// By the number of their attempt.
    running: HashMap<u64, Pending>,
    judge: Judge,
    pace: Pace,
    /// Since when calls have failed by no fault of their own, with none answered.
    trouble: Option<Instant>,
    /// Since when, in that trouble, the service has taken each call and failed it, without asking for a wait.
    failing_since: Option<Instant>,
    /// The last call that was answered, if calls have no effects. Where only calls that fail are left, making it again shows
    /// whether the service works. It is none while it is under way.
    witness: Option<Call>,
}

impl State {
    fn new(context: Arc<Context>, events: Sender<Event>) -> Self {
        let Context { options, job, monitor, .. } = &*context;
        let keys = match &job.cluster {
            _ if !options.has_effects => Keys::OfContent,
            Some(cluster) if !job.is_checkpointed.load(Relaxed) => {
                let task = format!("{} {:?} {}", cluster.job_id, cluster.task, monitor.transform);
                Keys::Numbered { task: key::hash(task.as_bytes()), counts: HashMap::new() }
            }
            _ => Keys::Seeded,
        };
        Self {
            events,
            keys,
            cache: options.cache.map(|caching| Cache::new(caching, &job.memory)),
            queue: Queue::default(),
            running: HashMap::new(),
            judge: Judge::new(options.retries),
            pace: Pace::new(options.interval, Instant::now()),
            trouble: None,
            failing_since: None,
            witness: None,
            context,
        }
    }

    fn run(&mut self, events: &Receiver<Event>) -> Result<()> {
        loop {
            let wait = self.start_calls()?;
            let first = events.recv_timeout(wait).ok();
            for event in first.into_iter().chain(events.try_iter()) {
                match event {
                    Event::Submitted(submission) => self.enqueue(submission),
                    Event::Ended(attempt, outcome) => self.end(attempt, outcome)?,
                    Event::Wake => {}
                    Event::Stop => return Ok(()),
                }
            }
        }
    }

    fn enqueue(&mut self, Submission { seed, mut requests }: Submission) {
        if let Some(cache) = &mut self.cache {
            let now = Instant::now();
            requests.retain(|(_, _, recipient)| recipient.is_some());
            let asked = requests.len();
            requests.retain(|(_, request, recipient)| {
                recipient.as_ref().is_some_and(|recipient| !cache.serves(request, recipient, now))
            });
            self.context.monitor.count("cache_hits", (asked - requests.len()) as i64);
        }
        self.queue
            .add(requests, self.context.options.batching(), |requests, row| self.keys.of_call(requests, seed, row));
    }

    /// Starts all the calls that may start. Returns how long it is until another may, if nothing happens meanwhile.
    fn start_calls(&mut self) -> Result<Duration> {
        let context = &self.context;
        while self.running.len() < context.options.concurrency
            && context.unread_bytes.load(Relaxed) < context.job.memory.work_bytes()
        {
            let now = Instant::now();
            let Some(due) = self.queue.next_due(now) else { break };
            let due = due.max(self.pace.next_start());
            if due > now {
                return Ok(due - now);
            }
            // Only a call that has not failed yet can show whether it is the service that fails.
            let next = if self.pace.is_paused() {
                self.queue.take_probe(now)
            } else {
                self.queue.take(now, self.judge.has_suspects())
            };
            let Some(mut pending) = next else { break };
            context.job.check_running()?;
            self.judge.start(&mut pending.history);
            self.pace.started(now);
            context.monitor.count(if pending.history.failures == 0 { "calls" } else { "retries" }, 1);
            let attempt = pending.history.last_attempt;
            context.service.start(pending.call.clone(), Done { attempt, events: Some(self.events.clone()) })?;
            self.running.insert(attempt, pending);
        }
        Ok(Duration::MAX)
    }

    fn end(&mut self, attempt: u64, outcome: Outcome) -> Result<()> {
        let pending = self.running.remove(&attempt).ok_or_else(|| Error::internal("an unknown call has ended"))?;
        match outcome {
            Outcome::Replies(replies) if replies.len() != pending.call.requests.len() => {
                return Err(Error::internal("a service has not replied to each request"));
            }
            Outcome::Replies(replies) => {
                self.answered(&pending);
                if !self.context.options.has_effects && replies.iter().any(Result::is_ok) {
                    self.witness = Some(pending.call.clone());
                }
                self.deliver(&pending, replies);
            }
            Outcome::Refused(failure) => {
                self.answered(&pending);
                self.blame(pending, failure, true);
            }
            Outcome::Retry { fault, failure, after } => self.retry(pending, fault, failure, after)?,
            Outcome::Fatal(error) => return Err(error),
        }
        if self.running.is_empty() && self.queue.is_empty() {
            self.end_trouble();
        }
        Ok(())
    }

    fn answered(&mut self, pending: &Pending) {
        self.judge.answered(&pending.history);
        self.pace.answered(pending.history.last_attempt);
        if !self.pace.is_paused() {
            self.end_trouble();
        }
    }

    fn end_trouble(&mut self) {
        self.failing_since = None;
        if self.trouble.take().is_some() {
            self.context.outage.end();
        }
    }

    fn retry(&mut self, mut pending: Pending, fault: Fault, failure: Failure, after: Option<Duration>) -> Result<()> {
        let now = Instant::now();
        let asked = now + after.unwrap_or_default().min(LONGEST_RETRY_AFTER);
        if matches!(fault, Fault::Throttled | Fault::Unavailable) {
            self.pace.hold_until(asked);
        }
        let may_be_own_fault = !matches!(fault, Fault::Unreachable | Fault::Throttled);
        if !may_be_own_fault || after.is_some() {
            self.failing_since = None;
        } else if self.have_last_calls_failed_for_long(&pending, now) {
            self.stop_doubting();
        }
        let verdict = self.judge.failed(&mut pending.history, fault);
        if !pending.is_wanted() {
            self.witness = Some(pending.call);
            return Ok(());
        }
        let own_turn = asked.max(now + outage::backoff(pending.history.failures));
        match verdict {
            // Halves have keys of their own, so they would repeat the effects of a call that was only not answered.
            Verdict::Blamed => self.blame(pending, failure, fault != Fault::Unanswered),
            Verdict::Retry => self.queue.retry_at(own_turn, pending),
            Verdict::Doubt => {
                self.queue.retry_at(own_turn, pending);
                self.note_trouble(&failure, now, asked)?;
            }
            Verdict::Pause => {
                self.pace.pause(self.judge.attempts(), now);
                self.queue.retry_at(asked, pending);
                self.note_trouble(&failure, now, asked)?;
            }
        }
        if may_be_own_fault && self.trouble.is_some() {
            self.failing_since.get_or_insert(now);
        }
        let is_in_doubt = may_be_own_fault && self.context.outage.is_on();
        if let Some(call) = self.witness.take_if(|_| is_in_doubt && !self.queue.has_new()) {
            self.queue.add_witness(call);
        }
        Ok(())
    }

    fn have_last_calls_failed_for_long(&self, failed: &Pending, now: Instant) -> bool {
        let Context { options, feeders, .. } = &*self.context;
        let is_long = self.failing_since.is_some_and(|since| now - since >= options.last_calls_wait);
        if !is_long || !options.has_effects || !self.judge.has_seen_it_work() || Arc::strong_count(feeders) > 1 {
            return false;
        }
        let left = self.queue.waiting().chain(self.running.values()).chain([failed]);
        let rows: usize = left.map(|pending| pending.call.requests.len()).sum();
        rows <= MOST_LAST_ROWS.max(MOST_LAST_BATCHES * options.batching().rows)
    }

    fn stop_doubting(&mut self) {
        let Context { options, system, monitor, .. } = &*self.context;
        let wait = format_duration(options.last_calls_wait);
        monitor.log(
            LogLevel::Warn,
            &format!("{system} has failed the last rows for {wait}, so they are taken to be at fault"),
        );
        self.judge.stop_doubting();
        self.pace.resume();
        self.trouble = None;
        self.failing_since = None;
        self.context.outage.dismiss();
    }

    /// Logs an outage that will have lasted a while by the next attempt, and fails if it will have lasted too long.
    fn note_trouble(&mut self, failure: &Failure, now: Instant, next_attempt: Instant) -> Result<()> {
        let Context { options, system, outage, job, .. } = &*self.context;
        let length = next_attempt - *self.trouble.get_or_insert(now);
        if let Some(limit) = options.max_outage.filter(|limit| length >= *limit) {
            let message = format!("{system} is out of service for longer than {}", format_duration(limit));
            return Err(Error::failed(message)
                .note("cause", &failure.message)
                .help("to wait longer, raise `max_outage`"));
        }
        if length >= QUIET_TROUBLE {
            outage.report(&failure.message);
            job.alarm.ring();
        }
        Ok(())
    }

    fn blame(&mut self, pending: Pending, failure: Failure, may_halve: bool) {
        let requests = pending.call.requests.len();
        if may_halve && requests > 1 {
            self.queue.halve(pending, Instant::now());
        } else {
            self.deliver(&pending, vec![Err(failure); requests]);
        }
    }

    fn deliver(&mut self, pending: &Pending, results: Vec<Result<Value, Failure>>) {
        if !pending.is_wanted() {
            return;
        }
        let now = Instant::now();
        for ((request, recipient), result) in pending.call.requests.iter().zip(&pending.recipients).zip(results) {
            let reply = Reply::new(result);
            if let Some(cache) = &mut self.cache {
                cache.fill(request, &reply, now);
            }
            if let Some(recipient) = recipient {
                recipient.deliver(reply);
            }
        }
    }
}
