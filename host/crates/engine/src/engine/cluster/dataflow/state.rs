//! Saves a subtask's parts at each barrier, and puts them back from a [`Snapshot`].
//!
//! As in a checkpoint folder, each copy of a step has a log, to which a barrier adds what has changed. The first barrier of
//! a run writes every log anew, so the number of subtasks may change between runs.

use std::collections::BTreeMap;
use std::sync::Mutex;

use cofferdam_data::base::{Error, Result, sync};
use cofferdam_data::row::key::KeyGroup;
use cofferdam_data::window::END_OF_TIME;

use super::graph::{Continuous, Topology};
use super::layout;
use super::snapshot::{EntryName, HEAD, Head, LogName, SHARED, Snapshot};
use crate::context::Division;
use crate::engine::bind_widest::Bound;
use crate::engine::checkpoint::{self, Owner, Part, Restart, sources};
use crate::engine::cluster::protocol::{Kind, Link};
use crate::engine::shared::Shared;
use crate::engine::worker_pool::WorkerPool;
use crate::operator::{Edge, Exchange, Fingerprint, Step, Work};
use crate::state::{Log, Saver, Share};

const ENTRY_BYTES: usize = 1 << 20;

pub struct State<'a> {
    bound: &'a Bound,
    division: Division,
    /// Those of the whole stage.
    pub parts: Vec<Part>,
    pub owners: Vec<Owner>,
    /// For each part, its position in the snapshot, if it goes on from there.
    pub saved_positions: Vec<Option<usize>>,
    /// By the position of the part, and the copy of its step.
    logs: BTreeMap<(usize, usize), SavedLog>,
    /// The entries of an earlier run, which the first barrier removes.
    outdated: Vec<(u32, EntryName)>,
    /// Those of each bounded source's files, by step.
    fingerprints: BTreeMap<usize, Vec<Fingerprint>>,
}

#[derive(Default)]
struct SavedLog {
    /// Each with its address.
    entries: Vec<(u32, EntryName)>,
    bytes: u64,
    /// Its length when it last held just the whole state. None if that must be written next.
    whole_bytes: Option<u64>,
}

impl<'a> State<'a> {
    /// Fails if the snapshot does not fit the plan.
    pub fn new(
        bound: &'a Bound,
        topology: &Topology<'_>,
        stage: usize,
        division: Division,
        continuous: &Continuous,
        snapshot: &Snapshot,
    ) -> Result<Self> {
        let whole = topology.whole(stage);
        let own = layout::parts(bound).filter(|(_, owner)| layout::is_in(bound, whole, *owner));
        let (mut parts, owners): (Vec<_>, Vec<_>) = own.unzip();
        let saved = snapshot.parts();
        if !snapshot.heads.is_empty() {
            // Whether a removed sink had output waiting is for the coordinator to know.
            let restart = Restart { bound, is_continuous: true, is_committed: true, droppable: &continuous.droppable };
            restart.adopt(&mut parts, &owners, &saved).map_err(checkpoint::cannot_resume)?;
        }
        let position = |part: &Part| saved.iter().position(|old| old.is(part) && part.saved_signature.is_some());
        Ok(Self {
            bound,
            division,
            saved_positions: parts.iter().map(position).collect(),
            parts,
            owners,
            logs: BTreeMap::new(),
            outdated: snapshot.keyed_entries(),
            fingerprints: BTreeMap::new(),
        })
    }

    pub fn position(&self, owner: Owner) -> Option<usize> {
        self.owners.iter().position(|known| *known == owner)
    }

    /// The position in the snapshot of a step's part.
    pub fn saved_position(&self, step: usize) -> Option<usize> {
        self.saved_positions[self.position(Owner::Step(step))?]
    }

