//! A scheduler inside this process, with a thread for each subtask. The tests use it to run dataflows without a JVM.
//!
//! It speaks the same frames as Flink's shim, and is as rough as a cluster may be. Of a stream's checkpoints, it never tells
//! of every third. After every fourth it loses all its subtasks, and restarts them at another parallelism.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use cofferdam_data::base::{Error, Result, sync};
use cofferdam_data::row::key::KeyGroup;
use serde_json::Value as Json;
use tempfile::TempDir;

use super::coordinator::{Event, Recovery, Scheduler, Start};
use super::graph::{Dataflow, sender_address};
use super::snapshot::SHARED;
use crate::context::Division;
use crate::engine::Options;
use crate::engine::cluster::protocol::{Frame, Kind, Link};
use crate::engine::cluster::{Capacity, JobBundle, TaskResult, Threads};

/// That of each attempt in turn.
const PARALLELISMS: [usize; 4] = [3, 2, 4, 1];
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// A stage, and the number of one of its subtasks.
type Id = (usize, usize);
/// Each entry's frame, by its stage, its address, the subtask that wrote it if it is shared, and its name.
type Entries = BTreeMap<(usize, u32, usize, Vec<u8>), Frame>;

pub struct StandIn {
    job_bundle: JobBundle,
    options: Options,
    folder: TempDir,
    dataflow: Option<Dataflow>,
    attempt: Attempt,
    attempts: usize,
    checkpoints: u32,
    last_checkpoint: Instant,
    events: VecDeque<Event>,
}

/// All that a restart loses.
#[derive(Default)]
struct Attempt {
    subtasks: BTreeMap<Id, Sender<Frame>>,
    threads: Vec<JoinHandle<()>>,
    frames: Option<Receiver<(Id, Frame)>>,
    entries: Entries,
    posts: BTreeMap<Id, Json>,
    results: BTreeMap<Id, Frame>,
    /// The kinds of answer that each subtask has given.
    answers: BTreeSet<(Id, Kind)>,
    is_outgrown: bool,
}

struct Line {
    id: Id,
    incoming: Mutex<Receiver<Frame>>,
    outgoing: Sender<(Id, Frame)>,
}

impl Link for Line {
    fn receive(&self) -> Option<Frame> {
        sync::lock(&self.incoming).recv().ok()
    }

    fn send(&self, kind: Kind, address: u32, body: &[u8]) -> Result<()> {
        self.outgoing.send((self.id, Frame::of(kind, address, body))).map_err(|_| Error::cancelled())
    }
}

impl StandIn {
    /// Each worker starts from `options`, as one on Flink starts from the defaults.
    pub fn start(job_bundle: JobBundle, options: Options) -> Result<Self> {
        Ok(Self {
            job_bundle,
            options,
            folder: tempfile::tempdir().map_err(Error::internal)?,
            dataflow: None,
            attempt: Attempt::default(),
            attempts: 0,
            checkpoints: 0,
            last_checkpoint: Instant::now(),
            events: VecDeque::new(),
        })
    }

    /// Ends the subtasks that there are, and starts new ones from `saved`.
    fn restart(&mut self, saved: &Entries) -> Result<()> {
        self.attempt = Attempt::default();
        let Some(dataflow) = &self.dataflow else { return Ok(()) };
        let parallelism = self.capacity().slots;
        let (outgoing, frames) = mpsc::channel();
        self.attempt.frames = Some(frames);
        for vertex in &dataflow.vertices {
            let count = vertex.subtasks(parallelism);
            for index in 0..count {
                let task = serde_json::to_vec(&dataflow.task(vertex, index, parallelism)).map_err(Error::internal)?;
                let is_given = |stage: usize, address: u32| {
                    stage == vertex.stage
                        && (address == SHARED || Division { index, count }.owns(KeyGroup(address as u8)))
                };
                let given = saved.iter().filter(|((stage, address, ..), _)| is_given(*stage, *address));
                let (sender, incoming) = mpsc::channel();
                let first = [Frame::of(Kind::Task, 0, &task)].into_iter().chain(given.map(|(_, frame)| frame.clone()));
                first
                    .chain([Frame::of(Kind::Start, 0, &[])])
                    .try_for_each(|frame| sender.send(frame))
                    .map_err(Error::internal)?;

                let id = (vertex.stage, index);
                let line: Arc<dyn Link> = Arc::new(Line { id, incoming: incoming.into(), outgoing: outgoing.clone() });
                let mut worker = self.job_bundle.worker(&self.options)?;
                // A failure comes as a frame too.
                self.attempt
                    .threads
                    .push(std::thread::spawn(move || drop(sync::on_guest_thread(|| worker.serve(&line)))));
                self.attempt.subtasks.insert(id, sender);
            }
        }
        self.attempt.entries = saved.clone();
        self.attempt.entries.retain(|(_, address, ..), _| *address != SHARED);
        Ok(())
    }

    fn tell(&self, id: Id, frame: Frame) {
        // One that has failed has said so.
        let _ = self.attempt.subtasks.get(&id).map(|subtask| subtask.send(frame));
    }

    fn tell_all(&self, kind: Kind) {
        self.attempt.subtasks.keys().for_each(|&id| self.tell(id, Frame::of(kind, self.checkpoints, &[])));
    }

    fn subtasks_of(&self, stage: usize) -> Vec<Id> {
        self.attempt.subtasks.keys().copied().filter(|id| id.0 == stage).collect()
    }

