//! The files that are in place in a partitioned table. A bounded run lists only the partitions that it writes, so the size of
//! the table costs it nothing.

use std::fs;
use std::io;
use std::path::Path;

use cofferdam_data::base::{Error, Result, text};
use object_store::ObjectMeta;

use super::names::Names;
use super::published::Published;
use crate::storage::Location;

/// So many files are looked at to tell how a table is partitioned.
const SAMPLE: usize = 1000;

/// A file that is not hidden, in the table itself or in folders named `key=value`, by its path from the table.
struct Found {
    path: String,
    object: Option<ObjectMeta>,
}

/// The data files in `folder` and below. The empty name stands for the whole table.
pub fn list(names: &Names, folder: &str) -> io::Result<Vec<Published>> {
    let mut files = Vec::new();
    for Found { path, object } in find(names, folder, usize::MAX)? {
        let Some(ending) = names.parse_ending(&path) else { continue };
        let (bytes, modified) = match &object {
            Some(object) => (object.size, object.last_modified.into()),
            None => match fs::metadata(names.name(&path)) {
                // A reader may take files away at any time.
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                found => found.and_then(|found| Ok((found.len(), found.modified()?)))?,
            },
        };
        files.push(Published { ending, bytes, modified, object });
    }
    Ok(files)
}

/// Refuses a table whose files are in other folders than this sink's. No run would replace those, and readers would get both.
pub fn check_layout(names: &Names) -> Result<()> {
    let found = find(names, "", SAMPLE).map_err(|error| names.unwritable(false, &error))?;
    let is_misplaced = |path: &str| names.is_data_file(path) && names.parse_ending(path).is_none();
    match found.iter().find(|file| is_misplaced(&file.path)).filter(|_| !names.allows_duplicates) {
        None => Ok(()),
        Some(file) => {
            let fields = text::quoted_list(&names.partition_by);
            Err(Error::failed(format!(
                "{} is in the table, but not in a partition by {fields}",
                names.name(&file.path)
            ))
            .help("move the earlier files away, write to another path, or set `allow_duplicates: true` to keep both"))
        }
    }
}

fn is_hidden(name: &str) -> bool {
    name.starts_with(['.', '_'])
}

fn find(names: &Names, folder: &str, most: usize) -> io::Result<Vec<Found>> {
    let mut found = Vec::new();
    let Location::Object(bucket, key) = &names.location else {
        walk(&names.folder(), folder, most, &mut found)?;
        return Ok(found);
    };
    for object in bucket.patiently(|| bucket.list_up_to(&format!("{key}{folder}"), most))? {
        let path = object.location.as_ref().strip_prefix(key.as_str()).unwrap_or_default().to_owned();
        if !path.split('/').any(is_hidden) && path.rsplit('/').skip(1).all(|folder| folder.contains('=')) {
            found.push(Found { path, object: Some(object) });
        }
    }
    Ok(found)
}

fn walk(table: &Path, folder: &str, most: usize, found: &mut Vec<Found>) -> io::Result<()> {
    let entries = match fs::read_dir(table.join(folder)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        entries => entries?,
    };
    for entry in entries {
        let entry = entry?;
        let name = entry.file_name();
        let Some(name) = name.to_str().filter(|name| !is_hidden(name)) else { continue };
        let path = if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") };
        if found.len() >= most {
            break;
        } else if !entry.file_type()?.is_dir() {
            found.push(Found { path, object: None });
        } else if name.contains('=') {
            walk(table, &path, most, found)?;
        }
    }
    Ok(())
}
