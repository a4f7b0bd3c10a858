//! Checks a job, submits it as a dataflow, and follows it to its end.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;

use cofferdam_data::base::{Error, Result};
use cofferdam_data::log::LogLevel;

use super::graph::{Continuous, Dataflow, Topology, Vertex};
use super::handover;
use super::layout::Layout;
use super::notes::Note;
use super::progress::{Overview, Progress};
use crate::engine::bind_widest::bind_widest;
use crate::engine::checkpoint::Restart;
use crate::engine::cluster::survey::Survey;
use crate::engine::cluster::{Capacity, JobBundle, TaskResult, Threads};
use crate::engine::rounds::{COMMIT_INTERVAL, DRAINING, HAS_FINISHED};
use crate::engine::{Job, Report, fresh_start};
use crate::operator::{Checkpoints, Run, Step, Work};
use crate::state::Saver;
use crate::transforms::InferredSchemas;

/// Whatever runs a dataflow's subtasks, carries their frames and keeps their state. Dropping it cancels the job.
pub trait Scheduler {
    /// Its slots are the subtasks of a stage.
    fn capacity(&self) -> Capacity;

    fn recovery(&self) -> Result<Recovery>;

    fn submit(&mut self, dataflow: &Dataflow) -> Result<()>;

    /// Waits for a moment at most.
    fn next_event(&mut self) -> Result<Option<Event>>;

    /// Asks for the job to be drained, or to be stopped with its state saved.
    fn stop(&mut self, drains: bool) -> Result<()>;
}

pub struct Recovery {
    /// All machines see it. It lasts as long as the job's checkpoints, or as the scheduler if there are none.
    pub folder: PathBuf,
    pub start: Start,
}

pub enum Start {
    Fresh,
    Resumed {
        /// That of the job which saved the state, if it is known.
        layout: Option<Layout>,
        /// Whether no sink of that job has output waiting.
        is_committed: bool,
    },
    Finished,
}

pub enum Event {
    Progress(Box<Progress>),
    /// With the last result of each subtask.
    Ended(Vec<TaskResult>),
    /// A record did not fit the types that were inferred, and the job has ended.
    Outgrown,
    Failed(Error),
    /// The job goes on, and is no longer followed.
    Detached,
}

impl Job {
    /// As [`run`](Self::run), for a job whose options are for a dataflow. Nothing is submitted if it cannot run so.
    pub fn run_as_dataflow<S: Scheduler>(self, start: impl FnOnce(JobBundle) -> Result<S>) -> Result<Report> {
        let prepare = |job: &mut Job| {
            job.check_for_dataflow()?;
            let scheduler = start(job.job_bundle()?)?;
            let stream = if job.is_continuous() { job.prepare_stream(&scheduler)? } else { None };
            Ok((scheduler, stream))
        };
        self.coordinate(prepare, |job, (mut scheduler, stream)| match stream {
            Some(dataflow) if job.follow(&mut scheduler, &dataflow)? => Ok(()),
            Some(_) => Err(InferredSchemas::betrayed()),
            None if job.is_continuous() => {
                job.bound.context.log("job", LogLevel::Info, HAS_FINISHED);
                Ok(())
            }
            None => job.run_bounded(&mut scheduler),
        })
    }

    fn check_for_dataflow(&self) -> Result<()> {
        let bound = &self.bound;
        bound.check_streams()?;
        for step in &bound.plan.steps {
            if let Work::Stream(stream) = &step.work {
                stream.check_on_cluster().map_err(|error| bound.statistics.blame(step.transform, error))?;
            }
        }
        if !self.is_continuous() {
            if self.options.checkpoint_folder.is_some() {
                return Err(Error::invalid("a bounded job takes no checkpoints on a cluster")
                    .help("leave out `--checkpoint-dir`; the job starts again if it loses a task"));
            }
            return bound.each_sink(|sink| sink.check(&Run::default()));
        }
        self.check_checkpoint_folder()?;
        // Its subtasks play each event in step, so none can take a barrier while another waits for one.
        let is_script = |step: &Step| matches!(&step.work, Work::Stream(stream) if stream.is_script());
        if bound.calls_await_checkpoints && bound.plan.steps.iter().any(is_script) {
            return Err(Error::invalid(
                "on a cluster, a job with a TestStream cannot make calls that wait for checkpoints",
            )
            .help("give the calls an `idempotency_key`, or leave out `--checkpoint-dir`"));
        }
        let checkpoints = Some(Checkpoints { job_id: String::new(), folder: PathBuf::new() });
        let run = Run { is_continuous: true, checkpoints, ..Run::default() };
        bound.each_sink(|sink| {
            sink.check(&run)?;
            sink.check_shared()
        })
    }

