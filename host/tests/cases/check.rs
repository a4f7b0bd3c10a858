//! Compares one run of a case with its notes.

use std::fs;

use serde_json::Value;

use crate::case::Case;
use crate::support::{Outcome, Project};

pub fn check(case: &Case, project: &Project, outcome: &Outcome, flags: &[&str]) {
    let how = format!("with {}", flags.join(" "));
    let stderr = &outcome.stderr;
    assert_eq!(outcome.code, case.exit_code(), "{how}:\n{stderr}");
    for text in case.notes("says") {
        assert!(stderr.contains(text), "{how}, expected {text:?} in:\n{stderr}");
    }
    // A job that fails has printed only some of its rows.
    if outcome.code != 1 {
        check_prints(case, &outcome.stdout, &how);
    }
    if case.notes("ordered").any(|scope| scope == "output" || !flags.contains(&"--runner")) {
        check_order(case, project, &outcome.stdout, &how);
    }
    for (name, expected) in case.files("wrote") {
        let shards = if flags.contains(&"--runner") {
            shards(project, name)
        } else {
            vec![project.read(&format!("{name}-00000-of-00001"))]
        };
        check_shards(name, &shards, &expected, &how);
    }
    for note in case.notes("report") {
        let [transform, pointer, expected] = note.splitn(3, ' ').collect::<Vec<_>>()[..] else { panic!("{note}") };
        let expected: Value = serde_json::from_str(expected).unwrap();
        assert_eq!(project.report(transform).pointer(pointer), Some(&expected), "{how}: {note}");
    }
    for text in case.notes("at") {
        let found = text_at_error(&case.pipeline(), stderr);
        assert!(found.starts_with(text), "{how}, expected the error at {text:?}:\n{stderr}");
    }
}

pub fn check_prints(case: &Case, stdout: &str, how: &str) {
    assert_eq!(in_order(stdout.lines()), in_order(case.notes("prints")), "{how}");
}

fn check_order(case: &Case, project: &Project, stdout: &str, how: &str) {
    assert_eq!(Vec::from_iter(stdout.lines()), Vec::from_iter(case.notes("prints")), "{how}");
    for (name, expected) in case.files("wrote") {
        assert_eq!(project.read(&format!("{name}-00000-of-00001")), expected, "{how}");
    }
}

/// The contents of a sink's files. On a cluster, each task writes its own.
fn shards(project: &Project, name: &str) -> Vec<String> {
    let start = format!("{}-0", project.path(name).display());
    let mut shards = Vec::new();
    for entry in fs::read_dir(project.path(name).parent().unwrap()).unwrap() {
        let path = entry.unwrap().path();
        if path.to_str().unwrap().starts_with(&start) {
            shards.push(fs::read_to_string(path).unwrap());
        }
    }
    assert!(!shards.is_empty(), "there is no file of {name}");
    shards
}

fn check_shards(name: &str, shards: &[String], expected: &str, how: &str) {
    let mut expected = expected.split_inclusive('\n');
    let has_header = name.ends_with(".csv");
    let header = if has_header { expected.next() } else { None };
    let mut found = Vec::new();
    for shard in shards {
        let mut lines = shard.split_inclusive('\n');
        if has_header {
            assert_eq!(lines.next(), header, "{how}, the header of {name}");
        }
        found.extend(lines);
    }
    assert_eq!(in_order(found.into_iter()), in_order(expected), "{how}, the lines of {name}");
}

/// The rest of the pipeline's line, from where the error points.
fn text_at_error(pipeline: &str, stderr: &str) -> String {
    let Some((_, place)) = stderr.split_once("--> pipeline.yaml:") else { panic!("no place in {stderr}") };
    let (line, column) = place.lines().next().unwrap().split_once(':').unwrap();
    let line = pipeline.lines().nth(line.parse::<usize>().unwrap() - 1).unwrap();
    line.chars().skip(column.parse::<usize>().unwrap() - 1).collect()
}

fn in_order<'a>(lines: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut lines: Vec<_> = lines.collect();
    lines.sort_unstable();
    lines
}
