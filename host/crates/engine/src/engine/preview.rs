//! A preview runs only the transforms that feed one output, until that has given its first rows.
//!
//! It leaves no trace: sinks on the way only pass their rows on, and nothing is committed. It ends by cancelling the job,
//! and never by draining it, since a drain would close windows early and show the results of a part as those of the whole.

use std::sync::{Arc, Mutex};

use cofferdam_data::base::{Error, ErrorKind, Result, Span, sync};
use cofferdam_data::row::json::ColumnWriter;
use cofferdam_data::row::{Batch, Schema};
use cofferdam_data::window::Firing;

use super::bind_widest::{Bound, bind_once, bind_widest, present};
use super::report::Statistics;
use super::{Options, Pipeline, Report, Watcher, mistakes, rounds};
use crate::context::JobContext;
use crate::graph::{Graph, Input, OutputName, Reference, Role, Transform};
use crate::operator::{Emitter, Operator, Run, Stateless, Step, Work};
use crate::transforms::InferredSchemas;

/// The transform that unites the outputs which are shown. An error in their names is given under this one.
const SHOWN: &str = "--at";
const GROUPINGS: [&str; 7] =
    ["CoGroupByKey", "Combine", "CombineGlobally", "CombinePerKey", "GroupBy", "GroupByKey", "Join"];

/// Takes rows as JSON, with their secrets masked.
type Show = Arc<dyn Fn(&[String]) -> Result<()> + Send + Sync>;

pub struct Preview {
    /// The transforms that run, of which [`SHOWN`] is the last.
    needed: Pipeline,
    /// The whole pipeline, with those same transforms first.
    whole: Pipeline,
    options: Options,
    inferred_schemas: Arc<InferredSchemas>,
    bound: Bound,
}

/// How a preview ended.
pub struct Previewed {
    pub rows: usize,
    /// Whether the output is known to have no further rows.
    pub is_complete: bool,
    /// What the transforms did until then.
    pub report: Report,
}

/// The rows that have reached the output.
#[derive(Default)]
struct Collected {
    count: usize,
    /// A bounded job starts again if a record outgrows the inferred types, so its rows wait for its end.
    unshown: Vec<String>,
}

impl Preview {
    /// Binds what feeds `outputs`. A mistake in any other transform does not matter.
    pub fn new(pipeline: &Pipeline, outputs: Vec<Reference>, options: &Options) -> Result<Self> {
        let (needed, whole) = cut(&pipeline.graph, outputs)?;
        let needed = Pipeline { graph: needed, tables: pipeline.tables.clone() };
        let whole = Pipeline { graph: whole, tables: pipeline.tables.clone() };
        let options = options.for_preview();
        let inferred_schemas = Arc::default();
        let bound = bind(&needed, &whole, &options, &inferred_schemas)?;
        Ok(Self { needed, whole, options, inferred_schemas, bound })
    }

    /// Whether the rows are those of a stream, which may never give as many as are wanted.
    pub fn is_endless(&self) -> bool {
        self.bound.plan.has_endless_stream()
    }

    /// Whether the rows may be panes that a trigger fired before their window's end, or that late rows add to.
    pub fn has_panes(&self) -> bool {
        let transforms = &self.bound.statistics.transforms;
        let mut outputs = transforms.iter().flat_map(|transform| transform.data_outputs());
        self.has_grouping() && outputs.any(|(_, rows)| rows.is_stream && rows.firing != Firing::default())
    }

    /// Gives `show` the first rows, up to `limit`: a stream's as they come, and others at the end, even if that is an error.
    pub fn run(
        mut self,
        limit: usize,
        show: impl Fn(&[String]) -> Result<()> + Send + Sync + 'static,
    ) -> Result<Previewed> {
        let show: Show = Arc::new(show);
        let is_stream = self.is_endless() || self.bound.statistics.has_stream();
        if is_stream {
            self.widen_types()?;
        }
        loop {
            let collected = Arc::new(Mutex::new(Collected::default()));
            self.add_collector(&collected, limit, is_stream.then(|| show.clone()))?;
            // One thread gives rows in the order of their files. A grouping keeps no order, and must read all of them.
            let options = if self.has_grouping() { self.options.clone() } else { self.options.clone().threads(1) };
            let result = sync::catch_panic(|| rounds::run(&self.bound, &options, &Run::default(), None));
            if result.is_err() && self.inferred_schemas.take_outgrown() {
                if is_stream {
                    return Err(self.present(InferredSchemas::betrayed()));
                }
                self.widen_types()?;
                continue;
            }
            let Collected { count, unshown } = std::mem::take(&mut *sync::lock(&collected));
            show(&unshown)?;
            let is_complete = match result {
                Ok(()) => true,
                Err(error) if error.kind() == ErrorKind::Cancelled && count == limit => false,
                Err(error) => return Err(self.present(error)),
            };
            return Ok(Previewed { rows: count, is_complete, report: Watcher::of(&self.bound.statistics).report() });
        }
    }

    fn has_grouping(&self) -> bool {
        self.bound.statistics.transforms.iter().any(|transform| GROUPINGS.contains(&transform.kind.as_str()))
    }

    /// Infers types from all records, and binds again.
    fn widen_types(&mut self) -> Result<()> {
        let context = self.options.context();
        let readers = self.needed.graph.transforms.len();
        let scan =
            || self.inferred_schemas.update(|reader, inferred| Ok(reader < readers && inferred.full_scan(&context)?));
        sync::catch_panic(scan).map_err(|error| self.present(error))?;
        self.bound = bind(&self.needed, &self.whole, &self.options, &self.inferred_schemas)?;
        Ok(())
    }

