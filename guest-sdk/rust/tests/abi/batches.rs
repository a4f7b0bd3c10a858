//! DoFns that take or give whole columns.

use cofferdam_sdk::__private::Part;
use cofferdam_sdk::testing::Test;
use cofferdam_sdk::{DoFn, Output, Result, Row, Timestamp, Window, ensure};
use serde_json::json;

use crate::{Guest, abilities};

#[derive(Clone, Copy, Debug, PartialEq, Row)]
#[row(columns = Scores)]
struct Score<'a> {
    name: &'a str,
    points: i64,
}

const SCORES: [Score<'_>; 2] = [Score { name: "ann", points: 1 }, Score { name: "bo", points: 2 }];

#[derive(Default)]
struct Double;

#[cofferdam_sdk::do_fn]
impl DoFn for Double {
    fn process_batch<'a>(&mut self, scores: Scores<'a>) -> Result<Scores<'a>> {
        ensure!(!scores.points.contains(&13), "unlucky");
        let points = scores.points.iter().filter(|points| **points != 0).map(|points| points * 2).collect();
        Ok(Scores { name: scores.name, points })
    }
}

#[derive(Default)]
struct Summarize;

#[cofferdam_sdk::do_fn]
impl DoFn for Summarize {
    fn process_batch(
        &mut self,
        scores: &Scores<'_>,
        window: Option<Window>,
        out: &mut Output<i64>,
        copies: &mut Output<Score<'_>>,
    ) -> Result<()> {
        out.emit(scores.points.iter().sum::<i64>() + window.map_or(0, |window| window.end.seconds()));
        copies.emit_batch(scores)
    }
}

#[test]
fn a_returned_batch_has_each_rows_own_time() {
    let times = [1, 2].map(Timestamp::from_seconds);
    let outcome = Test::of::<Double>().timestamps(times).process(SCORES).unwrap();
    assert_eq!(outcome.output::<Score>(), [Score { name: "ann", points: 2 }, Score { name: "bo", points: 4 }]);
    assert_eq!(outcome.timestamps(""), times.map(Some));
    assert_eq!(abilities::<Double>(), (json!([]), json!([])));
}

#[test]
fn what_is_emitted_has_the_first_rows_time() {
    let [start, next, end] = [0, 1, 60].map(Timestamp::from_seconds);
    let test = Test::of::<Summarize>().timestamps([start, next]).windows([Window { start, end }; 2]);
    let outcome = test.process(SCORES).unwrap();
    assert_eq!((outcome.output::<i64>(), outcome.tagged::<Score>("copies")), (vec![63], SCORES.to_vec()));
    assert_eq!(outcome.timestamps("copies"), [Some(start); 2]);
    assert_eq!(abilities::<Summarize>().1, json!(["windows", "one-window"]));
}

#[test]
fn an_empty_bundle_is_no_batch() {
    assert_eq!(Test::of::<Summarize>().process::<Score>([]).unwrap().output::<i64>(), [0; 0]);
}

#[test]
fn an_error_or_ragged_columns_fail_the_call() {
    let failure = |points| {
        let rows = Part::column("rows", &[SCORES[0], Score { name: "cy", points }]);
        Guest::set_up::<Double>(json!({})).call("process", &[rows]).failure()
    };
    assert_eq!(failure(13), "unlucky");
    assert_eq!(failure(0), "a batch's columns differ in length: `name` has 2, `points` 1");
}

#[test]
fn a_returned_batch_must_be_as_long_as_the_input() {
    #[derive(Default)]
    struct Dedup;

    #[cofferdam_sdk::do_fn]
    impl DoFn for Dedup {
        fn process_batch(&mut self, mut numbers: Vec<i32>) -> Vec<i32> {
            numbers.dedup();
            numbers
        }
    }

    assert_eq!(Test::of::<Dedup>().process([1, 2]).unwrap().output::<i32>(), [1, 2]);
    let error = Test::of::<Dedup>().process([1, 1]).unwrap_err();
    assert_eq!(error.message(), "`process_batch` must return a result for each row, but returned 1 for 2");
}

#[test]
fn one_row_can_give_a_batch() {
    #[derive(Default)]
    struct CountUp;

    #[cofferdam_sdk::do_fn]
    impl DoFn for CountUp {
        fn process(&mut self, limit: i32, out: &mut Output<i32>) -> Result<()> {
            out.emit_batch(&Vec::from_iter(0..limit))
        }
    }

    let reply = Guest::set_up::<CountUp>(json!({})).call("process", &[Part::column("rows", &[1, 0, 2])]);
    assert_eq!((reply.values("out:"), reply.values("parents:")), (vec![0, 0, 1], vec![0, 2, 2]));
}
