//! The step that hands groups of rows to DataFusion, and emits what comes back in their window.

use std::fmt;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, UInt32Array};
use arrow_schema::{Schema, SchemaRef};
use cofferdam_data::base::units::format_size;
use cofferdam_data::base::{Error, Result};
use cofferdam_data::row::{Batch, PerRow, column};
use cofferdam_engine::context::JobContext;
use cofferdam_engine::operator::{Emitter, Inlet, Operator};
use cofferdam_engine::transforms::errors::Catcher;
use datafusion::arrow::compute::take_record_batch;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::common::DataFusionError;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::datasource::empty::EmptyTable;
use datafusion::datasource::provider_as_source;
use datafusion::execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::execution::{SendableRecordBatchStream, SessionState, SessionStateBuilder, TaskContext};
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use datafusion::prelude::SessionConfig;
use futures_util::{StreamExt, stream};
use tokio::runtime::{Builder, Runtime};

use super::memory::BudgetPool;
use super::result_sizes::{self, result_bytes};
use crate::session::Session;
use crate::text::{carried, cause};
use crate::types;

/// What all threads' copies of the step share.
pub struct Node {
    plan: LogicalPlan,
    state: SessionState,
    job: Arc<JobContext>,
    catcher: Arc<Catcher>,
}

impl Node {
    pub fn new(
        plan: LogicalPlan,
        session: &Session,
        job: &Arc<JobContext>,
        catcher: Arc<Catcher>,
    ) -> Result<Self, DataFusionError> {
        let environment = RuntimeEnvBuilder::new()
            .with_memory_pool(Arc::new(BudgetPool::new(&job.memory)))
            .with_disk_manager_builder(DiskManagerBuilder::default().with_mode(DiskManagerMode::Disabled));
        let config = SessionConfig::from((**session.options()).clone()).with_create_default_catalog_and_schema(false);
        let state = SessionStateBuilder::new().with_config(config).with_runtime_env(environment.build_arc()?).build();
        Ok(Self { plan, state, job: job.clone(), catcher })
    }

    /// Finds before the run what DataFusion cannot do.
    pub fn check(&self) -> Result<(), DataFusionError> {
        let no_rows = vec![Batch::new(Vec::new(), 0); self.plan.inputs().len()];
        Builder::new_current_thread().build()?.block_on(self.plan_for(no_rows)).map(drop)
    }

    async fn plan_for(&self, inputs: Vec<Batch>) -> Result<Arc<dyn ExecutionPlan>, DataFusionError> {
        let mut inputs = inputs.into_iter();
        let plan = self.plan.clone().map_children(|input| {
            let rows = inputs.next().ok_or_else(|| carried(Error::internal("a node has lost an input")))?;
            let schema = input.schema().inner().clone();
            let rows = Arc::new(Rows { rows, schema: schema.clone(), job: self.job.clone() });
            let table = provider_as_source(Arc::new(StreamingTable::try_new(schema, vec![rows])?));
            // The node knows its columns by their own tables' names, and two may differ only in those.
            let mut scan = LogicalPlanBuilder::scan(
                "rows",
                provider_as_source(Arc::new(EmptyTable::new(Arc::new(Schema::empty())))),
                None,
            )?
            .build()?;
            if let LogicalPlan::TableScan(scan) = &mut scan {
                scan.source = table;
                scan.projected_schema = input.schema().clone();
            }
            Ok(Transformed::yes(scan))
        })?;
        self.state.query_planner().create_physical_plan(&plan.data, &self.state).await
    }

    fn failure(&self, error: &DataFusionError) -> Error {
        match error.find_root() {
            DataFusionError::External(cause) if let Some(own) = cause.downcast_ref::<Error>() => own.clone(),
            DataFusionError::ResourcesExhausted(_) => {
                let limit = format_size(self.job.memory.limit() as u64);
                Error::failed(format!(
                    "the rows of one partition of the query need more than the job's {limit} of memory"
                ))
                .help("give OVER a PARTITION BY with more values, or raise the budget with `--memory`")
            }
            other => Error::failed(cause(other)),
        }
    }
}

/// Takes a row for each group: its key, and then a list of each input's rows.
pub struct Runner {
    node: Arc<Node>,
    /// It has no threads of its own, so DataFusion works only while this step waits for it.
    runtime: Option<Runtime>,
}

