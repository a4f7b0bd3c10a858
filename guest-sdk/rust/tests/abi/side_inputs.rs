//! `load`, `unload` and the four views.

use std::collections::{BTreeMap, HashMap};

use cofferdam_sdk::__private::Part;
use cofferdam_sdk::testing::Test;
use cofferdam_sdk::{CombineFn, Data, DoFn, FinishOutput, Origin, Result, ensure, map, partition};
use serde_json::json;

use crate::{Guest, Reply, abilities, binding};

#[map]
fn all_views(
    key: &str,
    #[side_input(singleton, default = "none")] unit: &str,
    #[side_input(list)] sizes: &[i32],
    #[side_input(dict)] prices: &HashMap<String, f64>,
    #[side_input(multimap)] shops: &BTreeMap<String, Vec<bool>>,
) -> String {
    format!("{unit} {sizes:?} {:?} {:?}", prices.get(key), shops.get(key))
}

#[partition]
fn above(number: i64, #[side_input(singleton)] cut: i64) -> usize {
    usize::from(number > cut)
}

#[map]
fn total(_: bool, #[side_input(list)] terms: &[i64]) -> i64 {
    terms.iter().sum()
}

fn load<T: Data>(guest: &mut Guest, name: &str, id: u64, last: bool, rows: &[T]) -> Reply {
    let config = Part::json("config", &json!({"name": name, "id": id, "last": last}));
    guest.call("load", &[config, Part::column("rows", rows)])
}

fn total_of(guest: &mut Guest, id: u64) -> Reply {
    guest.call("process", &[Part::column("rows", &[true]), Part::json("side-inputs", &json!({"terms": id}))])
}

#[test]
fn the_binding_names_each_view_and_its_rows() {
    let key = json!({"name": "key", "type": "string"});
    let entry = |value| json!({"type": "struct", "fields": [key, {"name": "value", "type": value}]});
    let expected = json!([
        {"name": "unit", "view": "singleton", "type": {"type": "string"}},
        {"name": "sizes", "view": "list", "type": {"type": "int32"}},
        {"name": "prices", "view": "dict", "type": entry("float64")},
        {"name": "shops", "view": "multimap", "type": entry("bool")},
    ]);
    assert_eq!(binding::<all_views>()["side_inputs"], expected);
    assert_eq!(abilities::<all_views>(), (json!(["side-inputs"]), json!(["side-inputs"])));
}

#[test]
fn each_view_gathers_its_rows() {
    let run = |units: &[&str]| {
        let test = Test::of::<all_views>().side_input("unit", units.to_vec()).side_input("sizes", [2, 1]);
        let test = test.side_input("prices", [("tea", 1.5)]).side_input("shops", [("tea", true), ("tea", false)]);
        test.process(["tea", "jam"]).unwrap().output::<String>()
    };
    assert_eq!(run(&["kg"]), ["kg [2, 1] Some(1.5) Some([true, false])", "kg [2, 1] None None"]);
    assert_eq!(run(&[])[1], "none [2, 1] None None");
}

#[test]
fn a_value_is_loaded_in_pages_and_named_by_each_call() {
    let mut guest = Guest::set_up::<total>(json!({}));
    assert_eq!(load(&mut guest, "terms", 7, false, &[1_i64, 2]).0, []);
    load(&mut guest, "terms", 8, true, &[100_i64]);
    assert_eq!(total_of(&mut guest, 7).failure(), "the side input `terms` is not loaded");
    load(&mut guest, "terms", 7, false, &[3_i64]);
    load::<i64>(&mut guest, "terms", 7, true, &[]);
    assert_eq!([7, 8, 7].map(|id| total_of(&mut guest, id).values::<i64>("out:")), [[6], [100], [6]]);

    assert_eq!(guest.call("unload", &[Part::json("config", &json!({"name": "terms", "id": 7}))]).0, []);
    assert_eq!(total_of(&mut guest, 7).failure(), "the side input `terms` is not loaded");
    assert_eq!(total_of(&mut guest, 8).values::<i64>("out:"), [100]);
}

