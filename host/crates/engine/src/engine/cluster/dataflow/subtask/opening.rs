//! Starts a subtask: from nothing, or from the state that its host hands it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver};
use std::time::Instant;

use cofferdam_data::base::{Error, Result, sync};
use cofferdam_data::row::key::KeyGroup;

use super::barriers::Checkpointing;
use super::boards::Boards;
use super::{Peers, Phase, Running};
use crate::context::{Division, JobContext};
use crate::engine::Options;
use crate::engine::bind_widest::Bound;
use crate::engine::cluster::dataflow::graph::{Continuous, DataflowSpec, Flow, Place, Topology};
use crate::engine::cluster::dataflow::inbox::Inbox;
use crate::engine::cluster::dataflow::marks::Marks;
use crate::engine::cluster::dataflow::notes::Note;
use crate::engine::cluster::dataflow::script::Script;
use crate::engine::cluster::dataflow::snapshot::{Snapshot, records_in};
use crate::engine::cluster::dataflow::state::State;
use crate::engine::cluster::dataflow::writers::Writers;
use crate::engine::cluster::metrics::Counts;
use crate::engine::cluster::outbox::Outbox;
use crate::engine::cluster::protocol::{Frame, Kind, Link};
use crate::engine::cluster::splits::Splits;
use crate::engine::shared::Shared;
use crate::engine::worker_pool::WorkerPool;
use crate::operator::{Run, Work};
use crate::splits::Readers;

/// Runs the subtask until its host has gone. `rebind` binds the job once more.
pub fn run(
    bound: &Bound,
    flow: &Flow,
    place: &Place,
    spec: &DataflowSpec,
    options: &Options,
    link: &Arc<dyn Link>,
    rebind: &dyn Fn() -> Result<Bound>,
) -> Result<()> {
    let Bound { plan, statistics, context, .. } = bound;
    let snapshot = Snapshot::receive(bound, link.as_ref())?;
    context.alarm.set()?;
    let has_host_gone = Arc::new(AtomicBool::new(false));
    let frames = read_frames(link.clone(), context.clone(), has_host_gone.clone())?;

    let topology = Topology::new(bound, &place.subtasks, &spec.readers);
    let placement = topology.placement(flow.stage, place.division.index);
    let owner = |hash: u64, count: usize| Division::owning(KeyGroup::numbered(hash as usize), count).index;
    let peers = Peers {
        script: Script::of(plan, &placement),
        outbox: Outbox::new(bound, placement.clone(), link.clone(), owner, |channel| topology.receivers(channel)),
    };
    let is_continuous = spec.continuous.is_some();
    context.stops_gently.store(is_continuous, Relaxed);
    context.is_checkpointed.store(is_continuous, Relaxed);
    let mut shared = Shared::new(plan, statistics, context, options.threads, is_continuous);
    shared.remote = Some(&peers);
    let worker_pool = WorkerPool::new(&shared, options.threads)?;
    // A script keeps all subtasks in step already.
    let shares_backlogs = is_continuous && !peers.script.is_present;
    let needs_checkpoints_to_drain = is_continuous && bound.calls_await_checkpoints;
    let mut running = Running {
        bound,
        flow,
        division: place.division,
        folder: &spec.folder,
        shared: &shared,
        worker_pool: &worker_pool,
        peers: &peers,
        link: link.as_ref(),
        frames,
        set_aside: [].into(),
        inbox: Inbox::new(bound, &topology, flow.stage, &placement),
        marks: Marks::new(&shared, flow.stage, topology.listeners(flow.stage)),
        sinks: placement.sinks(bound),
        boards: Boards::new(flow.stage, place.division, shares_backlogs),
        drain_note: needs_checkpoints_to_drain.then(|| Note::drain(&spec.folder, context.job_id())),
        checkpointing: None,
        earlier_counts: Counts::default(),
        phase: Phase::Running,
        untaken: 0,
        next_progress: Instant::now(),
    };
    let result = sync::catch_panic(|| {
        let saved_positions = match &spec.continuous {
            Some(continuous) => running.restore(&topology, continuous, &snapshot, rebind)?,
            None => running.open_task().map(|()| BTreeMap::new())?,
        };
        running.open_streams(spec, &snapshot, &saved_positions)?;
        drop(snapshot);
        running.agree_on_watermarks(&saved_positions)?;
        running.run()
    });
    // A row in quarantine, or a commit that waits out an outage, may still be running.
    context.own_switch.cancel();
    let _ = running.await_commit();
    if has_host_gone.load(Relaxed) {
        return Ok(());
    }
    // The counts and the log tell how it came to fail.
    let _ = running.send_progress();
    result
}

/// Passes on the host's frames from another thread, which cancels the subtask when there are no more.
fn read_frames(link: Arc<dyn Link>, job: Arc<JobContext>, has_host_gone: Arc<AtomicBool>) -> Result<Receiver<Frame>> {
    let (sender, receiver) = mpsc::channel();
    let read = move || {
        while let Some(frame) = link.receive()
            && sender.send(frame).is_ok()
        {
            job.alarm.ring();
        }
        has_host_gone.store(true, Relaxed);
        job.own_switch.cancel();
        job.alarm.ring();
    };
    let thread = std::thread::Builder::new().name("cofferdam-link".into()).spawn(read);
    thread.map_err(|error| Error::failed(format!("cannot start a thread: {error}")))?;
    Ok(receiver)
}

