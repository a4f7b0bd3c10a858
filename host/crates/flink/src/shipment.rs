//! The program and the job's other files reach the TaskManagers through the folder that all machines share.
//!
//! Flink's own blobs would do, but each job would upload them again, and each TaskManager would keep every job's copy for an
//! hour. Here a file is named by its SHA-256, which the job's graph has too. So a TaskManager fetches and checks it once, and
//! those who can write to the shared folder cannot change what runs.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use cofferdam_data::base::{Error, Result};
use serde::Serialize;
use sha2::{Digest, Sha256};

const PREFIX: &str = "shipped-";
/// Flink's user must be able to read the files. Nobody else can list the folder, so only the job's graph tells their names.
const FOLDER_MODE: u32 = 0o711;
const FILE_MODE: u32 = 0o555;
const CHUNK_BYTES: usize = 256 << 10;

/// One job's files. They stay for as long as Flink may start one of its tasks.
#[derive(Serialize)]
pub struct Shipment {
    folder: PathBuf,
    /// Whether the folder is the command's own, on the TaskManager's machine. Its files are then used where they are.
    local: bool,
    /// By the name that a worker knows the file by.
    digests: BTreeMap<String, String>,
}

impl Shipment {
    /// Copies `files` into `parent`, in place of those of earlier jobs, which must have ended.
    pub fn send(files: &BTreeMap<String, PathBuf>, parent: &Path, job_id: &str, local: bool) -> Result<Self> {
        for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
            if entry.file_name().to_str().is_some_and(is_shipment) {
                // It may be another user's.
                let _ = fs::remove_dir_all(entry.path());
            }
        }
        let mut shipment = Self { folder: parent.join(format!("{PREFIX}{job_id}")), local, digests: BTreeMap::new() };
        shipment.fill(files).inspect_err(|_| shipment.remove())?;
        Ok(shipment)
    }

    pub fn remove(&self) {
        // Whatever stays is removed by the next run.
        let _ = fs::remove_dir_all(&self.folder);
    }

    fn fill(&mut self, files: &BTreeMap<String, PathBuf>) -> Result<()> {
        fs::create_dir(&self.folder).map_err(|error| Error::unwritable(&self.folder, &error))?;
        // Some file systems have no permissions to set.
        let _ = fs::set_permissions(&self.folder, Permissions::from_mode(FOLDER_MODE));
        for (name, path) in files {
            let file = File::open(path).map_err(|error| Error::unreadable(path, &error))?;
            let digest = self.add(file).map_err(|error| Error::unwritable(&self.folder, &error))?;
            self.digests.insert(name.clone(), digest);
        }
        Ok(())
    }

    /// Returns the file's digest.
    fn add(&self, file: File) -> io::Result<String> {
        let mut source = BufReader::with_capacity(CHUNK_BYTES, file);
        let mut copy = tempfile::NamedTempFile::new_in(&self.folder)?;
        let mut hasher = Sha256::new();
        while let chunk @ [_, ..] = source.fill_buf()? {
            hasher.update(chunk);
            copy.write_all(chunk)?;
            let length = chunk.len();
            source.consume(length);
        }
        let digest = format!("{:x}", hasher.finalize());
        let _ = copy.persist(self.folder.join(&digest))?.set_permissions(Permissions::from_mode(FILE_MODE));
        Ok(digest)
    }
}

/// The checkpoint folder may have the user's own files too.
fn is_shipment(name: &str) -> bool {
    name.strip_prefix(PREFIX).is_some_and(|id| id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit()))
}