    /// Gives the operators their state, the bounded sources their positions, and the steps their watermarks.
    pub fn restore(
        &mut self,
        snapshot: &Snapshot,
        topology: &Topology<'_>,
        shared: &Shared<'_>,
        worker_pool: &WorkerPool<'_>,
    ) -> Result<()> {
        let Bound { plan, statistics, .. } = self.bound;
        let part = |step: usize| self.position(Owner::Step(step)).map(|position| &self.parts[position]);
        checkpoint::restore_watermarks(shared, part);
        worker_pool.run(|subtask| {
            subtask.each_stateful(|step, share, operator| {
                let Some(Part { signature, saved_signature: Some(saved), .. }) = part(step) else { return Ok(()) };
                let division = match topology.width(step) {
                    0 => Division::WHOLE,
                    count => Division { index: self.division.index, count },
                };
                operator.resume(saved, signature)?;
                for (position, record) in snapshot.records(self.saved_position(step)).enumerate() {
                    operator.restore(&record?, Share { record: position, division, ..share })?;
                }
                Ok(())
            })
        })?;
        for (index, step) in plan.steps.iter().enumerate() {
            // A stream outlives versions of its lookup tables.
            if let Work::Source(source) = &step.work
                && shared.runs(index)
                && shared.watermark(index) < END_OF_TIME
            {
                let blame = |error| statistics.blame(step.transform, error);
                let files = source.fingerprints().map_err(blame)?;
                sources::resume(source.as_ref(), &files, snapshot.records(self.saved_position(index)))
                    .map_err(blame)?;
                self.fingerprints.insert(index, files);
            }
        }
        for part in &mut self.parts {
            part.signature.conceal(&self.bound.context.secrets);
        }
        Ok(())
    }

    /// Sends what has changed since the last barrier, and returns its bytes. The sinks must have prepared.
    pub fn save(
        &mut self,
        sinks: &[usize],
        shared: &Shared<'_>,
        worker_pool: &WorkerPool<'_>,
        link: &dyn Link,
    ) -> Result<u64> {
        let savers = self.gather(sinks, shared, worker_pool)?;
        for (address, name) in self.outdated.drain(..) {
            link.send_json(Kind::Delete, address, &name)?;
        }
        for (part, owner) in self.parts.iter_mut().zip(&self.owners) {
            part.holds_rows = false;
            if let Owner::Step(step) = *owner {
                part.watermark = shared.watermark(step);
                part.input_watermark = if shared.runs(step) { shared.input_watermark(step) } else { END_OF_TIME };
            }
        }
        let mut written = 0;
        for ((position, copy), saver) in savers {
            self.parts[position].holds_rows |= saver.holds_rows;
            let (usual_address, keying) = match self.owners[position] {
                // A writer's log must go to just one subtask.
                Owner::Sink(_) => (self.division.first_key_group().0.into(), Keying::None),
                Owner::Step(step) => (SHARED, Keying::of(&self.bound.plan.steps[step], self.division)),
            };
            let mut writer = EntryWriter {
                link,
                name: LogName(position, self.division.index, copy),
                log: self.logs.entry((position, copy)).or_default(),
                keying,
                usual_address,
                address: usual_address,
                buffer: Vec::new(),
            };
            written += writer.write(saver)?;
        }
        Ok(written)
    }

    /// What a restart would read.
    pub fn bytes(&self) -> u64 {
        self.logs.values().map(|log| log.bytes).sum()
    }

