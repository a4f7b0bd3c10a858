//! The files that a file sink leaves in its hidden folder when its run fails or is killed.

use std::fs;
use std::io;
use std::path::Path;

use cofferdam_data::base::{Error, Result};
use cofferdam_engine::engine::StagedFiles;
use cofferdam_engine::state::Records;

use super::destination::Commit;
use super::names::staged_ending;
use super::sink::Unfinished;
use super::staging::Staging;

/// The hidden folders of file sinks.
pub struct Leftovers;

impl StagedFiles for Leftovers {
    fn is_staging_of(folder: &Path, job_id: &str, transform: &str) -> bool {
        folder.ends_with(Staging::kept_name(job_id, transform))
    }

    fn discard_unsaved(folder: &Path, saved: Records<'_>) -> Result<()> {
        let mut endings = Vec::new();
        for record in saved {
            match record? {
                record if record.kind == "commit" => endings.extend(record.note::<(u64, Commit)>()?.1.endings),
                record if record.kind == Unfinished::KIND => endings.push(record.note::<Unfinished>()?.ending),
                _ => break,
            }
        }
        let mut endings = Vec::from_iter(endings.iter().map(|ending| staged_ending(ending).into_owned()));
        endings.sort_unstable();
        remove_files_except(folder, &endings).map_err(|error| Error::unwritable(folder, &error))
    }
}

/// `endings` is sorted, and each starts with `-`.
fn remove_files_except(folder: &Path, endings: &[String]) -> io::Result<()> {
    let is_saved = |ending: &str| endings.binary_search_by(|saved| saved.as_str().cmp(ending)).is_ok();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if !name.match_indices('-').any(|(start, _)| is_saved(&name[start..])) {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}
