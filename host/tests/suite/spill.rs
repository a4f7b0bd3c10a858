//! Groupings, joins and sessions that are many times the job's memory.

use serde_json::{Value, json};

use crate::support::{Project, acts, around, function, pick, sorted};

const LITTLE: [&str; 4] = ["--memory", "2MiB", "--threads", "2"];

/// 60,000 rows of every sort of column. Two in three have the key 0.
fn project() -> Project {
    let (project, mut random) = (Project::new(), fastrand::Rng::with_seed(1));
    let rows = (0..60_000).map(|id| {
        let (key, text) = (if id % 3 > 0 { 0 } else { random.u32(..5000) }, "é".repeat(random.usize(..40)));
        let tags: Vec<_> =
            (0..id % 3).map(|tag| json!({"on": tag == 1, "weight": (id % 7 > 0).then_some(0.5)})).collect();
        let mixed = if id % 2 == 0 { json!(id) } else { json!("odd") };
        format!(
            "{}\n",
            json!({"id": id, "key": key, "t": random.u32(..400_000), "text": text, "tags": tags, "mixed": mixed})
        )
    });
    project.write("in.json", rows.collect::<String>());
    project
}

/// Runs `transforms` on `Rows` with plenty of memory and with little, and compares. Returns the number of rows.
fn same_when_spilled(transforms: Value) -> usize {
    let (project, transforms) = (project(), transforms.as_array().unwrap());
    let source = [
        json!({"type": "ReadFromJson", "config": {"path": "in.json"}}),
        json!({"type": "AssignTimestamps", "name": "Rows", "input": "ReadFromJson", "config": {"timestamp": "t"}}),
        json!({"type": "WriteToJson", "input": "Last", "config": {"path": "out"}}),
    ];
    let pipeline = json!({"pipeline": {"transforms": ([&source, &transforms[..]].concat())}});
    let [plenty, little] = [&LITTLE[2..], &LITTLE].map(|flags| {
        let has_spilled = project.run(&pipeline, flags).exits(0).stderr.contains("Spilled ");
        assert_eq!(has_spilled, flags == LITTLE);
        sorted(project.rows("out").into_iter().map(|mut row| {
            row.get_mut("values").into_iter().for_each(|list| *list = sorted(list.as_array().unwrap().clone()).into());
            row
        }))
    });
    assert!(plenty == little, "the results differ");
    plenty.len()
}

#[test]
#[ignore = "slow"]
fn a_hot_keys_group_is_whole() {
    assert!(
        same_when_spilled(json!([{"type": "GroupByKey", "name": "Last", "input": "Rows", "config": {"key": "key"}}]))
            > 4000
    );
}

/// With a short gap the hot key has thousands of sessions, and with a long one a few that are each too large.
#[test]
#[ignore = "slow"]
fn a_hot_keys_sessions_are_whole() {
    for gap in [5, 90, 1000] {
        let combine = json!({"values": {"value": "tags", "fn": "group"}, "words": {"value": "text", "fn": function("udfs", "count_distinct", json!({}))}});
        let windowing = json!({"type": "sessions", "gap": gap, "timestamp_combiner": "earliest"});
        same_when_spilled(json!([
            {"type": "Combine", "input": "Rows", "windowing": windowing, "config": {"group_by": "key", "combine": combine}},
            {"type": "ExtractWindowingInfo", "name": "Last", "input": "Combine"},
        ]));
    }
}

/// On one thread, so that no luck in timing keeps the accumulators of all the rows from being held at once.
#[test]
fn the_rows_that_wait_to_be_combined_fit_a_small_budget() {
    let project = Project::new();
    let rows = (0..60_000).map(|id| format!("{}\n", json!({"key": id / 10_000, "text": format!("{id:060}")})));
    project.write("in.json", rows.collect::<String>());
    let config = json!({"group_by": "key", "combine": {"text": {"fn": function("udfs", "count_distinct", json!({}))}}});
    project.run(&around(json!("in.json"), "Combine", config, &["T"]), &["--memory", "2MiB", "--threads", "1"]).exits(0);
    assert_eq!(
        pick(&project.rows("out"), &["/key", "/text"]),
        (0..6).map(|key| json!([key, 10_000])).collect::<Value>()
    );
}

#[test]
fn accumulators_that_are_far_larger_than_their_values_spill() {
    // Each key has a value that is kept, and every hundredth has one more that is rejected.
    let mut rows = acts(["keep:20000"; 3000]);
    rows.as_array_mut().unwrap().extend((0..3000).step_by(100).map(|id| json!({"id": id, "act": "error"})));
    let config =
        json!({"group_by": "id", "combine": {"act": {"fn": function("misbehaving", "combine_fn", json!({}))}}});
    let project = Project::new();
    project.run(&around(rows, "Combine", config, &["T"]), &LITTLE).exits(0).says("Spilled ");
    assert_eq!(pick(&project.rows("out"), &["/id", "/act"]), json!(sorted((0..3000).map(|id| json!([id, 1])))));
    let rejected = sorted((0..3000).step_by(100).map(|id| json!([id, "error"])));
    assert_eq!(pick(&project.rows("dead"), &["/element/id", "/element/act"]), json!(rejected));
}

