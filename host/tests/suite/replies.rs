//! Replies that no SDK would make. Each costs the row or group that was in the call, and nothing else.

use serde_json::{Value, json};

use crate::limits::assert_memory_is_bounded;
use crate::support::{Project, around, function, pick};

fn ints(values: &[i32]) -> Value {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

fn limits() -> Value {
    json!({"memory": "32MiB", "output": "2MiB"})
}

#[track_caller]
fn assert_blamed(ty: Value, reply: Value, kind: &str, message: &str) {
    let project = Project::new();
    let handmade = function("handmade", "do_fn", json!({"operation": "process", "type": ty, "reply": reply}));
    let outcome = project.run(
        &around(json!(["a", "bad", "c"]), "ParDo", json!({"fn": handmade, "limits": limits()}), &["T"]),
        &["--threads", "1"],
    );
    assert_memory_is_bounded(&outcome.exits(0), 32, 2);
    assert_eq!(pick(&project.rows("out"), &["/element"]), json!([["a"], ["c"]]));
    assert_eq!(pick(&project.rows("dead"), &["/element/element", "/kind", "/msg"]), json!([["bad", kind, message]]));
}

#[track_caller]
fn assert_malformed(ty: Value, reply: Value, reason: &str) {
    assert_blamed(ty, reply, "invalid", &format!("the function's reply is malformed: {reason}"));
}

/// A reply with one value on the output `x`, from row 0.
fn one(buffers: Value) -> Value {
    json!([["out:x", 1, buffers], ["parents:x", 1, [[], ints(&[0])]]])
}

#[test]
fn malformed_columns() {
    let [string, int64, flag] = ["string", "int64", "bool"].map(|name| json!({"type": name}));
    let rising = "offsets must start at 0 and never decrease";
    let cases = [
        (&string, json!([[], ints(&[0, 2]), [0xc3, 0x28]]), "a string is not UTF-8"),
        (&string, json!([[], ints(&[0, 9]), [97]]), "a buffer has 1 bytes where 9 are needed"),
        (&string, json!([[], ints(&[0, -1]), []]), rising),
        (&string, json!([[], ints(&[1, 1]), [97]]), rising),
        (&string, json!([[], ints(&[0]), []]), "a buffer has 4 bytes where 8 are needed"),
        (&string, json!([[], ints(&[0, 0])]), "a buffer is missing"),
        (&int64, json!([[], [1, 2, 3]]), "a buffer has 3 bytes where 8 are needed"),
        (&int64, json!([[1, 1], ints(&[0, 0])]), "a buffer has 2 bytes where 1 are needed"),
        (&flag, json!([[], [1], []]), "there are 1 buffers too many"),
        (
            &json!({"type": "decimal", "scale": 2}),
            json!([[], {"repeat": [0x7f], "times": 16}]),
            "a decimal has more than 38 digits",
        ),
        (
            &json!({"type": "list", "element": int64}),
            json!([[], ints(&[0, 2]), [], ints(&[0, 0])]),
            "a buffer has 8 bytes where 16 are needed",
        ),
        (
            &json!({"type": "map", "key": flag, "value": flag}),
            json!([[], ints(&[0, 1]), [0], [0], [], [0]]),
            "a map's key is null",
        ),
    ];
    for (ty, buffers, reason) in cases {
        assert_malformed(ty.clone(), one(buffers), &format!("in `out:x`, {reason}"));
    }
    let halves = json!([["out:x", 2, [[], ints(&[0, 1, 2]), [0xc3, 0xa9]]], ["parents:x", 2, [[], ints(&[0, 0])]]]);
    assert_malformed(string, halves, "in `out:x`, a string is not UTF-8");
}

#[test]
fn malformed_any_values() {
    let cases = [
        (vec![0x81; 5000], "it nests more than 64 deep"),
        (vec![0x9b, 255, 255, 255, 255, 255, 255, 255, 255], "end of input bytes"),
        (vec![0x9f, 0xff], "lengths must be definite"),
        (vec![1, 2], "there are bytes after the value"),
        (vec![0xd8, 0x20, 0x60], "tag 32 is not supported"),
    ];
    for (cbor, reason) in cases {
        let reply = one(json!([[], ints(&[0, cbor.len() as i32]), cbor]));
        assert_malformed(json!({"type": "any"}), reply, &format!("in `out:x`, an `any` value is invalid: {reason}"));
    }
}

#[test]
fn malformed_parts() {
    let (flag, value) = (json!({"type": "bool"}), json!(["out:x", 1, [[], [1]]]));
    let error = |index| {
        json!([
            "errors",
            1,
            [[], [], ints(&[index]), [], ints(&[0, 0]), [], [0], ints(&[0, 0]), [], [0], ints(&[0, 0]), []]
        ])
    };
    let cases = [
        (json!([value, ["parents:x", 1, [[], ints(&[7])]]]), "a result names row 7 as its parent, but the call had 1"),
        (
            json!([value, ["parents:x", 1, [[], ints(&[i32::MIN])]]]),
            "a result names row 2147483647 as its parent, but the call had 1",
        ),
        (json!([value, ["parents:x", 0, [[], []]]]), "it has 0 parents for 1 results"),
        (json!([value, ["parents:x", 1, [[0], ints(&[0])]]]), "it has 0 parents for 1 results"),
        (json!([["out:x", 5, [[], [1]]]]), "it has 5 results for 1 rows"),
        (json!([value, ["timestamps:x", 0, [[], []]]]), "it has 0 timestamps for 1 results"),
        (json!([error(9)]), "the indexes of `errors` must rise, and be less than 1"),
        (json!([error(-1)]), "the indexes of `errors` must rise, and be less than 1"),
        (vec![json!(["filler", 0, []]); 2000].into(), "it has more than 1024 parts"),
    ];
    for (reply, reason) in cases {
        assert_malformed(flag.clone(), reply, reason);
    }
    let unknown =
        "the function gave a row for the unknown tag `nope`; list it under `outputs`, or set `allow_unknown_tags`";
    assert_blamed(flag.clone(), json!([["out:nope", 1, [[], [1]]]]), "invalid", unknown);
    let late = json!([value, ["timestamps:x", 1, [[], ints(&[-1, i32::MAX])]]]);
    assert_blamed(flag.clone(), late, "invalid", "the function set a timestamp that is out of range");
    assert_blamed(flag, json!([["failure", 0, [b"not JSON"]]]), "error", "not JSON");
}

#[test]
fn huge_counts_with_few_bytes() {
    let (empty, message) = (json!({"type": "struct"}), "the function gave more than its `output` limit of 2 MiB");
    assert_blamed(empty.clone(), json!([["out:x", u32::MAX, [[]]]]), "output", message);
    assert_blamed(
        json!({"type": "list", "element": empty}),
        one(json!([[], ints(&[0, i32::MAX]), []])),
        "output",
        message,
    );
    assert_blamed(
        json!({"type": "bytes"}),
        one(json!([[], ints(&[0, 3 << 20]), {"repeat": [0], "times": 3 << 20}])),
        "output",
        message,
    );
    let nulls = json!({"head": [0x9a, 0, 0x10, 0, 0], "repeat": [0xf6], "times": 1 << 20});
    assert_blamed(json!({"type": "any"}), one(json!([[], ints(&[0, 5 + (1 << 20)]), nulls])), "output", message);
}

#[test]
fn malformed_partitions() {
    let cases = [
        (json!([]), "the function's reply is malformed: it has 0 results for 1 rows"),
        (
            json!([["out:", 1, [[], ints(&[0])]], ["parents:", 1, [[], ints(&[0])]]]),
            "the function's reply is malformed: a function of its kind may not give `parents`",
        ),
        (json!([["out:", 1, [[], ints(&[-1])]]]), "the partition index -1 is outside [0, 2)"),
        (
            json!([["out:", 1, [[0], ints(&[0])]]]),
            "there is no output null; list it under `outputs`, or set `unknown_output`",
        ),
    ];
    for (reply, message) in cases {
        let (project, by) =
            (Project::new(), function("handmade", "partition_fn", json!({"operation": "process", "reply": reply})));
        project.run(&around(json!(["a", "bad"]), "Partition", json!({"by": by, "outputs": 2}), &["T.0"]), &[]).exits(0);
        assert_eq!(pick(&project.rows("out"), &["/element"]), json!([["a"]]));
        assert_eq!(
            pick(&project.rows("dead"), &["/element/element", "/kind", "/msg"]),
            json!([["bad", "invalid", message]])
        );
    }
}

#[test]
fn malformed_accumulators_and_results() {
    let rows = json!([{"k": 1, "v": "a"}, {"k": 1, "v": "a"}, {"k": 2, "v": "bad"}, {"k": 2, "v": "b"}]);
    let (group, first) = (json!({"key": {"k": 2}, "window": null}), json!([1, "aa"]));
    let places = [
        ("add", "accumulators", json!({"k": 2, "v": "bad"}), json!([first, [2, "b"]])),
        ("merge", "accumulators", group.clone(), json!([first])),
        ("extract", "out:", group, json!([first])),
    ];
    for (operation, label, element, survivors) in places {
        let replies = [
            (json!([]), format!("`{label}` has 0 values for 1 groups")),
            (json!([[label, 3, [[], ints(&[0; 4]), []]]]), format!("`{label}` has 3 values for 1 groups")),
            (
                json!([[label, 1, [[], ints(&[0, 5]), []]]]),
                format!("in `{label}`, a buffer has 0 bytes where 5 are needed"),
            ),
        ];
        for (reply, reason) in replies {
            let (project, joined) =
                (Project::new(), function("handmade", "combine_fn", json!({"operation": operation, "reply": reply})));
            let config = json!({"group_by": "k", "combine": {"v": {"fn": joined}}});
            project.run(&around(rows.clone(), "Combine", config, &["T"]), &["--batch-rows", "1"]).exits(0);
            assert_eq!(pick(&project.rows("out"), &["/k", "/v"]), survivors);
            assert_eq!(
                pick(&project.rows("dead"), &["/element", "/msg"]),
                json!([[element, format!("the function's reply is malformed: {reason}")]])
            );
        }
    }
}

#[test]
fn malformed_bindings_are_refused_before_the_job_starts() {
    let flag = json!({"type": "bool"});
    let deep = (0..40).fold(flag.clone(), |element, _| json!({"type": "list", "element": element}));
    let field = json!({"name": "a", "type": "bool"});
    let cases = [
        (json!({"type": deep}), "a type nests more than 32 deep"),
        (json!({"type": {"type": "quaternion"}}), "there is no type `quaternion`"),
        (json!({"type": {"type": "decimal", "scale": 39}}), "a decimal needs a `scale` from 0 to 38"),
        (json!({"type": {"type": "struct", "fields": [field, field]}}), "the field `a` is repeated"),
        (json!({"outputs": []}), "the first output must have the tag \"\""),
        (json!({"outputs": [{"tag": "", "type": flag}, {"tag": "", "type": flag}]}), "a tag is repeated"),
    ];
    for (args, reason) in cases {
        let pipeline = around(json!(["a"]), "ParDo", json!({"fn": function("handmade", "do_fn", args)}), &["T"]);
        Project::new()
            .run(&pipeline, &[])
            .exits(2)
            .says(&format!("T: `do_fn` failed in bind: its binding is invalid: {reason}"));
    }
}

#[test]
fn long_field_names_count_in_every_row() {
    let item = json!({"type": "struct", "fields": [{"name": "n".repeat(200), "type": "bool"}]});
    let reply = one(json!([[], ints(&[0, 80_000]), [], [], {"repeat": [0], "times": 10_000}]));
    let message = "the function gave more than its `output` limit of 2 MiB";
    assert_blamed(json!({"type": "list", "element": item}), reply, "output", message);
}

#[test]
fn a_very_wide_input_type_is_filled_a_few_rows_at_a_time() {
    let fields: Vec<_> =
        (0..3000).map(|n| json!({"name": format!("field {n}"), "type": "int64", "nullable": true})).collect();
    let wide = function("handmade", "do_fn", json!({"input": {"type": "struct", "fields": fields}}));
    let pipeline = json!({"pipeline": {"type": "chain", "transforms": [
        {"type": "ReadFromJson", "config": {"path": "in.json", "schema": "any"}},
        {"type": "ParDo", "config": {"fn": wide, "limits": limits()}},
    ]}});
    let project = Project::new();
    let outcome = project.write("in.json", "{}\n".repeat(2000)).run(&pipeline, &["--threads", "1"]).exits(0);
    assert_memory_is_bounded(&outcome, 32, 2);
    assert_eq!(project.report("ParDo")["rows_in"], 2000);
}
