//! A type or a field that first appears long after the sample, or in a later file.

use serde_json::{Value, json};

use crate::support::{Project, function};

const ROWS: usize = 200_000;

fn chain(transforms: Value) -> Value {
    json!({"pipeline": {"type": "chain", "transforms": transforms}})
}

fn csv_ending_in(last: &str) -> Project {
    let project = Project::new();
    project.write("in.csv", format!("id,n,\n{}{last}\n", (0..ROWS).map(|id| format!("{id},1,\n")).collect::<String>()));
    project
}

#[test]
fn a_late_csv_value_widens_its_column() {
    for (last, first, wanted) in [
        ("-1,1.5,", json!({"id": 0, "n": 1.0}), json!({"id": -1, "n": 1.5})),
        ("-1,007,", json!({"id": 0, "n": "1"}), json!({"id": -1, "n": "007"})),
        ("-1,99999999999999999999,", json!({"id": 0, "n": "1"}), json!({"id": -1, "n": "99999999999999999999"})),
        ("-1,1,x", json!({"id": 0, "n": 1, "column_3": null}), json!({"id": -1, "n": 1, "column_3": "x"})),
    ] {
        let project = csv_ending_in(last);
        let pipeline = chain(
            json!([{"type": "ReadFromCsv", "config": {"path": "in.csv"}}, {"type": "WriteToJson", "config": {"path": "out"}}]),
        );
        project.run(&pipeline, &[]).exits(0).says("in.csv:200002 does not fit the types of the first records");
        let rows = project.rows("out");
        assert_eq!((rows.len(), &rows[0], &rows[1]), (ROWS + 1, &wanted, &first));
        assert_eq!(project.report("ReadFromCsv")["rows_out"], ROWS + 1);
    }
}

#[test]
fn late_fields_come_in_the_order_of_the_file_whichever_thread_meets_one_first() {
    let names: Vec<String> = (0..100).map(|field| format!("f{field}")).collect();
    let usual = format!("{}\n", json!({"text": "x".repeat(1000)}));
    let late: String = names.iter().map(|name| format!("{usual}{}\n", json!({name: 1}))).collect();
    let project = Project::new();
    project.write("in.json", usual.repeat(3000) + &late);
    let pipeline = chain(
        json!([{"type": "ReadFromJson", "config": {"path": "in.json"}}, {"type": "WriteToCsv", "config": {"path": "out"}}]),
    );
    project.run(&pipeline, &["--threads", "8", "--batch-rows", "1"]).exits(0);
    assert_eq!(project.read("out-00000-of-00001").lines().next().unwrap(), format!("text,{}", names.join(",")));
}

#[test]
fn nothing_is_printed_twice() {
    let pipeline = chain(
        json!([{"type": "ReadFromCsv", "config": {"path": "in.csv"}}, {"type": "WriteToCsv", "config": {"path": "-"}}]),
    );
    assert_eq!(csv_ending_in("-1,x,").run(&pipeline, &[]).exits(0).stdout.lines().count(), ROWS + 2);
    let project = csv_ending_in(&format!("-1,9007199254740993,\n{}-2,1.5,", "0,1,\n".repeat(ROWS)));
    let stdout = project.run(&pipeline, &[]).exits(0).stdout;
    assert!(stdout.lines().count() == 2 * ROWS + 3 && stdout.contains("\n-1,9007199254740993\n"));
}

#[test]
#[ignore = "slow"]
fn late_values_are_read_as_early_ones_would_be() {
    let pipeline = chain(
        json!([{"type": "ReadFromCsv", "config": {"path": "in.csv"}}, {"type": "WriteToCsv", "config": {"path": "-"}}]),
    );
    for (usual, late, wanted) in [("", "1.10\na\tabc", "\na,1.10\n"), ("1.234", "2.500,75", "\nkey,1234.0\n")] {
        let project = Project::new();
        project.write("in.csv", format!("k\tv\n{}a\t{late}\n", format!("key\t{usual}\n").repeat(2 * ROWS)));
        let stdout = project.run(&pipeline, &[]).exits(0).stdout;
        assert!(stdout.contains(wanted), "{late}");
    }
}

