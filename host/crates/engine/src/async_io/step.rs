//! One thread's copy of the step. It gathers rows into chunks, hands the scheduler as many as keep it busy, and emits each row
//! in the first round after its reply has come. So a slow call keeps no other row waiting, unless the rows have been sorted.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use cofferdam_data::base::{Error, Result, sync};
use cofferdam_data::failure::Failures;
use cofferdam_data::row::key::KeyGroup;
use cofferdam_data::row::{Batch, Value};
use cofferdam_data::window::{END_OF_TIME, NO_TIME};

use super::chunk::{Chunk, Stage};
use super::mailbox::{Delivery, Mailbox, Recipient, Reply};
use super::scheduler::{Context, Scheduler, Submission};
use super::{Options, Prepared, Service};
use crate::operator::{Collection, Emitter, Exchange, Inlet, Operator, Progress, StateSignature};
use crate::outage::Outage;
use crate::quarantine::{Holder, MOST_ROWS};
use crate::state::{Record, Saver, Share, Stored};
use crate::transforms::errors::Catcher;
use crate::transforms::{Binder, order};

/// A chunk has at least so many rows if they are there, and always a whole number of full calls.
const CHUNK_ROWS: usize = 1024;
/// Replies that trickle in are gathered for this many microseconds, since later steps pay for each batch.
const GATHERING: i64 = 5000;

/// Adds a step that calls `service` for each row of `input`, and returns its position. `system` names the service in the log.
pub fn add_step(
    binder: &mut Binder<'_>,
    input: &Collection,
    system: String,
    options: Options,
    catcher: &Arc<Catcher>,
    service: impl Service,
) -> usize {
    binder.environment.writes_at_once |= options.has_effects;
    binder.environment.appends_elsewhere |= options.has_effects;
    let keeps_order = order::is_ordered(binder, input);
    binder.environment.calls_await_checkpoints |= options.makes_up_keys();
    // Only one process can keep to a rate.
    let is_paced = binder.is_distributed() && options.interval.is_some();
    // A bounded dataflow may deal its rows out otherwise when it starts again, and its keys are numbered by subtask.
    let is_numbered = binder.is_dataflow() && options.makes_up_keys() && !binder.environment.plan.has_endless_stream();
    // Sorted rows are in one process already.
    let is_gathered = (is_paced || is_numbered) && !keeps_order;
    let edge = input.edge(if is_gathered { Exchange::Gather } else { Exchange::Forward });
    let context = Arc::new(Context {
        service: Box::new(service),
        options,
        outage: Outage::new(system.clone(), &binder.monitor, binder.job),
        system,
        job: binder.job.clone(),
        monitor: binder.monitor.clone(),
        unread_bytes: Arc::default(),
        feeders: Arc::default(),
        error: Mutex::default(),
    });
    let shared = Arc::new(Shared {
        context,
        holder: Holder::new(binder),
        catcher: catcher.clone(),
        scheduler: Mutex::default(),
    });
    let ordered = shared.clone();
    let signature = StateSignature::default().holding(input);
    let step = binder.stateful("", vec![edge], signature, move || Calling::new(&shared, keeps_order));
    binder.environment.ordered_steps.extend(keeps_order.then_some(step));
    order::offer_to_keep_order(binder, step, true, move || Calling::new(&ordered, true));
    step
}

struct Shared {
    context: Arc<Context>,
    holder: Holder,
    catcher: Arc<Catcher>,
    /// The copies own it, so that its thread ends with the run.
    scheduler: Mutex<Weak<Scheduler>>,
}

/// Rows that are in no chunk yet.
#[derive(Default)]
struct Gathered {
    batches: Vec<Batch>,
    rows: usize,
    bytes: usize,
    watermark: Option<i64>,
    /// When they stop waiting for more.
    due: Option<i64>,
}

impl Gathered {
    fn add(&mut self, batch: Batch, watermark: i64) {
        self.rows += batch.rows;
        self.bytes += batch.bytes();
        self.watermark = Some(self.watermark.map_or(watermark, |earlier| earlier.min(watermark)));
        self.batches.push(batch);
    }
}

struct Calling {
    shared: Arc<Shared>,
    keeps_order: bool,
    scheduler: Option<Arc<Scheduler>>,
    /// Its clone of the context's `feeders`.
    feeder: Option<Arc<()>>,
    mailbox: Arc<Mailbox>,
    gathered: Gathered,
    chunks: BTreeMap<u64, Chunk>,
    chunks_made: u64,
    last_emitted: i64,
    /// Where the order is kept, the replies that wait for that of an earlier row.
    ahead_of_turn: Vec<Delivery>,
    /// The output of those that did not fit in memory, by chunk and row. Their replies are null.
    parked: BTreeMap<(u64, u32), Stored>,
}

