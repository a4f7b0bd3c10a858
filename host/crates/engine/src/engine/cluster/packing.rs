//! The files that travel with a job, in one folder, since a cluster knows each by its name alone.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use cofferdam_data::base::{Error, Result, cache};
use tempfile::TempDir;

use super::messages::{JobSpec, Opening};
use crate::context::Assets;

pub struct Packed {
    /// Only its user can read it.
    pub folder: TempDir,
    /// This program, and then the assets.
    pub files: Vec<PathBuf>,
    /// The first frame for each worker.
    pub opening: Opening,
}

impl Packed {
    pub fn new(order: JobSpec, assets: &Assets) -> Result<Self> {
        let folder =
            tempfile::Builder::new().prefix("cofferdam-").permissions(fs::Permissions::from_mode(0o700)).tempdir();
        let folder = folder.map_err(|error| Error::unwritable(&std::env::temp_dir(), &error))?;
        let mut packed = Self { folder, files: Vec::new(), opening: Opening { order, assets: [].into() } };
        packed.add(&cache::own_program()?, "cofferdam-worker")?;
        for (number, (asset, path)) in assets.iter().enumerate() {
            let name = format!("cofferdam-asset-{number}");
            packed.add(path, &name)?;
            packed.opening.assets.insert(asset.clone(), name);
        }
        Ok(packed)
    }

    fn add(&mut self, file: &Path, name: &str) -> Result<()> {
        let packed = self.folder.path().join(name);
        fs::copy(file, &packed).map_err(|error| Error::unwritable(&packed, &error))?;
        self.files.push(packed);
        Ok(())
    }
}
