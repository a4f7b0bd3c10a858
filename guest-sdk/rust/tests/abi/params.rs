//! Panes and keys.

use cofferdam_sdk::__private::Part;
use cofferdam_sdk::testing::Test;
use cofferdam_sdk::{Key, Pane, Row, Timing, map};
use serde_json::json;

use crate::{Guest, abilities, binding};

#[map]
fn show_pane(_: bool, pane: Pane) -> String {
    format!("{} {} {:?} {} {}", pane.is_first, pane.is_last, pane.timing, pane.index, pane.nonspeculative_index)
}

#[test]
fn a_pane_is_read_from_the_abis_struct() {
    #[derive(Row)]
    struct Sent {
        is_first: bool,
        is_last: bool,
        timing: &'static str,
        index: i64,
        nonspeculative_index: i64,
    }

    let sent = |timing| Sent { is_first: false, is_last: true, timing, index: 3, nonspeculative_index: 1 };
    let panes = Part::column("panes", &["EARLY", "ON_TIME", "LATE", "UNKNOWN"].map(sent));
    let reply = Guest::set_up::<show_pane>(json!({})).call("process", &[Part::column("rows", &[true; 4]), panes]);
    let expected = ["Early", "OnTime", "Late", "Unknown"].map(|timing| format!("false true {timing} 3 1"));
    assert_eq!(reply.values::<String>("out:"), expected);
    assert_eq!(abilities::<show_pane>(), (json!(["panes"]), json!(["panes"])));
}

#[test]
fn a_test_gives_the_default_pane_unless_told_otherwise() {
    let late = Pane { timing: Timing::Late, index: 2, ..Pane::default() };
    let outcome = Test::of::<show_pane>().panes([late]).process([true; 2]).unwrap();
    assert_eq!(outcome.output::<&str>(), ["true true Late 2 0", "true true Unknown 0 0"]);
}

#[map]
fn own_key(_: bool, Key(key): Key<&str>) -> &str {
    key
}

#[test]
fn a_key_is_one_field_or_a_struct() {
    #[derive(Row)]
    struct Cell {
        x: i64,
        y: i64,
    }
    #[map]
    fn distance(_: bool, Key(cell): Key<Cell>) -> i64 {
        cell.x + cell.y
    }

    assert_eq!(binding::<own_key>()["key"], json!({"type": "string"}));
    assert_eq!(abilities::<own_key>(), (json!(["keys"]), json!(["keys"])));
    assert_eq!(Test::of::<own_key>().keys(["a", "b"]).process([true; 2]).unwrap().output::<&str>(), ["a", "b"]);
    assert_eq!(Test::of::<distance>().keys([Cell { x: 1, y: 2 }]).process([true]).unwrap().output::<i64>(), [3]);
}

#[test]
#[should_panic(expected = "the function takes a key, so the test must give one for each row")]
fn a_test_needs_a_key_for_each_row() {
    let _ = Test::of::<own_key>().keys(["a"]).process([true; 2]);
}