impl Calling {
    fn new(shared: &Arc<Shared>, keeps_order: bool) -> Self {
        let Context { unread_bytes, feeders, job, .. } = &*shared.context;
        Self {
            shared: shared.clone(),
            keeps_order,
            scheduler: None,
            feeder: Some(feeders.clone()),
            mailbox: Mailbox::new(unread_bytes, &job.alarm),
            gathered: Gathered::default(),
            chunks: BTreeMap::new(),
            chunks_made: 0,
            last_emitted: NO_TIME,
            ahead_of_turn: Vec::new(),
            parked: BTreeMap::new(),
        }
    }

    fn options(&self) -> &Options {
        &self.shared.context.options
    }

    fn scheduler(&mut self) -> Result<Arc<Scheduler>> {
        let mut known = sync::lock(&self.shared.scheduler);
        let scheduler = match known.upgrade() {
            Some(scheduler) => scheduler,
            None => Arc::new(Scheduler::start(self.shared.context.clone())?),
        };
        *known = Arc::downgrade(&scheduler);
        Ok(self.scheduler.insert(scheduler).clone())
    }

    fn at_stage(&self, stage: Stage) -> impl Iterator<Item = &Chunk> {
        self.chunks.values().filter(move |chunk| chunk.stage == stage)
    }

    fn keep(&mut self, chunk: Chunk) {
        self.chunks.insert(self.chunks_made, chunk);
        self.chunks_made += 1;
    }

    /// Makes chunks of the gathered rows. Those that would not fill a call stay, if they `may_wait`.
    fn seal(&mut self, may_wait: bool) -> Result<()> {
        let Gathered { batches, watermark: Some(watermark), .. } = std::mem::take(&mut self.gathered) else {
            return Ok(());
        };
        let context = &self.shared.context;
        let must_be_saved = context.options.makes_up_keys() && context.job.is_checkpointed.load(Relaxed);
        let stage = if must_be_saved { Stage::Unsaved } else { Stage::Ready };
        let call_rows = context.options.batching().rows;
        let all = Batch::concat(&batches)?;
        let sealed = if may_wait { all.rows - all.rows % call_rows } else { all.rows };
        for rows in all.slice(0..sealed).pieces(CHUNK_ROWS.next_multiple_of(call_rows)) {
            self.keep(Chunk::new(&self.shared.holder, rows, watermark, stage)?);
        }
        if sealed < all.rows {
            self.gathered.add(all.slice(sealed..all.rows), watermark);
        }
        Ok(())
    }

    /// Submits chunks until the scheduler has enough to stay busy through a long round.
    fn submit(&mut self) -> Result<()> {
        let most_rows = (4 * self.options().concurrency * self.options().batching().rows).max(4 * CHUNK_ROWS);
        let most_bytes = self.shared.context.job.memory.work_bytes();
        let mut rows: usize = self.at_stage(Stage::Submitted).map(|chunk| chunk.rows_left).sum();
        let mut bytes: usize = self.at_stage(Stage::Submitted).map(Chunk::bytes_left).sum();
        if self.at_stage(Stage::Ready).next().is_none() {
            return Ok(());
        }
        let scheduler = self.scheduler()?;
        for (&number, chunk) in self.chunks.iter_mut().filter(|(_, chunk)| chunk.stage == Stage::Ready) {
            if rows >= most_rows || bytes >= most_bytes {
                break;
            }
            rows += chunk.rows_left;
            bytes += chunk.bytes_left();
            chunk.stage = Stage::Submitted;
            let prepared = self.shared.context.service.prepare(&chunk.held.rows()?)?;
            if prepared.len() != chunk.held.count {
                return Err(Error::internal("a service has not prepared each row"));
            }
            let mut requests = Vec::with_capacity(prepared.len());
            for (row, prepared) in prepared.into_iter().enumerate() {
                let recipient = Recipient { mailbox: self.mailbox.clone(), chunk: number, row: row as u32 };
                match (prepared, (!chunk.is_done(row)).then_some(recipient)) {
                    (Prepared::Request(request), recipient) => requests.push((row as u32, request, recipient)),
                    (Prepared::Reply(value), Some(recipient)) => recipient.deliver(Reply::new(Ok(value))),
                    (Prepared::Failed(failure), Some(recipient)) => recipient.deliver(Reply::new(Err(failure))),
                    (_, None) => {}
                }
            }
            scheduler.submit(Submission { seed: chunk.seed, requests });
        }
        Ok(())
    }

