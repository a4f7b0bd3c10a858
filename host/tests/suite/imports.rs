//! What a guest can and cannot do through WASI and the host's own imports.

use serde_json::{Value, json};

use crate::limits::assert_memory_is_bounded;
use crate::support::{CONFIGURATIONS, Outcome, Project, around, function, pick, sorted};

fn perform(project: &Project, acts: &[&str], settings: Value, flags: &[&str]) -> Outcome {
    let mut handmade = function("handmade", "do_fn", json!({}));
    handmade.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
    let limits = json!({"timeout": "300ms", "memory": "16MiB", "output": "1MiB", "logs": "16KiB"});
    let rows = acts.iter().map(|act| json!({"act": act})).collect();
    project
        .run(&around(rows, "ParDo", json!({"fn": handmade, "append": true, "limits": limits}), &["T"]), flags)
        .exits(0)
}

fn results(project: &Project) -> Value {
    pick(&project.rows("out"), &["/act", "/element"])
}

#[test]
fn each_abuse_costs_one_row() {
    let timeout = "the function ran past its `timeout` of 300ms";
    let abuses = [
        ["sleep 3600000", "timeout", timeout],
        ["sleep-until-the-end", "timeout", timeout],
        ["nap-for-ever", "timeout", timeout],
        ["watch-the-clock", "timeout", timeout],
        ["hold-handles", "memory", "the function held more than 256 handles"],
        ["exit", "trap", "the function exited with status 1"],
        [
            "last-words",
            "trap",
            "the function trapped: wasm `unreachable` instruction executed; its stderr ends: out of cheese",
        ],
        [
            "unknown-import",
            "trap",
            "the function trapped: it called `test:absent/api#launch`, which the sandbox does not provide",
        ],
        ["random 4000000000", "trap", "the function trapped: requested len 4000000000 exceeds limit 65536"],
        [
            "host-random 4000000000",
            "trap",
            "the function trapped: it asked for 4000000000 random bytes, and 65536 is the most",
        ],
    ];
    let project = Project::new();
    let outcome =
        perform(&project, &[&abuses.map(|[act, ..]| act)[..], &["fine"]].concat(), json!({}), &["--threads", "1"]);
    assert_memory_is_bounded(&outcome, 16, 1);
    assert_eq!(
        pick(&project.rows("dead"), &["/element/act", "/kind", "/msg"]),
        json!(sorted(abuses.map(|abuse| json!(abuse))))
    );
    assert_eq!(results(&project), json!([["fine", "fine"]]));
}

#[test]
fn sleeps_that_each_fit_the_timeout_succeed() {
    let project = Project::new();
    perform(&project, &["sleep 150"; 3], json!({}), &[]).says("with 0 dead letters");
    assert!(project.report("T")["seconds"].as_f64() >= Some(0.45), "a sleep must really wait");
}

#[test]
fn a_guest_has_no_environment_network_or_files() {
    let project = Project::new().with_variable("TOKEN", "hunter2");
    perform(&project, &["environment", "read pipeline.yaml", "socket", "unknown-request"], json!({}), &[]);
    let expected = json!([
        ["environment", "[] []"],
        ["read pipeline.yaml", "no folder"],
        ["socket", "access-denied"],
        ["unknown-request", "this host has no operation `launch`"],
    ]);
    assert_eq!(results(&project), expected);
}

#[test]
fn granted_files_can_be_read_and_nothing_more() {
    let project = Project::new();
    project.write("data/model.bin", "weights").write("data/other.bin", "private");
    let by_full_path = format!("read {}", project.path("data/other.bin").display());
    let expected = [
        ["read model", "/data/model: weights"],
        ["read other.bin", "no-entry"],
        ["read ../pipeline.yaml", "not-permitted"],
        [&by_full_path, "not-permitted"],
        ["write model", "not-permitted"],
        ["write new", "not-permitted"],
        ["read-past-the-end model", "Ok([])"],
        ["read-past-the-end other.bin", "Err(\"no file of that name was granted under `files`\")"],
    ];
    perform(&project, &expected.map(|[act, _]| act), json!({"files": {"model": "data/model.bin"}}), &[]);
    assert_eq!(results(&project), json!(sorted(expected.map(|row| json!(row)))));
    assert_eq!(project.read("data/model.bin"), "weights");
    let digest = "9a129038d9a00aed0cf6a7ea059ca50a813449061ab87848cf1a13eafdf33b2c";
    assert_eq!(project.report("T")["functions"][0]["files"], json!({"model": digest}));
}

