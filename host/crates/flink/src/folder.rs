//! The checkpoint folder of a stream on Flink, by which the same command goes on where the last run ended.
//!
//! Flink writes its checkpoints and savepoints there. The file `checkpoint` lists the runs, and `completed` has the number
//! of the last checkpoint that a worker has heard of, so that a run never goes on from an older one by accident.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use cofferdam_data::base::{Error, Result};
use cofferdam_engine::engine::cluster::dataflow::{FOLDER_TITLE, Layout, Start, lock_folder};
use serde::{Deserialize, Serialize};

const RUNS: &str = "checkpoint";
pub const COMPLETED: &str = "completed";
pub const CHECKPOINTS: &str = "checkpoints";
pub const SAVEPOINTS: &str = "savepoints";
const METADATA: &str = "_metadata";

pub struct Folder {
    pub path: PathBuf,
    runs: Vec<Run>,
    _lock: File,
}

#[derive(Serialize, Deserialize)]
struct Run {
    /// Flink's id of the job.
    id: String,
    layout: Layout,
    /// The savepoint that the user had it start from. The snapshots of earlier runs then no longer count.
    origin: Option<String>,
    ending: Option<Ending>,
}

/// How a run was seen to end, with all its output committed.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Ending {
    Stopped,
    Finished,
}

/// A checkpoint or a savepoint.
#[derive(Clone)]
pub struct Snapshot {
    pub path: String,
    /// Whether Flink may remove it once it has a later one.
    pub is_checkpoint: bool,
}

impl Folder {
    pub fn open(path: &Path) -> Result<Self> {
        let unusable = |error: io::Error| Error::unreadable(&path.join(RUNS), &error);
        let lock = lock_folder(path)?;
        let runs = match fs::read(path.join(RUNS)) {
            Ok(bytes) => {
                let json = bytes.strip_prefix(FOLDER_TITLE.as_bytes()).ok_or_else(|| {
                    Error::invalid(format!("{} has the checkpoints of a job that is not on Flink", path.display()))
                        .help("drain that job, and give this one a folder of its own")
                })?;
                serde_json::from_slice(json).map_err(|error| unusable(error.into()))?
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            Err(error) => return Err(unusable(error)),
        };
        Ok(Self { path: path.to_owned(), runs, _lock: lock })
    }

    /// Flink's own command for stopping a job. That knows only the cluster's folder for savepoints, and not the job's.
    pub fn stop_command(&self, id: &str) -> String {
        format!("flink stop --savepointPath {} {id}", url_of(&self.path.join(SAVEPOINTS)))
    }

    /// The last job that was submitted, unless it was seen to end.
    pub fn unended_job(&self) -> Option<&str> {
        self.runs.last().filter(|run| run.ending.is_none()).map(|run| run.id.as_str())
    }

    /// Where the job starts: at the savepoint that the user has named, or else at the folder's latest snapshot.
    pub fn start(&self, savepoint: Option<&str>) -> Result<(Start, Option<Snapshot>)> {
        let resumed = |run: Option<&Run>, is_committed, snapshot| {
            Ok((Start::Resumed { layout: run.map(|run| run.layout.clone()), is_committed }, Some(snapshot)))
        };
        if let Some(path) = savepoint {
            let own =
                self.runs.iter().rev().find(|run| path.contains(&savepoint_prefix(run)) || path.contains(&run.id));
            return resumed(own.or(self.runs.last()), false, Snapshot { path: path.to_owned(), is_checkpoint: false });
        }
        if self.runs.last().is_some_and(|run| run.ending == Some(Ending::Finished)) {
            return Ok((Start::Finished, None));
        }
        let first = self.runs.iter().rposition(|run| run.origin.is_some()).unwrap_or(0);
        let snapshots = self.runs[first..].iter().flat_map(|run| self.snapshots_of(run).map(move |found| (found, run)));
        let latest = snapshots.max_by_key(|((number, _), _)| *number);
        let completed = fs::read_to_string(self.path.join(COMPLETED)).ok().and_then(|text| text.trim().parse().ok());
        if completed > latest.as_ref().map(|((number, _), _)| *number) {
            let message = format!("{} lacks the job's last checkpoint", self.path.display());
            return Err(Error::invalid(message)
                .note("cause", "the job has finished, or was stopped with a savepoint in another folder")
                .help(
                    "give `--from-savepoint` that savepoint; to start from nothing, use another `--checkpoint-dir`",
                ));
        }
        match (latest, self.runs.get(first)) {
            (Some(((_, snapshot), run)), _) => resumed(Some(run), run.ending.is_some(), snapshot),
            (None, Some(run @ Run { origin: Some(path), .. })) => {
                resumed(Some(run), false, Snapshot { path: path.clone(), is_checkpoint: false })
            }
            (None, _) => Ok((Start::Fresh, None)),
        }
    }

    /// Notes a job before it is submitted.
    pub fn begin(&mut self, id: &str, layout: &Layout, origin: Option<&str>) -> Result<()> {
        self.runs.push(Run {
            id: id.to_owned(),
            layout: layout.clone(),
            origin: origin.map(str::to_owned),
            ending: None,
        });
        self.write()?;
        // The numbers go on from the savepoint's.
        let completed = self.path.join(COMPLETED);
        if origin.is_some() && completed.exists() {
            fs::remove_file(&completed).map_err(|error| Error::unwritable(&completed, &error))?;
        }
        Ok(())
    }

    pub fn end(&mut self, ending: Ending) -> Result<()> {
        self.runs.last_mut().into_iter().for_each(|run| run.ending = Some(ending));
        self.write()
    }

    fn write(&self) -> Result<()> {
        let json = serde_json::to_string(&self.runs).map_err(Error::internal)?;
        replace(&self.path.join(RUNS), &format!("{FOLDER_TITLE}{json}\n"))
    }

    /// Each with its number.
    fn snapshots_of(&self, run: &Run) -> impl Iterator<Item = (u64, Snapshot)> + use<> {
        let within = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten();
        let prefix = savepoint_prefix(run);
        let checkpoints = within(self.path.join(CHECKPOINTS).join(&run.id)).map(|entry| (entry.path(), true));
        let savepoints = within(self.path.join(SAVEPOINTS))
            .filter(move |entry| entry.file_name().to_string_lossy().starts_with(&prefix))
            .map(|entry| (entry.path(), false));
        checkpoints.chain(savepoints).filter_map(|(path, is_checkpoint)| {
            Some((number_of(&path)?, Snapshot { path: url_of(&path), is_checkpoint }))
        })
    }
}

fn savepoint_prefix(run: &Run) -> String {
    format!("savepoint-{}-", run.id.get(..6).unwrap_or_default())
}

/// Flink's metadata starts with a magic number, a version and the checkpoint's number. A snapshot with none is not whole.
pub fn number_of(snapshot: &Path) -> Option<u64> {
    let mut start = [[0; 8]; 2];
    File::open(snapshot.join(METADATA)).ok()?.read_exact(start.as_flattened_mut()).ok()?;
    Some(u64::from_be_bytes(start[1]))
}

/// Flink takes the rest of a URL for the path as it stands, with no escapes.
pub fn url_of(path: &Path) -> String {
    format!("file://{}", path.display())
}

/// A crash leaves the old text or the new.
pub fn replace(path: &Path, text: &str) -> Result<()> {
    let new = path.with_extension("new");
    let unwritable = |error| Error::unwritable(path, &error);
    fs::write(&new, text).map_err(unwritable)?;
    File::open(&new).and_then(|file| file.sync_data()).map_err(unwritable)?;
    fs::rename(&new, path).map_err(unwritable)
}
