//! The descriptor, `bind`, and arguments.

use std::collections::BTreeMap;

use cofferdam_sdk::testing::Test;
use cofferdam_sdk::{
    Date, Decimal, DoFn, Function, Output, Partitions, Result, Row, Timestamp, Timestamped, Value, Window,
};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::Guest;

#[derive(Row)]
struct Order<'a> {
    r#type: &'a str,
    #[row(rename = "Unit Price")]
    price: Option<Decimal<2>>,
    extras: BTreeMap<i32, Vec<Value>>,
}

/// Says whether an order is free.
///
/// More detail.
#[cofferdam_sdk::filter(name = "free")]
fn is_free(order: &Order) -> bool {
    order.price.is_none()
}

#[derive(Deserialize)]
struct Args {
    since: Timestamp,
    day: Option<Date>,
    #[serde(default)]
    fee: Decimal<2>,
    #[serde(default)]
    extra: Value,
}

#[cofferdam_sdk::map]
fn show_args(_: bool, args: &Args) -> String {
    format!("{} {:?} {} {}", args.since, args.day, args.fee, json!(args.extra))
}

struct NeverSetUp;

#[cofferdam_sdk::do_fn]
impl DoFn for NeverSetUp {
    fn setup() -> Result<Self> {
        panic!("`bind` ran `setup`");
    }

    fn process(&mut self, _: f32, _late: &mut Output<Timestamped<Date>>, _: Window, _out: &mut Output<&[u8]>) {}
}

#[test]
fn the_descriptor_comes_from_the_code_and_the_manifest() {
    let descriptor: Json = serde_json::from_str(&cofferdam_sdk::__component!(is_free).describe()).unwrap();
    let extras = json!({"type": "list", "element": {"type": "any", "nullable": true}});
    let expected = json!({
        "abi": 1, "name": "cofferdam-sdk", "version": env!("CARGO_PKG_VERSION"), "license": "Apache-2.0",
        "sdk": concat!("rust ", env!("CARGO_PKG_VERSION")),
        "functions": [{
            "name": "free", "kind": "filter", "doc": "Says whether an order is free.", "args": [],
            "input": {"type": "struct", "fields": [
                {"name": "type", "type": "string"},
                {"name": "Unit Price", "type": "decimal", "scale": 2, "nullable": true},
                {"name": "extras", "type": "map", "key": {"type": "int32"}, "value": extras},
            ]},
            "outputs": [{"tag": "", "type": {"type": "bool"}}],
            "abilities": [], "requires": [],
        }],
    });
    assert_eq!(descriptor, expected);
}

#[test]
fn abilities_follow_the_signature() {
    let signature = json!(NeverSetUp::signature());
    assert_eq!((&signature["name"], &signature["kind"]), (&json!("never_set_up"), &json!("do")));
    assert_eq!(signature["abilities"], json!(["windows", "set-timestamps"]));
    assert_eq!(signature["requires"], signature["abilities"]);
}

#[test]
fn bind_puts_the_main_output_first_and_runs_no_setup() {
    let outputs = json!([{"tag": "", "type": {"type": "bytes"}}, {"tag": "late", "type": {"type": "date"}}]);
    let binding = Guest::new::<NeverSetUp>().configure("bind", json!({})).json("binding");
    assert_eq!(binding, json!({"input": {"type": "float32"}, "outputs": outputs}));
}

#[test]
fn arguments_are_listed_unless_any_will_do() {
    #[cofferdam_sdk::map]
    fn look_up<'a>(key: &str, table: &'a BTreeMap<String, String>) -> Option<&'a str> {
        table.get(key).map(String::as_str)
    }

    let names = json!([{"name": "since"}, {"name": "day"}, {"name": "fee"}, {"name": "extra"}]);
    assert_eq!(json!(show_args::signature())["args"], names);
    assert_eq!(json!(look_up::signature()).get("args"), None);
    let outcome = Test::of::<look_up>().arg("fr", "France").process(["fr", "xx"]).unwrap();
    assert_eq!(outcome.output::<Option<&str>>(), [Some("France"), None]);
}

#[test]
fn the_sdks_types_are_written_plainly_in_arguments() {
    let test = Test::of::<show_args>().arg("since", "2026-01-01T01:00:00+01:00").arg("day", Date::from_days(1));
    let outcome = test.arg("fee", 0.5).arg("extra", json!({"a": [1, 2.5, null]})).process([true]).unwrap();
    assert_eq!(outcome.output::<&str>(), [r#"2026-01-01T00:00:00Z Some(1970-01-02) 0.50 {"a":[1,2.5,null]}"#]);
}

#[test]
fn bind_names_the_argument_at_fault() {
    let failure = |args| Guest::new::<show_args>().configure("bind", args).failure();
    assert_eq!(failure(json!({"fee": 1})), "missing argument `since`");
    assert_eq!(failure(json!({"sinse": 1})), "unknown argument `sinse`");
    assert_eq!(
        failure(json!({"day": "Monday", "since": "2026-01-01T00:00:00Z"})),
        "bad argument `day`: \"Monday\" is not a date such as 2026-01-31"
    );
}

#[test]
fn bind_refuses_what_it_cannot_serve() {
    #[cofferdam_sdk::partition]
    fn last(_: bool, Partitions(count): Partitions) -> usize {
        count - 1
    }

    let mut guest = Guest::new::<last>();
    let message = "`last` takes the number of partitions, which only a Partition transform has";
    assert_eq!(guest.configure("bind", json!({})).failure(), message);
    guest.name = json!("first");
    assert_eq!(guest.configure("bind", json!({})).failure(), "the component has no function named `first`");
}