    /// How long the replies that have come should wait for more. None if there are none.
    fn time_to_emit(&self, now: i64) -> Option<Duration> {
        let replies = self.mailbox.len();
        if replies == 0 {
            return None;
        }
        let awaited: usize = self.at_stage(Stage::Submitted).map(|chunk| chunk.rows_left).sum();
        let is_recent = (0..GATHERING).contains(&now.saturating_sub(self.last_emitted));
        let waits = is_recent && replies < awaited.min(CHUNK_ROWS);
        Some(Duration::from_micros(if waits { (self.last_emitted + GATHERING - now) as u64 } else { 0 }))
    }

    /// The replies that can be emitted, in the order of their rows.
    fn take_replies(&mut self) -> Vec<Delivery> {
        let mut deliveries = self.mailbox.take();
        deliveries.append(&mut self.ahead_of_turn);
        deliveries.sort_by_key(|delivery| (delivery.chunk, delivery.row));
        if self.keeps_order {
            let awaited = self.chunks.iter().flat_map(|(&number, chunk)| {
                (0..chunk.held.count).filter(|&row| !chunk.is_done(row)).map(move |row| (number, row as u32))
            });
            let in_turn =
                awaited.zip(&deliveries).take_while(|(row, delivery)| *row == (delivery.chunk, delivery.row)).count();
            self.ahead_of_turn = deliveries.split_off(in_turn);
        }
        deliveries
    }

    /// Any number of replies may come while one call is slow, so those beyond a thread's share of memory can spill.
    fn park_replies(&mut self) -> Result<()> {
        let Context { service, job, .. } = &*self.shared.context;
        let mut kept_bytes = 0;
        for Delivery { chunk, row, reply } in &mut self.ahead_of_turn {
            let Ok(value) = &reply.result else { continue };
            if value.is_null() || kept_bytes + reply.bytes <= job.memory.work_bytes() {
                kept_bytes += reply.bytes;
                continue;
            }
            let rows = self.chunks.get(chunk).ok_or_else(|| Error::internal("a reply has no row"))?.held.rows()?;
            let output = service.output(&rows.take(&[*row])?, vec![value.clone()])?;
            self.parked.insert((*chunk, *row), job.memory.store(output)?);
            *reply = Reply::new(Ok(Value::Null));
        }
        Ok(())
    }

    fn emit_replies(&mut self, out: &mut dyn Emitter) -> Result<()> {
        let deliveries = self.take_replies();
        self.park_replies()?;
        if let Some(scheduler) = &self.scheduler {
            scheduler.wake();
        }
        let mut batch_bytes = 0;
        let mut fits_batch = |first: &Delivery, next: &Delivery| {
            batch_bytes += first.reply.bytes;
            let is_parked = [first, next].iter().any(|each| self.parked.contains_key(&(each.chunk, each.row)));
            let fits = !is_parked && first.chunk == next.chunk && batch_bytes + next.reply.bytes <= Batch::BYTES;
            batch_bytes = if fits { batch_bytes } else { 0 };
            fits
        };
        for deliveries in Vec::from_iter(deliveries.chunk_by(&mut fits_batch)) {
            let number = deliveries[0].chunk;
            let chunk = self.chunks.get_mut(&number).ok_or_else(|| Error::internal("a reply has no row"))?;
            let rows = chunk.held.rows()?.take(&Vec::from_iter(deliveries.iter().map(|delivery| delivery.row)))?;
            for delivery in deliveries {
                chunk.finish(delivery.row as usize);
            }
            if chunk.rows_left == 0 {
                self.chunks.remove(&number);
            }
            match self.parked.remove(&(number, deliveries[0].row)) {
                Some(output) => {
                    self.shared.catcher.divert_failures(&rows, &Failures::new(), out)?;
                    out.emit(output.load()?)?;
                }
                None => self.emit(&rows, deliveries, out)?,
            }
        }
        Ok(())
    }

    fn emit(&self, rows: &Batch, deliveries: &[Delivery], out: &mut dyn Emitter) -> Result<()> {
        let mut replies = Vec::with_capacity(deliveries.len());
        let mut failures = Failures::new();
        for (row, delivery) in deliveries.iter().enumerate() {
            match &delivery.reply.result {
                Ok(value) => replies.push(value.clone()),
                Err(failure) => failures.push((row as u32, failure.clone())),
            }
        }
        self.shared.catcher.divert_failures(rows, &failures, out)?;
        if replies.is_empty() {
            return Ok(());
        }
        let answered = rows.without(failures.iter().map(|(row, _)| *row))?;
        out.emit(self.shared.context.service.output(&answered, replies)?)
    }

