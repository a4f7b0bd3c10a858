//! Rows on their way to other workers. They are gathered by channel, and dealt out as *blocks*, each an encoded batch.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use cofferdam_data::base::{Error, Result, sync};
use cofferdam_data::row::Batch;
use cofferdam_data::row::key::{self, Keys};

use super::placement::Placement;
use super::protocol::{Kind, Link};
use crate::engine::bind_widest::Bound;
use crate::engine::shared::Remote;
use crate::operator::Exchange;
use crate::state::{encoding, sort_by_id};

/// A block is one value to whatever carries it, so it should be small. A single row may make it larger.
const BLOCK_BYTES: usize = 1 << 20;
/// So much is gathered before it is dealt out, since each block has a header.
const GATHERED_BYTES: usize = 32 << 20;

/// Gives the position, among so many receivers, of the one that owns the key with this hash.
pub type KeyOwner = fn(u64, usize) -> usize;

pub struct Outbox {
    pub placement: Placement,
    link: Arc<dyn Link>,
    exits: BTreeMap<usize, Exit>,
    /// This worker's number in its stage.
    number: usize,
    owner: KeyOwner,
    most_bytes: usize,
    /// The addresses that blocks have gone to, since that was last asked.
    receivers: Mutex<BTreeSet<u32>>,
}

/// One channel that the worker sends on.
struct Exit {
    exchange: Exchange,
    /// The addresses of the workers that read it.
    receivers: Vec<u32>,
    /// With their bytes.
    gathered: Mutex<(Vec<Batch>, usize)>,
    /// The receiver that the next rows which may go anywhere start at.
    turn: AtomicUsize,
    bytes_sent: AtomicU64,
}

impl Outbox {
    /// `receivers` gives the addresses of those that read a channel.
    pub fn new(
        bound: &Bound,
        placement: Placement,
        link: Arc<dyn Link>,
        owner: KeyOwner,
        receivers: impl Fn(usize) -> Vec<u32>,
    ) -> Self {
        let number = bound.context.task().unwrap_or(0);
        let mut exits = BTreeMap::new();
        for (channel, ends) in placement.exits(bound) {
            let exit = Exit {
                exchange: ends.to.exchange,
                receivers: receivers(channel),
                gathered: Mutex::default(),
                turn: number.into(),
                bytes_sent: 0.into(),
            };
            exits.insert(channel, exit);
        }
        let most_bytes = bound.context.memory.work_bytes().min(GATHERED_BYTES);
        Self { placement, link, exits, number, owner, most_bytes, receivers: Mutex::default() }
    }

    /// Sends all that it has gathered.
    pub fn flush(&self) -> Result<()> {
        for (&channel, exit) in &self.exits {
            let (batches, _) = std::mem::take(&mut *sync::lock(&exit.gathered));
            if !batches.is_empty() {
                self.deal(channel, exit, &Batch::concat(&batches)?)?;
            }
        }
        Ok(())
    }

    pub fn take_receivers(&self) -> BTreeSet<u32> {
        std::mem::take(&mut sync::lock(&self.receivers))
    }

    /// By channel.
    pub fn bytes_sent(&self) -> BTreeMap<usize, u64> {
        self.exits.iter().map(|(&channel, exit)| (channel, exit.bytes_sent.load(Relaxed))).collect()
    }

    fn deal(&self, channel: usize, exit: &Exit, batch: &Batch) -> Result<()> {
        let (order, offsets) = sort_by_id(&self.receivers_of(exit, batch), exit.receivers.len());
        let size = (batch.rows * BLOCK_BYTES / batch.bytes().max(1)).max(1);
        let mut block = Vec::new();
        for (position, bounds) in offsets.windows(2).enumerate() {
            let is_for_all = exit.exchange == Exchange::Broadcast;
            let addresses = if is_for_all { &exit.receivers } else { &exit.receivers[position..=position] };
            for rows in order[bounds[0] as usize..bounds[1] as usize].chunks(size) {
                block.clear();
                encoding::encode(&batch.take(rows)?, &mut block)?;
                for &address in addresses {
                    exit.bytes_sent.fetch_add(block.len() as u64, Relaxed);
                    sync::lock(&self.receivers).insert(address);
                    self.link.send(Kind::Block(channel), address, &block)?;
                }
            }
        }
        Ok(())
    }

    /// For each row, the position of its receiver.
    fn receivers_of(&self, exit: &Exit, batch: &Batch) -> Vec<u32> {
        let width = exit.receivers.len();
        match exit.exchange {
            _ if width == 1 => vec![0; batch.rows],
            Exchange::Gather | Exchange::Broadcast | Exchange::Await => vec![0; batch.rows],
            // The rows stay together, and in order.
            Exchange::Forward => vec![(self.number % width) as u32; batch.rows],
            Exchange::ByKey(columns) => {
                let keys = Keys::of(&batch.columns[..columns], batch.rows);
                keys.iter().map(|key| (self.owner)(key::hash(key), width) as u32).collect()
            }
            Exchange::ByPartition => {
                let partitions = batch.columns[0].as_primitive::<Int64Type>().values();
                partitions.iter().map(|&partition| (partition as u64 % width as u64) as u32).collect()
            }
            Exchange::Spread | Exchange::Among(_) => {
                let run = batch.rows.div_ceil(width);
                let first = exit.turn.fetch_add(batch.rows.div_ceil(run), Relaxed);
                (0..batch.rows).map(|row| ((first + row / run) % width) as u32).collect()
            }
        }
    }
}

impl Remote for Outbox {
    fn runs(&self, step: usize) -> bool {
        self.placement.runs(step)
    }

    fn send(&self, channel: usize, batch: &Batch) -> Result<()> {
        let exit = self.exits.get(&channel).ok_or_else(|| Error::internal("rows were sent on an unknown channel"))?;
        let mut gathered = sync::lock(&exit.gathered);
        gathered.0.push(batch.clone());
        // Rows that have no columns still take room while they are dealt out.
        gathered.1 += batch.bytes() + Batch::OVERHEAD + batch.rows;
        if gathered.1 < self.most_bytes {
            return Ok(());
        }
        let (batches, _) = std::mem::take(&mut *gathered);
        drop(gathered);
        self.deal(channel, exit, &Batch::concat(&batches)?)
    }
}
