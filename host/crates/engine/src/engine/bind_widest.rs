//! Binding a pipeline to the widest types of its files that it can take.

use std::path::PathBuf;
use std::sync::Arc;

use cofferdam_data::base::{Error, ErrorKind, Result, sync};

use super::report::Statistics;
use super::{Options, Pipeline, bind, projection, pushdown};
use crate::context::{Cluster, JobContext};
use crate::operator::{OnCluster, Plan, Sink, SourceEstimates, StateSignature, Step, Work};
use crate::transforms::{Choice, Environment, InferredSchemas, Matcher, Written};

/// Each try binds the whole pipeline.
const MOST_TRIES: usize = 32;
/// Of so many fields, every set can be tried.
const FEW: usize = MOST_TRIES.ilog2() as usize;

/// So many of the readers' doubts are added to a refusal.
const MOST_DOUBTS: usize = 5;

pub struct Bound {
    pub plan: Plan,
    pub statistics: Arc<Statistics>,
    pub context: Arc<JobContext>,
    pub used_files: Vec<PathBuf>,
    pub written: Vec<Written>,
    pub watched: Vec<(String, Matcher)>,
    pub writes_at_once: bool,
    pub appends_elsewhere: bool,
    pub calls_await_checkpoints: bool,
    pub estimates: Option<SourceEstimates>,
}

impl Bound {
    pub fn is_continuous(&self, options: &Options) -> bool {
        self.plan.has_endless_stream() || options.checkpoint_folder.is_some() && self.statistics.has_stream()
    }

    pub fn each_sink(&self, phase: impl Fn(&dyn Sink) -> Result<()>) -> Result<()> {
        for (transform, sink) in &self.plan.sinks {
            phase(sink.as_ref()).map_err(|error| self.statistics.blame(*transform, error))?;
        }
        Ok(())
    }

    pub fn check_streams(&self) -> Result<()> {
        for step in &self.plan.steps {
            if let Work::Stream(stream) = &step.work {
                stream.check().map_err(|error| self.statistics.blame(step.transform, error))?;
            }
        }
        Ok(())
    }

    pub fn with_sink<T>(&self, position: usize, work: impl FnOnce(&dyn Sink) -> Result<T>) -> Result<T> {
        let (transform, sink) = &self.plan.sinks[position];
        work(sink.as_ref()).map_err(|error| self.statistics.blame(*transform, error))
    }

    /// Puts in each sink's place what stands for it in this process of a cluster.
    fn adapt_sinks(&mut self, cluster: &Cluster) -> Result<()> {
        let mut absent = Vec::new();
        for (position, (transform, sink)) in self.plan.sinks.iter_mut().enumerate() {
            match sink.clone().on_cluster(cluster).map_err(|error| self.statistics.blame(*transform, error))? {
                OnCluster::Itself => {}
                OnCluster::Instead(other) => *sink = other,
                OnCluster::Absent => absent.push(position),
            }
        }
        for position in absent.into_iter().rev() {
            self.plan.sinks.remove(position);
            for step in &mut self.plan.steps {
                step.sinks.retain(|&sink| sink != position);
                step.sinks.iter_mut().filter(|sink| **sink > position).for_each(|sink| *sink -= 1);
            }
        }
        Ok(())
    }
}

/// Why no choice of types would do.
struct Refusal {
    /// The position of the transform that refused.
    transform: usize,
    error: Error,
}

impl Refusal {
    /// Whether a choice whose `error` is that of `transform` got further, or as far with fewer mistakes.
    fn is_worse_than(&self, transform: usize, error: &Error) -> bool {
        transform > self.transform || (transform == self.transform && error.count() < self.error.count())
    }
}

enum Search {
    Bound(Bound),
    /// With the refusal of the choice that got furthest.
    Exhausted(Refusal),
    /// The readers' types, or the demands on them, have changed meanwhile.
    Outdated,
}

pub fn bind_widest(pipeline: &Pipeline, options: &Options, inferred_schemas: &Arc<InferredSchemas>) -> Result<Bound> {
    inferred_schemas.forget_demands();
    loop {
        let Refusal { transform, error } = match search(pipeline, options, inferred_schemas)? {
            Search::Bound(bound) => return Ok(bound),
            Search::Exhausted(refusal) => refusal,
            Search::Outdated => continue,
        };
        let context = options.context();
        let feeding = pipeline.graph.upstream((transform < pipeline.graph.transforms.len()).then_some(transform));
        let is_feeding = |reader: usize| reader != transform && feeding[reader];
        let cleared_up = inferred_schemas
            .update(|reader, inferred| if is_feeding(reader) { inferred.clear_up(&context) } else { Ok(false) });
        if !cleared_up.map_err(|error| present(error.before_start(), pipeline, &context))? {
            return Err(error);
        }
        inferred_schemas.forget_demands();
    }
}

