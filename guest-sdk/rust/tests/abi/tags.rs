//! Tags that are chosen at run time.

use cofferdam_sdk::__private::Part;
use cofferdam_sdk::testing::Test;
use cofferdam_sdk::{DoFn, FinishTaggedOutput, Origin, Output, TaggedOutput};
use serde_json::json;

use crate::Guest;

#[derive(Default)]
struct Route;

#[cofferdam_sdk::do_fn]
impl DoFn for Route {
    fn process(&mut self, (tag, number): (&str, i64), outputs: &mut TaggedOutput<i64>) {
        outputs.emit(tag, number);
    }
}

#[derive(Default)]
struct Mixed(Option<Origin>);

#[cofferdam_sdk::do_fn]
impl DoFn for Mixed {
    fn process(
        &mut self,
        tag: &str,
        origin: Origin,
        rest: &mut TaggedOutput<&str>,
        sizes: &mut Output<i32>,
        out: &mut Output<bool>,
    ) {
        self.0 = Some(origin);
        rest.emit(tag, "row");
        sizes.emit(tag.len() as i32);
        out.emit(true);
    }

    fn finish_bundle(&mut self, rest: &mut FinishTaggedOutput<&str>) {
        rest.emit(self.0.unwrap(), "a", "end");
    }
}

#[test]
fn the_binding_adds_the_pipelines_tags_to_the_functions_own() {
    let config = Part::json("config", &json!({"function": "mixed", "tags": ["a", "sizes", "b"]}));
    let outputs = [("", "bool"), ("sizes", "int32"), ("a", "string"), ("b", "string")];
    let outputs = outputs.map(|(tag, name)| json!({"tag": tag, "type": {"type": name}}));
    assert_eq!(Guest::new::<Mixed>().call("bind", &[config]).json("binding")["outputs"], json!(outputs));
}

#[test]
fn any_tag_is_sent_for_the_host_to_judge() {
    let reply = Guest::set_up::<Mixed>(json!({})).call("process", &[Part::column("rows", &["a", "other", "a"])]);
    assert_eq!((reply.values("out:a"), reply.values("parents:a")), (vec!["row", "row", "end"], vec![0, 2, -3]));
    assert_eq!((reply.values("out:other"), reply.values("parents:other")), (vec!["row"], vec![1]));
}

#[test]
fn a_test_judges_tags_as_the_host_does() {
    let rows = [("a", 1_i64), ("", 2), ("c", 3)];
    let test = || Test::of::<Route>().tags(["a", "b"]);
    assert_eq!(test().process(rows).unwrap_err().message(), "the function emitted to the unknown tag `c`");
    let outcome = test().allow_unknown_tags().process(rows).unwrap();
    assert_eq!(["", "a", "b"].map(|tag| outcome.tagged::<i64>(tag)), [vec![2], vec![1], vec![]]);
    assert_eq!(outcome.timestamps("b"), []);
}

#[test]
#[should_panic(expected = "the output tagged `sizes` has a parameter of its own")]
fn a_named_output_is_not_reached_by_tag() {
    let _ = Test::of::<Mixed>().process(["sizes"]);
}
