//! A scheduler inside this process, with a thread for each subtask. The tests use it to run dataflows without a JVM.
//!
//! It speaks the same frames as Flink's shim, and is as rough as a cluster may be. Of a stream's checkpoints, it never tells
//! of every third. After every fourth it loses all its subtasks, and gives each stage another number of them. Every other
//! time, that checkpoint is lost too, and so is the first attempt to go on from the one before.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use cofferdam_data::base::{Error, Result, sync};
use cofferdam_data::log::LogLevel;
use cofferdam_data::row::key::KeyGroup;
use serde_json::Value as Json;
use tempfile::TempDir;

use super::coordinator::{Event, Recovery, Scheduler, Start};
use super::graph::{Dataflow, Vertex, sender_address, stage_at};
use super::snapshot::SHARED;
use crate::context::Division;
use crate::engine::Options;
use crate::engine::cluster::protocol::{Frame, Kind, Link};
use crate::engine::cluster::{Capacity, JobBundle, TaskResult, Threads};

/// That of each attempt in turn. After the first, each stage is at another place in the list.
const PARALLELISMS: [usize; 4] = [3, 2, 4, 1];
const POLL_INTERVAL: Duration = Duration::from_millis(20);
const RESTART_DELAY: Duration = Duration::from_millis(200);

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
    /// Those of the last checkpoint that was completed.
    completed: Entries,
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
    /// By the board's address, and the subtask's.
    boards: BTreeMap<u32, BTreeMap<u32, Json>>,
    results: BTreeMap<Id, Frame>,
    /// The kinds of answer that each subtask has given.
    answers: BTreeSet<(Id, Kind)>,
    is_outgrown: bool,
    must_restart: bool,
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
            completed: Entries::new(),
            last_checkpoint: Instant::now(),
            events: VecDeque::new(),
        })
    }

    /// Ends the subtasks that there are, and starts new ones from the last checkpoint that was completed.
    fn restart(&mut self) -> Result<()> {
        self.attempt = Attempt::default();
        let Some(dataflow) = &self.dataflow else { return Ok(()) };
        let (outgoing, frames) = mpsc::channel();
        self.attempt.frames = Some(frames);
        for vertex in &dataflow.vertices {
            let count = self.subtasks(vertex);
            for index in 0..count {
                let (sender, incoming) = mpsc::channel();
                for frame in self.first_frames(dataflow, vertex, Division { index, count })? {
                    sender.send(frame).map_err(Error::internal)?;
                }
                let id = (vertex.stage, index);
                let line: Arc<dyn Link> = Arc::new(Line { id, incoming: incoming.into(), outgoing: outgoing.clone() });
                let mut worker = self.job_bundle.worker(&self.options)?;
                // A failure comes as a frame too.
                let thread = std::thread::spawn(move || drop(sync::on_guest_thread(|| worker.serve(&line))));
                self.attempt.threads.push(thread);
                self.attempt.subtasks.insert(id, sender);
            }
        }
        self.attempt.entries = self.completed.clone();
        self.attempt.entries.retain(|(_, address, ..), _| *address != SHARED);
        Ok(())
    }

    fn rescale(&mut self) -> Result<()> {
        self.attempts += 1;
        self.restart()
    }

    /// After a rescaling, a stage may have more than it can use.
    fn subtasks(&self, vertex: &Vertex) -> usize {
        match self.attempts {
            0 => vertex.subtasks(PARALLELISMS[0]),
            attempts => PARALLELISMS[(attempts + vertex.stage) % PARALLELISMS.len()],
        }
    }

    fn first_frames(&self, dataflow: &Dataflow, vertex: &Vertex, division: Division) -> Result<Vec<Frame>> {
        let is_near = |other: &&Vertex| {
            other.stage == vertex.stage || other.inputs.contains(&vertex.stage) || vertex.inputs.contains(&other.stage)
        };
        let near = dataflow.vertices.iter().filter(is_near);
        let subtasks: BTreeMap<_, _> = near.map(|other| (other.stage, self.subtasks(other))).collect();
        let mut frames = vec![
            Frame::of_json(Kind::Task, 0, &dataflow.task(vertex))?,
            Frame::of_json(Kind::Place, division.index as u32, &subtasks)?,
        ];
        for (&(stage, address, ..), frame) in &self.completed {
            if stage == vertex.stage && (address == SHARED || division.owns(KeyGroup(address as u8))) {
                frames.push(frame.clone());
            }
        }
        frames.push(Frame::of(Kind::Start, 0, &[]));
        Ok(frames)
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
                let stage = stage_at(frame.address);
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
                let board = self.attempt.boards.entry(frame.address).or_default();
                board.insert(sender_address(id.0, id.1), frame.json()?);
                let answer = Frame::of_json(Kind::Board, frame.address, board)?;
                self.tell(id, answer);
            }
            Kind::Progress => {
                self.attempt.answers.insert((id, Kind::Progress));
                self.events.push_back(Event::Progress(frame.json()?));
            }
            Kind::Restart => self.attempt.must_restart = true,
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

    /// Returns early if the attempt is over.
    fn await_answers(&mut self, ids: &[Id], kind: Kind) -> Result<()> {
        while !self.have_answered(ids, kind) && !self.attempt.is_over() {
            self.job_bundle.job.check_running()?;
            self.pump(POLL_INTERVAL)?;
        }
        Ok(())
    }

    /// Sends `question` to one stage after another, each when all those before it have given the `answer`.
    fn ask_in_turn(&mut self, question: Kind, answer: Kind) -> Result<()> {
        let stages: BTreeSet<usize> = self.attempt.subtasks.keys().map(|id| id.0).collect();
        for stage in stages {
            let ids = self.subtasks_of(stage);
            ids.iter().for_each(|&id| self.tell(id, Frame::of(question, self.checkpoints, &[])));
            self.await_answers(&ids, answer)?;
        }
        Ok(())
    }

    /// `sequel` says whether the subtasks resume or stop. Returns whether they have all saved their state.
    fn take_checkpoint(&mut self, sequel: Kind) -> Result<bool> {
        self.checkpoints += 1;
        self.attempt.answers.retain(|(_, kind)| *kind == Kind::Finished);
        self.ask_in_turn(Kind::Barrier, Kind::Flushed)?;
        self.tell_all(sequel);
        self.await_answers(&self.attempt.ids(), Kind::Saved)?;
        Ok(!self.attempt.is_over())
    }

    fn checkpoint_roughly(&mut self) -> Result<()> {
        if !self.take_checkpoint(Kind::Resume)? {
            return Ok(());
        }
        if self.checkpoints.is_multiple_of(8) {
            self.rescale()?;
            // A subtask tells of its progress once it has opened its sinks.
            self.await_answers(&self.attempt.ids(), Kind::Progress)?;
        } else {
            self.completed = self.attempt.entries.clone();
        }
        if self.checkpoints.is_multiple_of(4) {
            self.rescale()?;
        } else if !self.checkpoints.is_multiple_of(3) {
            self.tell_all(Kind::Complete);
        }
        self.last_checkpoint = Instant::now();
        Ok(())
    }

    fn take_step(&mut self) -> Result<()> {
        let until_checkpoint = self.interval().map(|interval| interval.saturating_sub(self.last_checkpoint.elapsed()));
        if self.attempt.is_outgrown {
            self.attempt = Attempt::default();
            self.events.push_back(Event::Outgrown);
        } else if self.attempt.must_restart {
            self.job_bundle.job.log("job", LogLevel::Warn, "a task has failed, and the job is restarting");
            std::thread::sleep(RESTART_DELAY);
            self.restart()?;
        } else if self.have_answered(&self.attempt.ids(), Kind::Finished) {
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
        Capacity { slots: PARALLELISMS[0], ..Threads::TINY }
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
        self.restart()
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
        // Flink may begin one more checkpoint, whose barrier overtakes the notice of the last, and which it never completes.
        if !self.take_checkpoint(Kind::Stop)? || !self.take_checkpoint(Kind::Resume)? {
            return Ok(());
        }
        self.checkpoints -= 1;
        self.ask_in_turn(Kind::Complete, Kind::Committed)?;
        let results = self.attempt.results.values().map(Frame::json).collect::<Result<_>>()?;
        self.events.push_back(Event::Ended(results));
        Ok(())
    }
}

impl Attempt {
    fn ids(&self) -> Vec<Id> {
        self.subtasks.keys().copied().collect()
    }

    fn is_over(&self) -> bool {
        self.is_outgrown || self.must_restart
    }
}

impl Drop for Attempt {
    fn drop(&mut self) {
        self.subtasks.clear();
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}
