//! Moving a sink's finished files from their hidden folder into place.
//!
//! A commit is prepared, saved in the checkpoint if there is one, and then published. A stream's commit adds files, and
//! never takes a name that is in use. A bounded run's commit replaces earlier output, and runs take turns to do so.

mod recovery;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cofferdam_data::base::{Error, Result};
use cofferdam_data::log::LogLevel;
use cofferdam_engine::context::JobContext;
use cofferdam_engine::monitor::Monitor;
use cofferdam_engine::operator::Checkpoints;
use cofferdam_engine::outage::Outage;
use serde::{Deserialize, Serialize};

use super::lock::PathLock;
use super::names::{Names, folder_of, staged_ending};
use super::published::{self, Published};
use super::receipt::CommitReceipt;
use super::replacement::Replacement;
use super::staging::{Staging, create_folder};
use crate::parallel::in_parallel;
use crate::storage::{Location, Upload};

const SMALL_FILE_BYTES: u64 = 2 << 20;

/// The files of one commit.
#[derive(Default, Serialize, Deserialize)]
pub struct Commit {
    /// What follows the sink's path in the name of each staged file, in order.
    pub endings: Vec<String>,
    /// Whether they are all of a job's output, and take the place of an earlier job's.
    pub replaces: bool,
    /// One for each ending. A checkpoint of format 1 has none.
    #[serde(default)]
    stamps: Vec<Stamp>,
    /// For the files that a cluster's tasks left in the bucket: the key of each, by its ending.
    #[serde(skip)]
    copies: BTreeMap<String, String>,
    #[serde(skip)]
    uploads: Vec<Upload>,
}

/// Tells a file from another of the same name. Moving the file does not change it.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Stamp {
    bytes: u64,
    /// In seconds and nanoseconds.
    modified: (i64, i64),
}

impl Stamp {
    fn of(file: &Metadata) -> Self {
        Self { bytes: file.len(), modified: (file.mtime(), file.mtime_nsec()) }
    }
}

pub struct Destination {
    names: Names,
    staging: Staging,
    monitor: Arc<Monitor>,
    job: Arc<JobContext>,
    receipt: Option<CommitReceipt>,
}

impl Destination {
    pub fn open(
        names: &Names,
        checkpoints: Option<&Checkpoints>,
        monitor: &Arc<Monitor>,
        job: &Arc<JobContext>,
    ) -> io::Result<Self> {
        let parent = match (&names.location, checkpoints) {
            (Location::Object(..), Some(checkpoints)) => checkpoints.folder.clone(),
            (Location::Object(..), None) => job.memory.disk.folder().to_owned(),
            _ => names.folder(),
        };
        let staging = match checkpoints {
            Some(Checkpoints { job_id, .. }) => {
                Staging::kept(&parent, &Staging::kept_name(job_id, &monitor.transform))?
            }
            None => Staging::temporary(&parent)?,
        };
        let receipt = checkpoints.map(|checkpoints| CommitReceipt::of(checkpoints, &monitor.transform));
        Ok(Self { names: names.clone(), staging, monitor: monitor.clone(), job: job.clone(), receipt })
    }

    /// For a cluster's task, which only stages files, on its own disk.
    pub fn in_scratch(names: &Names, monitor: &Arc<Monitor>, job: &Arc<JobContext>) -> io::Result<Self> {
        let staging = Staging::temporary(job.memory.disk.folder())?;
        Ok(Self { names: names.clone(), staging, monitor: monitor.clone(), job: job.clone(), receipt: None })
    }

    /// A local file has its final name already, so that one which is too long fails early. A bucket's may wait in the
    /// checkpoint folder, which must not show a path that is a secret.
    pub fn staged(&self, ending: &str) -> PathBuf {
        match self.names.location {
            Location::Object(..) => self.staging.path().join(format!("object{}", staged_ending(ending))),
            _ => self.staged_under_own_name(ending),
        }
    }

    fn staged_under_own_name(&self, ending: &str) -> PathBuf {
        if self.names.is_table() {
            return self.staging.path().join(format!("partition{}", staged_ending(ending)));
        }
        self.staging.path().join(Path::new(&self.names.name(ending)).file_name().unwrap_or_default())
    }

    /// From now on, a bucket that cannot be reached is waited for.
    pub fn wait_out(&mut self, outage: Outage) {
        if let Location::Object(bucket, _) = &mut self.names.location {
            bucket.outage = Some(outage.into());
        }
    }

