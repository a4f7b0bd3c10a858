//! The threads of a job. Each runs one subtask, which has its own copy of every step.

use std::sync::Mutex;

use cofferdam_data::base::sync::{self, STACK_BYTES};
use cofferdam_data::base::{Error, ErrorKind, Result};

use super::shared::Shared;
use super::subtask::Subtask;
use crate::context::JobContext;

/// A thread for each subtask.
pub struct WorkerPool<'a> {
    pool: rayon::ThreadPool,
    subtasks: Vec<Mutex<Subtask<'a>>>,
    job: &'a JobContext,
}

impl<'a> WorkerPool<'a> {
    pub fn new(shared: &'a Shared<'a>, threads: usize) -> Result<Self> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES);
        let pool = pool.thread_name(|index| format!("cofferdam-{index}")).build();
        let pool = pool.map_err(|error| Error::failed(format!("cannot start {threads} threads: {error}")))?;
        Ok(Self {
            pool,
            subtasks: (0..threads).map(|index| Mutex::new(Subtask::new(index, shared))).collect(),
            job: shared.job,
        })
    }

    /// Runs a round's stages, those of each depth on all subtasks at once.
    pub fn run_round(&self, depths: usize) -> Result<()> {
        (0..depths).try_for_each(|depth| self.run(|subtask| subtask.run_stages(depth)))
    }

    /// Runs a round's stages on one thread, for a round that is likely to find nothing to do. Waking each thread for each
    /// stage would be most of what an idle job costs.
    pub fn run_in_turn(&self, depths: usize) -> Result<()> {
        let run_stages = |depth| self.subtasks.iter().try_for_each(|subtask| sync::lock(subtask).run_stages(depth));
        self.pool.install(|| sync::catch_panic(|| (0..depths).try_for_each(run_stages)))
    }

    /// Runs `work` on every subtask. The first to fail stops the others, and its error is the one returned.
    pub fn run(&self, work: impl Fn(&mut Subtask<'a>) -> Result<()> + Sync) -> Result<()> {
        let results = self.pool.broadcast(|thread| {
            sync::catch_panic(|| work(&mut sync::lock(&self.subtasks[thread.index()])))
                .inspect_err(|_| self.job.own_switch.cancel())
        });
        let errors = results.into_iter().filter_map(Result::err);
        errors.min_by_key(|error| error.kind() == ErrorKind::Cancelled).map_or(Ok(()), Err)
    }
}
