//! Window functions.

use std::time::Duration;

use cofferdam_sdk::testing::Test;
use cofferdam_sdk::{Timestamp, Window, flat_map, map};
use serde_json::json;

use crate::binding;

#[map]
fn next_minute(start: Timestamp) -> Window {
    Window { start, end: start + Duration::from_secs(60) }
}

#[flat_map]
fn both_sides(time: Timestamp) -> [Window; 2] {
    [next_minute(time - Duration::from_secs(60)), next_minute(time)]
}

#[test]
fn a_window_is_the_abis_struct() {
    let fields = json!([{"name": "start", "type": "timestamp"}, {"name": "end", "type": "timestamp"}]);
    let outputs = json!([{"tag": "", "type": {"type": "struct", "fields": fields}}]);
    assert_eq!(binding::<next_minute>(), json!({"input": {"type": "timestamp"}, "outputs": outputs}));
    assert_eq!(binding::<both_sides>(), binding::<next_minute>());

    let windows = Test::of::<both_sides>().process([Timestamp::from_seconds(70)]).unwrap().output::<Window>();
    let seconds = windows.iter().map(|window| (window.start.seconds(), window.end.seconds()));
    assert_eq!(Vec::from_iter(seconds), [(10, 70), (70, 130)]);
}
