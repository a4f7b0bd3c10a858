//! Reaches a cluster, and hands it a job. All that can be refused is refused before that.

use std::path::Path;

use cofferdam_data::base::{Error, Result, text};
use cofferdam_data::log::LogLevel;
use cofferdam_data::row::key::KeyGroup;
use cofferdam_engine::engine::cluster::dataflow::{Dataflow, Start, Vertex};
use cofferdam_engine::engine::cluster::{JobBundle, PackingList};
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::class_archive::ClassArchive;
use crate::client::Client;
use crate::folder::Folder;
use crate::installation::Installation;
use crate::mailbox::Mailbox;
use crate::shipment::Shipment;
use crate::worker::{COMMAND, Surroundings};
use crate::{Flink, Print, Settings, Submitted};

#[derive(Deserialize)]
struct Opened {
    free_slots: usize,
    page: String,
}

impl Flink {
    pub fn start(settings: Settings, job_bundle: JobBundle, print: Print) -> Result<Self> {
        let JobBundle { order, assets, output_folder, is_continuous, job } = job_bundle;
        settings.check(is_continuous, order.checkpoint_folder.is_some())?;
        let installation = Installation::find()?;
        let folder = order.checkpoint_folder.as_ref().map(|path| Folder::open(&order.working_folder.join(path)));
        let folder = folder.transpose()?;
        let mailbox_in = |folder: &Path| Mailbox::create(&order.working_folder.join(folder), &order.job_id);
        let mailbox = match settings.staging.as_ref().or(order.checkpoint_folder.as_ref()) {
            Some(staging) => mailbox_in(staging)?,
            // If the output's folder cannot be written, the job goes on to its sink's own error, as a local one does.
            None => mailbox_in(&output_folder.unwrap_or_default())
                .or_else(|error| mailbox_in(Path::new("")).map_err(|_| error))?,
        };
        let packing_list = PackingList::new(order, &assets)?;
        let scratch = packing_list.scratch.path();
        let shim = installation.shim(scratch)?;
        let log = settings.log.clone().unwrap_or_else(|| scratch.join("log"));
        // A local cluster is mostly tried once, and would only pay for making an archive.
        let archive = ClassArchive::new(&installation, &shim, scratch).filter(|_| !settings.is_local());
        let mut client = Client::start(&installation, &shim, scratch, log, settings.log.is_some(), archive)?;

        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let request = json!({
            "request": "open",
            "configuration": settings.of_cluster()?,
            "configuration_folder": installation.configuration_folder().filter(|_| !settings.is_local()).map(|path| path.display().to_string()),
            "local_slots": settings.is_local().then(|| settings.parallelism.unwrap_or_else(cores)),
        });
        let unreachable = |cause| Error::invalid(format!("cannot reach Flink at {}: {cause}", settings.master));
        let Opened { free_slots, page } = client.ask(&request)?.map_err(unreachable)?;
        if let Some(folder) = &folder
            && let Some(id) = folder.unended_job()
            && client.ask(&json!({"request": "is_running", "id": id}))?.map_err(unreachable)?
        {
            return Err(Error::invalid(format!("the job {id} is still running with this checkpoint folder"))
                .help(format!("stop it first, with `{}`", folder.stop_command(id))));
        }
        let parallelism = settings.parallelism.unwrap_or(free_slots).clamp(1, KeyGroup::COUNT);
        if parallelism > free_slots {
            let free = text::count(free_slots as u64, "free slot");
            return Err(Error::invalid(format!("the cluster has {free}, and the job needs {parallelism}"))
                .help("add TaskManagers, or give a lower `--parallelism`"));
        }
        job.check_running()?;
        let events = [].into();
        Ok(Self {
            client,
            packing_list,
            mailbox,
            folder,
            settings,
            shim,
            page,
            parallelism,
            job,
            print,
            submitted: None,
            events,
        })
    }

    pub(crate) fn submit_plan(&mut self, dataflow: &Dataflow) -> Result<()> {
        let id = format!("{:032x}", rand::random::<u128>());
        let savepoint = self.settings.savepoint_url()?;
        let (start, snapshot) = match &self.folder {
            Some(folder) => folder.start(savepoint.as_deref())?,
            None => (Start::Fresh, None),
        };
        let folder = self.checkpoint_folder();
        let checkpoints = dataflow.checkpoints.as_ref().map(|(interval, _)| (*interval, folder.as_path()));
        let mut configuration = self.settings.of_job(checkpoints, snapshot.as_ref())?;
        // The engine has seen to it that a stage which has gone takes no state with it unasked.
        let is_checked = matches!(start, Start::Resumed { layout: Some(_), .. });
        configuration.insert("execution.state-recovery.ignore-unclaimed-state".into(), is_checked.to_string());
        let vertices = dataflow.vertices.iter().map(|vertex| self.vertex(dataflow, vertex));
        let mut plan = json!({
            "id": id,
            "name": self.settings.name,
            "jar": to_json(&self.shim)?,
            "opening": to_json(&self.packing_list.opening)?.to_string(),
            "configuration": configuration,
            "vertices": vertices.collect::<Result<Vec<_>>>()?,
        });
        let is_local = self.settings.is_local();
        let parent = if is_local { self.packing_list.scratch.path() } else { &folder };
        let shipment = Shipment::send(&self.packing_list.files, parent, &id, is_local)?;
        plan["shipment"] = to_json(&shipment)?;

        if let Some((folder, (_, layout))) = self.folder.as_mut().zip(dataflow.checkpoints.as_ref()) {
            folder.begin(&id, layout, savepoint.as_deref())?;
        }
        if let Some(snapshot) = &snapshot {
            self.job.log("job", LogLevel::Info, &format!("resuming from {}", snapshot.path));
        }
        if let Err(cause) = self.client.submit(&plan)? {
            shipment.remove();
            return Err(Error::failed(format!("Flink has refused the job: {cause}")));
        }
        self.job.log("Flink", LogLevel::Info, &format!("running as {id}, shown at {}", self.page));
        let subtasks = dataflow.subtasks(self.parallelism);
        self.submitted = Some(Submitted::new(id, subtasks, shipment));
        Ok(())
    }

    fn vertex(&self, dataflow: &Dataflow, vertex: &Vertex) -> Result<Json> {
        let surroundings = Surroundings {
            mailbox: self.mailbox.path().to_owned(),
            checkpoint_folder: self.folder.as_ref().map(|folder| folder.path.clone()),
            notes_checkpoints: vertex.stage == dataflow.vertices[0].stage,
        };
        let mut json = to_json(vertex)?;
        json["subtasks"] = vertex.subtasks(self.parallelism).into();
        json["command"] = json!([PackingList::PROGRAM, COMMAND, to_json(&surroundings)?.to_string()]);
        json["task"] = to_json(&dataflow.task(vertex))?.to_string().into();
        Ok(json)
    }
}

fn to_json(value: &impl Serialize) -> Result<Json> {
    serde_json::to_value(value).map_err(|_| Error::invalid("Flink needs the paths of the job's folders to be UTF-8"))
}
