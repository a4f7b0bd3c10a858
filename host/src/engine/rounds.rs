//! The job's main loop. In a round the sources read a bounded amount, then each stage runs on all lanes at once.
//! Between rounds no row is in flight.

use std::sync::Mutex;
use std::time::Duration;

use super::lane::Lane;
use super::report::Statistics;
use super::shared::Shared;
use crate::base::sync::{self, STACK_BYTES};
use crate::base::{Error, ErrorKind, Result};
use crate::operator::{JobContext, Plan, Sink};

/// The pause after a round in which nothing happened.
const IDLE_TIME: Duration = Duration::from_millis(2);

pub fn run(plan: &Plan, statistics: &Statistics, job: &JobContext, threads: usize) -> Result<()> {
    let each_sink = |phase: fn(&dyn Sink) -> Result<()>| {
        plan.sinks
            .iter()
            .try_for_each(|(transform, sink)| phase(sink.as_ref()).map_err(|error| statistics.blame(*transform, error)))
    };
    each_sink(|sink| sink.open())?;

    let stages = statistics.schedule.stage_count();
    let shared = Shared::new(plan, statistics, job, threads);
    let crew = Crew::new(&shared, threads)?;
    while !shared.is_finished() {
        shared.start_round()?;
        (0..stages).try_for_each(|stage| crew.run(|lane| lane.run_stage(stage)))?;
        if shared.was_idle() {
            std::thread::sleep(IDLE_TIME);
        }
    }
    crew.run(Lane::close)?;

    each_sink(|sink| sink.prepare())?;
    job.check_running()?;
    each_sink(|sink| sink.commit())?;
    crew.run(|lane| {
        lane.finalize();
        Ok(())
    })
}

/// A thread for each lane.
struct Crew<'a> {
    pool: rayon::ThreadPool,
    lanes: Vec<Mutex<Lane<'a>>>,
    job: &'a JobContext,
}

impl<'a> Crew<'a> {
    fn new(shared: &'a Shared<'a>, threads: usize) -> Result<Self> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES);
        let pool = pool.thread_name(|index| format!("cofferdam-{index}")).build();
        let pool = pool.map_err(|error| Error::failed(format!("cannot start {threads} threads: {error}")))?;
        Ok(Self {
            pool,
            lanes: (0..threads).map(|index| Mutex::new(Lane::new(index, shared))).collect(),
            job: shared.job,
        })
    }

    /// Runs `work` on every lane. The first to fail stops the others, and its error is the one returned.
    fn run(&self, work: impl Fn(&mut Lane<'a>) -> Result<()> + Sync) -> Result<()> {
        let results = self.pool.broadcast(|thread| {
            sync::catch_panic(|| work(&mut sync::lock(&self.lanes[thread.index()])))
                .inspect_err(|_| self.job.own_switch.cancel())
        });
        let errors = results.into_iter().filter_map(Result::err);
        errors.min_by_key(|error| error.kind() == ErrorKind::Cancelled).map_or(Ok(()), Err)
    }
}
