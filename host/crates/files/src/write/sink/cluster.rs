//! A file sink on a cluster. Each attempt at a task leaves its files in the [`Handover`], under names of its own. The
//! coordinator numbers those of the attempts that count, and commits them.

use std::collections::BTreeMap;
use std::fs;
use std::sync::{Arc, Mutex, OnceLock};

use cofferdam_data::base::{Error, Result, sync};
use cofferdam_data::row::key;
use cofferdam_data::window::Window;
use cofferdam_engine::context::Cluster;
use cofferdam_engine::operator::{OnCluster, Run, Sink, StateSignature};
use cofferdam_engine::state::{Records, Saver};
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::handover::{Handover, Hold};
use super::{FileSink, MAX_FILES, Settings};

use crate::parallel::in_parallel;
use crate::write::destination::Destination;
use crate::write::inference::Observed;
use crate::write::names::folder_of;
use crate::write::table;

/// A file that a task has handed over.
#[derive(Serialize, Deserialize)]
struct Given {
    window: (i64, i64),
    /// That of its partition, if the sink has any.
    folder: String,
    name: String,
}

struct SharedSink {
    local: Arc<FileSink>,
    id: String,
    is_task: bool,
    handover: Handover,
    hold: OnceLock<Hold>,
    given: Mutex<Vec<Given>>,
}

impl FileSink {
    /// What a task prints reaches the coordinator by itself, so that has no sink for stdout.
    pub(super) fn shared_with(self: Arc<Self>, cluster: &Cluster) -> OnCluster {
        let is_task = cluster.task.is_some();
        if self.prints() {
            return if is_task { OnCluster::Itself } else { OnCluster::Absent };
        }
        let id = format!("{}-{:016x}", cluster.job_id, key::hash(self.settings.monitor.transform.as_bytes()));
        let handover = Handover::find(&self.settings.names, &id);
        OnCluster::Instead(Arc::new(SharedSink {
            local: self,
            id,
            is_task,
            handover,
            hold: OnceLock::new(),
            given: Mutex::default(),
        }))
    }
}

impl SharedSink {
    fn destination(&self) -> Result<&Destination> {
        self.local.destination.get().ok_or_else(|| Error::internal("a sink is not open"))
    }

    fn hand_over(&self) -> Result<()> {
        let given = in_parallel(
            self.local.finish_files()?,
            self.local.settings.names.requests_at_once(),
            |(window, ending)| {
                let name = format!("{:032x}", rand::random::<u128>());
                self.handover
                    .give(&self.destination()?.staged(&ending), &name)
                    .map_err(|error| self.local.failure(error))?;
                Ok::<_, Error>(Given {
                    window: (window.start, window.end),
                    folder: folder_of(&ending).to_owned(),
                    name,
                })
            },
        )?;
        sync::lock(&self.given).extend(given);
        Ok(())
    }

    /// Gives each window or partition its shards, with empty ones where fewer tasks had rows than the pipeline asks for files.
    fn number_files(&self) -> Result<()> {
        let Settings { names, is_windowed, encoding, schema, .. } = &self.local.settings;
        let mut windows = BTreeMap::<(String, Window), Vec<String>>::new();
        if !is_windowed && !names.is_table() {
            windows.insert((String::new(), Window::GLOBAL), Vec::new());
        }
        for Given { window: (start, end), folder, name } in sync::lock(&self.given).drain(..) {
            windows.entry((folder, Window { start, end })).or_default().push(name);
        }
        if !names.is_table() && windows.values().map(|given| given.len().max(names.shards)).sum::<usize>() >= MAX_FILES
        {
            return Err(Error::failed("the sink would write more than 100,000 files").help("set a low `num_shards`"));
        }
        let mut endings = Vec::new();
        let mut copies = BTreeMap::new();
        let mut numbered = names.clone();
        for ((partition, window), given) in windows {
            // The task that learns the columns writes all the shards, if it has any row.
            let learned =
                encoding.upfront.must_wait(schema).then(|| Observed::default().columns(encoding.upfront, schema));
            if given.is_empty() && learned.as_ref().is_some_and(|columns| columns.schema.fields().is_empty()) {
                self.local.tell_of_no_file();
                continue;
            }
            numbered.shards = given.len().max(names.shards);
            for number in 0..numbered.shards {
                let ending = numbered.ending_in(&partition, (window, number), None);
                match (given.get(number), &self.handover) {
                    (Some(name), Handover::Prefix(_, prefix)) => {
                        copies.insert(ending, format!("{prefix}/{name}"));
                        continue;
                    }
                    (Some(name), Handover::Folder(folder)) => {
                        let staged = self.destination()?.staged(&ending);
                        fs::rename(folder.join(name), staged).map_err(|error| self.local.failure(error))?;
                    }
                    (None, _) => self.local.finish(&self.local.create(ending.clone())?, learned.as_ref())?,
                }
                endings.push(ending);
            }
        }
        *sync::lock(&self.local.prepared) = self.destination()?.prepare(endings, copies, true)?;
        Ok(())
    }
}

impl Sink for SharedSink {
    fn signature(&self, run: &Run) -> StateSignature {
        self.local.signature(run)
    }

    fn open(&self, _: &Run, _: Records<'_>) -> Result<()> {
        let Settings { names, monitor, job, .. } = &self.local.settings;
        if self.is_task && !self.handover.is_in_sight() {
            return Err(Error::failed(format!("an executor does not share the folder {}", names.folder().display()))
                .help("write to a bucket, or to a folder that all machines mount at the same path"));
        }
        let destination = if self.is_task {
            Destination::in_scratch(names, monitor, job)
        } else {
            if names.is_table() {
                table::check_layout(names)?;
            }
            let hold = Handover::create(names, &self.id).map_err(|error| self.local.failure(error))?;
            self.hold.get_or_init(|| hold);
            Destination::open(names, None, monitor, job)
        };
        let destination = destination.map_err(|error| self.local.failure(error))?;
        self.local.destination.get_or_init(|| destination);
        Ok(())
    }

    fn prepare(&self, _: bool) -> Result<()> {
        if self.is_task { self.hand_over() } else { self.number_files() }
    }

    fn save(&self, _: &mut Saver) -> Result<()> {
        Err(Error::internal("a cluster takes no checkpoints"))
    }

    fn commit(&self) -> Result<()> {
        self.local.commit()
    }

    fn task_output(&self) -> Result<Json> {
        Ok(json!(*sync::lock(&self.given)))
    }

    fn adopt(&self, task_output: Json) -> Result<()> {
        sync::lock(&self.given).extend(Vec::<Given>::deserialize(task_output).map_err(Error::internal)?);
        Ok(())
    }
}
