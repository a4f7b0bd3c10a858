//! One task of a wave. It runs the steps that its root reaches, in ordinary rounds, until all its blocks have come.
//!
//! The blocks of its tables and of its root come mixed, and no row may pass the root before the tables are complete. So
//! with tables, the root's rows are held until the last block has come.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cofferdam_data::base::Result;
use cofferdam_data::window::{END_OF_TIME, NO_TIME};

use super::messages::{StageSpec, TaskOutput};
use super::metrics::{Counts, Logs, SinkOutputs};
use super::outbox::Outbox;
use super::placement::Placement;
use super::protocol::{Kind, Link};
use crate::engine::bind_widest::Bound;
use crate::engine::shared::Shared;
use crate::engine::subtask::Subtask;
use crate::engine::worker_pool::WorkerPool;
use crate::engine::{Options, rounds};
use crate::operator::Run;
use crate::state::{Stored, encoding};

/// The most that a round takes in.
const ROUND_BYTES: usize = 8 << 20;

pub fn run(bound: &Bound, root: usize, spec: &StageSpec, options: &Options, link: Arc<dyn Link>) -> Result<TaskOutput> {
    let Bound { plan, statistics, context, .. } = bound;
    // The hash's low bits pick a key's group within its task.
    let owner = |hash: u64, tasks: usize| ((hash >> 32) % tasks as u64) as usize;
    let receivers = |channel: usize| (0..spec.widths[&channel] as u32).collect();
    let outbox = Outbox::new(bound, Placement::from_root(bound, root), link.clone(), owner, receivers);
    let placement = &outbox.placement;
    let mut shared = Shared::new(plan, statistics, context, options.threads, false);
    shared.remote = Some(&outbox);
    let worker_pool = WorkerPool::new(&shared, options.threads)?;
    context.alarm.set()?;

    let sinks = placement.sinks(bound);
    for &sink in &sinks {
        bound.with_sink(sink, |sink| sink.open(&Run { is_task: true, ..Run::default() }, &mut std::iter::empty()))?;
    }
    let mut inbox = Inbox::new(bound, placement, root, &shared, link.as_ref());
    let _stop_quarantine = context.own_switch.cancel_on_drop();
    while !shared.is_finished() {
        let started = Instant::now();
        shared.start_round()?;
        inbox.deliver(&shared)?;
        worker_pool.run_round(statistics.schedule.depth_count())?;
        if let Some(error) = statistics.review() {
            return Err(error);
        }
        rounds::pause(&shared, started, Duration::MAX);
    }
    worker_pool.run(Subtask::close)?;
    worker_pool.run(Subtask::flush)?;
    outbox.flush()?;
    let sinks = SinkOutputs::prepare(bound, &sinks)?;
    let logs = Logs::take(bound, spec.log_bytes);
    Ok(TaskOutput { counts: Counts::of_worker(bound, &outbox), logs, sinks, bytes_sent: outbox.bytes_sent() })
}

struct Inbox<'a> {
    link: &'a dyn Link,
    tables: Vec<usize>,
    /// The steps that send to the root or to a table.
    senders: Vec<usize>,
    /// The root's rows, each with their channel.
    held: VecDeque<(usize, Stored)>,
    has_ended: bool,
    round_bytes: usize,
}

impl<'a> Inbox<'a> {
    fn new(bound: &Bound, placement: &Placement, root: usize, shared: &Shared<'_>, link: &'a dyn Link) -> Self {
        let tables: Vec<_> = placement.steps().filter(|&step| bound.plan.steps[step].fills_table()).collect();
        let entries = placement.entries(bound).map(|(_, channel)| channel);
        let own = entries.filter(|channel| channel.to.step == root || tables.contains(&channel.to.step));
        let senders: Vec<_> = own.map(|channel| channel.from).collect();
        for step in placement.others().filter(|step| !senders.contains(step)) {
            shared.restore_watermark(step, END_OF_TIME);
        }
        let round_bytes = bound.context.memory.work_bytes().min(ROUND_BYTES);
        Self { link, tables, senders, held: VecDeque::new(), has_ended: false, round_bytes }
    }

    /// Gives the steps their input for the round that has begun.
    fn deliver(&mut self, shared: &Shared<'_>) -> Result<()> {
        if shared.has_backlog() {
            return Ok(());
        }
        self.receive(shared)?;
        if self.tables.iter().any(|&table| shared.floor(table) < END_OF_TIME) {
            return Ok(());
        }
        let mut bytes = 0;
        while bytes <= self.round_bytes
            && let Some((channel, rows)) = self.held.pop_front()
        {
            let rows = rows.load()?;
            bytes += rows.bytes() + rows.rows;
            shared.deliver(channel, &rows)?;
        }
        if self.has_ended && self.held.is_empty() {
            self.senders.iter().for_each(|&step| shared.set_remote_watermark(step, END_OF_TIME));
        }
        Ok(())
    }

    /// Takes blocks until a round's worth has been delivered, or the last has come.
    fn receive(&mut self, shared: &Shared<'_>) -> Result<()> {
        let mut bytes = 0;
        while !self.has_ended && bytes <= self.round_bytes {
            let frame = self.link.next()?;
            match frame.kind {
                Kind::Block(channel) => {
                    let rows = encoding::decode(&frame.body)?;
                    let step = shared.statistics.schedule.channels[channel].to.step;
                    if self.tables.is_empty() || self.tables.contains(&step) {
                        bytes += frame.body.len() + rows.rows;
                        shared.deliver(channel, &rows)?;
                    } else {
                        self.held.push_back((channel, shared.job.memory.store(rows)?));
                    }
                }
                Kind::End => {
                    self.has_ended = true;
                    // A table's sender may also be the root's, whose watermark must wait for the rows that are held.
                    self.tables.iter().for_each(|&table| shared.restore_input(table, END_OF_TIME, NO_TIME));
                }
                _ => return Err(frame.out_of_turn()),
            }
        }
        Ok(())
    }
}
