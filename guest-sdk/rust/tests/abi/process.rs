//! Bundles: hooks, outputs, parents, timestamps and windows.

use cofferdam_sdk::__private::Part;
use cofferdam_sdk::testing::Test;
use cofferdam_sdk::{
    DoFn, FinishOutput, Level, Origin, Output, Partitions, Result, Timestamp, Timestamped, Window, count, ensure,
    files, info,
};
use serde_json::json;

use crate::Guest;

struct Totals {
    unit: String,
    total: i64,
    last: Option<Origin>,
}

#[cofferdam_sdk::do_fn]
impl DoFn for Totals {
    fn setup() -> Result<Self> {
        info!("setup");
        Ok(Self { unit: files::read_to_string("unit").unwrap_or_default(), total: 0, last: None })
    }

    fn start_bundle(&mut self) -> Result<()> {
        info!("start_bundle");
        self.total = 0;
        Ok(())
    }

    fn process(&mut self, number: i64, origin: Origin, out: &mut Output<&str>) -> Result<()> {
        info!("process {number}");
        count("rows", 1);
        out.emit(&format!("{number}{}", self.unit));
        (self.total, self.last) = (self.total + number, Some(origin));
        ensure!(number != 13, "unlucky");
        Ok(())
    }

    fn finish_bundle(&mut self, totals: &mut FinishOutput<i64>, out: &mut FinishOutput<&str>) -> Result<()> {
        info!("finish_bundle");
        ensure!(self.total >= 0, "the total is negative");
        if let Some(last) = self.last {
            totals.emit(last, self.total);
            out.emit(last, "end");
        }
        Ok(())
    }

    fn teardown(&mut self) -> Result<()> {
        info!("teardown");
        Ok(())
    }
}

fn rows(numbers: &[i64]) -> [Part; 1] {
    [Part::column("rows", numbers)]
}

#[test]
fn hooks_run_in_order_and_a_failed_rows_outputs_are_dropped() {
    let [early, late] = [1, 2].map(Timestamp::from_seconds);
    let outcome = Test::of::<Totals>().file("unit", "€").timestamps([early, late]).process([1_i64, 13]).unwrap();
    let log = ["setup", "start_bundle", "process 1", "process 13", "finish_bundle", "teardown"];
    assert_eq!(outcome.logs(), log.map(|line| (Level::Info, line.to_owned())));
    assert_eq!(outcome.output::<&str>(), ["1€", "end"]);
    assert_eq!(outcome.timestamps(""), [Some(early), Some(late)]);
    assert_eq!(outcome.tagged::<i64>("totals"), [14]);
    assert_eq!(outcome.counter("rows"), 2);
}

#[test]
fn each_output_names_its_parent() {
    let reply = Guest::set_up::<Totals>(json!({})).call("process", &rows(&[13, 2]));
    assert_eq!(reply.values::<&str>("out:"), ["13", "2", "end"]);
    assert_eq!(reply.values::<i32>("parents:"), [0, 1, -2]);
    assert_eq!(reply.values::<i32>("parents:totals"), [-2]);
    assert_eq!(reply.errors(), [(0, "unlucky")]);
}

#[test]
fn a_bundle_may_be_empty() {
    let reply = Guest::set_up::<Totals>(json!({})).call("process", &rows(&[]));
    assert_eq!(reply.labels(), ["out:", "parents:", "out:totals", "parents:totals"]);
    assert!(reply.0.iter().all(|part| part.rows == 0));
}

#[test]
fn a_failed_hook_fails_the_call() {
    assert_eq!(Guest::set_up::<Totals>(json!({})).call("process", &rows(&[-1])).failure(), "the total is negative");
}

#[test]
#[should_panic(expected = "an `Origin` is only good in the bundle that it came from")]
fn an_origin_does_not_outlive_its_bundle() {
    let mut guest = Guest::set_up::<Totals>(json!({}));
    guest.call("process", &rows(&[1]));
    guest.call("process", &rows(&[]));
}

#[test]
fn a_flat_map_may_return_any_collection() {
    #[cofferdam_sdk::flat_map]
    fn letters(text: &str) -> Result<impl Iterator<Item = &str>> {
        ensure!(text.is_ascii(), "not ASCII");
        Ok(text.matches(char::is_alphabetic))
    }
    #[cofferdam_sdk::flat_map]
    fn halves(number: i64) -> Option<i64> {
        (number % 2 == 0).then_some(number / 2)
    }
    #[cofferdam_sdk::flat_map]
    fn explode(words: Vec<&str>) -> Vec<&str> {
        words
    }

    let reply = Guest::set_up::<letters>(json!({})).call("process", &[Part::column("rows", &["ab", "é", "", "c"])]);
    assert_eq!((reply.values("out:"), reply.values("parents:")), (vec!["a", "b", "c"], vec![0, 0, 3]));
    assert_eq!(Test::of::<halves>().process([1_i64, 4]).unwrap().output::<i64>(), [2]);
    assert_eq!(Test::of::<explode>().process([vec!["a", "b"]]).unwrap().output::<&str>(), ["a", "b"]);
}

#[test]
fn a_partition_is_an_index_or_a_name() {
    #[cofferdam_sdk::partition]
    fn by_index(number: i64, Partitions(count): Partitions) -> u64 {
        if number < 0 { u64::MAX } else { number as u64 % count as u64 }
    }
    #[cofferdam_sdk::partition]
    fn by_name(number: i64) -> &'static str {
        if number < 0 { "debit" } else { "credit" }
    }

    assert_eq!(Test::of::<by_index>().partitions(3).process([5_i64, -1]).unwrap().output::<i64>(), [2, i64::MAX]);
    assert_eq!(Test::of::<by_name>().process([5_i64, -1]).unwrap().output::<&str>(), ["credit", "debit"]);
}

#[test]
fn timestamps_and_windows_are_read_and_set() {
    #[cofferdam_sdk::map]
    fn to_window_end(_: i64, timestamp: Timestamp, window: Option<Window>) -> Timestamped<i64> {
        Timestamped { value: timestamp.seconds(), timestamp: window.map_or(timestamp, |window| window.end) }
    }

    let [start, first, second, end] = [0, 1, 2, 60].map(Timestamp::from_seconds);
    let test = Test::of::<to_window_end>().timestamps([first, second]).windows([Window { start, end }]);
    let outcome = test.process([0_i64; 3]).unwrap();
    assert_eq!(outcome.output::<i64>(), [1, 2]);
    assert_eq!(outcome.timestamps(""), [Some(end), Some(second)]);
    assert_eq!((outcome.errors()[0].index, &*outcome.errors()[0].message), (2, "the row has no timestamp"));
}