#[test]
fn the_accumulators_of_many_lists_are_not_held_at_once() {
    let rows = (0..3000).map(|id| json!({"id": id, "values": vec!["keep:5000"; 1 + id % 2]})).collect();
    let (project, config) = (Project::new(), json!({"fn": function("misbehaving", "combine_fn", json!({}))}));
    project.run(&around(rows, "CombineValues", config, &["T"]), &LITTLE).exits(0);
    let counts = sorted((0..3000).map(|id| json!([id, 1 + id % 2])));
    assert_eq!(pick(&project.rows("out"), &["/id", "/values"]), json!(counts));
}

#[test]
fn results_that_are_far_larger_than_their_accumulators_are_not_held_at_once() {
    let rows: Value = (0..2000).map(|second| json!({"second": second, "n": 4000 + second})).collect();
    let combine = json!({"group_by": [], "combine": {"n": {"fn": function("fixtures", "bar", json!({}))}}});
    let pipeline = json!({"pipeline": {"type": "chain", "transforms": [
        {"type": "Create", "config": {"elements": rows}},
        {"type": "AssignTimestamps", "config": {"timestamp": "second"}},
        {"type": "Combine", "windowing": {"type": "fixed", "size": 1}, "config": combine},
        {"type": "WriteToJson", "windowing": {"type": "global"}, "config": {"path": "out"}},
    ]}});
    let project = Project::new();
    project.run(&pipeline, &LITTLE).exits(0);
    let mut lengths: Vec<_> = project.rows("out").iter().map(|row| row["n"].as_str().unwrap().len()).collect();
    lengths.sort_unstable();
    assert_eq!(lengths, Vec::from_iter(4000..6000));
}

#[test]
#[ignore = "slow"]
fn a_join_whose_table_has_a_hot_key_has_every_pair() {
    let equality = json!({"all": "id", "most": "key"});
    let rows = same_when_spilled(json!([
        {"type": "Filter", "input": "Rows", "config": {"keep": "id > 0"}},
        {"type": "Join", "name": "Last", "input": {"all": "Rows", "most": "Filter"}, "config": {"type": "outer", "equalities": equality}},
    ]));
    assert!(rows >= 59_999 + 55_000);
}

#[test]
#[ignore = "slow"]
fn one_grouping_can_feed_another() {
    let rows = same_when_spilled(json!([
        {"type": "GroupByKey", "input": "Rows", "config": {"key": "id"}},
        {"type": "Combine", "name": "Last", "input": "GroupByKey", "config": {"group_by": "id", "combine": {"values": "concat"}}},
    ]));
    assert_eq!(rows, 60_000);
}

fn long_text_under_one_key() -> Value {
    // Only a grouping has all the times of a key, so this keeps the rows from streaming past a table.
    let grouped = json!({"type": "global", "timestamp_combiner": "earliest"});
    json!({"pipeline": {"type": "composite", "transforms": [
        {"type": "Create", "config": {"elements": [{"start": 0, "stop": 400_000, "key": 0, "text": "x".repeat(1000)}]}},
        {"type": "ParDo", "input": "Create", "config": {"fn": function("fixtures", "claim_range", json!({})), "append": true}},
        {"type": "Create", "name": "One", "config": {"elements": [{"key": 0}]}},
        {"type": "Join", "input": {"rows": "ParDo", "one": "One"}, "windowing": grouped, "config": {"equalities": "key"}},
        {"type": "Combine", "input": "Join", "config": {"group_by": [], "combine": {"n": "sum"}}},
        {"type": "LogForTesting", "input": "Combine"},
    ]}})
}

#[test]
fn a_key_of_400_megabytes_is_never_in_memory() {
    let outcome = Project::new().run(&long_text_under_one_key(), &["--memory", "32MiB", "--threads", "2"]).exits(0);
    assert_eq!(outcome.stdout, "{\"n\":79999800000}\n");
    assert!(outcome.peak_memory < 300 << 20, "the peak was {} MiB", outcome.peak_memory >> 20);
}

#[test]
fn temporary_files_have_no_name_and_their_folder_is_named_when_it_fails() {
    let project = Project::new();
    let folder = project.path("spill");
    let project = project.with_variable("TMPDIR", folder.to_str().unwrap());
    project.run(&long_text_under_one_key(), &LITTLE).exits(1).says("cannot use a temporary file in").says("set TMPDIR");

    std::fs::create_dir(&folder).unwrap();
    let mut running = project.start(&[&["run", "pipeline.yaml"], &LITTLE[..]].concat(), "");
    let descriptors = format!("/proc/{}/fd", running.child.id());
    let is_spilling = || {
        std::fs::read_dir(&descriptors)
            .unwrap()
            .flatten()
            .any(|entry| entry.path().read_link().is_ok_and(|file| file.starts_with(&folder)))
    };
    while !is_spilling() {
        assert!(running.child.try_wait().unwrap().is_none(), "it never spilled");
    }
    running.child.kill().and_then(|()| running.child.wait()).unwrap();
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 0);
}