#[test]
fn a_record_is_unreadable_if_the_pipeline_cannot_take_the_wider_type() {
    let pipeline = chain(json!([
        {"type": "ReadFromCsv", "config": {"path": "in.csv"}},
        {"type": "ParDo", "config": {"fn": function("fixtures", "finalizing", json!({}))}},
    ]));
    let outcome = csv_ending_in("x,1,").run(&pipeline, &[]).exits(1);
    outcome
        .says("in.csv:200002: column `id`: \"x\" does not fit int64")
        .says("`schema` sets its type")
        .says(r#""text":"x,1,""#);
}

#[test]
fn a_column_that_is_not_used_is_not_decoded() {
    let (project, select) = (csv_ending_in("-1,x,"), json!({"type": "Select", "config": {"fields": ["id"]}}));
    let pipeline = chain(
        json!([{"type": "ReadFromCsv", "config": {"path": "in.csv"}}, {"type": "Filter", "config": {"keep": "id < 1"}}, select, {"type": "WriteToJson", "config": {"path": "out"}}]),
    );
    assert!(!project.run(&pipeline, &[]).exits(0).stderr.contains("does not fit"));
    assert_eq!(project.rows("out"), [json!({"id": -1}), json!({"id": 0})]);
}

#[test]
#[ignore = "slow"]
fn a_late_json_field_is_kept_and_can_be_named() {
    let (project, lines) =
        (Project::new(), (0..ROWS).map(|id| format!("{{\"id\":{id},\"o\":{{\"a\":1}}}}\n")).collect::<String>());
    project
        .write("a.json", "{\"id\":-2}\n")
        .write("b.json", format!("{lines}{}\n", json!({"id": "x", "o": {"b": 2}, "late": true})));
    let run = |middle: Value| {
        let pipeline = chain(
            json!([{"type": "ReadFromJson", "config": {"path": "?.json"}}, middle, {"type": "WriteToJson", "config": {"path": "out"}}]),
        );
        project.run(&pipeline, &[]).exits(0);
        project.rows("out")
    };
    let late = json!({"id": "x", "o": {"a": null, "b": 2}, "late": true});
    let all = run(json!({"type": "Reshuffle"}));
    assert_eq!((all.len(), &all[0]), (ROWS + 2, &late));
    assert_eq!(run(json!({"type": "Filter", "config": {"keep": "late"}})), [late]);
}

#[test]
fn stdin_is_read_like_a_file() {
    let (project, text) = (Project::new(), csv_ending_in("-1,0.5,").read("in.csv"));
    let sum = json!({"type": "Combine", "config": {"group_by": [], "combine": {"n": "sum"}}});
    let pipeline = chain(
        json!([{"type": "ReadFromCsv", "config": {"path": "-"}}, sum, {"type": "WriteToJson", "config": {"path": "-"}}]),
    );
    project.write("pipeline.yaml", pipeline.to_string());
    assert_eq!(project.start(&["run", "pipeline.yaml"], &text).wait().exits(0).stdout, "{\"n\":200000.5}\n");
}

/// The rows that `middle` makes of a CSV file of one column, whose sample has nothing but `usual`.
fn after_the_sample(usual: &str, late: &str, middle: Value) -> Vec<Value> {
    let project = Project::new();
    let padding = "p".repeat(1000);
    project.write("in.csv", format!("v;padding\n{}{late};\n", format!("{usual};{padding}\n").repeat(1200)));
    let read = json!({"type": "ReadFromCsv", "config": {"path": "in.csv"}});
    project.run(&chain(json!([read, middle, {"type": "WriteToJson", "config": {"path": "out"}}])), &[]).exits(0);
    let mut rows = project.rows("out");
    rows.dedup();
    rows
}

#[test]
fn a_late_value_decides_the_spelling_of_its_whole_column() {
    let select = json!({"type": "Select", "config": {"fields": ["v"]}});
    for (usual, late, wanted) in [
        ("25/12/2019", "77/12/2019", json!(["25/12/2019", "77/12/2019"])),
        ("05/12/2019", "25/12/2019", json!(["2019-12-05", "2019-12-25"])),
        ("05.12.2019", "05.25.2019", json!(["2019-05-12", "2019-05-25"])),
        ("1.250", "2,5", json!([1250.0, 2.5])),
        ("2,5", "3.5", json!(["2,5", "3.5"])),
        ("NA", "4", json!([4, null])),
        ("4", "NA", json!([4, null])),
        ("4", "inf", json!(["Infinity", 4.0])),
        ("4", "\"5\"", json!(["4", "5"])),
    ] {
        let values: Value = after_the_sample(usual, late, select.clone()).iter().map(|row| row["v"].clone()).collect();
        assert_eq!(values, wanted, "{usual} and then {late}");
    }
}

#[test]
fn a_pipeline_is_not_refused_for_a_doubt_that_a_late_value_removes() {
    let by_day = json!({"type": "Combine", "config": {"group_by": "v", "combine": {"n": "count"}}});
    let days = after_the_sample("05/12/2019", "25/12/2019", by_day);
    assert_eq!(days, [json!({"v": "2019-12-05", "n": 1200}), json!({"v": "2019-12-25", "n": 1})]);
    let sum = json!({"type": "Combine", "config": {"group_by": [], "combine": {"v": "sum"}}});
    assert_eq!(after_the_sample("1.000", "0,5", sum), [json!({"v": 1_200_000.5})]);
}
