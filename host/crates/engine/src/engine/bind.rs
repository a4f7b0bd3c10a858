//! From a graph to a plan. Every mistake that can be found without reading rows is found here.

use std::collections::HashMap;
use std::sync::Arc;

use cofferdam_data::base::{Error, Mistakes, Result, Span, text};
use cofferdam_data::window::{Firing, Windowing};
use cofferdam_sandbox::Limits;

use super::{Options, Pipeline, checkpoint, rerun, sink_checks};
use crate::context::JobContext;
use crate::functions::LimitSettings;
use crate::graph::{Graph, OutputName, Reference, Role, Transform};
use crate::monitor::Monitor;
use crate::operator::{Collection, Outlet, Plan};
use crate::registry::Registry;
use crate::resolver;
use crate::transforms::errors::{RowCheck, SinkChecks};
use crate::transforms::{
    self, Binder, Environment, InferredSchemas, Outputs, Reads, flatten, side_inputs, window_into,
};

pub struct BoundTransform {
    pub name: String,
    pub kind: String,
    pub span: Span,
    pub monitor: Arc<Monitor>,
    pub inputs: Vec<Read>,
    pub outputs: Outputs,
    pub reads: Option<Reads>,
    pub checks_its_output: bool,
    pub(super) row_check: Option<RowCheck>,
    pub(super) sink_checks: Option<SinkChecks>,
}

/// One output of an earlier transform that a transform reads.
pub struct Read {
    pub transform: usize,
    pub tag: String,
    pub outlet: Outlet,
    pub role: Role,
    /// The position among the reader's main inputs of the one that it is a part of.
    pub position: Option<usize>,
}

impl BoundTransform {
    /// Each output with its tag, which is empty for the main one. Dead letters are not among them.
    pub fn data_outputs(&self) -> impl Iterator<Item = (&str, &Collection)> {
        let tagged = self.outputs.tagged.iter().map(|(tag, collection)| (tag.as_str(), collection));
        self.outputs.main.iter().map(|main| ("", main)).chain(tagged)
    }

    pub fn error_output(&self) -> Option<(&str, &Collection)> {
        self.outputs.errors.as_ref().map(|errors| (errors.tag.as_deref().unwrap_or("errors"), &errors.collection))
    }

    fn output(&self, name: &OutputName) -> Result<(&str, &Collection)> {
        let named = || self.data_outputs().chain(self.error_output()).filter(|(tag, _)| !tag.is_empty());
        let main_tag = self.outputs.errors.as_ref().map_or("output", |errors| &errors.main_tag);
        let found = match name {
            OutputName::Errors => self.error_output(),
            OutputName::Tag(wanted) if named().any(|(tag, _)| tag == wanted) => named().find(|(tag, _)| tag == wanted),
            OutputName::Tag(wanted) if wanted != main_tag => None,
            _ => self.data_outputs().next().filter(|(tag, _)| tag.is_empty() || self.outputs.tagged.len() == 1),
        };
        let tags: Vec<_> = named().map(|(tag, _)| tag).collect();
        found.ok_or_else(|| match name {
            OutputName::Tag(wanted) if tags.is_empty() => {
                Error::invalid(format!("`{}` has no output `{wanted}`", self.name))
                    .help(format!("for its dead letters, give it `error_handling: {{output: {wanted}}}`"))
            }
            OutputName::Tag(wanted) => {
                Error::invalid(format!("`{}` has no output `{wanted}`", self.name)).suggest(wanted, tags)
            }
            _ => Error::invalid(format!("`{}` has several outputs", self.name))
                .help(format!("name one of {} after a dot", text::quoted_list(&tags))),
        })
    }
}

