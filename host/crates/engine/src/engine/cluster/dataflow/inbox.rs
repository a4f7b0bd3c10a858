//! What a subtask has been sent, and has yet to run.
//!
//! It takes each sender's rows a round at a time, when that round's [`Mark`] has come. So, as in a local job, rows are judged
//! late by the watermark from before their round. A round also waits until this subtask's tables have come as far as its
//! sender's, which got the same rows by another way.

use std::collections::{BTreeMap, VecDeque};

use cofferdam_data::base::{Error, Result};
use cofferdam_data::window::{END_OF_TIME, NO_TIME};

use super::graph::{Topology, sender_address, stage_at};
use super::marks::Mark;
use crate::engine::bind_widest::Bound;
use crate::engine::cluster::placement::Placement;
use crate::engine::cluster::protocol::{Frame, Kind};
use crate::engine::shared::Shared;
use crate::state::{Stored, encoding};

pub struct Inbox {
    /// By stage. Earlier stages come first, and so a table's senders come before those that look into it.
    stages: BTreeMap<usize, SendingStage>,
}

#[derive(Default)]
struct SendingStage {
    /// Its steps that send to this subtask.
    steps: Vec<usize>,
    /// By address.
    senders: BTreeMap<u32, Sender>,
}

#[derive(Default)]
struct Sender {
    /// The rows that no mark has followed yet, each with their channel.
    blocks: Vec<(usize, Stored)>,
    rounds: VecDeque<(Vec<(usize, Stored)>, Mark)>,
    /// The last mark that has been run.
    mark: Mark,
}

impl Inbox {
    pub fn new(bound: &Bound, topology: &Topology<'_>, stage: usize, placement: &Placement) -> Self {
        let mut stages = BTreeMap::<usize, SendingStage>::new();
        for input in topology.inputs(stage) {
            let senders = (0..topology.subtasks(input)).map(|index| (sender_address(input, index), Sender::default()));
            stages.entry(input).or_default().senders.extend(senders);
        }
        for (_, channel) in placement.entries(bound) {
            if let Some(sending) = stages.get_mut(&bound.statistics.schedule.graph.stage_of(channel.from)) {
                sending.steps.push(channel.from);
            }
        }
        Self { stages }
    }

    pub fn has_heard_all(&self) -> bool {
        self.senders().all(|sender| !sender.rounds.is_empty())
    }

    /// Takes each sender's first mark, which follows no rows, for where it starts. Nothing waits for the other steps that
    /// this subtask does not run.
    pub fn start(&mut self, shared: &Shared<'_>, placement: &Placement) {
        placement.others().for_each(|step| shared.restore_watermark(step, END_OF_TIME));
        for stage in self.stages.values_mut() {
            for sender in stage.senders.values_mut() {
                sender.mark = sender.rounds.pop_front().map(|(_, mark)| mark).unwrap_or_default();
            }
            stage.steps.iter().for_each(|&step| shared.restore_watermark(step, stage.watermark(step)));
        }
    }

    /// Takes a block or a mark.
    pub fn accept(&mut self, frame: &Frame, shared: &Shared<'_>) -> Result<()> {
        let stage = self.stages.get_mut(&stage_at(frame.address));
        let sender = stage.and_then(|stage| stage.senders.get_mut(&frame.address));
        let sender = sender.ok_or_else(|| Error::internal("a frame has come from an unknown subtask"))?;
        match frame.kind {
            Kind::Block(channel) => {
                sender.blocks.push((channel, shared.job.memory.store(encoding::decode(&frame.body)?)?))
            }
            _ => sender.rounds.push_back((std::mem::take(&mut sender.blocks), frame.json()?)),
        }
        Ok(())
    }

    /// Takes the senders that have not been heard to have ended. A scheduler does not start those again after a restart.
    pub fn end_silent_senders(&mut self) {
        for SendingStage { steps, senders } in self.stages.values_mut() {
            let watermarks = steps.iter().map(|&step| (step, END_OF_TIME)).collect();
            let mark = Mark { watermarks, is_last: true, ..Mark::default() };
            for sender in senders.values_mut().filter(|sender| sender.rounds.is_empty()) {
                sender.rounds.push_back((Vec::new(), mark.clone()));
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.senders().all(|sender| sender.rounds.is_empty())
    }

    /// Whether a round is waiting that was sent by that tick.
    pub fn has_round_of(&self, tick: u64) -> bool {
        self.senders().any(|sender| sender.rounds.front().is_some_and(|(_, mark)| mark.tick <= tick))
    }

    pub fn have_all_passed(&self, tick: u64) -> bool {
        self.senders().map(Sender::newest).all(|mark| mark.is_last || mark.tick > tick)
    }

    /// Gives the steps their rows and watermarks for the round that has begun. Returns whether there were any.
    pub fn deliver(&mut self, shared: &Shared<'_>, tick: u64) -> Result<bool> {
        let mut has_delivered = false;
        for stage in self.stages.values_mut() {
            let has_come =
                |&(table, watermark): &(usize, i64)| !shared.runs(table) || shared.input_watermark(table) >= watermark;
            for sender in stage.senders.values_mut() {
                while let Some((blocks, mark)) =
                    sender.rounds.pop_front_if(|(_, mark)| mark.tick <= tick && mark.tables.iter().all(has_come))
                {
                    for (channel, rows) in blocks {
                        shared.deliver(channel, &rows.load()?)?;
                    }
                    sender.mark = mark;
                    has_delivered = true;
                }
            }
            stage.steps.iter().for_each(|&step| shared.set_remote_watermark(step, stage.watermark(step)));
        }
        Ok(has_delivered)
    }

    fn senders(&self) -> impl Iterator<Item = &Sender> {
        self.stages.values().flat_map(|stage| stage.senders.values())
    }
}

impl SendingStage {
    fn watermark(&self, step: usize) -> i64 {
        self.senders.values().map(|sender| sender.watermark(step)).min().unwrap_or(END_OF_TIME)
    }
}

impl Sender {
    fn newest(&self) -> &Mark {
        self.rounds.back().map_or(&self.mark, |(_, mark)| mark)
    }

    fn watermark(&self, step: usize) -> i64 {
        self.mark.watermarks.iter().find(|(known, _)| *known == step).map_or(NO_TIME, |&(_, watermark)| watermark)
    }
}
