//! Cofferdam's own places: the folder for what it can make again, its program, and what is installed with that.

use std::fs;
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::{Error, Result};

pub fn folder() -> Option<PathBuf> {
    let user_cache = || path_variable("XDG_CACHE_HOME").or_else(|| Some(path_variable("HOME")?.join(".cache")));
    path_variable("COFFERDAM_CACHE_DIR").or_else(|| Some(user_cache()?.join("cofferdam")))
}

/// Where the wheel and the tarball put the interpreters that go with a `cofferdam` binary, or else with this program.
pub fn installed_interpreters(binary: Option<&Path>) -> Option<PathBuf> {
    let binary = binary.map_or_else(std::env::current_exe, fs::canonicalize).ok()?;
    Some(binary.parent()?.parent()?.join("share/cofferdam/interpreters"))
}

/// An environment variable, unless it is unset or empty.
pub fn path_variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// A program in the `bin` of the folder that `variable` names, or else on the path.
pub fn find_program(variable: &str, program: &str) -> Result<PathBuf> {
    let (folders, place) = match path_variable(variable) {
        Some(home) => (vec![home.join("bin")], format!("in {}, where {variable} leads", home.join("bin").display())),
        None => (std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect(), "on the PATH".into()),
    };
    let found = folders.iter().map(|folder| folder.join(program)).find(|path| path.is_file());
    found.ok_or_else(|| Error::invalid(format!("there is no `{program}` {place}")))
}

/// Makes a folder for code that runs outside the sandbox, so nobody else may write to it.
pub fn make_private(folder: &Path) -> io::Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    if is_private(&fs::metadata(folder)?) {
        Ok(())
    } else {
        Err(io::Error::other("it is someone else's, or others can write to it"))
    }
}

/// Removes the files of `folder` that were used longest ago, until the rest have no more than `most_bytes`.
pub fn trim(folder: &Path, most_bytes: u64) -> io::Result<()> {
    let entries = fs::read_dir(folder)?.filter_map(|entry| {
        let (path, metadata) = entry.and_then(|entry| Ok((entry.path(), entry.metadata()?))).ok()?;
        Some((metadata.modified().ok()?, metadata.len(), path))
    });
    let mut entries: Vec<_> = entries.collect();
    entries.sort();
    let mut kept = 0;
    for (_, bytes, path) in entries.into_iter().rev() {
        kept += bytes;
        if kept > most_bytes {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}

pub fn is_private(metadata: &fs::Metadata) -> bool {
    metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o022 == 0
}

/// This program's file. The link still leads to this very program after an upgrade has replaced it.
pub fn own_program() -> Result<PathBuf> {
    let path =
        Some(PathBuf::from("/proc/self/exe")).filter(|link| link.exists()).map_or_else(std::env::current_exe, Ok);
    path.map_err(|error| Error::failed(format!("cannot find this program's file: {error}")))
}