    fn add_collector(&mut self, collected: &Arc<Mutex<Collected>>, limit: usize, show: Option<Show>) -> Result<()> {
        let Bound { plan, statistics, context, .. } = &mut self.bound;
        let lost = || Error::internal("a preview has lost its output");
        let transforms = std::mem::take(&mut Arc::get_mut(statistics).ok_or_else(lost)?.transforms);
        let rows = transforms.last().and_then(|shown| shown.outputs.main.clone()).ok_or_else(lost)?;
        let collector = Arc::new(Collector {
            collected: collected.clone(),
            limit,
            show,
            schema: rows.schema.clone(),
            job: context.clone(),
        });
        let make = move || {
            let collector = collector.clone();
            Box::new(Stateless(move |batch: Batch, _: &mut dyn Emitter| collector.take(&batch))) as Box<dyn Operator>
        };
        plan.steps.push(Step::new(
            transforms.len() - 1,
            "preview",
            vec![rows.forward()],
            Work::Operator(Box::new(make)),
        ));
        *statistics = Arc::new(Statistics::new(plan, transforms, context));
        Ok(())
    }

    fn present(&self, error: Error) -> Error {
        present(error.after_start(), &self.needed, &self.bound.context)
    }
}

struct Collector {
    collected: Arc<Mutex<Collected>>,
    limit: usize,
    /// Set if rows are shown as they come.
    show: Option<Show>,
    schema: Schema,
    job: Arc<JobContext>,
}

impl Collector {
    /// Cancels the job once it has enough.
    fn take(&self, batch: &Batch) -> Result<()> {
        let mut collected = sync::lock(&self.collected);
        let wanted = batch.rows.min(self.limit - collected.count);
        let rows = self.schema.rows(batch)?;
        let writer = ColumnWriter::new(&rows);
        for row in 0..wanted {
            let mut json = Vec::new();
            writer.write(row, &mut json);
            collected.unshown.push(self.job.secrets.mask(&String::from_utf8_lossy(&json)));
        }
        collected.count += wanted;
        if let Some(show) = &self.show {
            show(&std::mem::take(&mut collected.unshown))?;
        }
        if collected.count == self.limit { Err(Error::cancelled()) } else { Ok(()) }
    }
}

/// The graph of what `outputs` need, and the whole graph in the same order.
fn cut(graph: &Graph, outputs: Vec<Reference>) -> Result<(Graph, Graph)> {
    let mut graph = graph.clone();
    let input = Input { name: "input".into(), role: Role::Main, sources: outputs };
    graph.transforms.push(Transform::plain(SHOWN.to_owned(), "Flatten", vec![input], Span::default()));
    let is_needed = graph.upstream([graph.transforms.len() - 1]);
    let mut order: Vec<_> = (0..graph.transforms.len()).collect();
    order.sort_by_key(|&position| !is_needed[position]);

    let mut needed = graph.only(&is_needed);
    bypass_sinks(&mut needed).map_err(|error| error.locate(&graph.files))?;
    Ok((needed, graph.reordered(&order)))
}

/// Puts a Flatten in the place of each sink.
fn bypass_sinks(graph: &mut Graph) -> Result<()> {
    let originals = graph.transforms.clone();
    for transform in &mut graph.transforms {
        for source in transform.inputs.iter_mut().flat_map(|input| &mut input.sources) {
            let sink = &originals[source.transform];
            if sink.is_sink() {
                source.output = output_of_bypass(sink, source)?;
            }
        }
        if transform.is_sink() {
            let inputs = transform.inputs.iter().filter(|input| input.role == Role::Main).cloned().collect();
            let bypass = Transform::plain(transform.name.clone(), "Flatten", inputs, transform.span);
            *transform = Transform { windowing: transform.windowing.take(), ..bypass };
        }
    }
    Ok(())
}

fn output_of_bypass(sink: &Transform, source: &Reference) -> Result<OutputName> {
    let error_handling = sink.config.get("error_handling");
    let tag_in = |key| error_handling?.get(key)?.spelling();
    match &source.output {
        OutputName::Main => Ok(OutputName::Main),
        OutputName::Tag(tag) if error_handling.is_some() && tag == tag_in("main_tag").unwrap_or("good") => {
            Ok(OutputName::Main)
        }
        OutputName::Tag(tag) if Some(tag.as_str()) != tag_in("output") => Ok(source.output.clone()),
        _ => {
            let message = format!("the dead letters of `{}` come of writing, which a preview does not do", sink.name);
            Err(Error::invalid(message).at(source.span))
        }
    }
}

fn bind(
    needed: &Pipeline,
    whole: &Pipeline,
    options: &Options,
    inferred_schemas: &Arc<InferredSchemas>,
) -> Result<Bound> {
    let bind_alone = || {
        bind_widest(needed, options, inferred_schemas)
            .map_err(|first| mistakes::find_all(first, needed, &[], options, inferred_schemas))
    };
    let mut bound = bind_alone()?;
    // A column that can be read in two ways gets the type that the later transforms can take, as it does in a run.
    if !inferred_schemas.choices().is_empty() {
        bound = match bind_widest(whole, options, inferred_schemas) {
            Ok(_) => {
                let context = options.context();
                sync::on_guest_thread(|| bind_once(needed, options, inferred_schemas, &context))
                    .map_err(|error| present(error.before_start(), needed, &context))?
            }
            Err(_) => bind_alone()?,
        };
    }
    if let Some((sink, _)) = bound.plan.sinks.first() {
        let refusal = Error::invalid("a preview cannot pass through this transform, which writes");
        return Err(present(bound.statistics.blame(*sink, refusal), needed, &bound.context));
    }
    bound.check_streams().map_err(|error| present(error.before_start(), needed, &bound.context))?;
    Ok(bound)
}