impl Runner {
    pub fn new(node: Arc<Node>) -> Self {
        Self { node, runtime: None }
    }

    /// `groups` are all in one window and pane, and their results may take `result_bytes`.
    fn run(&mut self, groups: &Batch, result_bytes: usize, out: &mut dyn Emitter) -> Result<()> {
        let node = &self.node;
        let runtime = match &mut self.runtime {
            Some(runtime) => runtime,
            none => none.insert(Builder::new_current_thread().build().map_err(Error::internal)?),
        };
        let lists = &groups.columns[groups.columns.len() - node.plan.inputs().len()..];
        let mut memory = node.job.memory.reservation();
        memory
            .resize(result_bytes)
            .map_err(|error| node.failure(&DataFusionError::ResourcesExhausted(error.message().to_owned())))?;
        let started = runtime.block_on(async {
            execute_stream(node.plan_for(lists.iter().map(items).collect()).await?, node.state.task_ctx())
        });
        let mut results = started.map_err(|error| node.failure(&error))?;
        let same = |stamps: &PerRow| PerRow::Same(stamps.at(0));
        result_sizes::count_afresh();
        while let Some(result) = runtime.block_on(results.next()) {
            result_sizes::count_afresh();
            node.job.check_running()?;
            let result = result.map_err(|error| node.failure(&error))?;
            let (columns, failures) = types::from_record_batch(&result)?;
            let rows = Batch {
                columns,
                rows: result.num_rows(),
                times: same(&groups.times),
                window_starts: same(&groups.window_starts),
                window_ends: same(&groups.window_ends),
                panes: same(&groups.panes),
            };
            node.catcher.reject_rows(&rows, &failures, out)?;
            for piece in rows.without(failures.iter().map(|(row, _)| *row))?.pieces(Batch::ROWS) {
                out.emit(piece)?;
            }
        }
        Ok(())
    }
}

impl Operator for Runner {
    fn push(&mut self, _: Inlet, groups: Batch, out: &mut dyn Emitter) -> Result<()> {
        let stamp = |&group: &u32| {
            let group = group as usize;
            (groups.window(group), groups.panes.at(group), groups.times.at(group))
        };
        let mut order = Vec::from_iter(0..groups.rows as u32);
        order.sort_by_key(stamp);
        let sizes = result_bytes(&self.node.plan, &groups);
        let work_bytes = self.node.job.memory.work_bytes();
        for mut alike in order.chunk_by(|a, b| stamp(a) == stamp(b)) {
            while let Some(&first) = alike.first() {
                let mut bytes = sizes[first as usize];
                let mut count = 1;
                while count < alike.len() && bytes.saturating_add(sizes[alike[count] as usize]) <= work_bytes {
                    bytes += sizes[alike[count] as usize];
                    count += 1;
                }
                self.run(&groups.take(&alike[..count])?, bytes, out)?;
                alike = &alike[count..];
            }
        }
        Ok(())
    }
}

/// The rows in all of some lists.
fn items(lists: &ArrayRef) -> Batch {
    let lists = lists.as_list::<i32>();
    let all = column::extent(lists.offsets(), 0..lists.len());
    Batch::new(lists.values().as_struct().columns().to_vec(), lists.values().len()).slice(all)
}

/// One input, which DataFusion reads a batch at a time. That is where it notices that the job has been cancelled.
struct Rows {
    rows: Batch,
    schema: SchemaRef,
    job: Arc<JobContext>,
}

impl PartitionStream for Rows {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let schema = self.schema.clone();
        let job = self.job.clone();
        let pieces: Vec<Batch> = self.rows.pieces(Batch::ROWS).collect();
        let batches = stream::iter(pieces).map(move |piece| {
            job.check_running().map_err(carried)?;
            // DataFusion charges a slice with the whole buffer that it is cut from, so it gets a copy.
            let piece = types::to_record_batch(&piece, &schema).map_err(carried)?;
            Ok(take_record_batch(&piece, &UInt32Array::from_iter_values(0..piece.num_rows() as u32))?)
        });
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), batches))
    }
}

impl fmt::Debug for Rows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} rows", self.rows.rows)
    }
}
