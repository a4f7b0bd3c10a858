//! What a job's coordinator does on any cluster: it packs the job up, and commits what a bounded job's tasks have prepared.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use cofferdam_data::base::{Error, Result, sync};
use cofferdam_data::log::LogLevel;

use super::messages::JobSpec;
use crate::context::{Assets, JobContext};
use crate::engine::{Job, Report};

/// All that a cluster needs before the first task.
pub struct JobBundle {
    pub order: JobSpec,
    pub assets: Assets,
    /// A folder that all machines must share anyway.
    pub output_folder: Option<PathBuf>,
    /// Whether it commits at each checkpoint, and not just at its end.
    pub is_continuous: bool,
    pub job: Arc<JobContext>,
}

impl Job {
    pub(super) fn job_bundle(&self) -> Result<JobBundle> {
        let job = self.bound.context.clone();
        let cluster = job.cluster.as_ref().ok_or_else(|| Error::internal("a job was not bound for a cluster"))?;
        let secrets = job.secrets.used().into_iter().map(|name| job.secrets.resolve(&name).map(|value| (name, value)));
        let order = JobSpec {
            job_id: cluster.job_id.clone(),
            graph: self.pipeline.graph.clone(),
            secrets: secrets.collect::<Result<_>>()?,
            threads: self.options.threads,
            memory: self.options.memory as u64,
            batch_rows: self.options.batch_rows,
            checkpoint_folder: self.options.checkpoint_folder.clone(),
            is_dataflow: cluster.is_dataflow,
            working_folder: std::env::current_dir().map_err(|error| Error::unreadable(".".as_ref(), &error))?,
        };
        let output_folder = self.bound.written.iter().find_map(|written| written.folder.clone());
        Ok(JobBundle { order, assets: cluster.assets(), output_folder, is_continuous: self.is_continuous(), job })
    }

    /// Runs the job by `direct`, once `prepare` has found that it can run. Nothing has been started if that fails.
    pub(super) fn coordinate<T>(
        mut self,
        prepare: impl FnOnce(&mut Self) -> Result<T>,
        direct: impl FnOnce(&mut Self, T) -> Result<()>,
    ) -> Result<Report> {
        let started = Instant::now();
        self.bound.statistics.started.get_or_init(|| started);
        let prepared = prepare(&mut self).map_err(|error| self.refuse(error))?;
        let result = sync::catch_panic(|| direct(&mut self, prepared));
        self.bound.statistics.took.get_or_init(|| started.elapsed());
        result.map_err(|error| self.present(error))?;
        Ok(self.watcher.report())
    }

    /// Binds the job anew while its clock runs on. That also discards what its sinks have been given.
    pub(super) fn rebind_in_place(&mut self) -> Result<()> {
        let started = self.bound.statistics.started.get().copied().unwrap_or_else(Instant::now);
        self.rebind()?;
        self.bound.statistics.started.get_or_init(|| started);
        Ok(())
    }

    pub(super) fn tell_of_outgrown_types(&self, transform: &str) {
        let text = "a record does not fit the types of the first ones; the job starts again with wider ones, \
                    which a `schema` would spare";
        self.bound.context.log(transform, LogLevel::Info, text);
    }

    /// Commits what the sinks have adopted from the tasks.
    pub(super) fn commit_tasks(&self) -> Result<()> {
        self.bound.statistics.check_health()?;
        self.bound.each_sink(|sink| sink.prepare(true))?;
        self.bound.context.check_running()?;
        self.bound.each_sink(|sink| sink.commit())
    }
}
