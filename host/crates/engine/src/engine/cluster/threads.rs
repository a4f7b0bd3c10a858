//! Executors inside this process, with a thread for each. The tests use them to run waves without a JVM.
//!
//! Messages cross as frames, as they do on Spark.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};

use cofferdam_data::base::{Error, Result, sync};
use serde_json::json;

use super::protocol::{Frame, Kind, Link};
use super::worker::Worker;
use super::{Capacity, Executors, JobBundle, TaskResult, Wave};
use crate::engine::Options;

pub struct Threads {
    capacity: Capacity,
    workers: Vec<Worker>,
    /// The blocks that each wave has sent, by the wave's number.
    sent: BTreeMap<usize, Vec<Frame>>,
}

/// One task's frames, in both directions.
struct Mailbox {
    incoming: Mutex<VecDeque<Frame>>,
    outgoing: Mutex<Vec<Frame>>,
}

impl Threads {
    /// Its splits are tiny, so that even a small input is shared among tasks.
    pub const TINY: Capacity = Capacity { slots: 2, split_bytes: 32, shuffle_tasks: Some(3) };

    /// Each worker starts from `options`, as one on Spark starts from the defaults.
    pub fn start(job_bundle: &JobBundle, options: &Options, capacity: Capacity) -> Result<Self> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let workers = (0..capacity.slots.min(cores)).map(|_| job_bundle.worker(options));
        Ok(Self { capacity, workers: workers.collect::<Result<_>>()?, sent: BTreeMap::new() })
    }

    fn mailbox(&self, wave: &Wave, number: usize) -> Arc<Mailbox> {
        let task = json!({"stage_spec": wave.stage_spec, "number": number, "spec": wave.tasks[number]});
        let mut incoming = VecDeque::from([Frame::of(Kind::Task, 0, task.to_string().as_bytes())]);
        for input in &wave.inputs {
            for block in &self.sent[&input.wave] {
                if block.kind == Kind::Block(input.channel) && (input.is_for_all || block.address as usize == number) {
                    incoming.push_back(block.clone());
                }
            }
        }
        incoming.push_back(Frame::of(Kind::End, 0, &[]));
        Arc::new(Mailbox { incoming: incoming.into(), outgoing: Mutex::default() })
    }
}

impl JobBundle {
    /// A worker in this process, which gets the job as JSON all the same.
    pub(super) fn worker(&self, options: &Options) -> Result<Worker> {
        let json = serde_json::to_vec(&self.order).map_err(Error::internal)?;
        Ok(Worker::new(serde_json::from_slice(&json).map_err(Error::internal)?, self.assets.clone(), options.clone()))
    }
}

impl Executors for Threads {
    fn capacity(&self) -> Capacity {
        self.capacity
    }

    fn run(&mut self, wave: &Wave) -> Result<Vec<TaskResult>> {
        let mailboxes: Vec<_> = (0..wave.tasks.len()).map(|task| self.mailbox(wave, task)).collect();
        let workers = self.workers.len();
        std::thread::scope(|scope| {
            for (slot, worker) in self.workers.iter_mut().enumerate() {
                let own = mailboxes.iter().skip(slot).step_by(workers);
                scope.spawn(|| {
                    for mailbox in own {
                        // A failure is in the mailbox too.
                        let _ = sync::on_guest_thread(|| worker.serve(&(mailbox.clone() as Arc<dyn Link>)));
                    }
                });
            }
        });
        let mut results = Vec::new();
        let sent = self.sent.entry(wave.number).or_default();
        for mailbox in mailboxes {
            let mut frames = std::mem::take(&mut *sync::lock(&mailbox.outgoing));
            match frames.pop() {
                Some(last) if last.kind == Kind::Result => results.push(last.json()?),
                Some(last) if last.kind == Kind::Failure => return Err(Error::from_bytes(&last.body)),
                _ => return Err(Error::internal("a task gave no result")),
            }
            sent.extend(frames);
        }
        Ok(results)
    }
}

impl Link for Mailbox {
    fn receive(&self) -> Option<Frame> {
        sync::lock(&self.incoming).pop_front()
    }

    fn send(&self, kind: Kind, address: u32, body: &[u8]) -> Result<()> {
        sync::lock(&self.outgoing).push(Frame::of(kind, address, body));
        Ok(())
    }
}
