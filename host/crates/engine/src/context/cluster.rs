//! What a job knows of the cluster that it runs on.
//!
//! One process, the *coordinator*, directs the job and commits its output. Each *task* binds the same pipeline, and runs
//! one stage of it on a part of the rows.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;

use cofferdam_data::base::{Error, Result, sync};

pub struct Cluster {
    /// The same in all of the job's processes.
    pub job_id: String,
    /// A task's number in its stage. None in the coordinator.
    pub task: Option<usize>,
    assets: Mutex<Assets>,
}

/// The files that travel with a job, by the names that it knows them by.
pub type Assets = BTreeMap<String, PathBuf>;

impl Cluster {
    pub fn of_coordinator() -> Self {
        Self { job_id: format!("{:016x}", rand::random::<u64>()), task: None, assets: Mutex::default() }
    }

    pub fn of_task(job_id: String, task: usize, assets: Assets) -> Self {
        Self { job_id, task: Some(task), assets: assets.into() }
    }

    /// Where a file that travels with the job is. Only the coordinator has to `find` it.
    pub fn asset(&self, name: &str, find: impl FnOnce() -> Result<PathBuf>) -> Result<PathBuf> {
        if self.task.is_some() {
            let found = sync::lock(&self.assets).get(name).cloned();
            return found.ok_or_else(|| Error::internal(format!("{name} has not come with the job")));
        }
        find().inspect(|path| _ = sync::lock(&self.assets).insert(name.to_owned(), path.clone()))
    }

    pub fn assets(&self) -> Assets {
        sync::lock(&self.assets).clone()
    }
}
