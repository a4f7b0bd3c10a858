//! Apache Flink as a dataflow's [`Scheduler`].
//!
//! The Java in `shim` knows nothing of transforms. The command builds it against the user's Flink, in [`installation`], and
//! starts its [`client`], which submits the job. On a TaskManager, it unpacks the job's [`shipment`], and hosts a [`worker`]
//! process for each subtask. Workers tell the command how they fare through a [`mailbox`], and a stream's [`folder`] lets a
//! later run go on.

#![allow(missing_docs)]

mod class_archive;
mod client;
mod folder;
mod installation;
mod mailbox;
mod settings;
mod shipment;
mod submission;
pub mod worker;

use std::collections::{HashSet, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cofferdam_data::base::{Error, Result};
use cofferdam_data::log::LogLevel;
use cofferdam_engine::context::JobContext;
use cofferdam_engine::engine::cluster::dataflow::{Dataflow, Event, Progress, Recovery, Scheduler, Start};
use cofferdam_engine::engine::cluster::{Capacity, PackingList, TaskResult};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use self::client::Client;
use self::folder::{Ending, Folder, SAVEPOINTS, url_of};
use self::mailbox::Mailbox;
pub use self::settings::Settings;
use self::shipment::Shipment;
use self::worker::Account;

const MAIL_INTERVAL: Duration = Duration::from_millis(50);
/// A poll costs two JVMs some work, so Flink is asked this seldom until there are signs that the job is ending.
const POLL_INTERVAL: Duration = Duration::from_millis(400);
/// For so long a JobManager may be out of reach, as while another takes over, and a job may be slow to stop in silence.
const PATIENCE: Duration = Duration::from_secs(60);
const SPLIT_BYTES: u64 = 128 << 20;

/// Writes to stdout what the workers have written to theirs.
pub type Print = fn(&[u8]) -> Result<()>;

/// The fields are dropped in order, so the client has ended before its files go.
pub struct Flink {
    client: Client,
    packing_list: PackingList,
    mailbox: Mailbox,
    /// The user's checkpoint folder, if there is one.
    folder: Option<Folder>,
    settings: Settings,
    shim: PathBuf,
    /// The address of Flink's own pages.
    page: String,
    parallelism: usize,
    job: Arc<JobContext>,
    print: Print,
    /// While a job runs that ends with this command.
    submitted: Option<Submitted>,
    events: VecDeque<Event>,
}

struct Submitted {
    id: String,
    subtasks: usize,
    status: String,
    last_contact: Instant,
    /// Whether it is to be drained, and since when, once it has been asked to stop.
    stopping: Option<(bool, Instant)>,
    /// The stage and the index of each subtask that has said that it has finished.
    finished: HashSet<(usize, usize)>,
    last_poll: Instant,
    shipment: Shipment,
}

impl Submitted {
    fn new(id: String, subtasks: usize, shipment: Shipment) -> Self {
        let now = Instant::now();
        Self {
            id,
            subtasks,
            status: String::new(),
            last_contact: now,
            stopping: None,
            finished: HashSet::new(),
            last_poll: now,
            shipment,
        }
    }
}

#[derive(Deserialize)]
struct Polled {
    status: String,
    /// Why the last request to stop it has failed.
    stop_trouble: Option<String>,
    /// Why it has failed, as Flink says, and as a worker does.
    cause: Option<String>,
    account: Option<String>,
    /// Set once it has ended well.
    results: Option<Vec<String>>,
}

impl Flink {
    /// Where checkpoints go. Those of a job with no folder of its own end with the command.
    fn checkpoint_folder(&self) -> PathBuf {
        self.folder.as_ref().map_or(self.mailbox.path(), |folder| &folder.path).to_owned()
    }

    fn read_mail(&mut self) -> Result<()> {
        for letter in self.mailbox.collect()? {
            if !letter.printed.is_empty() {
                (self.print)(&letter.printed)?;
            }
            let progress: Progress = serde_json::from_slice(&letter.progress).map_err(Error::internal)?;
            if let Some(submitted) = self.submitted.as_mut().filter(|_| progress.is_finished) {
                submitted.finished.insert((progress.stage, progress.index));
            }
            self.events.push_back(Event::Progress(Box::new(progress)));
        }
        Ok(())
    }

    /// Asks how the job stands, and passes on a request to stop it.
    fn poll(&mut self) -> Result<()> {
        let savepoints = url_of(&self.checkpoint_folder().join(SAVEPOINTS));
        let Some(submitted) = &mut self.submitted else { return Ok(()) };
        let is_ending = submitted.stopping.is_some() || submitted.finished.len() >= submitted.subtasks;
        if !is_ending && submitted.last_poll.elapsed() < POLL_INTERVAL {
            return Ok(());
        }
        submitted.last_poll = Instant::now();
        let polled: Polled = match self.client.ask(&json!({"request": "poll"}))? {
            Ok(polled) => polled,
            Err(_) if submitted.last_contact.elapsed() < PATIENCE => return Ok(()),
            Err(cause) => {
                let id = self.submitted.take().map(|submitted| submitted.id).unwrap_or_default();
                return Err(Error::failed(format!(
                    "cannot reach Flink, where the job {id} may still be running: {cause}"
                )));
            }
        };
        submitted.last_contact = Instant::now();
        let earlier = std::mem::replace(&mut submitted.status, polled.status.clone());
        if polled.status == "RESTARTING" && earlier != polled.status {
            self.job.log("Flink", LogLevel::Warn, "a task has been lost, and the job is restarting");
        }
        if let Some((drains, since)) = &mut submitted.stopping
            && polled.status == "RUNNING"
        {
            if let Some(cause) = polled.stop_trouble.as_ref().filter(|_| since.elapsed() > PATIENCE) {
                *since = Instant::now();
                self.job.log(
                    "Flink",
                    LogLevel::Warn,
                    &format!("cannot stop the job yet, and will keep trying: {cause}"),
                );
            }
            let request = json!({"request": "stop", "drains": drains, "folder": savepoints});
            self.client.ask::<Json>(&request)?.map_err(Error::failed)?;
        }
        if ["FINISHED", "FAILED", "CANCELED"].contains(&polled.status.as_str()) {
            submitted.shipment.remove();
            self.submitted = None;
            self.read_mail()?;
            let last = self.conclude(polled);
            self.events.push_back(last.unwrap_or_else(Event::Failed));
        }
        Ok(())
    }

    fn conclude(&mut self, Polled { status, cause, account, results, .. }: Polled) -> Result<Event> {
        if let Some(account) = account {
            let Account { error, .. } = serde_json::from_str(&account).map_err(Error::internal)?;
            return error.map_or(Ok(Event::Outgrown), |error| Err(Error::from_bytes(error.as_bytes())));
        }
        let Some(results) = results else {
            let cause = cause.filter(|_| status == "FAILED").unwrap_or_else(|| "it was cancelled there".into());
            return Err(Error::failed(format!("the job has failed on Flink: {cause}")));
        };
        let results = results.iter().map(|result| serde_json::from_str(result).map_err(Error::internal));
        let results: Vec<TaskResult> = results.collect::<Result<_>>()?;
        if let Some(folder) = &mut self.folder {
            let is_finished = |result: &TaskResult| matches!(result, TaskResult::Flowed(last) if last.is_finished);
            let has_finished = !results.is_empty() && results.iter().all(is_finished);
            folder.end(if has_finished { Ending::Finished } else { Ending::Stopped })?;
        }
        Ok(Event::Ended(results))
    }
}

impl Scheduler for Flink {
    fn capacity(&self) -> Capacity {
        Capacity { slots: self.parallelism, split_bytes: SPLIT_BYTES, shuffle_tasks: None }
    }

    fn recovery(&self) -> Result<Recovery> {
        let start = match &self.folder {
            Some(folder) => folder.start(self.settings.savepoint_url()?.as_deref())?.0,
            None => Start::Fresh,
        };
        Ok(Recovery { folder: self.checkpoint_folder(), start })
    }

    fn submit(&mut self, dataflow: &Dataflow) -> Result<()> {
        self.submit_plan(dataflow)
    }

    fn next_event(&mut self) -> Result<Option<Event>> {
        if self.events.is_empty() {
            std::thread::sleep(MAIL_INTERVAL);
            self.read_mail()?;
            self.poll()?;
            // Each worker writes once it has opened its sources and sinks.
            let has_started = |job: &mut Submitted| job.stopping.is_none() && self.mailbox.writers() >= job.subtasks;
            if self.settings.detaches
                && let Some(folder) = &self.folder
                && let Some(Submitted { id, .. }) = self.submitted.take_if(has_started)
            {
                self.job.log(
                    "Flink",
                    LogLevel::Info,
                    &format!("the job goes on; `{}` ends it at a savepoint", folder.stop_command(&id)),
                );
                self.events.push_back(Event::Detached);
            }
        }
        Ok(self.events.pop_front())
    }

    fn stop(&mut self, drains: bool) -> Result<()> {
        self.submitted.iter_mut().for_each(|submitted| submitted.stopping = Some((drains, Instant::now())));
        Ok(())
    }
}

impl Drop for Flink {
    fn drop(&mut self) {
        // The command is ending with an error of its own.
        if let Some(submitted) = &self.submitted
            && let Ok(Ok(_)) = self.client.ask::<Json>(&json!({"request": "cancel"}))
        {
            submitted.shipment.remove();
        }
    }
}
