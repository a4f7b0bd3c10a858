//! A transform's bind function sees the pipeline only through a [`Binder`]: its settings, its inputs, and the plan to which
//! it adds its steps.

use std::any::Any;
use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cofferdam_data::base::{Error, Result, SourceFile, Span};
use cofferdam_data::row::{Batch, Schema, Selector};
use cofferdam_sandbox::{InstancePool, Limits};

use super::audit::{Audit, Audits, FieldAudit};
use super::call::Language;
use super::errors::{RowCheck, SinkChecks};
use super::expression::SqlLanguage;
use super::late::{LateOutlet, LateRows};
use super::side_inputs::SideInput;
use super::{InferredSchemas, SharedRowSet, order, output_schema};
use crate::context::{Division, JobContext};
use crate::functions::{LimitSettings, Loader};
use crate::graph::{Node, Settings};
use crate::monitor::Monitor;
use crate::operator::{
    Collection, Edge, Emitter, Exchange, Operator, Passage, Plan, Port, Projection, Sink, Source, SourceEstimates,
    StateSignature, Stateless, Step, Stream, Work,
};
use crate::quarantine::Quarantining;
use crate::resolver::Resolver;

pub type Bind = fn(&mut Binder<'_>) -> Result<Outputs>;

pub type Matcher = Box<dyn Fn(&Path) -> bool + Send + Sync>;

/// What all of a pipeline's transforms are bound in.
pub struct Environment {
    pub plan: Plan,
    pub loader: Loader,
    pub sql: Option<SqlLanguage>,
    /// The pipeline's text, for the lines of its inline code.
    pub files: Vec<SourceFile>,
    /// The places of the values that stand in none of those files.
    pub generated: Vec<Span>,
    pub limits: Limits,
    pub stream_limits: Limits,
    /// The most rows in one call to a function.
    pub batch_rows: usize,
    pub written: Vec<Written>,
    /// For each watched path, its transform, and whether it would find a file at a resolved path.
    pub watched: Vec<(String, Matcher)>,
    /// Whether the job writes rows where they cannot be taken back, as on stdout.
    pub writes_at_once: bool,
    /// Whether it adds to another system, where a second run would not replace the first one's rows.
    pub appends_elsewhere: bool,
    /// Whether it has calls that are made only once a checkpoint has their idempotency keys, if it takes checkpoints.
    pub calls_await_checkpoints: bool,
    pub streams_stdin: bool,
    /// The steps of AssignTimestamps.
    pub retiming_steps: Vec<usize>,
    /// The steps that give their rows [in order](super::order::is_ordered).
    pub ordered_steps: Vec<usize>,
    /// By step.
    pub order_offers: HashMap<usize, order::OrderOffer>,
    pub inferred_schemas: Arc<InferredSchemas>,
    /// All the files that the job reads.
    pub used_files: Vec<PathBuf>,
    pub tables: Vec<SharedRowSet>,
    /// By step.
    pub passages: HashMap<usize, Passage>,
    /// A restart begins with those of its checkpoint, so that it makes the same plan. None if that has no estimates.
    pub estimates: Option<SourceEstimates>,
    /// What several transforms of one connector use together, such as a transaction, under names of the connector's own.
    pub shared: HashMap<String, Arc<dyn Any + Send + Sync>>,
    /// Whether the job only shows some rows, and so must leave nothing behind.
    pub is_preview: bool,
}

/// The files of one sink.
pub struct Written {
    pub identity: PathBuf,
    /// The resolved path of a file that it might write in a stream.
    pub example: PathBuf,
    /// Where they go, unless that is a bucket.
    pub folder: Option<PathBuf>,
    pub transform: String,
    pub span: Span,
    /// Whether a run replaces or removes the file at a resolved path.
    pub replaces: Matcher,
}

/// Into how many shards a sink's output is cut.
#[derive(Clone, Copy)]
pub enum Shards {
    /// So many, all written by one process.
    Together(usize),
    Exactly(usize),
    /// More if that spares a shuffle.
    AtLeast(usize),
}

/// What a transform uses of its inputs, where that is known to be less than all.
pub enum Reads {
    One {
        projection: Projection,
        /// Whether the other fields reach its outputs, under their own names.
        passes_rest: bool,
    },
    Each(Narrow),
}

/// Hears what is used of a transform's outputs, and says what it then uses of each input. None is everything.
pub type Narrow = Box<dyn Fn(Option<&Projection>) -> Vec<Option<Projection>> + Send + Sync>;

/// One transform's view of the pipeline while it is being bound.
pub struct Binder<'a> {
    pub environment: &'a mut Environment,
    /// The transform's position in the graph.
    pub transform: usize,
    pub kind: &'a str,
    pub config: &'a Node,
    pub(crate) keys: Vec<&'static str>,
    pub inputs: Vec<(String, Collection)>,
    pub side_inputs: Vec<SideInput>,
    pub late_outlets: Vec<LateOutlet>,
    pub reads: Option<Reads>,
    /// For a Sort that only Limits read, how many of each window's first rows they need.
    pub rows_wanted: Option<usize>,
    pub audits: Vec<Audits>,
    /// For a sink with no `error_handling`, what the function that made its rows should check of them.
    pub row_check: Option<RowCheck>,
    /// For a transform that makes rows, where the checks of later sinks go.
    pub(crate) sink_checks: Option<SinkChecks>,
    pub monitor: Arc<Monitor>,
    pub job: &'a Arc<JobContext>,
    pub resolver: Arc<dyn Resolver>,
}

