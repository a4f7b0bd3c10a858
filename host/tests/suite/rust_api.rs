//! The library, in this process, with no `cofferdam` binary involved.

#[path = "../../examples/embed.rs"]
mod embed;
#[path = "../../examples/extend/main.rs"]
mod extend;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int8Type, Int32Type};
use arrow_array::*;
use cofferdam::{Cancellation, ErrorKind, Function, Job, Options, Pipeline, Transform};
use serde_json::json;

use self::embed::{batches, to_stream};
use crate::support::{Project, lacks_toolchain};

fn pipeline_in(project: &Project) -> Pipeline {
    let mut pipeline = Pipeline::new();
    pipeline.set_folder(project.path(""));
    pipeline
}

/// Runs a pipeline, and returns the lines that it logged.
fn logged(pipeline: &Pipeline, options: Options) -> Vec<String> {
    let lines = Arc::new(Mutex::new(Vec::new()));
    let shared = lines.clone();
    pipeline.run(&options.threads(1).logger(move |line| shared.lock().unwrap().push(line.text.to_owned()))).unwrap();
    lines.lock().unwrap().clone()
}

#[test]
fn the_example_runs() {
    assert_eq!(embed::summarize().unwrap(), ["news: 20 bytes", "shop: 103 bytes", "a click failed with BadUrl"]);
}

