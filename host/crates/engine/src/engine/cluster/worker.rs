//! Runs a job's tasks, one after the other. For each it binds the pipeline as the coordinator did, to come to the same plan.

use std::fmt::Write;
use std::sync::Arc;

use cofferdam_data::base::{Error, Result, cache, sync};
use cofferdam_data::row::key;

use super::dataflow::{Place, snapshot, subtask};
use super::messages::{JobSpec, Opening, StageSpec, Task, TaskResult, TaskSpec};
use super::protocol::{Kind, Link};
use super::task;
use crate::context::{Assets, Cluster};
use crate::engine::bind_widest::{Bound, bind_widest, present};
use crate::engine::{Options, Pipeline};
use crate::operator::{Source, Step, Work};
use crate::transforms::InferredSchemas;

pub struct Worker {
    pipeline: Pipeline,
    options: Options,
    job_id: String,
    is_dataflow: bool,
    assets: Assets,
    /// What it knows of the input files, and from how many scans. With this kept, a task need not look at them all.
    known: Option<(Arc<InferredSchemas>, usize)>,
}

/// Works for the host at the other end of `link`, which has started this process in the folder of the job's files.
pub fn serve(options: Options, link: Arc<dyn Link>) -> Result<()> {
    let Some(frame) = link.receive() else { return Ok(()) };
    let Opening { order, assets } = frame.json()?;
    let shipped = std::env::current_dir().map_err(Error::internal)?;
    let assets = assets.into_iter().map(|(asset, name)| (asset, shipped.join(name))).collect();
    // A cluster's user may have no home, and each task would then compile for itself.
    let cache = cache::folder().filter(|folder| cache::make_private(folder).is_ok());
    let options = options.cache(Some(cache.unwrap_or_else(|| shipped.join("cofferdam-cache"))));
    // A job whose paths are all absolute needs no such folder, and any other says which file it misses.
    let _ = std::env::set_current_dir(&order.working_folder);
    Worker::new(order, assets, options).serve(&link)
}

impl Worker {
    pub(super) fn new(order: JobSpec, assets: Assets, options: Options) -> Self {
        let options = options.threads(order.threads).memory(order.memory).batch_rows(order.batch_rows);
        let options = order.secrets.into_iter().fold(options, |options, (name, value)| options.secret(name, value));
        let options = order.checkpoint_folder.into_iter().fold(options, Options::checkpoint_folder);
        let pipeline = Pipeline { graph: order.graph, tables: Vec::new() };
        Self { pipeline, options, job_id: order.job_id, is_dataflow: order.is_dataflow, assets, known: None }
    }

    /// Answers each task with its result, until the host has gone or a task fails.
    pub(super) fn serve(&mut self, link: &Arc<dyn Link>) -> Result<()> {
        while let Some(frame) = link.receive() {
            match frame.kind {
                Kind::Task => match self.perform(frame.json()?, link.clone()) {
                    Ok(Some(result)) => link.send_json(Kind::Result, 0, &result)?,
                    Ok(None) => break,
                    Err(error) => return link.send(Kind::Failure, 0, &error.to_bytes()).and(Err(error)),
                },
                // A task may have ended without all its input.
                Kind::Block(_) | Kind::End => {}
                _ => return Err(frame.out_of_turn()),
            }
        }
        Ok(())
    }

