//! Every way to fail, in every hook: a row's failure costs that row, a group's that group, and any other the job.

use serde_json::{Value, json};

use crate::support::{Project, acts, around, function, pick};

/// An act, its dead letter's kind, and its message.
const FAULTS: [(&str, &str, &str); 7] = [
    ("error", "error", "asked to fail"),
    ("panic", "trap", "asked to panic"),
    ("abort", "trap", "the function trapped: wasm `unreachable` instruction executed"),
    ("recurse", "trap", "the function overflowed its stack of 1 MiB"),
    ("spin", "timeout", "the function ran past its `timeout` of 80ms"),
    ("hog", "memory", "the function needed more than its `memory` limit of 8 MiB"),
    ("try-hog", "memory", "the function needed more than its `memory` limit of 8 MiB"),
];

fn limits() -> Value {
    json!({"timeout": "80ms", "setup_timeout": "80ms", "memory": "8MiB"})
}

fn combine(values: Value, hooks: Value) -> String {
    let rows = json!({"value": "act", "fn": function("misbehaving", "combine_fn", hooks)});
    around(values, "Combine", json!({"group_by": "id", "combine": {"rows": rows}, "limits": limits()}), &["T"])
}

#[test]
fn a_fault_in_a_row_costs_that_row() {
    let named = |name| function("misbehaving", name, json!({}));
    let transforms = [
        ("ParDo", json!({"fn": named("do_fn")}), vec!["T"]),
        ("MapToFields", json!({"language": "wasm", "fields": {"id": named("map_fn")}}), vec!["T"]),
        ("Filter", json!({"language": "wasm", "keep": named("filter_fn")}), vec!["T"]),
        ("AssignTimestamps", json!({"language": "wasm", "timestamp": named("map_fn")}), vec!["T"]),
        (
            "Partition",
            json!({"language": "wasm", "by": named("partition_fn"), "outputs": ["a", "b"]}),
            vec!["T.a", "T.b"],
        ),
        ("Combine", json!({"group_by": "id", "combine": {"act": {"fn": named("combine_fn")}}}), vec!["T"]),
    ];
    let rows = acts(["fine"].into_iter().chain(FAULTS.map(|(act, ..)| act)).chain(["fine"]));
    let dead: Vec<_> = (1..)
        .zip(FAULTS)
        .map(|(id, (act, kind, message))| json!([{"id": id, "act": act}, kind, message, "T"]))
        .collect();
    for (kind, mut config, outputs) in transforms {
        let project = Project::new();
        config["limits"] = limits();
        project
            .run(&around(rows.clone(), kind, config, &outputs), &[])
            .exits(0)
            .says("1 error, 2 memory, 1 timeout, 3 trap");
        assert_eq!(pick(&project.rows("out"), &["/id"]), json!([[0], [8]]), "{kind}");
        assert_eq!(pick(&project.rows("dead"), &["/element", "/kind", "/msg", "/transform"]), json!(dead), "{kind}");
    }
}

#[test]
fn a_dead_letter_names_the_class_the_line_and_the_component() {
    let project = Project::new();
    project
        .run(
            &around(
                acts(["error", "panic"]),
                "ParDo",
                json!({"fn": function("misbehaving", "do_fn", json!({}))}),
                &["T"],
            ),
            &[],
        )
        .exits(0);
    let label = format!("do_fn@sha256:{}", project.report("T")["functions"][0]["sha256"].as_str().unwrap());
    let source = include_str!("../guests/misbehaving/src/lib.rs");
    for (letter, (class, code)) in
        project.rows("dead").iter().zip([("Asked", "asked to fail"), ("panic", "asked to panic")])
    {
        let line = 1 + source.lines().position(|line| line.contains(code)).unwrap();
        assert!(letter["stack"].as_str().unwrap().contains(&format!("misbehaving/src/lib.rs:{line}")), "{letter}");
        assert_eq!([&letter["class"], &letter["function"]], [class, &label]);
    }
}

#[test]
fn a_fault_that_no_row_causes_fails_the_job() {
    let bundle = "failed on an empty bundle, in start-bundle or finish-bundle";
    let places = [
        ("do_fn", "setup", "failed in setup"),
        ("do_fn", "start_bundle", bundle),
        ("do_fn", "finish_bundle", bundle),
        ("do_fn", "teardown", "failed in teardown"),
        ("combine_fn", "setup", "failed in setup"),
        ("combine_fn", "create", "failed on an empty group, in create or compact"),
        ("combine_fn", "teardown", "failed in teardown"),
    ];
    for (name, hook, place) in places {
        for (act, _, message) in FAULTS.into_iter().filter(|(act, ..)| (hook, *act) != ("create", "error")) {
            let (project, rows, hooks) = (Project::new(), acts(["fine"; 3]), json!({hook: act}));
            let pipeline = match name {
                "do_fn" => around(
                    rows,
                    "ParDo",
                    json!({"fn": function("misbehaving", name, hooks), "limits": limits()}),
                    &["T"],
                ),
                _ => combine(rows, hooks),
            };
            let message = if matches!(hook, "setup" | "teardown") {
                message.replace("`timeout`", "`setup_timeout`")
            } else {
                message.into()
            };
            project.run(&pipeline, &[]).exits(1).says(&format!("error: T: `{name}` {place}: {message}"));
            assert!(!project.path("out-00000-of-00001").exists());
        }
    }
}

#[test]
fn a_fault_in_merge_or_extract_costs_that_group() {
    for hook in ["merge", "extract"] {
        // Ten values span several calls of two, so each group needs merging.
        let group = |id: usize, act: &str| {
            [vec![json!({"id": id, "act": format!("{hook}:{act}")})], vec![json!({"id": id, "act": "fine"}); 9]]
                .concat()
        };
        let rows: Value = (0..)
            .zip(["fine"].into_iter().chain(FAULTS.map(|(act, ..)| act)))
            .flat_map(|(id, act)| group(id, act))
            .collect();
        let project = Project::new();
        project.run(&combine(rows, json!({})), &["--batch-rows", "2"]).exits(0);
        assert_eq!(project.rows("out"), [json!({"id": 0, "rows": 10})]);
        let dead: Vec<_> = (1..)
            .zip(FAULTS)
            .map(|(id, (_, kind, message))| json!([{"key": {"id": id}, "window": null}, kind, message]))
            .collect();
        assert_eq!(pick(&project.rows("dead"), &["/element", "/kind", "/msg"]), json!(dead), "{hook}");
    }
}

#[test]
fn a_fault_in_compact_costs_the_row_that_causes_it() {
    let (project, faults) = (Project::new(), &FAULTS[1..]);
    let rows = faults
        .iter()
        .map(|(act, ..)| format!("compact:{act}"))
        .chain(["fine".into()])
        .map(|act| json!({"id": 0, "act": act}));
    project.run(&combine(rows.collect(), json!({})), &[]).exits(0);
    assert_eq!(project.rows("out"), [json!({"id": 0, "rows": 1})]);
    let dead: Vec<_> =
        faults.iter().map(|(act, kind, message)| json!([format!("compact:{act}"), kind, message])).collect();
    assert_eq!(pick(&project.rows("dead"), &["/element/act", "/kind", "/msg"]), json!(crate::support::sorted(dead)));
}
