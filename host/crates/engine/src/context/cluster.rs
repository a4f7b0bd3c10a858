//! What a job knows of the cluster that it runs on.
//!
//! One process, the *coordinator*, directs the job and commits its output. Each *task* binds the same pipeline, and runs
//! one stage of it on a part of the rows.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;

use cofferdam_data::base::{Error, Result, sync};
use cofferdam_data::row::key::KeyGroup;
use serde::{Deserialize, Serialize};

pub struct Cluster {
    /// The same in all of the job's processes.
    pub job_id: String,
    /// A task's number in its stage. None in the coordinator.
    pub task: Option<usize>,
    /// Whether all stages run at once, as on Flink.
    pub is_dataflow: bool,
    /// Set in a dataflow's subtask.
    pub division: Option<Division>,
    assets: Mutex<Assets>,
}

/// One of so many subtasks. Each owns a range of the key groups, which is the one that Flink gives it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Division {
    pub index: usize,
    pub count: usize,
}

impl Division {
    pub const WHOLE: Self = Self { index: 0, count: 1 };

    pub fn owning(key_group: KeyGroup, count: usize) -> Self {
        Self { index: key_group.index() * count / KeyGroup::COUNT, count }
    }

    pub fn owns(self, key_group: KeyGroup) -> bool {
        Self::owning(key_group, self.count).index == self.index
    }

    pub fn first_key_group(self) -> KeyGroup {
        KeyGroup::numbered((self.index * KeyGroup::COUNT).div_ceil(self.count))
    }
}

/// The files that travel with a job, by the names that it knows them by.
pub type Assets = BTreeMap<String, PathBuf>;

impl Cluster {
    pub fn of_coordinator(is_dataflow: bool) -> Self {
        Self {
            job_id: format!("{:016x}", rand::random::<u64>()),
            task: None,
            is_dataflow,
            division: None,
            assets: Mutex::default(),
        }
    }

    pub fn of_task(job_id: String, task: usize, assets: Assets) -> Self {
        Self { job_id, task: Some(task), is_dataflow: false, division: None, assets: assets.into() }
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