impl Running<'_> {
    /// For a bounded job, whose coordinator will commit.
    fn open_task(&self) -> Result<()> {
        let bound = self.bound;
        for step in self.peers.outbox.placement.steps().map(|step| &bound.plan.steps[step]) {
            if let Work::Source(source) = &step.work
                && let Some(Splits { identity, of_tasks }) = self.flow.splits.get(&step.transform)
            {
                let own = of_tasks.iter().skip(self.division.index).step_by(self.division.count);
                let splits: Vec<_> = own.flatten().copied().collect();
                source.confine(identity, &splits).map_err(|error| bound.statistics.blame(step.transform, error))?;
            }
        }
        for &sink in &self.sinks {
            bound
                .with_sink(sink, |sink| sink.open(&Run { is_task: true, ..Run::default() }, &mut std::iter::empty()))?;
        }
        Ok(())
    }

    /// For a stream. Returns the positions in the snapshot of the steps' parts, by step.
    fn restore(
        &mut self,
        topology: &Topology<'_>,
        continuous: &Continuous,
        snapshot: &Snapshot,
        rebind: &dyn Fn() -> Result<Bound>,
    ) -> Result<BTreeMap<usize, usize>> {
        let Self { bound, division, folder, .. } = *self;
        let stage = self.flow.stage;
        let heads = &snapshot.heads;
        let job_id = bound.context.job_id().to_owned();
        let mut state = State::new(bound, topology, stage, division, continuous, snapshot)?;
        let barriers = heads.iter().map(|head| head.barriers).max().unwrap_or(0);
        // An attempt that fails before its first checkpoint leaves the same id to the next, which tidies up after it.
        let new_id = format!("{job_id}-{stage}-{}-{barriers}", division.index);
        let writers =
            Writers { bound, division, folder, continuous, snapshot, rebind }.open(&state, &self.sinks, &new_id)?;
        state.restore(snapshot, topology, self.shared, self.worker_pool)?;

        self.peers.script.restore(heads.iter().map(|head| head.tick).max().unwrap_or(0))?;
        if heads.iter().any(|head| head.is_draining) {
            bound.context.own_switch.drain();
        }
        for transform in bound.statistics.transforms.iter().filter(|_| !heads.is_empty()) {
            transform.monitor.is_resumed.store(true, Relaxed);
            transform.monitor.health().has_passed_a_row |=
                heads.iter().any(|head| !head.unproven.contains(&transform.name));
        }
        for head in heads.iter().filter(|head| head.job_id == job_id && division.owns(head.division.first_key_group()))
        {
            self.earlier_counts.add(&head.counts);
        }
        let steps = self.peers.outbox.placement.steps();
        let saved_positions = steps.filter_map(|step| Some((step, state.saved_position(step)?))).collect();
        self.checkpointing = Some(Checkpointing::new(state, job_id, writers, barriers));
        Ok(saved_positions)
    }

    /// A step that keeps nothing has no watermark of its own to go on from, and yet may judge which rows are late for a later
    /// stage. So before any row moves, each stage hears where its senders start, and passes that on.
    fn agree_on_watermarks(&mut self, saved: &BTreeMap<usize, usize>) -> Result<()> {
        let Self { shared, peers: Peers { outbox, script }, .. } = *self;
        while !self.inbox.has_heard_all() {
            let frame = self.frames.recv().map_err(|_| Error::cancelled())?;
            if matches!(frame.kind, Kind::Block(_) | Kind::Mark) {
                self.inbox.accept(&frame, shared)?;
                self.link.send(Kind::Taken, frame.body.len() as u32, &[])?;
                continue;
            }
            // These come after every sender's first mark.
            if matches!(frame.kind, Kind::End | Kind::Barrier) {
                self.inbox.end_silent_senders();
            }
            self.set_aside.push_back(frame);
        }
        self.inbox.start(shared, &outbox.placement);
        for step in outbox.placement.steps().filter(|step| !saved.contains_key(step)) {
            shared.restore_watermark(step, shared.input_watermark(step));
        }
        self.marks.end_round(shared, outbox, self.link, script.tick(), true).map(drop)
    }

    fn open_streams(&mut self, spec: &DataflowSpec, snapshot: &Snapshot, saved: &BTreeMap<usize, usize>) -> Result<()> {
        let bound = self.bound;
        for index in self.peers.outbox.placement.steps() {
            let step = &bound.plan.steps[index];
            let Work::Stream(stream) = &step.work else { continue };
            if stream.is_divisible() && self.division.count > 1 {
                let readers = Arc::new(Readers::new(self.division));
                stream.divide(readers.clone());
                self.boards.readers.insert(index, readers);
            }
            let opened = match (saved.get(&index), spec.starts.get(&index)) {
                (None, Some(start)) => stream.open(&mut records_in(start)),
                (position, _) => stream.open(&mut snapshot.records(position.copied())),
            };
            opened.map_err(|error| bound.statistics.blame(step.transform, error))?;
        }
        Ok(())
    }
}
