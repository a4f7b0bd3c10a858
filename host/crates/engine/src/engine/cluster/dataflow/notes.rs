//! A *note* is an empty file in the folder that all machines share. It records a decision that must outlive a restart,
//! though no checkpoint has it yet.

use std::fs::File;
use std::path::{Path, PathBuf};

use cofferdam_data::base::{Error, Result};

use crate::context::TextDigest;
use crate::engine::checkpoint::Part;

pub struct Note(PathBuf);

impl Note {
    /// The job is to be drained while its checkpoints go on.
    pub fn drain(folder: &Path, job_id: &str) -> Self {
        Self(folder.join(format!("drain-{job_id}")))
    }

    /// A sink's [writer](super::writers) has been ended.
    pub fn ended(folder: &Path, writer: &str, sink: &Part) -> Self {
        let digest = TextDigest::of(&format!("{} {}", sink.transform, sink.role));
        Self(folder.join(format!("ended-{writer}-{digest}")))
    }

    pub fn exists(&self) -> Result<bool> {
        self.0.try_exists().map_err(|error| Error::unreadable(&self.0, &error))
    }

    pub fn leave(&self) -> Result<()> {
        if self.exists()? {
            return Ok(());
        }
        let unwritable = |error| Error::unwritable(&self.0, &error);
        File::create(&self.0).map_err(unwritable)?;
        let folder = File::open(self.0.with_file_name(".")).map_err(unwritable)?;
        folder.sync_all().map_err(unwritable)
    }
}