    /// Handles one frame, if it comes in time.
    fn pump(&mut self, patience: Duration) -> Result<()> {
        let received = self.attempt.frames.as_ref().and_then(|frames| frames.recv_timeout(patience).ok());
        let Some((id, frame)) = received else { return Ok(()) };
        match frame.kind {
            Kind::Block(_) | Kind::Mark => {
                let stage = frame.address as usize >> 8;
                let receiver = Division::owning(KeyGroup(frame.address as u8), self.subtasks_of(stage).len());
                self.tell((stage, receiver.index), Frame { address: sender_address(id.0, id.1), ..frame });
            }
            Kind::Put | Kind::Delete => {
                let name = frame.body.split(|&byte| byte == b'\n').next().unwrap_or_default().to_vec();
                let key = (id.0, frame.address, if frame.address == SHARED { id.1 } else { 0 }, name);
                self.attempt.entries.remove(&key);
                self.attempt.entries.extend((frame.kind == Kind::Put).then_some((key, frame)));
            }
            Kind::Post => {
                self.attempt.posts.insert(id, frame.json()?);
                let board: Vec<_> = self.subtasks_of(id.0).iter().map(|id| self.attempt.posts.get(id)).collect();
                self.tell(id, Frame::of(Kind::Board, 0, &serde_json::to_vec(&board).map_err(Error::internal)?));
            }
            Kind::Progress => self.events.push_back(Event::Progress(frame.json()?)),
            Kind::Result if matches!(frame.json()?, TaskResult::Outgrown) => self.attempt.is_outgrown = true,
            Kind::Result => _ = self.attempt.results.insert(id, frame),
            Kind::Failure => return Err(Error::from_bytes(&frame.body)),
            Kind::Committed if frame.address != self.checkpoints => {}
            other => _ = self.attempt.answers.insert((id, other)),
        }
        Ok(())
    }

    fn have_answered(&self, ids: &[Id], kind: Kind) -> bool {
        ids.iter().all(|&id| self.attempt.answers.contains(&(id, kind)))
    }

    /// Sends `question` to one stage after another, each when all those before it have given the `answer`.
    fn ask_in_turn(&mut self, question: Kind, answer: Kind) -> Result<()> {
        let stages: BTreeSet<usize> = self.attempt.subtasks.keys().map(|id| id.0).collect();
        for stage in stages {
            let ids = self.subtasks_of(stage);
            ids.iter().for_each(|&id| self.tell(id, Frame::of(question, self.checkpoints, &[])));
            while !self.have_answered(&ids, answer) && !self.attempt.is_outgrown {
                self.job_bundle.job.check_running()?;
                self.pump(POLL_INTERVAL)?;
            }
        }
        Ok(())
    }

    /// Leaves all subtasks waiting to be told whether to go on.
    fn take_checkpoint(&mut self) -> Result<()> {
        self.checkpoints += 1;
        self.attempt.answers.retain(|(_, kind)| *kind == Kind::Finished);
        self.ask_in_turn(Kind::Barrier, Kind::Saved)
    }

    fn checkpoint_roughly(&mut self) -> Result<()> {
        self.take_checkpoint()?;
        if self.checkpoints.is_multiple_of(4) {
            self.attempts += 1;
            self.restart(&self.attempt.entries.clone())?;
        } else {
            self.tell_all(Kind::Resume);
            if !self.checkpoints.is_multiple_of(3) {
                self.tell_all(Kind::Complete);
            }
        }
        self.last_checkpoint = Instant::now();
        Ok(())
    }

    fn take_step(&mut self) -> Result<()> {
        let until_checkpoint = self.interval().map(|interval| interval.saturating_sub(self.last_checkpoint.elapsed()));
        if self.attempt.is_outgrown {
            self.attempt = Attempt::default();
            self.events.push_back(Event::Outgrown);
        } else if self.have_answered(&Vec::from_iter(self.attempt.subtasks.keys().copied()), Kind::Finished) {
            self.stop(true)?;
        } else if until_checkpoint == Some(Duration::ZERO) {
            self.checkpoint_roughly()?;
        } else {
            self.pump(until_checkpoint.unwrap_or(POLL_INTERVAL).min(POLL_INTERVAL))?;
        }
        Ok(())
    }

    fn interval(&self) -> Option<Duration> {
        self.dataflow.as_ref()?.checkpoints.as_ref().map(|(interval, _)| *interval)
    }
}

impl Scheduler for StandIn {
    fn capacity(&self) -> Capacity {
        Capacity { slots: PARALLELISMS[self.attempts % PARALLELISMS.len()], ..Threads::TINY }
    }

    fn recovery(&self) -> Result<Recovery> {
        let folder =
            self.job_bundle.order.checkpoint_folder.clone().unwrap_or_else(|| PathBuf::from(self.folder.path()));
        std::fs::create_dir_all(&folder).map_err(|error| Error::unwritable(&folder, &error))?;
        Ok(Recovery { folder, start: Start::Fresh })
    }

    fn submit(&mut self, dataflow: &Dataflow) -> Result<()> {
        self.dataflow = Some(dataflow.clone());
        self.events.clear();
        self.restart(&Entries::new())
    }

    fn next_event(&mut self) -> Result<Option<Event>> {
        if self.events.is_empty()
            && let Err(error) = self.take_step()
        {
            self.events.push_back(Event::Failed(error));
        }
        Ok(self.events.pop_front())
    }

    fn stop(&mut self, drains: bool) -> Result<()> {
        if drains {
            self.ask_in_turn(Kind::End, Kind::Finished)?;
        }
        self.take_checkpoint()?;
        self.tell_all(Kind::Stop);
        self.ask_in_turn(Kind::Complete, Kind::Committed)?;
        let results = self.attempt.results.values().map(Frame::json).collect::<Result<_>>()?;
        self.events.push_back(Event::Ended(results));
        Ok(())
    }
}

impl Drop for Attempt {
    fn drop(&mut self) {
        self.subtasks.clear();
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}
