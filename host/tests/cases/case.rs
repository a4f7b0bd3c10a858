//! Reads the cases of the YAML files.
//!
//! `--- # NAME` starts a case. A case that is a list is the transforms of a chain, and one that starts with
//! `transforms:` or `type:` is the pipeline itself. Comments, here called *notes*, say what to set up and expect:
//!
//! - `# file NAME "TEXT"`: an input file, as a JSON string.
//! - `# prints LINE`: a line on stdout. All lines must be listed, in any order.
//! - `# wrote NAME "TEXT"`: a sink's file, whose lines may come in any order after the first.
//! - `# ordered output`: the lines of `prints` and `wrote` must come in the order given.
//! - `# ordered locally`: the same, but not on a cluster, where rows of different keys pass through different subtasks.
//! - `# only locally`: the case relies on a difference between one machine and a cluster that the manual states.
//! - `# exit CODE` and `# says TEXT`: the exit status, if it is not 0, and text on stderr.
//! - `# at TEXT`: the error points at this text in the pipeline.
//! - `# report TRANSFORM POINTER JSON`: a value in the report.

use std::fs;
use std::path::Path;

use crate::support::Project;

pub struct Case {
    /// The file's name, without its extension.
    file: String,
    name: String,
    text: String,
}

pub fn read_all(folder: &Path) -> Vec<Case> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "yaml"));
    paths.sort();
    let mut cases = Vec::new();
    for path in paths {
        let file = path.file_stem().unwrap().to_str().unwrap();
        let contents = fs::read_to_string(&path).unwrap();
        assert!(contents.contains("--- # "), "{} has no case", path.display());
        for case in contents.split("--- # ").skip(1) {
            let (name, text) = case.split_once('\n').unwrap();
            cases.push(Case { file: file.into(), name: name.into(), text: text.into() });
        }
    }
    cases
}

impl Case {
    /// The words of the name are joined as a function's would be, so that one filter serves all tests.
    pub fn test_name(&self) -> String {
        let name = self.name.to_ascii_lowercase();
        let words: Vec<_> = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        format!("cases::{}::{}", self.file, words.join("_"))
    }

    pub fn notes(&self, kind: &'static str) -> impl Iterator<Item = &str> {
        self.text.lines().filter_map(move |line| line.strip_prefix("# ")?.strip_prefix(kind)?.strip_prefix(' '))
    }

    /// The name and the text of each `file` or `wrote` note.
    pub fn files(&self, kind: &'static str) -> impl Iterator<Item = (&str, String)> {
        self.notes(kind).map(|note| {
            let (name, json) = note.split_once(' ').unwrap();
            (name, serde_json::from_str(json).unwrap())
        })
    }

    pub fn exit_code(&self) -> i32 {
        let code = self.notes("exit").next().map_or(0, |code| code.parse().unwrap());
        assert!(code == 0 || self.notes("says").next().is_some(), "a case that fails must say how");
        code
    }

    pub fn names_language(&self, language: &str) -> bool {
        self.text.contains(&format!("language: {language}"))
    }

    /// Whether it takes several rounds, and gives only printed rows, with no interpreter to load in each life.
    pub fn can_be_restarted(&self) -> bool {
        let has_rounds = self.text.contains("TestStream")
            || self.text.contains("side_inputs")
            || matches!(&*self.file, "splittable" | "join");
        has_rounds && self.exit_code() == 0 && self.notes("wrote").next().is_none() && !self.text.contains("language:")
    }

    /// A new scratch folder with the input files.
    pub fn project(&self) -> Project {
        let project = Project::new();
        for (name, text) in self.files("file") {
            project.write(name, text);
        }
        project
    }

    pub fn pipeline(&self) -> String {
        let lines: Vec<_> = self.text.lines().filter(|line| !line.starts_with("# ") && !line.is_empty()).collect();
        let (head, indent) = match lines[0] {
            first if first.starts_with("- ") => ("pipeline:\n  type: chain\n  transforms:\n", "    "),
            first if first.starts_with("transforms:") || first.starts_with("type:") => ("pipeline:\n", "  "),
            _ => ("", ""),
        };
        let mut pipeline = head.to_owned();
        for line in lines {
            pipeline += &format!("{indent}{line}\n");
        }
        pipeline
    }
}