    /// Makes the staged files with these `endings` durable. Those for a bucket are sent, and stay unseen.
    pub fn prepare(
        &self,
        mut endings: Vec<String>,
        copies: BTreeMap<String, String>,
        replaces: bool,
    ) -> Result<Commit> {
        endings.sort_unstable();
        let mut commit = Commit { endings, replaces, copies, ..Commit::default() };
        for ending in &commit.endings {
            commit.stamps.push(Stamp::of(&self.find_staged(ending)?.ok_or_else(|| self.lost(ending))?));
        }
        if replaces {
            self.check_replacement(&commit)?;
        }
        commit.uploads = self.upload(&commit.endings, &commit.endings).map_err(|error| self.failure(&commit, error))?;
        self.staging.sync().map_err(|error| self.failure(&commit, error))?;
        Ok(commit)
    }

    pub fn sync_staged(&self) -> Result<()> {
        self.staging.sync().map_err(|error| self.names.unwritable(false, &error))
    }

    /// Publishes the commit of that `number`. Returns the number that its files got, which is higher if theirs was taken.
    pub fn publish(&self, mut commit: Commit, number: u64) -> Result<u64> {
        let endings = commit.endings.clone();
        self.publish_part(&mut commit, &endings, number)
    }

    /// As [`publish`](Self::publish), where only the files with the endings `left` are not in place yet.
    fn publish_part(&self, commit: &mut Commit, left: &[String], mut number: u64) -> Result<u64> {
        if commit.endings.is_empty() && !commit.replaces {
            return Ok(number);
        }
        for ending in left {
            self.find_staged(ending)?.ok_or_else(|| self.lost(ending))?;
        }
        let published = if commit.replaces {
            let _turn = PathLock::for_commit(&self.names, &self.job)?;
            self.replace(commit, left)
        } else {
            self.add(commit, left, &mut number)
        };
        published.map_err(|error| self.failure(commit, error))?;
        if let Some(receipt) = &self.receipt {
            receipt.write(number)?;
        }
        Ok(number)
    }

    fn add(&self, commit: &mut Commit, endings: &[String], number: &mut u64) -> io::Result<()> {
        let mut targets = endings.to_vec();
        if let Some(taken) = self.first_taken(endings)? {
            let first =
                endings.iter().filter_map(|ending| self.names.parse_ending(ending)?.commit).min().unwrap_or(*number);
            let shift = published::last_commit(&published::list(&self.names)?).max(*number) + 1 - first;
            *number += shift;
            for target in &mut targets {
                let renumbered =
                    self.names.parse_ending(target).and_then(|old| Some(old.in_commit(old.commit? + shift)));
                *target = renumbered.ok_or_else(|| io::Error::from(io::ErrorKind::AlreadyExists))?;
            }
            commit.uploads.clear();
            let name = self.names.name(taken);
            let text = format!("another run has written {name}, so this commit takes the number {number}");
            self.monitor.log(LogLevel::Warn, &text);
        }
        self.move_into_place(std::mem::take(&mut commit.uploads), endings, &targets)?;
        self.sync_folders(endings)
    }

