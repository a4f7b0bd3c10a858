//! The process that runs one of Flink's subtasks. Its stdin and stdout carry the frames of the engine's cluster protocol, and
//! its stderr goes to the TaskManager's log. What is meant for the command goes to the [mailbox](crate::mailbox).

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use cofferdam_data::base::{Error, Result, sync};
use cofferdam_engine::engine::Options;
use cofferdam_engine::engine::cluster::{self, Frame, Kind, Link, Pipes, TaskResult};
use rustix::process::{Signal, set_parent_process_death_signal};
use serde::{Deserialize, Serialize};

use crate::folder;
use crate::mailbox::{Letter, Sender};

pub const COMMAND: &str = "work-for-flink";

/// A worker's one argument, as JSON.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Surroundings {
    pub mailbox: PathBuf,
    /// That of a job which can go on without its command.
    pub checkpoint_folder: Option<PathBuf>,
    /// Whether the stage's first worker notes there each checkpoint that is complete.
    pub notes_checkpoints: bool,
}

/// Why a worker has ended the job.
#[derive(Serialize, Deserialize)]
pub(crate) struct Account {
    /// For Flink to show.
    text: String,
    /// None if a record has outgrown the inferred types.
    pub error: Option<String>,
}

struct Host {
    pipes: Pipes<io::Stdin, File>,
    surroundings: Surroundings,
    /// Its number in its stage.
    subtask: OnceLock<u32>,
    mailbox: Mutex<Sender>,
    /// What stands for stdout.
    printed: File,
}

pub fn serve(options: Options, argument: &str) -> Result<()> {
    // A function that spins would not notice that its TaskManager has been killed.
    set_parent_process_death_signal(Some(Signal::KILL)).map_err(Error::internal)?;
    let surroundings: Surroundings = serde_json::from_str(argument).map_err(Error::internal)?;
    let frames = File::from(io::stdout().as_fd().try_clone_to_owned().map_err(Error::internal)?);
    let printed = tempfile::tempfile().map_err(|error| Error::unwritable(&std::env::temp_dir(), &error))?;
    rustix::stdio::dup2_stdout(&printed).map_err(Error::internal)?;
    let mailbox = Sender::new(surroundings.mailbox.clone()).into();
    let host =
        Host { pipes: Pipes::new(io::stdin(), frames), surroundings, subtask: OnceLock::new(), mailbox, printed };
    cluster::serve(options, Arc::new(host))
}

impl Host {
    fn post(&self, progress: &[u8]) -> Result<()> {
        let letter = Letter { progress: progress.to_owned(), printed: self.take_printed().map_err(Error::internal)? };
        let mut mailbox = sync::lock(&self.mailbox);
        let sent = mailbox.is_read().then(|| mailbox.send(&letter));
        match sent {
            Some(sent) if sent.is_ok() || mailbox.is_read() => sent,
            _ if self.surroundings.checkpoint_folder.is_some() => {
                io::stderr().write_all(&letter.printed).map_err(Error::internal)
            }
            _ => Err(Error::failed("the command that submitted the job has ended")
                .help("a stream goes on without its command if it has a `--checkpoint-dir`")),
        }
    }

    fn take_printed(&self) -> io::Result<Vec<u8>> {
        // Stdout shares the file's position.
        let _nobody_prints = io::stdout().lock();
        let mut file = &self.printed;
        let mut printed = Vec::new();
        file.rewind()?;
        file.read_to_end(&mut printed)?;
        file.rewind()?;
        file.set_len(0)?;
        Ok(printed)
    }

    fn end_job(&self, account: &Account) -> Result<()> {
        self.pipes.send(Kind::Failure, 0, &serde_json::to_vec(account).map_err(Error::internal)?)
    }
}

impl Link for Host {
    fn receive(&self) -> Option<Frame> {
        let frame = self.pipes.receive()?;
        if frame.kind == Kind::Place {
            self.subtask.get_or_init(|| frame.address);
        }
        if let Surroundings { checkpoint_folder: Some(folder), notes_checkpoints: true, .. } = &self.surroundings
            && frame.kind == Kind::Complete
            && self.subtask.get() == Some(&0)
        {
            // The note only guards against a mistake, so the job goes on without it.
            let _ = folder::replace(&folder.join(folder::COMPLETED), &format!("{}\n", frame.address));
        }
        Some(frame)
    }

    fn send(&self, kind: Kind, address: u32, body: &[u8]) -> Result<()> {
        match kind {
            Kind::Progress => self.post(body),
            Kind::Failure => {
                let text = Error::from_bytes(body).to_string();
                self.end_job(&Account { text, error: Some(String::from_utf8_lossy(body).into_owned()) })
            }
            Kind::Result if matches!(serde_json::from_slice(body), Ok(TaskResult::Outgrown)) => {
                let text = "a record does not fit the types of the first ones, so the job is submitted again".into();
                self.end_job(&Account { text, error: None })
            }
            _ => self.pipes.send(kind, address, body),
        }
    }
}