#[test]
fn a_program_adds_its_own_source_and_transform() {
    let lines = Arc::new(Mutex::new(Vec::new()));
    let shared = lines.clone();
    extend::run(Options::new().logger(move |line| shared.lock().unwrap().push(line.text.to_owned()))).unwrap();
    assert_eq!(*lines.lock().unwrap(), ["1", "2", "3", "4"].map(|text| format!(r#"{{"text":"{text}"}}"#)));
}

#[test]
fn sorted_rows_are_collected_in_order() {
    let numbers = Int32Array::from_iter_values((0..20_000).map(|number| number * 7919 % 20_000));
    let mut pipeline = Pipeline::new();
    let table = RecordBatch::try_from_iter([("n", Arc::new(numbers) as ArrayRef)]).unwrap();
    let rows = pipeline.read_arrow(to_stream(table)).unwrap();
    let sorted = pipeline.apply(Transform::new("Sort").set("by", "n").input(&rows));
    let sorted = pipeline.collect(&sorted);
    pipeline.run(&Options::new().threads(3)).unwrap();
    let batches = batches(&sorted).unwrap();
    let found = batches.iter().flat_map(|batch| batch["n"].as_primitive::<Int32Type>().values().iter().copied());
    assert!(found.eq(0..20_000));
}

#[test]
fn inline_code_runs() {
    if lacks_toolchain(&Project::new().cofferdam(&["prepare", "javascript"]), "javascript") {
        return;
    }
    let mut pipeline = Pipeline::new();
    let rows = pipeline.apply(Transform::new("Create").set("elements", [20]));
    let map = Transform::new("MapToFields").set("language", "javascript").set("fields", json!({"n": "element + 1"}));
    let mapped = pipeline.apply(map.input(&rows));
    pipeline.apply(Transform::new("LogForTesting").input(&mapped));
    assert_eq!(logged(&pipeline, Options::new()), [r#"{"n":21}"#]);
}

#[test]
fn the_builder_makes_the_same_job_as_yaml() {
    let yaml = "
pipeline:
  transforms:
    - {type: Create, name: Offset, config: {elements: [10]}}
    - {type: Create, config: {elements: [{m: 1}, {m: 2}]}}
    - {type: Map, input: Create, config: {fn: {path: fixtures.wasm, name: plus_offset, inputs: {n: m}}, side_inputs: {offset: Offset}}}
    - {type: AssignTimestamps, input: Map, config: {timestamp: n}}
    - {type: Join, input: {a: AssignTimestamps, b: AssignTimestamps}, windowing: {type: fixed, size: 1m}, config: {equalities: n}}
    - {type: LogForTesting, input: [Join, Join]}
";
    let project = Project::new();
    let mut built = pipeline_in(&project);
    let offset = built.apply(Transform::new("Create").name("Offset").set("elements", [10]));
    let rows = built.apply(Transform::new("Create").set("elements", json!([{"m": 1}, {"m": 2}])));
    let function = Function::new("fixtures.wasm", "plus_offset").input("n", "m");
    let rows = built.apply(Transform::new("Map").input(&rows).side_input("offset", &offset).set("fn", function));
    let rows = built.apply(Transform::new("AssignTimestamps").input(&rows).set("timestamp", "n"));
    let join = Transform::new("Join").named_input("a", &rows).named_input("b", &rows).set("equalities", "n");
    let rows = built.apply(join.windowing(json!({"type": "fixed", "size": "1m"})));
    built.apply(Transform::new("LogForTesting").input(&rows).input(&rows));

    let read = Pipeline::from_yaml(yaml, project.path(""), &[]).unwrap();
    let explain = |pipeline| Job::new(pipeline, &Options::new()).unwrap().explain();
    assert_eq!(explain(&built), explain(&read));
    let lines = logged(&built, Options::new());
    assert_eq!((lines.len(), &lines), (4, &logged(&read, Options::new())));
}

#[test]
fn other_arrow_layouts_are_taken_and_come_back_whole() {
    let batch = RecordBatch::try_from_iter([
        ("tiny", Arc::new(Int8Array::from(vec![None, Some(-1)])) as ArrayRef),
        ("unsigned", Arc::new(UInt64Array::from(vec![0, 7]))),
        ("view", Arc::new(StringViewArray::from(vec!["", "é"]))),
        ("blob", Arc::new(LargeBinaryArray::from(vec![&[][..], &[255]]))),
        ("label", Arc::new(DictionaryArray::<Int8Type>::from_iter(["a", "b"]))),
        ("time", Arc::new(TimestampMillisecondArray::from(vec![0, 1500]).with_timezone("+01:00"))),
        ("price", Arc::new(Decimal128Array::from(vec![0, 150]).with_precision_and_scale(5, 2).unwrap())),
        (
            "items",
            Arc::new(LargeListArray::from_iter_primitive::<Int32Type, _, _>([
                Some(vec![Some(9)]),
                Some(vec![Some(1), None]),
            ])),
        ),
        ("nothing", Arc::new(NullArray::new(2))),
    ]);
    let pass = |batch: RecordBatch| {
        let mut pipeline = Pipeline::new();
        let rows = pipeline.read_arrow(to_stream(batch)).unwrap();
        let rows = pipeline.apply(Transform::new("LogForTesting").input(&rows));
        let collected = pipeline.collect(&rows);
        (logged(&pipeline, Options::new()), batches(&collected).unwrap().remove(0))
    };
    let (lines, returned) = pass(batch.unwrap().slice(1, 1));
    let row = r#"{"tiny":-1,"unsigned":7,"view":"é","blob":"/w==","label":"b","time":"1970-01-01T00:00:01.500Z","price":1.50,"items":[1,null],"nothing":null}"#;
    assert_eq!(lines, [row]);
    assert_eq!(returned["view"].as_string::<i32>().value(0), "é");
    assert_eq!(pass(returned.clone()), (lines, returned));
}

#[test]
fn a_value_that_does_not_fit_is_refused() {
    let batch = RecordBatch::try_from_iter([("n", Arc::new(UInt64Array::from(vec![u64::MAX])) as ArrayRef)]).unwrap();
    let error = Pipeline::new().read_arrow(to_stream(batch)).unwrap_err();
    assert_eq!(
        (error.kind(), error.message()),
        (ErrorKind::Invalid, "field `n`: 18446744073709551615 does not fit int64")
    );
}

#[test]
fn a_mistake_names_its_transform() {
    let mut pipeline = Pipeline::new();
    let rows = pipeline.apply(Transform::new("Impulse"));
    pipeline.apply(Transform::new("Filter").name("Keep").input(&rows).set("kep", true));
    let error = pipeline.run(&Options::new()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Invalid);
    assert_eq!(error.to_string(), "Keep: Filter has no key `kep`\n  help: did you mean `keep`?");
}

#[test]
fn a_secret_can_be_given_by_the_program() {
    let project = Project::new();
    let mut pipeline = pipeline_in(&project);
    let rows = pipeline.apply(Transform::new("Create").set("elements", json!([{"n": 1}])));
    let talk = Function::new("fixtures.wasm", "talk").arg("token", json!({"secret": "KEY"}));
    pipeline.apply(Transform::new("Map").input(&rows).set("fn", talk));
    assert!(logged(&pipeline, Options::new().secret("KEY", "hunter2")).contains(&"token is ***".to_owned()));
}

#[test]
fn a_job_can_be_cancelled_inside_a_spinning_function() {
    let project = Project::new();
    let mut pipeline = pipeline_in(&project);
    pipeline.set_limits(json!({"timeout": "5m"}));
    let rows = pipeline.apply(Transform::new("Create").set("elements", json!([{"id": 1, "act": "spin"}])));
    let collected = pipeline.collect(&rows);
    pipeline.apply(Transform::new("ParDo").input(&rows).set("fn", Function::new("misbehaving.wasm", "do_fn")));

    let cancellation = Cancellation::new();
    let job = Job::new(&pipeline, &Options::new().cancellation(cancellation.clone())).unwrap();
    let (watcher, running) = (job.watcher(), std::thread::spawn(|| job.run()));
    while watcher.report().transforms[2].rows_in == 0 {
        std::thread::sleep(Duration::from_millis(5));
    }
    std::thread::sleep(Duration::from_millis(50));
    cancellation.cancel();
    assert_eq!(running.join().unwrap().unwrap_err().kind(), ErrorKind::Cancelled);
    assert!(collected.take().is_none(), "a cancelled job must leave no output");
}