    /// Has each part that this subtask runs say what it has to save. They are by position and copy.
    fn gather(
        &self,
        sinks: &[usize],
        shared: &Shared<'_>,
        worker_pool: &WorkerPool<'_>,
    ) -> Result<BTreeMap<(usize, usize), Saver>> {
        let bound = self.bound;
        let saver = |position: usize, copy: usize| match self.logs.get(&(position, copy)) {
            Some(log) => Saver::of_log(log.bytes, log.whole_bytes),
            None => Saver::new(true),
        };
        let savers = Mutex::new(BTreeMap::new());
        for (position, owner) in self.owners.iter().enumerate() {
            let mut own = saver(position, 0);
            match *owner {
                Owner::Sink(sink) if sinks.contains(&sink) => bound.with_sink(sink, |sink| sink.save(&mut own))?,
                Owner::Step(index) if shared.runs(index) => {
                    let step = &bound.plan.steps[index];
                    let files = self.fingerprints.get(&index).map_or(&[][..], Vec::as_slice);
                    let saved = match &step.work {
                        Work::Stream(stream) => stream.save(&mut own),
                        Work::Source(source) => sources::save(source.as_ref(), files, &mut own),
                        Work::Operator(_) => continue,
                    };
                    saved.map_err(|error| bound.statistics.blame(step.transform, error))?;
                }
                _ => continue,
            }
            sync::lock(&savers).insert((position, 0), own);
        }
        worker_pool.run(|subtask| {
            subtask.each_stateful(|step, share, operator| {
                // All copies of a table are the same.
                if bound.plan.steps[step].fills_table() && self.division.index > 0 {
                    return Ok(());
                }
                let position = self.position(Owner::Step(step)).ok_or_else(|| Error::internal("a step has no part"))?;
                let mut own = saver(position, share.copy);
                operator.save(&mut own)?;
                sync::lock(&savers).insert((position, share.copy), own);
                Ok(())
            })
        })?;
        Ok(std::mem::take(&mut *sync::lock(&savers)))
    }
}

pub fn send_head(link: &dyn Link, head: &Head) -> Result<()> {
    let json = serde_json::to_vec(head).map_err(Error::internal)?;
    link.send(Kind::Put, SHARED, &[HEAD.as_bytes(), b"\n", &json].concat())
}

/// Where a step's records of one key group go.
#[derive(Clone, Copy)]
enum Keying {
    /// To that key group, since the step has the rows of just those that its subtask owns.
    Owned(Division),
    /// To the first key group, since the step runs in its stage's first subtask, however many there are.
    Gathered,
    None,
}

impl Keying {
    fn of(step: &Step, division: Division) -> Self {
        let of_edge = |edge: &Edge| match edge.exchange {
            Exchange::ByKey(_) => Some(Self::Owned(division)),
            Exchange::Gather => Some(Self::Gathered),
            _ => None,
        };
        step.inputs.iter().find_map(of_edge).unwrap_or(Self::None)
    }
}

/// Cuts one log's new records into entries.
struct EntryWriter<'a> {
    link: &'a dyn Link,
    name: LogName,
    log: &'a mut SavedLog,
    keying: Keying,
    /// For the records that belong to no key group.
    usual_address: u32,
    address: u32,
    buffer: Vec<u8>,
}

impl EntryWriter<'_> {
    /// Returns the bytes that it has added.
    fn write(&mut self, saver: Saver) -> Result<u64> {
        if saver.is_whole() {
            for (address, name) in std::mem::take(self.log).entries {
                self.link.send_json(Kind::Delete, address, &name)?;
            }
        }
        let before = self.log.bytes;
        saver.write_to(self)?;
        self.flush()?;
        self.log.whole_bytes.get_or_insert(self.log.bytes);
        Ok(self.log.bytes - before)
    }

    fn flush(&mut self) -> Result<()> {
        if self.buffer.is_empty() {
            return Ok(());
        }
        let name = EntryName(self.name, self.log.entries.len() as u64);
        let mut body = serde_json::to_vec(&name).map_err(Error::internal)?;
        body.push(b'\n');
        self.log.bytes += self.buffer.len() as u64;
        self.log.entries.push((self.address, name));
        body.append(&mut self.buffer);
        self.link.send(Kind::Put, self.address, &body)
    }
}

impl Log for EntryWriter<'_> {
    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.buffer.extend_from_slice(bytes);
        if self.buffer.len() >= ENTRY_BYTES { self.flush() } else { Ok(()) }
    }

    fn enter(&mut self, key_group: Option<KeyGroup>) -> Result<()> {
        let address = match (self.keying, key_group) {
            (Keying::Owned(division), Some(key_group)) if division.owns(key_group) => key_group.0.into(),
            (Keying::Gathered, Some(_)) => 0,
            _ => self.usual_address,
        };
        if address != self.address {
            self.flush()?;
            self.address = address;
        }
        Ok(())
    }
}
