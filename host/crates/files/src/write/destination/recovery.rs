//! Finishing the commit that a checkpoint holds, which a crash may have cut short.
//!
//! A file that is no longer staged was either published or lost. It counts as published only on evidence: it is in
//! place, or the sink's [receipt](CommitReceipt) says that the whole commit was.

use std::fs::{self, File};
use std::io::{self, Read};
use std::time::{Duration, SystemTime};

use cofferdam_data::base::{Error, Result};
use cofferdam_data::log::LogLevel;

use super::{Commit, Destination, Stamp};
use crate::storage::Location;
use crate::write::CommitReceipt;
use crate::write::names::folder_of;
use crate::write::published::{self, Published};

impl Destination {
    /// Finishes the commit of that `number`, and drops the files that were staged after it, but for the `unfinished` ones.
    /// `earlier` is what the path has. Returns the highest number that a commit has had.
    pub fn recover(
        &self,
        mut commit: Commit,
        number: u64,
        earlier: &[Published],
        unfinished: &[String],
    ) -> Result<u64> {
        let receipt = self.receipt.as_ref().and_then(CommitReceipt::read);
        let is_confirmed = receipt.is_some_and(|published| published >= number);
        let mut left = Vec::new();
        for (index, ending) in commit.endings.iter().enumerate() {
            if self.is_left_to_publish(&commit, ending, commit.stamps.get(index), is_confirmed, earlier)? {
                left.push(ending.clone());
            }
        }
        let mut last = number;
        if !is_confirmed || !left.is_empty() {
            last = self.publish_part(&mut commit, &left, number)?;
        }
        let kept = unfinished.iter().map(|ending| self.staged(ending)).collect();
        self.staging.clear_except(&kept).map_err(|error| Error::unwritable(self.staging.path(), &error))?;
        Ok(last.max(receipt.unwrap_or(0)).max(published::last_commit(earlier)))
    }

    fn is_left_to_publish(
        &self,
        commit: &Commit,
        ending: &str,
        stamp: Option<&Stamp>,
        is_confirmed: bool,
        earlier: &[Published],
    ) -> Result<bool> {
        let path = self.staged(ending);
        // With a checkpoint of format 1, a bucket's file was staged under its own name too.
        let own_name = self.staged_under_own_name(ending);
        if own_name != path && own_name.exists() {
            fs::rename(&own_name, &path).map_err(|error| Error::unwritable(&path, &error))?;
        }
        let mut candidates = self.candidates(ending, earlier);
        match (self.find_staged(ending)?, stamp) {
            (Some(found), Some(stamp)) if found.len() == 0 && stamp.bytes > 0 => {
                self.warn(&format!("{} is empty, so the job goes on without its rows", path.display()));
                Ok(false)
            }
            (Some(found), Some(stamp)) if found.len() != stamp.bytes => Err(self.cannot_finish(ending, "has changed")),
            // A file stays staged for a moment after its upload is complete, and a stream must not send it twice.
            (Some(found), _) if !commit.replaces => {
                for file in candidates.filter(|file| file.bytes == found.len()) {
                    if self.is_upload_of(ending, file).map_err(|error| self.failure(commit, error))? {
                        return Ok(false);
                    }
                }
                Ok(true)
            }
            (Some(_), _) => Ok(true),
            (None, _) if is_confirmed => Ok(false),
            (None, Some(stamp)) if candidates.any(|file| stamp.fits(file)) => Ok(false),
            (None, Some(_)) => Err(self.cannot_finish(ending, "is missing")),
            // A checkpoint of format 1 has no receipt, so only a file that is still in place can be vouched for.
            (None, None) => {
                if candidates.next().is_none() {
                    let name = self.names.name(ending);
                    self.warn(&format!("{name} is neither staged nor in place; unless it was taken away, it is lost"));
                }
                Ok(false)
            }
        }
    }

    /// The files that a staged one may have become: that of its name, and the same shard in later commits.
    fn candidates<'a>(&self, ending: &str, earlier: &'a [Published]) -> impl Iterator<Item = &'a Published> + use<'a> {
        let own = self.names.parse_ending(ending);
        let folder = folder_of(ending);
        let start = earlier.partition_point(|file| folder_of(&file.ending.text) < folder);
        let end = earlier.partition_point(|file| folder_of(&file.ending.text) <= folder);
        earlier[start..end].iter().filter(move |file| own.as_ref().is_some_and(|own| own.may_have_become(&file.ending)))
    }

    fn is_upload_of(&self, ending: &str, file: &Published) -> io::Result<bool> {
        let (Location::Object(bucket, _), Some(object)) = (&self.names.location, &file.object) else {
            return Ok(false);
        };
        Ok(digest(File::open(self.staged(ending))?)? == digest(bucket.open(object, 0..object.size))?)
    }

    fn cannot_finish(&self, ending: &str, cause: &str) -> Error {
        let path = self.staged(ending);
        Error::failed(format!("the checkpoint's last commit cannot be finished: {} {cause}", path.display())).help(
            "put that file back, or start again with a new checkpoint folder; to go on without its rows, make it an \
             empty file",
        )
    }

    fn warn(&self, text: &str) {
        self.monitor.log(LogLevel::Warn, text);
    }
}

impl Stamp {
    /// An object has the time of its upload, so only its size can be compared.
    fn fits(&self, file: &Published) -> bool {
        let (seconds, nanos) = self.modified;
        let modified = SystemTime::UNIX_EPOCH.checked_add(Duration::new(seconds.max(0) as u64, nanos as u32));
        file.bytes == self.bytes && (file.object.is_some() || Some(file.modified) == modified)
    }
}

fn digest(mut bytes: impl Read) -> io::Result<u128> {
    let mut hasher = xxhash_rust::xxh3::Xxh3::new();
    let mut block = vec![0; 1 << 16];
    loop {
        match bytes.read(&mut block)? {
            0 => return Ok(hasher.digest128()),
            length => hasher.update(&block[..length]),
        }
    }
}