    /// Asks for a checkpoint before its time, if the job would otherwise stand still until then.
    fn hasten_checkpoint(&self, progress: Progress<'_>) {
        let has_other_work = self.at_stage(Stage::Ready).chain(self.at_stage(Stage::Saving)).next().is_some();
        let gets_no_more = progress.is_finished() || self.has_backlog();
        if gets_no_more && !has_other_work && self.at_stage(Stage::Unsaved).next().is_some() {
            self.shared.context.job.wants_checkpoint.store(true, Relaxed);
        }
    }
}

impl Operator for Calling {
    fn push(&mut self, inlet: Inlet, batch: Batch, _: &mut dyn Emitter) -> Result<()> {
        self.gathered.add(batch, inlet.watermark);
        let is_large = self.gathered.bytes >= Batch::BYTES;
        if is_large || self.gathered.rows >= CHUNK_ROWS.max(self.options().batching().rows) {
            self.seal(!is_large)?;
            self.submit()?;
        }
        Ok(())
    }

    fn advance(&mut self, progress: Progress<'_>, out: &mut dyn Emitter) -> Result<()> {
        let context = self.shared.context.clone();
        if let Some(error) = sync::lock(&context.error).take() {
            return Err(error);
        }
        // With no checkpoint to keep its rows in, a job that is told to stop would wait for the outage's end.
        if !context.job.is_checkpointed.load(Relaxed) {
            context.outage.check_patience()?;
        }
        let now = progress.wall_time;
        let batching = context.options.batching();
        if self.gathered.rows > 0 {
            let due = *self.gathered.due.get_or_insert(now.saturating_add(batching.wait.as_micros() as i64));
            let may_wait = now < due && !progress.is_finished() && !context.job.clock.is_scripted();
            if !may_wait || self.gathered.rows >= batching.rows {
                self.seal(may_wait)?;
            }
        }
        if !progress.is_held_back && self.time_to_emit(now) == Some(Duration::ZERO) {
            self.last_emitted = now;
            self.emit_replies(out)?;
        }
        self.submit()?;
        if progress.is_finished() && self.chunks.values().all(|chunk| chunk.stage == Stage::Submitted) {
            self.feeder = None;
        }
        self.hasten_checkpoint(progress);
        Ok(())
    }

    fn watermark_hold(&self) -> i64 {
        let held = self.chunks.values().map(|chunk| chunk.held.watermark);
        held.chain(self.gathered.watermark).min().unwrap_or(END_OF_TIME)
    }

    fn has_backlog(&self) -> bool {
        // A script's result must not depend on how long its calls take, so it waits for them.
        if self.shared.context.job.clock.is_scripted() {
            return !self.chunks.is_empty();
        }
        let most_rows = MOST_ROWS.max(8 * self.options().concurrency * self.options().batching().rows);
        self.chunks.values().map(|chunk| chunk.rows_left).sum::<usize>() >= most_rows
    }

    fn idle_for(&self, progress: Progress<'_>) -> Duration {
        let now = progress.wall_time;
        let to_emit = self.time_to_emit(now).filter(|_| !progress.is_held_back);
        let due = (self.gathered.rows > 0).then(|| self.gathered.due.unwrap_or(now));
        let to_seal = due.map(|due| Duration::from_micros(due.saturating_sub(now).max(0) as u64));
        to_emit.into_iter().chain(to_seal).min().unwrap_or(Duration::MAX)
    }

    fn flush(&mut self) -> Result<()> {
        self.seal(false)
    }

    fn save(&mut self, saver: &mut Saver) -> Result<()> {
        self.seal(false)?;
        saver.start_afresh();
        for chunk in self.chunks.values_mut() {
            if chunk.stage == Stage::Unsaved {
                chunk.stage = Stage::Saving;
            }
            chunk.save(saver)?;
        }
        Ok(())
    }

    fn restore(&mut self, record: &Record, share: Share) -> Result<()> {
        let is_own = if self.keeps_order { share.owns(KeyGroup::default()) } else { share.takes(0) };
        if is_own {
            self.keep(Chunk::restore(&self.shared.holder, record)?);
        }
        Ok(())
    }

    fn finalize(&mut self) -> Result<()> {
        for chunk in self.chunks.values_mut().filter(|chunk| chunk.stage == Stage::Saving) {
            chunk.stage = Stage::Ready;
        }
        if !self.chunks.is_empty() {
            self.shared.context.job.alarm.ring();
        }
        Ok(())
    }
}