#[test]
fn a_singleton_has_one_row_over_all_its_pages() {
    assert_eq!(Test::of::<above>().side_input("cut", [1_i64]).process([1_i64, 2]).unwrap().output::<i64>(), [0, 1]);
    let mut guest = Guest::set_up::<above>(json!({}));
    load(&mut guest, "cut", 0, false, &[1_i64]);
    assert_eq!(load(&mut guest, "cut", 0, true, &[2_i64]).failure(), "it is a singleton, but has more than one row");
    assert_eq!(
        load::<i64>(&mut guest, "cut", 1, true, &[]).failure(),
        "it is a singleton with no default, but has no row"
    );
}

#[test]
fn a_test_names_the_side_input_that_is_refused_as_the_host_does() {
    let error = Test::of::<above>().side_input("cut", [1_i64, 2]).process([1_i64]).unwrap_err();
    assert_eq!(error.message(), "cannot load the side input `cut`: it is a singleton, but has more than one row");
}

#[test]
fn a_repeated_key_and_a_wrong_name_are_refused() {
    let mut guest = Guest::set_up::<all_views>(json!({}));
    assert_eq!(
        load(&mut guest, "prices", 0, true, &[("tea", 1.0), ("tea", 2.0)]).failure(),
        "it is a dict, but repeats the key \"tea\""
    );
    assert_eq!(load(&mut guest, "costs", 0, true, &[1.0]).failure(), "the function has no side input `costs`");
    assert_eq!(Test::of::<above>().process([1_i64]).unwrap_err().message(), "the test gives no side input `cut`");
}

#[test]
fn every_bundle_hook_can_take_one() {
    #[derive(Default)]
    struct Steps {
        level: i64,
        last: Option<Origin>,
    }

    #[cofferdam_sdk::do_fn]
    impl DoFn for Steps {
        fn start_bundle(&mut self, #[side_input(singleton)] floor: i64) {
            self.level = floor;
        }

        fn process(&mut self, steps: i64, origin: Origin, #[side_input(singleton)] height: i64) {
            (self.level, self.last) = (self.level + steps * height, Some(origin));
        }

        fn finish_bundle(&mut self, #[side_input(singleton)] height: &i64, out: &mut FinishOutput<i64>) {
            out.emit(self.last.unwrap(), self.level + height);
        }
    }

    let test = Test::of::<Steps>().side_input("floor", [100_i64]).side_input("height", [10_i64]);
    assert_eq!(test.process([1_i64, 2]).unwrap().output::<i64>(), [140]);
    assert_eq!(binding::<Steps>()["side_inputs"].as_array().unwrap().len(), 2);
}

#[test]
fn a_combine_fn_takes_them_in_any_method() {
    #[derive(Default)]
    struct CappedSum;

    #[cofferdam_sdk::combine_fn]
    impl CombineFn for CappedSum {
        type Input<'a> = i64;
        type Accumulator = i64;
        type Output = String;

        fn create(&self) -> i64 {
            0
        }

        fn add_input(&self, sum: &mut i64, value: Self::Input<'_>, #[side_input(singleton)] cap: i64) -> Result<()> {
            ensure!(value >= 0, "negative");
            self.merge(sum, value, cap)
        }

        fn merge(&self, sum: &mut Self::Accumulator, other: i64, #[side_input(singleton)] cap: i64) -> Result<()> {
            *sum = cap.min(*sum + other);
            Ok(())
        }

        fn extract(&self, sum: i64, #[side_input(singleton)] unit: &str) -> Result<Self::Output> {
            Ok(format!("{sum} {unit}"))
        }
    }

    let test = Test::of::<CappedSum>().side_input("cap", [10_i64]).side_input("unit", ["kg"]);
    let outcome = test.combine([4_i64, -1, 5, 3]).unwrap();
    assert_eq!((outcome.output::<&str>(), outcome.errors()[0].index), (vec!["10 kg"], 1));
}