#[test]
fn a_file_costs_no_guest_memory_until_it_is_read() {
    let project = Project::new();
    project.write("model.bin", vec![7; 32 << 20]);
    let pipeline = |name| {
        let function = json!({"path": "fixtures.wasm", "name": name, "files": {"model": "model.bin"}});
        around(json!([{"n": 1}, {"n": 999}]), "ParDo", json!({"fn": function, "limits": {"memory": "8MiB"}}), &["T"])
    };
    project.run(&pipeline("with_lazy_model"), &[]).exits(0).says("1 trap");
    assert_eq!(project.rows("out"), [json!({"n": 1, "size": 32 << 20, "byte": 7})]);
    project
        .run(&pipeline("with_model"), &[])
        .exits(1)
        .says("`with_model` failed in setup: the function needed more than its `memory`");
}

#[test]
fn a_flood_on_stdout_is_cut_and_escaped() {
    let project = Project::new();
    let outcome =
        perform(&project, &["print 5000", "print-zeroes"], json!({}), &["--batch-rows", "1", "--threads", "1"]);
    assert_memory_is_bounded(&outcome, 16, 1);
    assert!(outcome.stdout.is_empty() && outcome.stderr.len() < 20_000 && !outcome.stderr.contains('\u{1b}'));
    outcome.says("[T] info: \\u001b[2Jxxx").says("log text was dropped").says("with 0 dead letters");
}

#[test]
fn a_deterministic_function_gives_the_same_rows_however_it_is_run() {
    let project = Project::new();
    let acts = ["clocks", "random 8", "random 9", "host-random 8", "sleep 200"];
    let run = |deterministic: bool, flags: &[&str]| {
        perform(&project, &acts, json!({"deterministic": deterministic}), flags);
        results(&project)
    };
    let first = run(true, &[]);
    CONFIGURATIONS.iter().for_each(|flags| assert_eq!(run(true, flags), first));
    assert_eq!(first[0], json!(["clocks", "0 0"]));
    assert_ne!(first[1][1], first[2][1], "different rows must get different numbers");
    let ordinary = run(false, &[]);
    (0..4).for_each(|row| assert_ne!(ordinary[row], first[row]));
}

#[test]
fn a_deterministic_function_has_one_nan() {
    let project = Project::new();
    let function = json!({"path": "fixtures.wasm", "name": "services", "deterministic": true});
    project.run(&around(json!([{"n": 1}]), "ParDo", json!({"fn": function}), &["T"]), &[]).exits(0);
    assert_eq!(pick(&project.rows("out"), &["/now", "/nan_bits"]), json!([["1970-01-01T00:00:00Z", 0x7ff8_i64 << 48]]));
}

#[test]
fn a_secret_reaches_the_function_and_nothing_else() {
    let project = Project::new().with_variable("VENDOR_KEY", "hunter2");
    let talk = function("fixtures", "talk", json!({"token": {"secret": "VENDOR_KEY"}}));
    let outcome = project.run(&around(json!([{"n": 0}, {"n": 5}]), "ParDo", json!({"fn": talk}), &["T"]), &[]).exits(0);
    let outcome = outcome.says("[T] info: token is ***").says("T: total = 5");
    assert_eq!(project.rows("dead")[0]["msg"], "refused ***");
    assert!(project.report("T")["logs"].as_array().unwrap().contains(&json!({"level": "info", "text": "row 5"})));
    assert!(!(outcome.stderr + &project.read("report.json")).contains("hunter2"));

    let uncaught = json!({"pipeline": {"type": "chain", "transforms": [
        {"type": "Create", "config": {"elements": [{"n": 0, "copy": "hunter2"}]}}, {"type": "ParDo", "config": {"fn": talk}},
    ]}});
    let outcome = project.run(&uncaught, &[]).exits(1).says("refused ***").says("\"copy\":\"***\"");
    assert!(!project.read("report.json").contains("hunter2"), "{}", outcome.stderr);
}

#[test]
fn a_secret_of_several_lines_and_one_in_a_path_are_masked() {
    let project = Project::new().with_variable("KEY", "admin\nhunter2\n").with_variable("PLACE", "private.json");
    let pipeline = json!({"pipeline": {"type": "chain", "transforms": [
        {"type": "ReadFromJson", "config": {"path": {"secret": "PLACE"}, "error_handling": {"output": "bad"}}},
        {"type": "ParDo", "config": {"fn": function("fixtures", "talk", json!({"token": {"secret": "KEY"}}))}},
    ], "extra_transforms": [{"type": "WriteToJson", "input": "ReadFromJson.bad", "config": {"path": "dead"}}]}});
    let outcome =
        project.write("private.json", "{\"n\":1}\nnot JSON\n").run(&pipeline, &[]).exits(0).says("token is ***");
    let written = outcome.stderr + &project.read("report.json") + &project.read("dead-00000-of-00001");
    assert!(written.contains("***:2: ") && !written.contains("hunter2") && !written.contains("private"), "{written}");
}