pub fn bind(
    pipeline: &Pipeline,
    options: &Options,
    inferred_schemas: &Arc<InferredSchemas>,
    job: &Arc<JobContext>,
) -> Result<(Environment, Vec<BoundTransform>)> {
    let graph = &pipeline.graph;
    let limits = |defaults: Limits| match (&job.tenancy, &graph.limits) {
        (Some(tenancy), Some(node)) => {
            defaults.under(&tenancy.ceiling)?.overridden(Some(node))?.check_under(&tenancy.ceiling, node)
        }
        (Some(tenancy), None) => defaults.under(&tenancy.ceiling),
        (None, node) => defaults.overridden(node.as_ref()),
    };
    let mut environment = Environment {
        plan: Plan::default(),
        loader: options.loader(job),
        sql: options.transform_types().sql,
        files: graph.files.clone(),
        generated: graph.generated.clone(),
        limits: limits(Limits::default())?,
        stream_limits: limits(Limits::of_streams())?,
        batch_rows: options.batch_rows,
        written: Vec::new(),
        watched: Vec::new(),
        writes_at_once: false,
        appends_elsewhere: false,
        calls_await_checkpoints: false,
        streams_stdin: false,
        retiming_steps: Vec::new(),
        ordered_steps: Vec::new(),
        order_offers: Default::default(),
        inferred_schemas: inferred_schemas.clone(),
        used_files: Vec::new(),
        tables: pipeline.tables.clone(),
        passages: HashMap::new(),
        estimates: options
            .planned_by
            .clone()
            .or_else(|| checkpoint::saved_estimates(options.checkpoint_folder.as_deref())),
        shared: Default::default(),
        is_preview: options.is_preview,
    };
    Graph::check_size(graph.transforms.len())?;
    // These come first, since binding may build an interpreter, or fail on a file that is not there.
    let registry = options.transform_types();
    let known: Vec<_> = registry.names().collect();
    for transform in &graph.transforms {
        transforms::unsupported::refuse(transform, &known)
            .map_err(|error| error.within(&transform.name, transform.span))?;
    }
    let mut bound = Vec::new();
    for transform in &graph.transforms {
        job.check_running()?;
        let next = bind_transform(transform, &bound, &mut environment, job, &registry, (pipeline, options));
        bound.push(next.map_err(|error| error.within(&transform.name, transform.span))?);
    }
    if !graph.is_fragment {
        check_errors_are_read(graph, &bound)?;
    }
    sink_checks::hand_upstream(&bound);
    crate::paths::check_inputs_are_kept(&environment)?;
    Ok((environment, bound))
}