    /// A dataflow's subtask sends its own results, and gives none here unless its types are outgrown.
    fn perform(&mut self, Task { stage_spec, number, spec }: Task, link: Arc<dyn Link>) -> Result<Option<TaskResult>> {
        let place = match &spec {
            TaskSpec::Flow(flow) => Some(Place::receive(link.as_ref(), flow.stage)?),
            _ => None,
        };
        let division = place.as_ref().map(|place| place.division);
        let number = division.map_or(number, |division| division.index);
        let mut cluster = Cluster::of_task(self.job_id.clone(), number, self.assets.clone());
        cluster.is_dataflow = self.is_dataflow;
        cluster.division = division;
        let is_at_start = match &spec {
            TaskSpec::Run { splits, .. } => number == 0 && !splits.is_empty(),
            TaskSpec::Flow(flow) => number == 0 && flow.is_first,
            TaskSpec::Cut { .. } | TaskSpec::Scan { .. } => false,
        };
        self.options.cluster = Some(cluster.into());
        self.options.planned_by.clone_from(&stage_spec.estimates);
        let (bound, inferred_schemas) = match self.bind(&stage_spec) {
            Ok(Some(bound)) => bound,
            Ok(None) => return Err(elsewhere(Error::failed("the pipeline's rows have other types"))),
            // Other workers have bound this pipeline, so a file or a service is away, and may come back.
            Err(error) if place.is_some() && snapshot::is_from(&self.job_id, link.as_ref())? => {
                return link.send(Kind::Restart, 0, error.to_string().as_bytes()).map(|()| None);
            }
            Err(error) => return Err(elsewhere(error)),
        };
        for transform in &bound.statistics.transforms {
            // The coordinator has heard for itself what there was to say while binding.
            transform.monitor.metrics().clear();
            // Any task but the first of a source may just have got a bad run of rows, or a bad key.
            transform.monitor.health().has_passed_a_row = !is_at_start;
        }
        let result = sync::catch_panic(|| match spec {
            TaskSpec::Cut { source, part, bytes } => with_source(&bound, source, |source| {
                source.confine(&stage_spec.identity, &[])?;
                source.cut(part, bytes).map(TaskResult::Cut).map(Some)
            }),
            TaskSpec::Scan { source, splits } => with_source(&bound, source, |source| {
                source.confine(&stage_spec.identity, &splits)?;
                source.full_scan().map(TaskResult::Scanned).map(Some)
            }),
            TaskSpec::Run { root, splits } => {
                if let Step { work: Work::Source(_), transform, .. } = bound.plan.steps[root] {
                    with_source(&bound, transform, |source| source.confine(&stage_spec.identity, &splits))?;
                }
                task::run(&bound, root, &stage_spec, &self.options, link).map(TaskResult::Ran).map(Some)
            }
            TaskSpec::Flow(flow) => {
                let rebind = || bind_widest(&self.pipeline, &self.options, &inferred_schemas);
                let place = place.ok_or_else(|| Error::internal("a subtask has no place"))?;
                subtask::run(&bound, &flow, &place, &stage_spec.dataflow, &self.options, &link, &rebind).map(|()| None)
            }
        });
        let result = if inferred_schemas.take_outgrown() { Ok(Some(TaskResult::Outgrown)) } else { result };
        // Types that it has widened by itself are not the job's.
        let has_widened = match &result {
            Ok(Some(TaskResult::Scanned(widening_records))) => !widening_records.is_empty(),
            result => matches!(result, Ok(Some(TaskResult::Outgrown)) | Err(_)),
        };
        self.known = (!has_widened).then_some((inferred_schemas, stage_spec.scans.len()));
        result.map_err(|error| present(error.after_start(), &self.pipeline, &bound.context))
    }

    /// Takes the steps that the coordinator took. None if they lead to another plan.
    fn bind(&mut self, stage_spec: &StageSpec) -> Result<Option<(Bound, Arc<InferredSchemas>)>> {
        let is_fresh = self.known.is_none();
        let (inferred_schemas, learned) = self.known.take().unwrap_or_default();
        let mut bound = bind_widest(&self.pipeline, &self.options, &inferred_schemas)?;
        for scan in stage_spec.scans.iter().skip(learned) {
            for (source, widening_record) in scan {
                source_of(&bound, *source)?.learn(widening_record);
            }
            bound = bind_widest(&self.pipeline, &self.options, &inferred_schemas)?;
        }
        if fingerprint(&bound) == stage_spec.fingerprint {
            return Ok(Some((bound, inferred_schemas)));
        }
        if is_fresh { Ok(None) } else { self.bind(stage_spec) }
    }
}

/// For a pipeline that the coordinator could bind, and a worker cannot.
fn elsewhere(error: Error) -> Error {
    let advice = "all machines must see the same files at the same paths, or else use a bucket";
    error.after_start().prefixed("on a worker").help(advice)
}

pub fn fingerprint(bound: &Bound) -> u64 {
    let mut text = String::new();
    for step in &bound.plan.steps {
        let _ = write!(text, "{} {} {:?};", step.transform, step.role, step.inputs);
    }
    for transform in &bound.statistics.transforms {
        transform.data_outputs().for_each(|(_, rows)| _ = write!(text, "{};", rows.schema));
        transform
            .monitor
            .metrics()
            .functions
            .iter()
            .for_each(|used| _ = write!(text, "{} {:?};", used.sha256, used.files));
    }
    key::hash(text.as_bytes())
}

pub fn source_of(bound: &Bound, transform: usize) -> Result<&dyn Source> {
    let found = bound.plan.steps.iter().find_map(|step| match &step.work {
        Work::Source(source) if step.transform == transform => Some(source.as_ref()),
        _ => None,
    });
    found.ok_or_else(|| Error::internal("a source is lost"))
}

pub fn with_source<T>(bound: &Bound, transform: usize, work: impl FnOnce(&dyn Source) -> Result<T>) -> Result<T> {
    source_of(bound, transform).and_then(work).map_err(|error| bound.statistics.blame(transform, error))
}
