//! One writer's part in the job's commits.
//!
//! In a bounded dataflow, a subtask writes the rows only to learn which of them the database refuses, and never commits. The
//! coordinator writes the others again, once the whole job has succeeded.

use std::sync::{Arc, OnceLock};

use cofferdam_data::base::{Error, Result};
use cofferdam_data::row::Batch;
use cofferdam_engine::context::{Cluster, TextDigest};
use cofferdam_engine::operator::{OnCluster, Run, Sink, StateSignature};
use cofferdam_engine::state::{Records, Saver, Stored};
use cofferdam_engine::transforms::Binder;

use super::options::Options;
use super::target::Target;
use super::transaction::Transaction;
use crate::grant::Subject;

pub struct TableSink {
    pub transaction: Arc<Transaction>,
    /// Its position among the transaction's sinks.
    pub member: usize,
    pub options: Options,
    transform: String,
    open: OnceLock<(Arc<Target>, Run)>,
}

impl TableSink {
    pub fn new(binder: &Binder<'_>, transaction: Arc<Transaction>, options: Options) -> Self {
        Self {
            member: transaction.join(),
            transaction,
            options,
            transform: binder.monitor.transform.clone(),
            open: OnceLock::new(),
        }
    }

    pub fn target(&self) -> Result<&Target> {
        Ok(&self.opened()?.0)
    }

    fn opened(&self) -> Result<&(Arc<Target>, Run)> {
        self.open.get().ok_or_else(|| Error::internal("a sink is not open"))
    }

    /// A job that commits once, and that no later run goes on with, needs no mark.
    fn mark_id(&self, run: &Run) -> Option<String> {
        let job = match &run.checkpoints {
            Some(checkpoints) => checkpoints.job_id.clone(),
            None if run.is_continuous => format!("{:032x}", rand::random::<u128>()),
            None => return None,
        };
        Some(format!("{job}-{}", TextDigest::of(&self.transform)))
    }
}

impl Sink for TableSink {
    fn signature(&self, _: &Run) -> StateSignature {
        let signature = match &self.options.subject {
            Subject::Table(names) => StateSignature::of("table", format!("`{}`", names[0])),
            Subject::Query(_) => StateSignature::of("table", "none"),
        };
        signature.and("`write_disposition`", if self.options.replaces { "WRITE_TRUNCATE" } else { "WRITE_APPEND" })
    }

    fn check(&self, run: &Run) -> Result<()> {
        if self.options.replaces && run.is_continuous {
            return Err(Error::invalid("a stream cannot use WRITE_TRUNCATE")
                .help("use `upsert_on` to keep each key's latest row"));
        }
        Ok(())
    }

    /// Its rows are gathered in one subtask.
    fn check_shared(&self) -> Result<()> {
        Ok(())
    }

    fn on_cluster(self: Arc<Self>, cluster: &Cluster) -> Result<OnCluster> {
        if !cluster.is_dataflow {
            return Err(Error::invalid(
                "Spark's tasks cannot share a transaction, so the job could not commit all or nothing",
            )
            .help("write Parquet on the cluster, and load that with a job that runs without `--runner`"));
        }
        Ok(OnCluster::Itself)
    }

    fn open(&self, run: &Run, saved: Records<'_>) -> Result<()> {
        let target = self.transaction.open(self.member, &self.options, self.mark_id(run).as_deref(), run, saved)?;
        self.open.get_or_init(|| (target, run.clone()));
        Ok(())
    }

    fn prepare(&self, is_last: bool) -> Result<()> {
        let (_, run) = self.opened()?;
        if is_last || run.is_continuous {
            self.transaction.prepare(!is_last && run.checkpoints.is_some())?;
        }
        Ok(())
    }

    fn save(&self, saver: &mut Saver) -> Result<()> {
        self.transaction.save(self.member, &self.options.schema, saver)
    }

    fn commit(&self) -> Result<()> {
        self.transaction.commit()
    }

    fn rows_for_coordinator(&self) -> Result<Vec<Stored>> {
        Ok(self.transaction.abandon())
    }

    fn adopt_rows(&self, rows: Batch) -> Result<()> {
        self.transaction.adopt(self.member, rows)
    }
}
