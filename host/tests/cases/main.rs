//! Runs each case of the YAML files in this folder as a test of its own, named `cases::FILE::NAME`.
//!
//! No result may depend on how a job is run. So a case runs at several thread counts and batch sizes, with tiny memory,
//! and on threads that stand in for Spark and for Flink. One that takes several rounds is also restarted from a checkpoint after each.
//! [`case`] describes the files.
//!
//! With `CASE_FLAGS` set, each runs once, with those flags, as the tests of a real cluster do.

mod case;
mod check;
#[path = "../suite/lives.rs"]
#[expect(dead_code, reason = "the suite uses the rest")]
mod lives;
#[path = "../suite/support.rs"]
#[expect(dead_code, reason = "the suite uses the rest")]
mod support;

use std::process::ExitCode;
use std::sync::OnceLock;

use cofferdam::Options;
use libtest_mimic::{Arguments, Completion, Trial};

use crate::case::Case;
use crate::check::{check, check_prints};
use crate::support::{CONFIGURATIONS, Outcome, Project, lacks_toolchain, repository};

/// Any batch spills at the first size. Side inputs, state and accumulators cannot, so a case gets the first that they fit.
const TINY_MEMORY: [&str; 4] = ["256B", "4KiB", "64KiB", "1MiB"];

fn main() -> ExitCode {
    let mut trials = Vec::new();
    for case in case::read_all(&repository().join("host/tests/cases")) {
        trials.push(Trial::ignorable_test(case.test_name(), move || Ok(test(&case))));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn test(case: &Case) -> Completion {
    if let Some(language) = missing_interpreter(case) {
        return Completion::ignored_with(format!("there are no tools for {language}"));
    }
    if let Ok(flags) = std::env::var("CASE_FLAGS") {
        run_on_a_cluster(case, &Vec::from_iter(flags.split(' ')));
        return Completion::Completed;
    }
    // A pipeline that is refused never runs, so one configuration is enough.
    if case.exit_code() == 2 {
        run_with(case, &CONFIGURATIONS[0]);
        return Completion::Completed;
    }
    for flags in &CONFIGURATIONS[..3] {
        run_with(case, flags);
    }
    run_with_tiny_memory(case);
    run_on_a_cluster(case, &["--runner", "threads"]);
    run_on_a_cluster(case, &["--runner", "stand-in"]);
    if case.can_be_restarted() {
        let lives = lives::run(&case.project(), &case.pipeline(), &Options::new().batch_rows(1), |_| 0);
        check_prints(case, &lives.stdout, "restarted after each round");
    }
    Completion::Completed
}

fn start(case: &Case, flags: &[&str]) -> (Project, Outcome) {
    let project = case.project();
    let outcome = project.run(&case.pipeline(), flags);
    (project, outcome)
}

fn run_with(case: &Case, flags: &[&str]) {
    let (project, outcome) = start(case, flags);
    check(case, &project, &outcome, flags);
}

fn run_with_tiny_memory(case: &Case) {
    for size in TINY_MEMORY {
        let flags = ["--threads", "2", "--memory", size];
        let (project, outcome) = start(case, &flags);
        if !outcome.stderr.contains("`--memory`") {
            return check(case, &project, &outcome, &flags);
        }
    }
    panic!("the case fits in none of {TINY_MEMORY:?}");
}

fn run_on_a_cluster(case: &Case, flags: &[&str]) {
    if flags.contains(&"--runner") && case.notes("only").any(|place| place == "locally") {
        return;
    }
    let (project, outcome) = start(case, flags);
    let refusals = ["Spark runs only bounded pipelines", "a cluster cannot read stdin"];
    if outcome.code != 2 || !refusals.iter().any(|refusal| outcome.stderr.contains(refusal)) {
        check(case, &project, &outcome, flags);
    }
}

/// Builds the interpreters that a case names, each once. Returns a language for which that lacks tools.
fn missing_interpreter(case: &Case) -> Option<&'static str> {
    static IS_READY: [OnceLock<bool>; 2] = [const { OnceLock::new() }; 2];
    for (language, is_ready) in ["python", "javascript"].into_iter().zip(&IS_READY) {
        if case.names_language(language) && !is_ready.get_or_init(|| prepare(language)) {
            return Some(language);
        }
    }
    None
}

fn prepare(language: &str) -> bool {
    let outcome = Project::new().cofferdam(&["prepare", language]);
    if lacks_toolchain(&outcome, language) {
        return false;
    }
    outcome.exits(0);
    true
}
