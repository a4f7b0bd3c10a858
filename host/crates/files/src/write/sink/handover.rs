//! A hidden folder beside a sink's path, where a cluster's tasks leave their files.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::storage::{Bucket, Location};
use crate::write::Staging;
use crate::write::names::Names;

pub enum Handover {
    Folder(PathBuf),
    Prefix(Bucket, String),
}

/// The coordinator's hold on it. It is removed when this is dropped, with the files of attempts that did not count.
pub enum Hold {
    Folder { _locked: Staging },
    Prefix(Bucket, String),
}

impl Handover {
    pub fn find(names: &Names, id: &str) -> Self {
        match &names.location {
            Location::Object(bucket, key) => {
                let folder = Path::new(key.rsplit_once('/').unwrap_or_default().0);
                Self::Prefix(bucket.clone(), Staging::shared_path(folder, id).display().to_string())
            }
            _ => Self::Folder(Staging::shared_path(&names.folder(), id)),
        }
    }

    pub fn create(names: &Names, id: &str) -> io::Result<Hold> {
        match Self::find(names, id) {
            Self::Folder(_) => Ok(Hold::Folder { _locked: Staging::shared(&names.folder(), id)? }),
            // A bucket that cannot be reached should cost no work.
            Self::Prefix(bucket, prefix) => bucket.list(&prefix, true).map(|_| Hold::Prefix(bucket, prefix)),
        }
    }

    pub fn is_in_sight(&self) -> bool {
        !matches!(self, Self::Folder(folder) if !folder.is_dir())
    }

    /// Moves a file there, durably.
    pub fn give(&self, file: &Path, name: &str) -> io::Result<()> {
        match self {
            Self::Prefix(bucket, prefix) => bucket.upload(&format!("{prefix}/{name}"), File::open(file)?)?.complete(),
            Self::Folder(folder) => {
                let given = folder.join(name);
                fs::rename(file, &given).or_else(|_| fs::copy(file, &given).map(drop))?;
                File::open(given)?.sync_data()
            }
        }
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        if let Self::Prefix(bucket, prefix) = self {
            // What stays is hidden from readers.
            let _ = bucket.list(prefix, true).and_then(|objects| bucket.delete(objects));
        }
    }
}
