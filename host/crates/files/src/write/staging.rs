//! A sink writes into a hidden folder, and moves its files out only when it commits. So no reader sees half a file.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use cofferdam_data::row::key;

const PREFIX: &str = ".cofferdam-";
const SUFFIX: &str = ".tmp";

/// A hidden folder for files that are not yet committed.
pub struct Staging {
    path: PathBuf,
    handle: File,
    /// Whether a checkpoint may name its files, so that they must outlive the run.
    is_kept: bool,
}

impl Staging {
    /// Past this many files, one flush of the whole file system is quicker than one of each.
    pub const FEW: usize = 64;

    /// The name of the folder that a sink has in every run of a job that takes checkpoints.
    pub fn kept_name(job_id: &str, transform: &str) -> String {
        format!("{PREFIX}{job_id}-{:016x}.staged", key::hash(transform.as_bytes()))
    }

    /// The one with a [`kept_name`](Self::kept_name).
    pub fn kept(parent: &Path, name: &str) -> io::Result<Self> {
        let path = parent.join(name);
        create_folder(parent)?;
        create_folder(&path)?;
        File::open(parent)?.sync_all()?;
        Ok(Self { handle: File::open(&path)?, path, is_kept: true })
    }

    /// A new one, which is removed when it is dropped. Its process holds a lock on it, so one that can be locked was left
    /// by a run that was killed. Those in `parent` are removed.
    pub fn temporary(parent: &Path) -> io::Result<Self> {
        create_folder(parent)?;
        for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
            let is_staging =
                entry.file_name().to_str().is_some_and(|name| name.starts_with(PREFIX) && name.ends_with(SUFFIX));
            if is_staging
                && entry.file_type().is_ok_and(|kind| kind.is_dir())
                && let Ok(left) = File::open(entry.path())
                && left.try_lock().is_ok()
            {
                // It may be another user's, or another run may be removing it too.
                let _ = fs::remove_dir_all(entry.path());
            }
        }
        loop {
            let folder = tempfile::Builder::new().prefix(PREFIX).suffix(SUFFIX).tempdir_in(parent)?;
            // Until it is locked, another run may take it for a leftover. Where there are no locks, none can.
            match File::open(folder.path()).inspect(|lock| _ = lock.lock()) {
                _ if !folder.path().exists() => {}
                lock => return Ok(Self { handle: lock?, path: folder.keep(), is_kept: false }),
            }
        }
    }

    /// A temporary one for a cluster's tasks, which find it at [`shared_path`](Self::shared_path). They may be another
    /// user's, so whoever may write to `parent` may write to it.
    pub fn shared(parent: &Path, name: &str) -> io::Result<Self> {
        let mut staging = Self::temporary(parent)?;
        let path = Self::shared_path(parent, name);
        fs::rename(&staging.path, &path)?;
        staging.path = path;
        // Some file systems have no permissions to set.
        let _ = fs::metadata(parent).and_then(|parent| staging.handle.set_permissions(parent.permissions()));
        Ok(staging)
    }

    pub fn shared_path(parent: &Path, name: &str) -> PathBuf {
        parent.join(format!("{PREFIX}{name}{SUFFIX}"))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn clear_except(&self, kept: &HashSet<PathBuf>) -> io::Result<()> {
        for entry in fs::read_dir(&self.path)? {
            let path = entry?.path();
            if !kept.contains(&path) {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }

    /// Makes all its files durable.
    pub fn sync(&self) -> io::Result<()> {
        let files = fs::read_dir(self.path())?.take(Self::FEW + 1).collect::<io::Result<Vec<_>>>()?;
        match files.len() {
            0 => Ok(()),
            1..=Self::FEW => {
                for file in files {
                    File::open(file.path())?.sync_data()?;
                }
                self.handle.sync_all()
            }
            _ => Ok(rustix::fs::syncfs(&self.handle)?),
        }
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        // A kept one goes only if it is empty. Whatever stays is removed by a later run.
        let _ = if self.is_kept { fs::remove_dir(&self.path) } else { fs::remove_dir_all(&self.path) };
    }
}

pub fn create_folder(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path).map_err(|error| match error.kind() {
        io::ErrorKind::AlreadyExists => io::ErrorKind::NotADirectory.into(),
        _ => error,
    })
}