/// Tries the choices of types in turn, the widest first.
fn search(pipeline: &Pipeline, options: &Options, inferred_schemas: &Arc<InferredSchemas>) -> Result<Search> {
    let mut tried = Vec::new();
    let mut furthest = None::<Refusal>;
    let demands = inferred_schemas.demand_count();
    while tried.len() < MOST_TRIES
        && let Some(narrowed) =
            candidates(&inferred_schemas.choices()).into_iter().find(|candidate| !tried.contains(candidate))
    {
        inferred_schemas.narrow(narrowed.clone());
        tried.push(narrowed.clone());
        let context = options.context();
        let present = |error: Error| present(error.before_start(), pipeline, &context);
        let error = match sync::on_guest_thread(|| bind_once(pipeline, options, inferred_schemas, &context)) {
            Err(error) if error.kind() == ErrorKind::Cancelled => return Err(present(error)),
            _ if inferred_schemas.demand_count() > demands => return Ok(Search::Outdated),
            Ok(bound) if inferred_schemas.choices().len() > FEW => {
                let bound = relax(pipeline, options, inferred_schemas, narrowed, bound);
                return Ok(if inferred_schemas.demand_count() > demands {
                    Search::Outdated
                } else {
                    Search::Bound(bound)
                });
            }
            Ok(bound) => return Ok(Search::Bound(bound)),
            Err(error) => error,
        };
        let reached =
            pipeline.graph.transforms.iter().position(|transform| Some(&*transform.name) == error.transform());
        let feeding = reached.map(|transform| pipeline.graph.upstream([transform]));
        if let Some(field) = error.missing_field()
            && inferred_schemas
                .update(|reader, inferred| match &feeding {
                    Some(feeding) if !feeding[reader] => Ok(false),
                    _ => inferred.find(field, &context),
                })
                .map_err(present)?
        {
            inferred_schemas.forget_demands();
            return Ok(Search::Outdated);
        }
        let transform = reached.unwrap_or(0);
        if furthest.as_ref().is_none_or(|furthest| furthest.is_worse_than(transform, &error)) {
            let is_feeding = |reader: usize| reader != transform && feeding.as_ref().is_some_and(|all| all[reader]);
            let doubts = inferred_schemas.doubts(is_feeding).into_iter().take(MOST_DOUBTS);
            let error = doubts.fold(error, |error, doubt| error.note("note", doubt));
            furthest = Some(Refusal { transform, error: present(error) });
        }
    }
    furthest.map(Search::Exhausted).ok_or_else(|| Error::internal("a pipeline was never bound"))
}

/// Points an error at its source, and hides the secrets in it.
pub fn present(error: Error, pipeline: &Pipeline, context: &JobContext) -> Error {
    error.locate(&pipeline.graph.files).rewrite(|text| context.secrets.mask(text))
}

/// Gives back its wide type to each narrowed field that the pipeline can take so.
fn relax(
    pipeline: &Pipeline,
    options: &Options,
    inferred_schemas: &Arc<InferredSchemas>,
    mut narrowed: Vec<Choice>,
    mut bound: Bound,
) -> Bound {
    const MOST_FIELDS: usize = 256;
    for position in (0..narrowed.len().min(MOST_FIELDS)).rev() {
        inferred_schemas.narrow([&narrowed[..position], &narrowed[position + 1..]].concat());
        if let Ok(wider) = sync::on_guest_thread(|| bind_once(pipeline, options, inferred_schemas, &options.context()))
        {
            bound = wider;
            narrowed.remove(position);
        }
    }
    inferred_schemas.narrow(narrowed);
    bound
}

/// Binds with the choice of types that was made last.
pub fn bind_once(
    pipeline: &Pipeline,
    options: &Options,
    inferred_schemas: &Arc<InferredSchemas>,
    context: &Arc<JobContext>,
) -> Result<Bound> {
    let (environment, transforms) = bind::bind(pipeline, options, inferred_schemas, context)?;
    pushdown::select_rows(&environment.plan, &environment.passages);
    let Environment { plan, used_files, written, watched, writes_at_once, appends_elsewhere, estimates, .. } =
        environment;
    let takes_checkpoints = options.checkpoint_folder.is_some();
    // Rows that wait in a checkpoint may meet a fixed function that reads more of them.
    let saves_rows = |step: &Step| step.signature.as_ref().is_some_and(StateSignature::has_rows);
    if !takes_checkpoints || !plan.steps.iter().any(saves_rows) {
        projection::narrow_sources(&plan, &transforms, takes_checkpoints);
    }
    let mut bound = Bound {
        statistics: Arc::new(Statistics::new(&plan, transforms, context)),
        plan,
        context: context.clone(),
        used_files,
        written,
        watched,
        writes_at_once,
        appends_elsewhere,
        calls_await_checkpoints: environment.calls_await_checkpoints,
        estimates,
    };
    // Each of a stream's writers commits for itself.
    if let Some(cluster) = context.cluster.as_ref().filter(|own| !(own.is_dataflow && bound.is_continuous(options))) {
        bound.adapt_sinks(cluster)?;
    }
    Ok(bound)
}

/// The sets of fields to narrow, the smallest first, since narrowing gives records up. Of very many, only some are tried.
fn candidates(choices: &[Choice]) -> Vec<Vec<Choice>> {
    if choices.len() > FEW {
        let singles = choices.iter().take(MOST_TRIES - 2).map(|choice| vec![choice.clone()]);
        return [vec![]].into_iter().chain(singles).chain([choices.to_vec()]).collect();
    }
    let members = |subset: u32| {
        (0..).zip(choices).filter(move |(bit, _)| subset >> bit & 1 == 1).map(|(_, choice)| choice.clone())
    };
    let mut subsets: Vec<Vec<Choice>> = (0..1 << choices.len()).map(|subset| members(subset).collect()).collect();
    subsets.sort_by_key(Vec::len);
    subsets
}
