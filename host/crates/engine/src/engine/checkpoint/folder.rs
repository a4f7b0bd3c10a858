//! A checkpoint folder, which one run at a time has open.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use cofferdam_data::base::{Error, Result, lock, text};

use super::damaged;
use super::data::{self, DataFile};
use super::manifest::{Damage, Manifest};

const MANIFEST: &str = "checkpoint";

pub struct Folder {
    pub path: PathBuf,
    pub manifest: Manifest,
    /// The size of each data file.
    files: BTreeMap<u64, u64>,
    _lock: File,
}

impl Folder {
    /// Checks all that the folder holds, and changes none of it.
    pub fn open(path: &Path) -> Result<Self> {
        let unusable = |error| unusable(path, &error);
        let lock = lock_folder(path)?;
        let mut files = BTreeMap::new();
        for entry in fs::read_dir(path).and_then(Iterator::collect::<io::Result<Vec<_>>>).map_err(unusable)? {
            if let Some(number) = entry.file_name().to_str().and_then(data::number) {
                files.insert(number, entry.metadata().map_err(unusable)?.len());
            }
        }
        let manifest = match read_manifest(path)? {
            Some(manifest) => manifest,
            None if !files.is_empty() => return Err(damaged(&path.join(MANIFEST), "it is missing")),
            None => Manifest { job_id: format!("{:016x}", rand::random::<u64>()), ..Manifest::default() },
        };
        for extent in manifest.logs().flat_map(|log| &log.extents) {
            extent.read(path)?;
        }
        Ok(Self { path: path.to_owned(), manifest, files, _lock: lock })
    }

    pub fn next_file(&self) -> Result<DataFile> {
        DataFile::create(&self.path, self.manifest.number + 1)
    }

    /// Takes the checkpoint whose parts are in the manifest, and whose new records are in `file`.
    pub fn commit(&mut self, file: &DataFile) -> Result<()> {
        // What is left of a file that is mostly dead moves out, so the folder stays within twice what it holds.
        let live = self.live_bytes();
        let logs = self.manifest.parts.iter_mut().flatten().flat_map(|part| &mut part.logs);
        for extent in logs.flat_map(|log| &mut log.extents).filter(|extent| extent.file != file.number) {
            if self.files.get(&extent.file).is_some_and(|&size| size > 2 * live[&extent.file]) {
                *extent = file.write(&extent.read(&self.path)?)?;
            }
        }
        file.sync()?;
        self.files.insert(file.number, file.length());
        self.manifest.number = file.number;
        self.write_manifest()
    }

    pub fn write_manifest(&mut self) -> Result<()> {
        let path = self.path.join(MANIFEST);
        let new = self.path.join(format!("{MANIFEST}.new"));
        let replace = || {
            let mut file = File::create(&new)?;
            let folder = File::open(&self.path)?;
            file.write_all(&self.manifest.to_bytes()?)?;
            // The data file's name must be durable before a manifest that uses it is.
            file.sync_data()?;
            folder.sync_all()?;
            fs::rename(&new, &path)?;
            folder.sync_all()
        };
        replace().map_err(|error| Error::unwritable(&path, &error))?;
        let live = self.live_bytes();
        // One that cannot be removed is tried again.
        self.files.retain(|file, _| live.contains_key(file) || fs::remove_file(data::path(&self.path, *file)).is_err());
        Ok(())
    }

    fn live_bytes(&self) -> BTreeMap<u64, u64> {
        let mut live = BTreeMap::new();
        self.manifest
            .logs()
            .flat_map(|log| &log.extents)
            .for_each(|extent| *live.entry(extent.file).or_default() += extent.length);
        live
    }
}

fn unusable(folder: &Path, cause: &io::Error) -> Error {
    Error::invalid(format!("cannot use {} for checkpoints: {}", folder.display(), text::io_cause(cause)))
}

/// Makes a checkpoint folder if need be, and keeps other runs out of it until the file is dropped.
pub fn lock_folder(path: &Path) -> Result<File> {
    fs::create_dir_all(path).map_err(|error| unusable(path, &error))?;
    lock::exclusive(&path.join("lock")).map_err(|error| unusable(path, &error))?.ok_or_else(|| {
        Error::invalid(format!("another run is using the checkpoint folder {}", path.display()))
            .help("stop it first, or give this job a folder of its own")
    })
}

pub fn read_manifest(folder: &Path) -> Result<Option<Manifest>> {
    let file = folder.join(MANIFEST);
    match fs::read(&file).map(|bytes| Manifest::parse(&bytes)) {
        Ok(Ok(manifest)) => Ok(Some(manifest)),
        Ok(Err(Damage::Corrupt(cause))) => Err(damaged(&file, cause)),
        Ok(Err(Damage::Newer(version))) => {
            Err(Error::invalid(format!("{} has format {version}, from a later release", file.display()))
                .help("upgrade Cofferdam"))
        }
        Ok(Err(Damage::OfCluster)) => {
            Err(Error::invalid(format!("{} has the checkpoints of a job on Flink", folder.display()))
                .help("add `--runner flink`; or drain that job, and give this one a folder of its own"))
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(Error::unreadable(&file, &error)),
    }
}
