//! The files that a path names: the one of that very name, those in that folder, or those that match it as a glob.

use std::fs::{self, File};
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use glob::{MatchOptions, Pattern};

use super::{Bucket, InputFile, Location};
use crate::base::{Error, Result, sync, text};
use crate::state::MemoryBudget;

const WILDCARDS: [char; 3] = ['*', '?', '['];
/// As in a shell, a hidden name matches only a pattern that starts with a dot. A sink's unfinished files are hidden.
const MATCHING: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: true };

/// What a reader reads, which is at least one file.
pub fn inputs(location: &Location, budget: &MemoryBudget) -> Result<Vec<InputFile>> {
    let name = location.name();
    let path = Path::new(&name);
    match location {
        Location::Standard => return stdin(budget).map(|file| vec![file]),
        Location::Local(..) if fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir()) => {
            let pipe = File::open(path).map_err(|error| Error::unreadable(path, &error))?;
            return match rustix::fs::fstat(&pipe).map(|status| rustix::fs::FileType::from_raw_mode(status.st_mode)) {
                Ok(rustix::fs::FileType::Fifo) => InputFile::spool(&name, pipe, budget).map(|file| vec![file]),
                _ => Err(Error::invalid(format!("{name} is not a regular file"))),
            };
        }
        _ => {}
    }
    let files = list(location)?;
    match (location, fs::metadata(path)) {
        _ if !files.is_empty() => Ok(files),
        (Location::Local(..), Ok(_)) => Err(Error::invalid(format!("the folder {name} has no file to read"))),
        (Location::Local(folder, own), Err(cause)) if !own.contains(WILDCARDS) => {
            let shards = list(&Location::Local(folder.clone(), format!("{own}-*-of-*"))).unwrap_or_default();
            let help = shards.first().map(|_| "a sink adds a shard number to its path, so end this one with `*`");
            Err(help.into_iter().fold(Error::unreadable(path, &cause), Error::help))
        }
        _ => Err(Error::invalid(format!("no file matches {name}"))),
    }
}

/// There is only one, and it can be read only once.
fn stdin(budget: &MemoryBudget) -> Result<InputFile> {
    static COPY: Mutex<Option<InputFile>> = Mutex::new(None);
    if io::stdin().is_terminal() {
        return Err(Error::invalid("`-` reads stdin, which is a terminal").help("pipe a file into the command"));
    }
    let mut copy = sync::lock(&COPY);
    let file = copy.take().map_or_else(|| InputFile::spool("stdin", io::stdin().lock(), budget), Ok)?;
    Ok(copy.insert(file).clone())
}

/// In order of name.
pub fn list(location: &Location) -> Result<Vec<InputFile>> {
    let mut files = match location {
        Location::Local(folder, pattern) => list_local(folder, pattern)?,
        Location::Object(bucket, key) => list_objects(bucket, key)
            .map_err(|error| Error::invalid(format!("cannot list {}: {}", location.name(), text::io_cause(&error))))?,
        Location::Standard => Vec::new(),
    };
    files.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(files)
}

/// Hadoop and Spark mark a folder with files such as `_SUCCESS`, which hold no rows.
fn is_marker(name: &str) -> bool {
    name.starts_with(['.', '_'])
}

fn invalid_glob(error: glob::PatternError) -> String {
    format!("invalid glob: {}", error.msg)
}

fn list_local(folder: &Path, pattern: &str) -> Result<Vec<InputFile>> {
    let (literal, mut files) = (folder.join(pattern), Vec::new());
    if literal.exists() {
        return add_all(&literal, &mut Vec::new(), &mut files).map(|()| files);
    }
    let pattern = Path::new(&Pattern::escape(&folder.to_string_lossy())).join(pattern);
    // The crate's own option would also hide what a pattern with a leading dot asks for.
    let wants_hidden = pattern.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let options = MatchOptions { require_literal_leading_dot: !wants_hidden, ..MATCHING };
    for path in
        glob::glob_with(&pattern.to_string_lossy(), options).map_err(|error| Error::invalid(invalid_glob(error)))?
    {
        let path = path.map_err(|error| Error::unreadable(error.path(), error.error()))?;
        let metadata = fs::metadata(&path).map_err(|error| Error::unreadable(&path, &error))?;
        files.extend(metadata.is_file().then(|| InputFile::local(&path, &metadata)));
    }
    Ok(files)
}

/// Adds a file, or all that are under a folder. `seen` has the folders so far, since links can lead back to one.
fn add_all(path: &Path, seen: &mut Vec<PathBuf>, files: &mut Vec<InputFile>) -> Result<()> {
    let unreadable = |error: io::Error| Error::unreadable(path, &error);
    let metadata = fs::metadata(path).map_err(unreadable)?;
    files.extend(metadata.is_file().then(|| InputFile::local(path, &metadata)));
    if metadata.is_dir()
        && let real = path.canonicalize().map_err(unreadable)?
        && !seen.contains(&real)
    {
        seen.push(real);
        for entry in fs::read_dir(path).and_then(Iterator::collect::<io::Result<Vec<_>>>).map_err(unreadable)? {
            if !is_marker(&entry.file_name().to_string_lossy()) {
                add_all(&entry.path(), seen, files)?;
            }
        }
    }
    Ok(())
}

fn list_objects(bucket: &Bucket, key: &str) -> io::Result<Vec<InputFile>> {
    let objects = match key.find(WILDCARDS) {
        Some(wildcard) => {
            let (folder, pattern) = (key[..wildcard].rsplit_once('/').unwrap_or_default().0, Pattern::new(key));
            let pattern = pattern.map_err(|error| io::Error::other(invalid_glob(error)))?;
            let mut objects = bucket.list(folder, key[wildcard..].contains('/') || key.contains("**"))?;
            objects.retain(|object| pattern.matches_with(object.location.as_ref(), MATCHING));
            objects
        }
        None if !key.is_empty()
            && !key.ends_with('/')
            && let Some(object) = bucket.head(key)? =>
        {
            vec![object]
        }
        None => {
            let mut objects = bucket.list(key, true)?;
            // An empty object may only stand for a folder.
            objects
                .retain(|object| object.size > 0 && !object.location.as_ref()[key.len()..].split('/').any(is_marker));
            objects
        }
    };
    Ok(objects.into_iter().map(|object| InputFile::object(bucket, object)).collect())
}