    fn survey(&mut self, capacity: Capacity) -> Result<Survey<'_, Threads>> {
        let executors = Threads::start(&self.job_bundle()?, &self.options.clone().logger(|_| ()), capacity)?;
        Survey::begin(self, executors)
    }

    /// None if an earlier run has finished the job.
    fn prepare_stream(&mut self, scheduler: &impl Scheduler) -> Result<Option<Dataflow>> {
        let Recovery { folder, start } = scheduler.recovery()?;
        self.bound.statistics.is_continuous.store(true, Relaxed);
        if matches!(start, Start::Finished) {
            return Ok(None);
        }
        if let Start::Resumed { layout: Some(earlier), .. } = &start
            && earlier.estimates != self.bound.estimates
        {
            self.options.planned_by.clone_from(&earlier.estimates);
            self.rebind_in_place()?;
        }
        let mut survey = self.survey(Capacity { slots: 1, ..scheduler.capacity() })?;
        survey.full_scan()?;
        let mut stage_spec = survey.stage_spec("", 1);

        let Self { bound, options, .. } = &*self;
        bound.statistics.is_continuous.store(true, Relaxed);
        bound.each_sink(|sink| sink.claim())?;
        let topology = Topology::new(bound, &BTreeMap::new(), &BTreeMap::new());
        let mut vertices = topology.vertices();
        let layout = match &start {
            Start::Resumed { layout: earlier, is_committed } => {
                let layout = Layout::assign(bound, &topology, &mut vertices, earlier.as_ref());
                let droppable = &options.droppable_state;
                let restart = Restart { bound, is_continuous: true, is_committed: *is_committed, droppable };
                earlier.iter().try_for_each(|earlier| layout.check_change(earlier, &restart))?;
                layout
            }
            _ => {
                fresh_start::check(bound, options.checkpoint_folder.is_some())?;
                stage_spec.dataflow.starts = self.find_starts()?;
                Layout::assign(bound, &topology, &mut vertices, None)
            }
        };
        let droppable = options.droppable_state.clone();
        stage_spec.dataflow.folder = folder;
        stage_spec.dataflow.continuous = Some(Continuous { late_rows: self.late_folder(), droppable });
        let checkpoints = Some((options.checkpoint_interval.unwrap_or(COMMIT_INTERVAL), layout));
        Ok(Some(Dataflow { vertices, checkpoints, stage_spec, splits: BTreeMap::new() }))
    }

    /// Opens each stream that several subtasks will read, to settle where it starts. Returns its records, by step.
    fn find_starts(&self) -> Result<BTreeMap<usize, Vec<u8>>> {
        let mut starts = BTreeMap::new();
        if !self.bound.plan.steps.iter().any(|step| matches!(&step.work, Work::Stream(stream) if stream.is_divisible()))
        {
            return Ok(starts);
        }
        // An open stream reads ahead until it is dropped, so these are another binding's.
        let bound = bind_widest(&self.pipeline, &self.options, &self.inferred_schemas)?;
        for (index, step) in bound.plan.steps.iter().enumerate() {
            if let Work::Stream(stream) = &step.work
                && stream.is_divisible()
            {
                let mut saver = Saver::new(true);
                let blame = |error| bound.statistics.blame(step.transform, error);
                stream.open(&mut std::iter::empty()).map_err(blame)?;
                stream.save(&mut saver).map_err(blame)?;
                saver.write_to(starts.entry(index).or_insert_with(Vec::new))?;
            }
        }
        Ok(starts)
    }

    fn run_bounded(&mut self, scheduler: &mut impl Scheduler) -> Result<()> {
        let starts = self.find_starts()?;
        let folder = scheduler.recovery()?.folder;
        let mut survey = self.survey(scheduler.capacity())?;
        let mut attempt = |survey: &Survey<'_, Threads>| {
            let job = &*survey.job;
            let mut stage_spec = survey.stage_spec("", 1);
            let readers = survey.splits.iter().map(|(source, splits)| (*source, splits.of_tasks.len()));
            stage_spec.dataflow.readers = readers.collect();
            stage_spec.dataflow.starts = starts.clone();
            stage_spec.dataflow.folder = folder.clone();
            let topology = Topology::new(&job.bound, &BTreeMap::new(), &stage_spec.dataflow.readers);
            let mut vertices = topology.vertices();
            vertices.iter_mut().for_each(|vertex| vertex.id = vertex.stage.to_string());
            let run = Run { late_rows: job.late_folder(), ..Run::default() };
            job.bound.each_sink(|sink| sink.open(&run, &mut std::iter::empty()))?;
            job.follow(scheduler, &Dataflow { vertices, checkpoints: None, stage_spec, splits: survey.splits.clone() })
        };
        // Output that cannot be taken back must wait until the types are known.
        let is_irrevocable = survey.job.bound.writes_at_once;
        if is_irrevocable || !attempt(&survey)? {
            if !is_irrevocable {
                survey.job.tell_of_outgrown_types("job");
            }
            survey.full_scan()?;
            if !attempt(&survey)? {
                return Err(InferredSchemas::betrayed());
            }
        }
        survey.job.commit_tasks()
    }

    /// Runs the dataflow, and has the sinks adopt what it has prepared. Returns false if a record has outgrown the types.
    fn follow(&self, scheduler: &mut impl Scheduler, dataflow: &Dataflow) -> Result<bool> {
        let bound = &self.bound;
        let keeps_state = self.options.checkpoint_folder.is_some();
        let is_continuous = dataflow.checkpoints.is_some();
        bound.context.stops_gently.store(is_continuous || bound.statistics.has_stream(), Relaxed);
        scheduler.submit(dataflow)?;
        let mut overview = Overview::default();
        let mut said = HashSet::new();
        let mut is_ending = false;
        let results = loop {
            bound.context.check_running()?;
            is_ending = is_ending || self.pass_on_stop(scheduler, dataflow)?;
            match scheduler.next_event()? {
                None => continue,
                Some(Event::Progress(mut progress)) => {
                    // What a stream's source says again at a later time is news again.
                    if is_continuous {
                        said.clear();
                    }
                    std::mem::take(&mut progress.logs).show(bound, &mut said);
                    overview.note(*progress);
                    overview.show(bound, keeps_state);
                }
                Some(Event::Ended(results)) => break results,
                Some(Event::Outgrown) => return Ok(false),
                Some(Event::Failed(error)) => return Err(error),
                Some(Event::Detached) => {
                    bound.statistics.is_detached.store(true, Relaxed);
                    return Ok(true);
                }
            }
        };
        let mut finished = Vec::new();
        for result in results {
            if let TaskResult::Flowed(progress) = result {
                finished.push(progress);
            }
        }
        finished.sort_by_key(|progress| (progress.stage, progress.index));
        let is_whole = |vertex: &Vertex| {
            let own: Vec<_> = finished.iter().filter(|progress| progress.stage == vertex.stage).collect();
            own.first().is_some_and(|first| first.subtasks == own.len())
        };
        let lacks_output = !is_continuous && !dataflow.vertices.iter().all(is_whole);
        if lacks_output || !keeps_state && finished.iter().any(|progress| !progress.is_finished) {
            return Err(Error::failed(
                "the job was stopped on its cluster, and has no checkpoint folder to go on from",
            ));
        }
        for mut progress in finished {
            std::mem::take(&mut progress.sinks).adopt(bound)?;
            if let Some(file) = &progress.handover {
                handover::take(bound, file)?;
            }
            overview.note(progress);
        }
        overview.show(bound, keeps_state);
        bound.statistics.is_stopped.fetch_or(!overview.are_all_finished(), Relaxed);
        Ok(true)
    }

    /// Answers a request to stop, with a drain if the job has nowhere to keep its state. Returns whether no later request
    /// can change how the job ends.
    fn pass_on_stop(&self, scheduler: &mut impl Scheduler, dataflow: &Dataflow) -> Result<bool> {
        let bound = &self.bound;
        let is_stopping = bound.context.cancellation.is_stopping();
        if is_stopping {
            bound.statistics.is_stopped.store(true, Relaxed);
            if self.options.checkpoint_folder.is_some() {
                return scheduler.stop(false).map(|()| true);
            }
            bound.context.log("job", LogLevel::Info, DRAINING);
        } else {
            let has_stream = || bound.plan.steps.iter().any(|step| matches!(step.work, Work::Stream(_)));
            if !(bound.context.is_draining() && (bound.statistics.has_stream() || has_stream())) {
                return Ok(false);
            }
        }
        // A scheduler takes no checkpoints during its own drain.
        if dataflow.checkpoints.is_some() && bound.calls_await_checkpoints {
            Note::drain(&dataflow.stage_spec.dataflow.folder, bound.context.job_id()).leave()?;
            return Ok(is_stopping);
        }
        scheduler.stop(true).map(|()| true)
    }
}