fn bind_transform(
    transform: &Transform,
    earlier: &[BoundTransform],
    environment: &mut Environment,
    job: &Arc<JobContext>,
    registry: &Registry,
    (pipeline, options): (&Pipeline, &Options),
) -> Result<BoundTransform> {
    let ty = registry.find(&transform.kind)?;
    let kind = transform.kind.text()?;
    let monitor = Monitor::new(&transform.name, job.clone());
    let mut binder = Binder {
        environment,
        transform: earlier.len(),
        kind,
        config: &transform.config,
        keys: ty.all_keys(),
        inputs: vec![],
        side_inputs: vec![],
        late_outlets: vec![],
        reads: None,
        rows_wanted: transforms::order::rows_wanted(&pipeline.graph, earlier.len()),
        audits: vec![],
        row_check: None,
        sink_checks: None,
        monitor: monitor.clone(),
        job,
        resolver: resolver::of_job(job, &pipeline.graph.folder),
    };
    let mut read = Vec::new();
    let mut sides = Vec::new();
    for input in &transform.inputs {
        let mut sources = Vec::new();
        for Reference { transform, output, span } in &input.sources {
            let source = earlier.get(*transform).ok_or_else(|| Error::invalid("an input is from another pipeline"))?;
            let (tag, collection) = source.output(output).map_err(|error| error.at(*span))?;
            let position = (input.role == Role::Main).then_some(binder.inputs.len());
            read.push(Read {
                transform: *transform,
                tag: tag.to_owned(),
                outlet: collection.outlet,
                role: input.role,
                position,
            });
            // An error handler gathers dead letters from anywhere, so their windows must not matter.
            sources.push(match output {
                OutputName::Errors => Collection {
                    firing: Firing::default(),
                    ..window_into::apply(&mut binder, "window", collection, Windowing::Global)
                },
                _ => collection.clone(),
            });
        }
        let windowed = sources
            .iter()
            .map(|source| match input.role {
                Role::Main => apply_windowing(&mut binder, transform, source),
                Role::Side => Ok(source.clone()),
            })
            .collect::<Result<Vec<_>>>()?;
        let united = flatten::union(&mut binder, &windowed)
            .map_err(|error| error.at(input.sources.last().map_or(transform.span, |last| last.span)))?;
        if input.role == Role::Main { &mut binder.inputs } else { &mut sides }.push((input.name.clone(), united));
    }
    side_inputs::attach(&mut binder, &sides, |plan, name| {
        let input = transform.inputs.iter().find(|input| input.role == Role::Side && input.name == name);
        rerun::of_input(
            pipeline,
            plan,
            &options.for_side_job(&job.memory),
            input.ok_or_else(|| Error::internal("a side input is lost"))?,
            &monitor,
        )
    })?;
    let outputs = (ty.bind)(&mut binder)?;
    // A bind function that reads no setting has not yet checked the keys.
    binder.settings()?;
    let mut outputs = transforms::output_schema::enforce(&mut binder, outputs)?;
    side_inputs::release(&mut binder);
    transforms::audit::add_steps(&mut binder);
    let is_test = pipeline.graph.is_fragment && job.tenancy.is_none();
    if !options.is_preview {
        let is_read = |tag: &str| is_output_read(&pipeline.graph, earlier.len(), tag);
        transforms::late::keep_unread(&mut binder, is_read, is_test)?;
    }
    binder.assign_sinks();
    if let Some(unused) = binder.side_inputs.iter().find(|side| !side.is_used()) {
        return Err(unused.name.error(format!("no function here takes the side input `{}`", unused.name.text()?)));
    }
    let sourced = outputs.main.iter_mut().chain(outputs.tagged.iter_mut().map(|(_, rows)| rows));
    for rows in sourced.filter(|_| transform.inputs.is_empty()) {
        let spread = binder.spread_stream(rows);
        *rows = apply_windowing(&mut binder, transform, &spread)?;
    }
    Ok(BoundTransform {
        name: transform.name.clone(),
        kind: kind.to_owned(),
        span: transform.span,
        monitor,
        inputs: read,
        reads: binder.reads,
        row_check: binder.row_check,
        sink_checks: binder.sink_checks,
        checks_its_output: transform.config.get(transforms::output_schema::KEY).is_some(),
        outputs,
    })
}

fn is_output_read(graph: &Graph, transform: usize, tag: &str) -> bool {
    let mut sources = graph.transforms.iter().flat_map(|reader| &reader.inputs).flat_map(|input| &input.sources);
    sources
        .any(|source| source.transform == transform && matches!(&source.output, OutputName::Tag(name) if name == tag))
}

fn apply_windowing(binder: &mut Binder<'_>, transform: &Transform, rows: &Collection) -> Result<Collection> {
    match &transform.windowing {
        Some(node) => window_into::apply_setting(binder, "window", rows, node),
        None => Ok(rows.clone()),
    }
}

/// Dead letters that nothing reads would be rows lost in silence.
pub fn check_errors_are_read(graph: &Graph, bound: &[BoundTransform]) -> Result<()> {
    let mut mistakes = Mistakes::default();
    for (position, transform) in bound.iter().enumerate() {
        let Some(errors) = &transform.outputs.errors else { continue };
        // An input that names no output is a mistake of its own, and may have been meant for the dead letters.
        let reads_them = |source: &Reference| {
            source.transform == position
                && transform.output(&source.output).ok().is_none_or(|(_, rows)| rows.outlet == errors.collection.outlet)
        };
        if !graph.transforms.iter().flat_map(Transform::sources).any(reads_them) {
            let name = transform.name.rsplit('/').next().unwrap_or_default();
            let output = format!("{name}.{}", errors.tag.as_deref().unwrap_or_default());
            mistakes.add(
                Error::invalid(format!("nothing reads the dead letters in `{output}`"))
                    .within(&transform.name, errors.span)
                    .help(format!("add a sink with `input: {output}`; in a chain, put it under `extra_transforms`")),
            );
        }
    }
    mistakes.into_result()
}
