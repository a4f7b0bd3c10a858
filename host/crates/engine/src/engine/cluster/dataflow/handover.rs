//! Brings rows from a bounded job's subtasks to its coordinator, for the sinks that only one process can write once.
//!
//! Each attempt at a subtask leaves a file of its own in the shared folder. The coordinator reads only those that the job's
//! results name, so the rows of a failed attempt go nowhere.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use cofferdam_data::base::{Error, Result};

use crate::engine::bind_widest::Bound;
use crate::engine::cluster::metrics::{name_of_sink, sink_named};
use crate::state::{Log, Record, Saver};

const ROWS: &str = "rows";

struct RowFile {
    path: PathBuf,
    file: File,
}

impl Log for RowFile {
    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.write_all(bytes).map_err(|error| Error::unwritable(&self.path, &error))
    }
}

/// Returns the file that has the rows of the sinks at these positions, if they have any. They must have prepared.
pub fn give(bound: &Bound, sinks: &[usize], folder: &Path) -> Result<Option<PathBuf>> {
    let mut saver = Saver::new(true);
    let mut has_rows = false;
    for &position in sinks {
        for rows in bound.with_sink(position, |sink| sink.rows_for_coordinator())? {
            saver.stored(ROWS, name_of_sink(bound, position), &rows)?;
            has_rows = true;
        }
    }
    if !has_rows {
        return Ok(None);
    }
    let path = folder.join(format!("rows-{:032x}", rand::random::<u128>()));
    let file = File::create(&path).map_err(|error| Error::unwritable(&path, &error))?;
    let mut log = RowFile { path, file };
    saver.write_to(&mut log)?;
    log.file.sync_data().map_err(|error| Error::unwritable(&log.path, &error))?;
    Ok(Some(log.path))
}

/// Makes the rows in a subtask's file a part of the coordinator's commit.
pub fn take(bound: &Bound, path: &Path) -> Result<()> {
    let unreadable = |error| Error::unreadable(path, &error);
    let mut file = BufReader::new(File::open(path).map_err(unreadable)?);
    while !file.fill_buf().map_err(unreadable)?.is_empty() {
        bound.context.check_running()?;
        let record = Record::read(&mut file).map_err(unreadable)?;
        let position = sink_named(bound, record.note()?).ok_or_else(|| Error::internal("a sink is lost"))?;
        bound.with_sink(position, |sink| sink.adopt_rows(record.rows()?))?;
    }
    Ok(())
}
