//! The commands, as a user meets them.

use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::{Project, acts, around, build_folder, function, repository};

#[test]
fn a_new_project_builds_and_runs() {
    let project = Project::new().with_variable("CARGO_TARGET_DIR", build_folder().join("guests").to_str().unwrap());
    project.cofferdam(&["new", "My Orders", "--lang", "rust"]).exits(0).says("cofferdam build");
    project.cofferdam(&["new", "My Orders"]).exits(2).says("My Orders already exists and is not an empty folder");
    project.cofferdam(&["build"]).exits(2).says("is not a function project");
    // The versions that this repository has locked are already built.
    project.write("My Orders/Cargo.lock", std::fs::read(repository().join("Cargo.lock")).unwrap());
    project.cofferdam(&["build", "My Orders"]).exits(0).says("Built My Orders/my-orders.wasm: 1 function");
    let outcome = project.cofferdam(&["run", "My Orders/pipeline.yaml"]).exits(0).says("with 1 dead letter.");
    assert!(outcome.stdout.contains(r#"{"item":"tea","quantity":2}"#) && outcome.stdout.contains("ParseIntError"));
}

#[test]
fn a_template_has_the_date_and_nested_variables_and_skips_its_header() {
    let project = Project::new();
    project.write(
        "p.yaml",
        "# Set {{ anything }}.\npipeline:\n  type: chain\n  transforms:\n    - type: Create\n      config:\n        \
         elements: [{year: {{ datetime.datetime.now().strftime('%Y') }}, to: {{ out.path }} }]\n    \
         - {type: Filter, config: {keep: year > 2024}}\n    - {type: Select, config: {fields: [to]}}\n    \
         - type: LogForTesting",
    );
    assert_eq!(project.cofferdam(&["run", "p.yaml", "--var", "out.path=x"]).exits(0).stdout, "{\"to\":\"x\"}\n");
}

#[test]
fn a_template_has_pythons_methods_and_may_include_by_a_whole_path() {
    let project = Project::new();
    project.write("rows.yaml", "[{% for name in names.split(',') %}{name: {{ name.upper() }} },{% endfor %}]");
    project.write(
        "p.yaml",
        "pipeline:\n  type: chain\n  transforms:\n    - {type: Create, config: {elements: {% include rows %} }}\n    \
         - {type: Filter, config: {keep: {{ datetime.date.today().year }} > 2024}}\n    - type: LogForTesting",
    );
    let run = |rows: &str| project.cofferdam(&["run", "p.yaml", "--var", "names=a", "--var", &format!("rows={rows}")]);
    let whole = project.path("rows.yaml").canonicalize().unwrap();
    assert_eq!(run(whole.to_str().unwrap()).exits(0).stdout, "{\"name\":\"A\"}\n");
    run(whole.with_file_name("../rows.yaml").to_str().unwrap()).exits(2).says("in the pipeline's folder or below it");
}

#[test]
fn check_prints_schemas_and_stages_and_writes_nothing() {
    let project = Project::new();
    project.write(
        "p.yaml",
        around(json!([{"k": "a", "n": 1}]), "Combine", json!({"group_by": "k", "combine": {"n": "mean"}}), &["T"]),
    );
    let text = project.cofferdam(&["check", "p.yaml"]).exits(0).stdout;
    assert!(
        text.contains("T (Combine) <- Source\n    {k: string, n: float64}\n    .bad: {element: any, msg: string"),
        "{text}"
    );
    assert!(
        text.contains("stage 1\n    Source\n    T [partial]\nstage 2\n    T [final], after a shuffle by key\n"),
        "{text}"
    );
    let chart = project.cofferdam(&["check", "p.yaml", "--graph", "mermaid"]).exits(0).stdout;
    assert!(chart.starts_with("flowchart TD\n") && chart.contains("t1 -.->|\"bad\"| t3"), "{chart}");
    assert!(!project.path("out-00000-of-00001").exists());
}

#[test]
fn inspect_lists_functions_and_imports() {
    let project = Project::new();
    let text = project.cofferdam(&["inspect", "udfs.wasm"]).exits(0).stdout;
    assert!(text.contains("license  Apache-2.0\n") && text.contains("  quantile (combine)\n"), "{text}");
    assert!(text.contains("takes {ts: int64, user: string, url: string, bytes: int64}"), "{text}");
    let text = project.cofferdam(&["inspect", "handmade.wasm"]).exits(0).stdout;
    assert!(
        text.contains("hand\\u001b[2Jmade") && text.contains("test:absent/api  (not provided: a call to it traps)"),
        "{text}"
    );
    project
        .cofferdam(&["inspect", "udf.wasm"])
        .exits(2)
        .says("cannot read udf.wasm: No such file")
        .says("did you mean `udfs.wasm`?");
}

#[test]
fn call_tries_a_function_on_lines() {
    let project = Project::new();
    let call = |args: &[&str], stdin| project.start(&[&["call", "udfs.wasm"], args].concat(), stdin).wait();
    let outcome = call(
        &["flag_large", "--arg", "limit=5"],
        "{\"user\":\"a\",\"bytes\":1}\n{\"user\":\"b\"}\n\n{\"user\":\"c\",\"bytes\":9}\n",
    );
    let outcome = outcome.exits(0).says("line 2 failed (parse): field `bytes` is null or missing, and is required");
    assert_eq!(outcome.stdout, "{\"user\":\"a\",\"bytes\":1}\n{\"large\":{\"user\":\"c\",\"bytes\":9}}\n");
    assert_eq!(call(&["count_distinct"], "\"a\"\n{\"word\":\"b\"}\n\"a\"\n").exits(0).stdout, "2\n");
    let spinning = r#"{"ts":1,"user":"a","url":"/a//b","bytes":1}"#;
    call(&["parse_click_buggy", "--timeout", "50ms"], spinning).exits(0).says("line 1 failed (timeout)");
    call(&["parse_clicks"], "").exits(2).says("did you mean `parse_click`?");
}

#[test]
fn the_table_and_the_report_tell_the_same() {
    let project = Project::new();
    let pipeline = around(
        acts(["fine", "error", "panic", "emit 1200"]),
        "ParDo",
        json!({"fn": function("misbehaving", "do_fn", json!({}))}),
        &["T"],
    );
    let outcome = project.run(&pipeline, &[]).exits(0).says("with 2 dead letters.");
    let row: Vec<_> = outcome.stderr.lines().find(|line| line.starts_with("T ")).unwrap().split_whitespace().collect();
    assert_eq!([&row[..3], &row[5..]].concat(), ["T", "4", "1,201", "1", "error,", "1", "trap"]);
    let report = project.report("T");
    assert_eq!(
        json!([report["rows_in"], report["rows_out"], report["dead"]]),
        json!([4, 1201, {"error": 1, "trap": 1}])
    );
    assert_eq!(outcome.stdout, "");
}

fn files_in(project: &Project, folder: &str) -> Vec<String> {
    let entries = std::fs::read_dir(project.path(folder)).into_iter().flatten();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

fn writes_then(act: &str) -> Value {
    json!({"pipeline": {"type": "chain", "transforms": [
        {"type": "Create", "config": {"elements": acts([act])}},
        {"type": "WriteToJson", "config": {"path": "out/rows"}},
        {"type": "ParDo", "config": {"fn": function("misbehaving", "do_fn", json!({})), "limits": {"timeout": "1h"}}},
    ]}})
}

#[test]
fn a_failed_job_leaves_earlier_output_alone() {
    let project = Project::new();
    project.run(&writes_then("fine"), &[]).exits(0);
    project.run(&writes_then("panic"), &[]).exits(1);
    assert_eq!(project.rows("out/rows"), [json!({"id": 0, "act": "fine"})]);
    assert_eq!(files_in(&project, "out"), ["rows-00000-of-00001"]);
    let report: Value = serde_json::from_str(&project.read("report.json")).unwrap();
    assert_eq!([&report["status"], &report["error"]["transform"]], ["failed", "ParDo"]);
}

#[test]
fn an_interrupt_stops_a_spinning_function_and_leaves_no_file() {
    let project = Project::new();
    let mut running = project.write("p.yaml", writes_then("spin").to_string()).start(&["run", "p.yaml"], "");
    while files_in(&project, "out").is_empty() && running.child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(10));
    }
    kill_process(Pid::from_child(&running.child), Signal::INT).unwrap();
    running.wait().exits(1).says("error: the job was cancelled");
    assert_eq!(files_in(&project, "out"), [""; 0]);
}

#[test]
fn bad_usage_exits_2() {
    let project = Project::new();
    project.cofferdam(&["run", "p.yaml"]).exits(2).says("cannot read p.yaml");
    project.cofferdam(&["run", "p.yaml", "--var", "x"]).exits(2).says("expected NAME=VALUE");
    project.cofferdam(&["run", "p.yaml", "--memory", "lots"]).exits(2).says("`lots` is not a size");
    project.cofferdam(&["run", "p.yaml", "--threads", "0"]).exits(2).says("--threads");
}

#[test]
fn a_report_never_replaces_a_file_of_the_job() {
    let project = Project::new();
    project
        .write("in.json", "{\"n\":1}")
        .write("p.yaml", around(json!("in.json"), "Filter", json!({"keep": "n > 0"}), &["T"]));
    for path in ["in.json", "./p.yaml", "out-00000-of-00001"] {
        project.cofferdam(&["run", "p.yaml", "--report", path]).exits(2).says("`--report` would overwrite");
    }
    project.run(&project.read("p.yaml"), &[]).exits(0);
    project.run(&"pipeline: {}", &[]).exits(2);
    project.cofferdam(&["run", "pipeline.yaml", "--report", "in.json"]).exits(2);
    assert!(project.read("report.json").contains("\"status\": \"invalid\"") && project.read("in.json") == "{\"n\":1}");
}
