use std::fs::{self, File};
use std::io;
use std::path::Path;

use tempfile::TempDir;

const PREFIX: &str = ".cofferdam-";
const SUFFIX: &str = ".tmp";

/// A hidden folder for files that are not finished. It is removed when it is dropped.
///
/// Its process holds a lock on it. So one that can be locked was left by a run that was killed.
pub struct Staging {
    folder: TempDir,
    lock: File,
}

impl Staging {
    /// Also removes what killed runs have left in `parent`.
    pub fn new(parent: &Path) -> io::Result<Self> {
        fs::create_dir_all(parent).map_err(|error| match error.kind() {
            io::ErrorKind::AlreadyExists => io::ErrorKind::NotADirectory.into(),
            _ => error,
        })?;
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
                lock => return Ok(Self { lock: lock?, folder }),
            }
        }
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Makes all its files durable.
    pub fn sync(&self) -> io::Result<()> {
        /// Past this many files, one flush of the whole file system is quicker.
        const FEW: usize = 64;
        let files = fs::read_dir(self.path())?.take(FEW + 1).collect::<io::Result<Vec<_>>>()?;
        match files.len() {
            ..=FEW => files.iter().try_for_each(|file| File::open(file.path())?.sync_data()),
            _ => Ok(rustix::fs::syncfs(&self.lock)?),
        }
    }
}
