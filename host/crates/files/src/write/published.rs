//! The files that are in place at a sink's path, from any run.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::time::SystemTime;

use object_store::ObjectMeta;

use super::names::{Ending, Names, folder_of};
use super::table;
use crate::parallel::in_parallel;
use crate::storage::Location;

pub struct Published {
    pub ending: Ending,
    pub bytes: u64,
    pub modified: SystemTime,
    /// Set in a bucket.
    pub object: Option<ObjectMeta>,
}

/// Those that share a folder with any of `endings`. Without partitions, that is all of them.
pub fn list_beside<'a>(names: &Names, endings: impl Iterator<Item = &'a str>) -> io::Result<Vec<Published>> {
    if !names.is_table() {
        return list(names);
    }
    let folders = Vec::from_iter(BTreeSet::from_iter(endings.map(folder_of)));
    let lists = in_parallel(folders, names.requests_at_once(), |folder| table::list(names, folder))?;
    Ok(lists.into_iter().flatten().collect())
}

/// Those of a table are in the order of their folders.
pub fn list(names: &Names) -> io::Result<Vec<Published>> {
    if names.is_table() {
        let mut files = table::list(names, "")?;
        files.sort_by(|a, b| folder_of(&a.ending.text).cmp(folder_of(&b.ending.text)));
        return Ok(files);
    }
    let mut files = Vec::new();
    if let Location::Object(bucket, key) = &names.location {
        let folder = key.rsplit_once('/').unwrap_or_default().0;
        for object in bucket.patiently(|| bucket.list(folder, false))? {
            if let Some(ending) = object.location.filename().and_then(|name| names.own_ending(name)) {
                let modified = object.last_modified.into();
                files.push(Published { ending, bytes: object.size, modified, object: Some(object) });
            }
        }
        return Ok(files);
    }
    let entries = match fs::read_dir(names.folder()) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(files),
        entries => entries?,
    };
    for entry in entries {
        let entry = entry?;
        let Some(ending) = entry.file_name().to_str().and_then(|name| names.own_ending(name)) else { continue };
        match entry.metadata() {
            Ok(found) if found.is_dir() => {}
            Ok(found) => {
                files.push(Published { ending, bytes: found.len(), modified: found.modified()?, object: None })
            }
            // A reader may take files away at any time.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
    }
    Ok(files)
}

/// The highest number of a commit among `files`, or 0.
pub fn last_commit(files: &[Published]) -> u64 {
    files.iter().filter_map(|file| file.ending.commit).max().unwrap_or(0)
}

pub fn remove(names: &Names, files: Vec<Published>) -> io::Result<()> {
    if let Location::Object(bucket, _) = &names.location {
        let objects: Vec<ObjectMeta> = files.into_iter().filter_map(|file| file.object).collect();
        return if objects.is_empty() { Ok(()) } else { bucket.delete(objects) };
    }
    for file in files {
        match fs::remove_file(names.name(&file.ending.text)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
    }
    Ok(())
}
