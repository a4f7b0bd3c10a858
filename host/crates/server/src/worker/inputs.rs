//! Which of its tenant's files a pipeline may read. The server must know, before it replaces or deletes one.

use std::path::Path;

use cofferdam_engine::graph::Graph;
use cofferdam_engine::tenancy::{Access, Tenancy};
use serde::{Deserialize, Serialize};

const WILDCARDS: [char; 6] = ['*', '?', '[', ']', '{', '}'];

/// The files that one transform may read. It errs towards more, so that the server need not match a tenant's glob.
#[derive(Serialize, Deserialize)]
pub struct Input {
    pub transform: String,
    /// What its path has before the first wildcard, and after the last.
    start: String,
    end: String,
}

impl Input {
    fn new(transform: &str, path: &str) -> Self {
        let start = path.split(WILDCARDS).next().unwrap_or_default();
        let end = path.rsplit_once(WILDCARDS).map_or("", |(_, end)| end);
        Self { transform: transform.to_owned(), start: start.to_owned(), end: end.to_owned() }
    }

    /// A path may name a folder, so a file's name can go on past either part.
    pub fn may_read(&self, file: &str) -> bool {
        file.strip_prefix(&self.start).is_some_and(|rest| rest.contains(&self.end))
    }
}

pub fn of(graph: &Graph, tenancy: &Tenancy) -> Vec<Input> {
    let mut inputs = Vec::new();
    for transform in &graph.transforms {
        let kind = transform.kind.spelling().unwrap_or_default();
        let path = match transform.config.get("path") {
            // A secret could be any path, and so could one that comes from a row.
            Some(path) if kind.starts_with("Read") => path.spelling().unwrap_or("*"),
            _ if kind == "MatchAll" => "*",
            _ => continue,
        };
        let folder = if path == "*" { Path::new("") } else { &graph.folder };
        if let Ok((root, path)) = tenancy.locate(folder, path, Access::Read)
            && root == Path::new(Tenancy::FILES)
        {
            inputs.push(Input::new(&transform.name, &path));
        }
    }
    inputs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_input_covers_all_that_its_path_could_find() {
        let files = ["in/a.csv", "in/b.json", "in/c.csv/part", "other/a.csv"];
        let covered = |path| files.map(|file| Input::new("Read", path).may_read(file));
        assert_eq!(covered("in/*.csv"), [true, false, true, false]);
        assert_eq!(covered("in/"), [true, true, true, false]);
        assert_eq!(covered("*/[ab].json"), [false, true, false, false]);
        assert_eq!(covered("*"), [true; 4]);
    }
}
