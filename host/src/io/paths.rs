//! The files that a reader's `path` names.

use std::path::{Component, Path, PathBuf};

use super::sink::SHARD_SUFFIX;
use crate::base::{Error, Result};
use crate::graph::Node;
use crate::transforms::Binder;

#[derive(Clone)]
pub struct InputFile {
    pub path: PathBuf,
    pub bytes: u64,
}

/// The text of a `path`, which must not look like something that it is not.
pub fn local(binder: &Binder<'_>, node: &Node) -> Result<String> {
    let secret =
        node.is_map().then(|| node.settings("a secret", &["secret"])?.require("secret")?.text()).transpose()?;
    let secret = secret.map(|name| binder.monitor.job.secrets.resolve(name).map_err(|error| error.at(node.span)));
    match secret.unwrap_or_else(|| node.text().map(str::to_owned))? {
        url if url.contains("://") => Err(node.expected("a local path")),
        home if home.starts_with("~/") => Err(node.error("only a shell expands `~`; write the path in full")),
        path => Ok(path),
    }
}

/// One spelling for all paths to the same place, as far as that exists yet.
pub fn resolved(path: &Path) -> PathBuf {
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    absolute.components().fold(PathBuf::new(), |mut resolved, part| {
        match part {
            Component::ParentDir => _ = resolved.pop(),
            _ => resolved.push(part),
        }
        resolved.canonicalize().unwrap_or(resolved)
    })
}

/// A file of that very name, or else those that match it as a glob, in order of name.
pub fn matching(binder: &Binder<'_>, node: &Node) -> Result<Vec<InputFile>> {
    let (folder, pattern) = (&binder.environment.folder, &local(binder, node)?);
    let literal = folder.join(pattern);
    let paths = match literal.exists() || !pattern.contains(['*', '?', '[']) {
        true => vec![literal.clone()],
        false => expand(folder, pattern).map_err(|error| error.at(node.span))?,
    };
    if paths.is_empty() {
        return Err(node.error(format!("no file matches {}", literal.display())));
    }
    paths.into_iter().map(|path| describe(path).map_err(|error| error.at(node.span))).collect()
}

fn expand(folder: &Path, pattern: &str) -> Result<Vec<PathBuf>> {
    let pattern = Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(pattern);
    let matches = glob::glob(&pattern.to_string_lossy())
        .map_err(|error| Error::invalid(format!("invalid glob: {}", error.msg)))?;
    let mut paths =
        matches.collect::<Result<Vec<_>, _>>().map_err(|error| Error::unreadable(error.path(), error.error()))?;
    // As in a shell, hidden files match only a pattern that starts with a dot. A sink's unfinished files are hidden.
    let is_hidden = |path: &Path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    paths.retain(|path| !path.is_dir() && (is_hidden(&pattern) || !is_hidden(path)));
    Ok(paths)
}

fn describe(path: PathBuf) -> Result<InputFile> {
    let shown = path.display();
    match std::fs::metadata(&path) {
        Ok(metadata) if metadata.is_file() => Ok(InputFile { bytes: metadata.len(), path }),
        Ok(metadata) if metadata.is_dir() => {
            Err(Error::invalid(format!("{shown} is a folder")).help("to read the files in it, end the path with `/*`"))
        }
        Ok(_) => Err(Error::invalid(format!("{shown} is not a regular file"))),
        Err(error) if Path::new(&format!("{shown}{SHARD_SUFFIX}")).exists() => {
            Err(Error::unreadable(&path, &error)
                .help("a sink adds a shard number to its path, so end this one with `*`"))
        }
        Err(error) => Err(Error::unreadable(&path, &error)),
    }
}
