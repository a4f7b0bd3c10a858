//! The files that travel with a job, in one folder, since a cluster knows each by its name alone.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use cofferdam_data::base::{Error, Result, cache};
use tempfile::TempDir;

use super::messages::{JobSpec, Opening};
use crate::context::Assets;

pub struct PackingList {
    /// A folder for the command's own use, which only its user can read.
    pub scratch: TempDir,
    /// Where this program and each asset are, by their names on the cluster.
    pub files: BTreeMap<String, PathBuf>,
    /// The first frame for each worker.
    pub opening: Opening,
}

impl PackingList {
    pub const PROGRAM: &str = "cofferdam-worker";

    pub fn new(order: JobSpec, assets: &Assets) -> Result<Self> {
        let scratch =
            tempfile::Builder::new().prefix("cofferdam-").permissions(fs::Permissions::from_mode(0o700)).tempdir();
        let scratch = scratch.map_err(|error| Error::unwritable(&std::env::temp_dir(), &error))?;
        let mut files = BTreeMap::from([(Self::PROGRAM.to_owned(), cache::own_program()?)]);
        let mut opening = Opening { order, assets: [].into() };
        for (number, (asset, path)) in assets.iter().enumerate() {
            let name = format!("cofferdam-asset-{number}");
            files.insert(name.clone(), path.clone());
            opening.assets.insert(asset.clone(), name);
        }
        Ok(Self { scratch, files, opening })
    }
}

/// A [`PackingList`] whose files have been copied into its folder.
pub struct Packed {
    pub folder: TempDir,
    pub files: Vec<PathBuf>,
    pub opening: Opening,
}

impl Packed {
    pub fn new(order: JobSpec, assets: &Assets) -> Result<Self> {
        let PackingList { scratch, files, opening } = PackingList::new(order, assets)?;
        let mut copies = Vec::new();
        for (name, file) in files {
            let copy = scratch.path().join(&name);
            fs::copy(file, &copy).map_err(|error| Error::unwritable(&copy, &error))?;
            copies.push(copy);
        }
        Ok(Self { folder: scratch, files: copies, opening })
    }
}