/// The collections that a transform gives.
#[derive(Default)]
pub struct Outputs {
    pub main: Option<Collection>,
    pub tagged: Vec<(String, Collection)>,
    pub errors: Option<ErrorOutput>,
    /// Lines that `check` shows of how they are made, such as a query's plan.
    pub details: String,
}

pub struct ErrorOutput {
    /// None when only an error handler reads it.
    pub tag: Option<String>,
    /// A second name for the main output.
    pub main_tag: String,
    pub collection: Collection,
    pub span: Span,
}

impl From<Collection> for Outputs {
    fn from(main: Collection) -> Self {
        Self { main: Some(main), ..Self::default() }
    }
}

impl<'a> Binder<'a> {
    /// The transform's `config`. It fails on a key that its type does not have.
    pub fn settings(&self) -> Result<Settings<'a>> {
        let settings = self.config.settings(self.kind, &self.keys)?;
        self.language().map(|_| settings)
    }

    pub fn language(&self) -> Result<Language> {
        Language::of(self.config)
    }

    /// The input of a transform that takes one.
    pub fn input(&self) -> Result<Collection> {
        match &self.inputs[..] {
            [(_, input)] => Ok(input.clone()),
            [] => Err(Error::invalid(format!("{} needs an input", self.kind))
                .help("add `input: NAME`, or put it after another transform in a `type: chain`")),
            _ => {
                Err(Error::invalid(format!("{} takes one input", self.kind)).help("`input: [A, B]` reads both as one"))
            }
        }
    }

    /// Says that the transform uses no more of its one input than this. Keys that pass on or check whole rows undo it.
    pub fn reads(&mut self, input: &Collection, projection: Projection, passes_rest: bool) {
        // A stream's late rows are kept whole.
        let takes_whole_rows = input.is_stream
            || ["error_handling", LateRows::KEY, output_schema::KEY].iter().any(|key| self.config.get(key).is_some());
        self.reads =
            (input.schema != Schema::Open && !takes_whole_rows).then_some(Reads::One { projection, passes_rest });
    }

    /// Says what the transform uses of each of its inputs. None is everything.
    pub fn reads_each(&mut self, projections: Vec<Option<Projection>>) {
        self.reads = Some(Reads::Each(Box::new(move |_| projections.clone())));
    }

    /// Says what a step does with each row, so that readers can skip rows which it would drop.
    pub fn describe(&mut self, step: usize, passage: Passage) {
        self.environment.passages.insert(step, passage);
    }

    /// Has `audits` look at `rows` while the job runs.
    pub fn audit(&mut self, rows: &Collection, audits: impl IntoIterator<Item = Box<dyn Audit>>) {
        for audit in audits {
            match self.audits.iter_mut().find(|known| known.rows.outlet == rows.outlet) {
                Some(known) => known.audits.push(audit),
                None => self.audits.push(Audits { rows: rows.clone(), audits: vec![audit] }),
            }
        }
    }

    /// Has the job warn of each of `fields` that none of `rows` has.
    pub fn audit_fields(&mut self, rows: &Collection, fields: impl IntoIterator<Item = FieldAudit>) {
        self.audit(rows, fields.into_iter().map(|field| Box::new(field) as Box<dyn Audit>));
    }

    /// The field of `rows` that a setting names. Where only the rows can tell whether it is there, they are audited.
    pub fn field(&mut self, rows: &Collection, name: &Node) -> Result<Selector> {
        let field = rows.schema.select(name.text()?).map_err(|error| error.at(name.span))?;
        self.audit_fields(rows, FieldAudit::of(&field, &rows.schema));
        Ok(field)
    }

    /// The path of a file that the job uses.
    pub fn path(&mut self, node: &Node) -> Result<PathBuf> {
        let path = self.resolver.asset(node.text()?).map_err(|error| error.at(node.span))?;
        self.environment.used_files.push(path.clone());
        Ok(path)
    }

    /// The limits of a function that gets `rows`, with the changes that a `limits` mapping makes.
    pub fn limits(&self, rows: &Collection, changes: Option<&Node>) -> Result<Limits> {
        let limits = if rows.is_stream { self.environment.stream_limits } else { self.environment.limits };
        changes.map_or(Ok(limits), |node| self.resolver.check_limits(limits.overridden(changes)?, node))
    }

    /// A setting that may be `{secret: NAME}`.
    pub fn text_or_secret(&self, node: &Node) -> Result<String> {
        if !node.is_map() {
            return node.text().map(str::to_owned);
        }
        let name = node.settings("a secret", &["secret"])?.require("secret")?.text()?;
        self.job.secrets.resolve(name).map_err(|error| error.at(node.span))
    }

    pub fn source(&mut self, schema: Schema, source: impl Source + 'static) -> Result<Collection> {
        let name = self.monitor.transform.clone();
        let known = self.environment.estimates.as_mut();
        let estimate = known.and_then(|known| known.entry(name).or_insert_with(|| source.estimate()).clone());
        Ok(Collection { estimate, ..self.origin(schema, Work::Source(Arc::new(source)))? })
    }

    pub fn stream(&mut self, schema: Schema, stream: impl Stream + 'static) -> Result<Collection> {
        let rows = self.origin(schema, Work::Stream(Arc::new(stream)))?;
        Ok(Collection { is_stream: true, may_have_times: true, ..rows })
    }

    fn origin(&mut self, schema: Schema, work: Work) -> Result<Collection> {
        if !self.inputs.is_empty() {
            return Err(Error::invalid(format!("{} makes rows and takes no input", self.kind))
                .help("in a chain, only the first transform can be a source"));
        }
        Ok(Collection::untimed(self.step("", vec![], work), schema))
    }

    /// Adds a step, and returns its position.
    pub fn operator<O: Operator + 'static>(
        &mut self,
        role: &'static str,
        inputs: Vec<Edge>,
        make: impl Fn() -> O + Send + Sync + 'static,
    ) -> usize {
        self.step(role, inputs, Work::Operator(Box::new(move || Box::new(make()))))
    }

    /// Adds a step that keeps something between rounds, and returns its position. Its `role` names it in checkpoints.
    pub fn stateful<O: Operator + 'static>(
        &mut self,
        role: &'static str,
        inputs: Vec<Edge>,
        signature: StateSignature,
        make: impl Fn() -> O + Send + Sync + 'static,
    ) -> usize {
        let step = self.operator(role, inputs, make);
        self.environment.plan.steps[step].signature = Some(signature);
        step
    }

    /// Adds a step on the rows of `input` that keeps no state, and returns its position. If it `calls_functions`, which it
    /// must get from the pool that it is given, its slow rows go to quarantine, unless the rows must stay in order.
    pub fn mapping<O: Operator + 'static>(
        &mut self,
        role: &'static str,
        input: &Collection,
        calls_functions: bool,
        make: impl Fn(&InstancePool) -> O + Send + Sync + 'static,
    ) -> usize {
        if calls_functions && !order::is_ordered(self, input) {
            let make = Arc::new(make);
            let ordered = make.clone();
            let step = Quarantining::add_step(self, role, input, move |pool| make(pool));
            order::offer_to_keep_order(self, step, false, move || ordered(&InstancePool::default()));
            step
        } else {
            self.operator(role, vec![input.forward()], move || make(&InstancePool::default()))
        }
    }

    /// Adds a step that keeps nothing between batches, and returns its main output.
    pub fn stateless(
        &mut self,
        role: &'static str,
        input: &Collection,
        schema: Schema,
        run: impl Fn(Batch, &mut dyn Emitter) -> Result<()> + Send + Sync + 'static,
    ) -> Collection {
        let run = Arc::new(run);
        let step = self.operator(role, vec![input.forward()], move || {
            let run = run.clone();
            Stateless(move |batch: Batch, out: &mut dyn Emitter| run(batch, out))
        });
        input.derive(step, Port::MAIN, schema)
    }

    /// Adds a step that passes on the rows of all of `edges`, and returns its position.
    pub fn pass_through(&mut self, role: &'static str, edges: Vec<Edge>) -> usize {
        self.operator(role, edges, || Stateless(|batch: Batch, out: &mut dyn Emitter| out.emit(batch)))
    }

    /// Adds a sink, to which the transform's main step writes.
    pub fn sink(&mut self, sink: Arc<dyn Sink>) -> Result<()> {
        self.environment.plan.sinks.push((self.transform, sink));
        Ok(())
    }

    /// Gives the transform's sinks that no step writes to yet to its main steps, or else to its last.
    pub(crate) fn assign_sinks(&mut self) {
        let Plan { steps, sinks, .. } = &mut self.environment.plan;
        let first = steps.partition_point(|step| step.transform < self.transform);
        let own = &mut steps[first..];
        for sink in (0..sinks.len()).filter(|&sink| sinks[sink].0 == self.transform) {
            if own.iter().any(|step| step.sinks.contains(&sink)) {
                continue;
            }
            let last = own.len().saturating_sub(1);
            let has_main = own.iter().any(Step::is_main);
            for (position, step) in own.iter_mut().enumerate() {
                if step.is_main() || !has_main && position == last {
                    step.sinks.push(sink);
                }
            }
        }
    }

    /// The edge to a step that writes `rows` as `shards`, and how many of those this process writes. All threads of a
    /// process share its shards.
    pub fn shard(&self, rows: &Collection, shards: Shards) -> (Edge, usize) {
        let (exchange, count) = match shards {
            Shards::Together(count) => (Exchange::Gather, count),
            Shards::Exactly(count) => (Exchange::Among(count), count),
            Shards::AtLeast(count) => (Exchange::Forward, count),
        };
        match &self.job.cluster {
            None => (rows.forward(), count),
            // One task has all the rows, and a shuffle would lose their order.
            Some(_) if order::is_ordered(self, rows) => (rows.forward(), count),
            Some(cluster) if cluster.task.is_some() && exchange != Exchange::Gather => {
                (rows.edge(exchange), self.own_shards(rows, shards).map_or(1, |(own, _)| own.len()))
            }
            Some(_) => (rows.edge(exchange), count),
        }
    }

    /// In a dataflow's subtask that shares a sink with others: the numbers of its shards, and how many all of them have.
    pub fn own_shards(&self, rows: &Collection, shards: Shards) -> Option<(Range<usize>, usize)> {
        let Division { index, count } = self.job.cluster.as_ref()?.division?;
        match shards {
            _ if order::is_ordered(self, rows) => None,
            Shards::Together(_) => None,
            Shards::AtLeast(_) => Some((index..index + 1, count)),
            Shards::Exactly(total) => {
                let writers = count.min(total);
                Some((index * total / writers..(index + 1) * total / writers, total))
            }
        }
    }

    /// A stream that only one of a dataflow's subtasks can read is dealt out to all, for the steps that follow.
    pub(crate) fn spread_stream(&mut self, rows: &Collection) -> Collection {
        let work = &self.environment.plan.steps[rows.outlet.step].work;
        if !self.is_dataflow() || !matches!(work, Work::Stream(stream) if !stream.is_divisible()) {
            return rows.clone();
        }
        let step = self.pass_through("spread", vec![rows.edge(Exchange::Spread)]);
        rows.derive(step, Port::MAIN, rows.schema.clone())
    }

    pub(crate) fn is_dataflow(&self) -> bool {
        self.job.cluster.as_ref().is_some_and(|cluster| cluster.is_dataflow)
    }

    /// Whether this process runs one of a cluster's tasks, and is not its coordinator.
    pub fn is_task(&self) -> bool {
        self.job.task().is_some()
    }

    /// Whether the job runs as tasks in several processes, any of which may run twice.
    pub fn is_distributed(&self) -> bool {
        self.job.cluster.is_some()
    }

    pub(super) fn step(&mut self, role: &'static str, inputs: Vec<Edge>, work: Work) -> usize {
        self.environment.plan.steps.push(Step::new(self.transform, role, inputs, work));
        self.environment.plan.steps.len() - 1
    }
}
