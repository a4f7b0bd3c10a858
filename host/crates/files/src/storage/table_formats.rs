//! The folders of Delta Lake, Iceberg and Hudi tables. Their data files include rows that were since deleted or replaced,
//! and only the table's log tells which, so reading them all gives a wrong result.

use std::collections::BTreeSet;
use std::path::Path;

use cofferdam_data::base::{Error, Result};

use super::{InputFile, Location};

/// A folder inside a table's own, a part of the name of a file in that, and the format.
const SIGNS: [(&str, &str, &str); 3] = [
    ("_delta_log", "", "a Delta Lake table"),
    ("metadata", ".metadata.json", "an Iceberg table"),
    (".hoodie", "", "a Hudi table"),
];

/// Refuses `files` if one lies in a table. A file that the path names by itself is what the user asked for.
pub fn refuse_tables(location: &Location, files: &[InputFile]) -> Result<()> {
    let path = location.name();
    let found = files.iter().filter(|file| file.name != path);
    let folders: BTreeSet<&Path> = found.flat_map(|file| Path::new(&file.name).ancestors().skip(1)).collect();
    // A partition's folder is no table's own, and a bucket would be asked about each.
    let is_partition = |folder: &Path| folder.file_name().is_some_and(|name| name.as_encoded_bytes().contains(&b'='));
    for folder in folders.into_iter().filter(|folder| !is_partition(folder)) {
        for (log, name, format) in SIGNS {
            if has_file(location, &folder.join(log), name) {
                let shown = if folder == Path::new("") { Path::new(".") } else { folder }.display();
                let export = "export the table to plain files with a tool that reads its format";
                return Err(Error::invalid(format!("{shown} is {format}, as its folder `{log}` shows"))
                    .note("note", "its files also hold rows that were deleted or replaced")
                    .help(if log == "metadata" { "read it with ReadFromIceberg" } else { export }));
            }
        }
    }
    Ok(())
}

/// Whether `folder` has a file with `part` in its name. What cannot be listed has none.
fn has_file(location: &Location, folder: &Path, part: &str) -> bool {
    match location {
        Location::Local(root, _) if !root.is_fence || folder.starts_with(&root.path) => {
            let mut entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
            entries.any(|entry| entry.file_name().to_string_lossy().contains(part))
        }
        Location::Object(bucket, _) => {
            let Some(key) = folder.to_str().and_then(|url| url.strip_prefix(&bucket.url(""))) else { return false };
            let objects = bucket.list(key, false).unwrap_or_default();
            objects.iter().any(|object| object.location.filename().is_some_and(|name| name.contains(part)))
        }
        _ => false,
    }
}