    fn first_taken<'a>(&self, endings: &'a [String]) -> io::Result<Option<&'a String>> {
        let are_taken =
            in_parallel(endings.iter().collect(), self.names.requests_at_once(), |ending| self.is_taken(ending))?;
        Ok(endings.iter().zip(are_taken).find_map(|(ending, is_taken)| is_taken.then_some(ending)))
    }

    fn is_taken(&self, ending: &str) -> io::Result<bool> {
        let Location::Object(bucket, key) = &self.names.location else {
            return Ok(fs::symlink_metadata(self.names.name(ending)).is_ok());
        };
        match bucket.patiently(|| bucket.head(&format!("{key}{ending}"))) {
            // Credentials that may only write cannot tell.
            Err(error) if is_forbidden(&error) => Ok(false),
            object => Ok(object?.is_some()),
        }
    }

    fn replace(&self, commit: &mut Commit, endings: &[String]) -> io::Result<()> {
        if let Location::Object(bucket, key) = &self.names.location {
            let copies = commit.copies.iter().map(|(ending, from)| (from.clone(), format!("{key}{ending}")));
            bucket.copy(&copies.collect::<Vec<_>>())?;
        }
        self.move_into_place(std::mem::take(&mut commit.uploads), endings, endings)?;
        let own: BTreeSet<&str> = commit.all_endings().collect();
        let replacement = Replacement::new(&self.names, commit.all_endings());
        let mut stale = published::list_beside(&self.names, commit.all_endings())?;
        stale.retain(|file| replacement.replaces(file) && !own.contains(file.ending.text.as_str()));
        let has_removed = !stale.is_empty();
        published::remove(&self.names, stale)?;
        if has_removed && matches!(self.names.location, Location::Object(..)) {
            self.check_still_there(endings.iter().chain(commit.copies.keys()))?;
        }
        self.sync_folders(&commit.endings)
    }

    /// Runs on two machines cannot take turns on a bucket, so each may have removed the other's files.
    fn check_still_there<'a>(&self, endings: impl Iterator<Item = &'a String> + Clone) -> io::Result<()> {
        let found = published::list_beside(&self.names, endings.clone().map(String::as_str))?;
        let found: BTreeSet<String> = found.into_iter().map(|file| file.ending.text).collect();
        for ending in endings {
            if self.names.parse_ending(ending).is_some() && !found.contains(ending) {
                return Err(io::Error::other("another run is replacing the same output"));
            }
        }
        Ok(())
    }

    /// Gives each staged file of `endings` the name with its ending in `targets`. `uploads` has them all, or none.
    fn move_into_place(&self, uploads: Vec<Upload>, endings: &[String], targets: &[String]) -> io::Result<()> {
        let Location::Object(bucket, _) = &self.names.location else {
            for (ending, target) in endings.iter().zip(targets) {
                if self.names.is_table() {
                    create_folder(self.names.name(folder_of(target)).as_ref())?;
                }
                fs::rename(self.staged(ending), self.names.name(target))?;
            }
            return Ok(());
        };
        let mut sent = Some(uploads).filter(|uploads| !uploads.is_empty());
        bucket.patiently(|| {
            let uploads = match sent.take() {
                Some(uploads) => uploads,
                None => self.upload(endings, targets)?,
            };
            in_parallel(uploads, self.names.requests_at_once(), Upload::complete).map(drop)
        })?;
        for ending in endings {
            fs::remove_file(self.staged(ending))?;
        }
        Ok(())
    }

    fn upload(&self, endings: &[String], targets: &[String]) -> io::Result<Vec<Upload>> {
        let Location::Object(bucket, key) = &self.names.location else { return Ok(Vec::new()) };
        // A large file is sent in several parts at once, which are in memory meanwhile.
        let is_large =
            |ending: &String| fs::metadata(self.staged(ending)).is_ok_and(|file| file.len() > SMALL_FILE_BYTES);
        let at_once = if endings.iter().any(is_large) { 1 } else { self.names.requests_at_once() };
        in_parallel(endings.iter().zip(targets).collect(), at_once, |(ending, target)| {
            bucket.patiently(|| bucket.upload(&format!("{key}{target}"), File::open(self.staged(ending))?))
        })
    }

    /// Makes the names of the files with these `endings` durable.
    fn sync_folders(&self, endings: &[String]) -> io::Result<()> {
        if !matches!(self.names.location, Location::Local(..)) {
            return Ok(());
        }
        let root = self.names.folder();
        let folders = endings.iter().flat_map(|ending| Path::new(folder_of(ending)).ancestors());
        let folders = BTreeSet::from_iter(folders.chain([Path::new("")]));
        if folders.len() > Staging::FEW {
            return Ok(rustix::fs::syncfs(File::open(root)?)?);
        }
        for folder in folders {
            File::open(root.join(folder))?.sync_all()?;
        }
        Ok(())
    }

    fn check_replacement(&self, commit: &Commit) -> Result<()> {
        let earlier = published::list_beside(&self.names, commit.all_endings());
        let earlier: Vec<Published> = earlier.map_err(|error| self.failure(commit, error))?;
        let replacement = Replacement::new(&self.names, commit.all_endings());
        replacement.check(&self.names, &earlier)?;
        if let Some(file) = replacement.overlapping(&earlier).filter(|_| !self.names.allows_duplicates) {
            let name = self.names.name(&file.ending.text);
            self.monitor.log(LogLevel::Warn, &format!("{name} stays, though its window overlaps one of this run's"));
        }
        Ok(())
    }

    fn find_staged(&self, ending: &str) -> Result<Option<Metadata>> {
        let path = self.staged(ending);
        match fs::metadata(&path) {
            Ok(found) => Ok(Some(found)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(Error::unwritable(&path, &error)),
        }
    }

    fn lost(&self, ending: &str) -> Error {
        Error::failed(format!("{} was removed before it was committed", self.staged(ending).display()))
    }

    fn failure(&self, commit: &Commit, error: io::Error) -> Error {
        self.names.unwritable(!commit.replaces, &error)
    }
}

impl Commit {
    /// Adds the files of a later one. A cluster may take another checkpoint before it says that the last is complete.
    pub fn extend(&mut self, later: Self) {
        self.endings.extend(later.endings);
        self.replaces = later.replaces;
        self.stamps.extend(later.stamps);
        self.copies.extend(later.copies);
        self.uploads.extend(later.uploads);
    }

    fn all_endings(&self) -> impl Iterator<Item = &str> {
        self.endings.iter().chain(self.copies.keys()).map(String::as_str)
    }
}

fn is_forbidden(error: &io::Error) -> bool {
    let cause = error.get_ref().and_then(|cause| cause.downcast_ref());
    matches!(cause, Some(object_store::Error::PermissionDenied { .. }))
}
