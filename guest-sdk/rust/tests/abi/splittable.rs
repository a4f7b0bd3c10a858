//! `split`, `truncate`, and `process` with a restriction.

use std::time::Duration;

use cofferdam_sdk::__private::Part;
use cofferdam_sdk::testing::Test;
use cofferdam_sdk::{Bytes, DoFn, OffsetRange, Output, Result, Row, Timestamp, Tracker, bail, do_fn, ensure};
use serde_json::json;

use crate::{Guest, Reply, abilities, binding};

#[derive(Debug, Row)]
struct Split {
    restriction: Bytes,
    size: f64,
}

#[derive(Debug, Row)]
struct Residual {
    restriction: Bytes,
    delay: Option<i64>,
    watermark: Option<Timestamp>,
}

#[derive(Default)]
struct Letters;

#[do_fn]
impl DoFn for Letters {
    fn initial_restriction(&self, text: &str) -> Result<OffsetRange> {
        ensure!(text.is_ascii(), "{text} is not ASCII");
        Ok((0..text.len() as i64).into())
    }

    fn split(&self, _: &str, range: OffsetRange) -> impl Iterator<Item = OffsetRange> {
        range.chunks(5)
    }

    fn process(&mut self, text: &str, tracker: &mut Tracker<OffsetRange>, out: &mut Output<&str>) -> Result<()> {
        while let Some(at) = tracker.claim_next() {
            match &text[at as usize..][..1] {
                "!" => bail!("too loud"),
                "." => return Ok(()),
                "," => tracker.defer_remainder(Duration::from_nanos(1500)),
                "<" => assert!(!tracker.try_claim(0)),
                ">" => assert!(!tracker.try_claim(99)),
                letter => out.emit(letter),
            }
        }
        // This comes after a refusal, so it must not count.
        tracker.defer_remainder(Duration::MAX);
        Ok(())
    }
}

/// Runs an operation on a fresh instance, so that only the restriction's bytes can carry anything over.
fn call(operation: &str, text: &str, restriction: &Bytes, claims: u64) -> Reply {
    let restrictions = Part::column("restrictions", std::slice::from_ref(restriction));
    let request = [Part::column("rows", &[text]), restrictions, Part::json("config", &json!({"claims": claims}))];
    Guest::set_up::<Letters>(json!({})).call(operation, &request)
}

fn split(texts: &[&str]) -> Reply {
    Guest::set_up::<Letters>(json!({})).call("split", &[Part::column("rows", texts)])
}

fn start(operation: &str, text: &str, claims: u64) -> Reply {
    call(operation, text, &split(&[text]).values::<Split>("out:")[0].restriction, claims)
}

fn residual(reply: &Reply) -> Option<Residual> {
    reply.labels().contains(&"residual").then(|| reply.values("residual").remove(0))
}

#[test]
fn split_sizes_each_rows_parts() {
    assert_eq!(abilities::<Letters>(), (json!(["splittable"]), json!(["splittable"])));
    assert!(binding::<Letters>()["fingerprint"].as_str().unwrap().starts_with("bincode2:"));
    let reply = split(&["abcdefg", "é", "", "hi"]);
    assert_eq!(Vec::from_iter(reply.values::<Split>("out:").iter().map(|part| part.size)), [5.0, 2.0, 2.0]);
    assert_eq!(reply.values::<i32>("parents:"), [0, 0, 3]);
    assert_eq!(reply.errors(), [(1, "é is not ASCII")]);
}

#[test]
fn a_call_stops_at_its_budget_and_the_last_leaves_nothing() {
    let first = start("process", "abcd", 2);
    let Residual { restriction, delay: None, watermark: None } = residual(&first).unwrap() else { panic!("{first:?}") };
    let second = call("process", "abcd", &restriction, 2);
    assert_eq!([first.values::<&str>("out:"), second.values("out:")], [["a", "b"], ["c", "d"]]);
    assert_eq!(second.labels(), ["out:", "parents:"]);
}

#[test]
fn a_deferred_remainder_has_its_delay_unless_it_is_empty() {
    let reply = start("process", "a,b", 9);
    assert_eq!((reply.values::<&str>("out:"), residual(&reply).unwrap().delay), (vec!["a"], Some(2)));
    assert!(residual(&start("process", "a,", 9)).is_none());
}

#[test]
fn a_claim_past_the_end_finishes_the_restriction() {
    assert_eq!(start("process", "a>b", 9).labels(), ["out:", "parents:"]);
}

#[test]
fn a_failed_row_has_no_residual() {
    for (text, message) in [
        ("a!b", "too loud"),
        ("a.b", "`process` returned with work left, though no claim was refused and it did not defer"),
        ("a<b", "cannot claim 0, since what is left starts at 2"),
    ] {
        let reply = start("process", text, 9);
        assert_eq!((reply.errors(), residual(&reply).is_none()), (vec![(0, message)], true));
        let stack = reply.values::<crate::ErrorRow<'_>>("errors")[0].stack.unwrap();
        assert!(stack.starts_with(file!()), "{text} is located at {stack}");
    }
}

#[test]
fn a_call_has_one_row_or_none() {
    let mut guest = Guest::set_up::<Letters>(json!({}));
    assert_eq!(guest.call("process", &[Part::column::<&str>("rows", &[])]).labels(), ["out:", "parents:"]);
    let two = [Part::column("rows", &["a"; 2]), Part::column("restrictions", &[vec![0_u8], vec![0]])];
    assert_eq!(guest.call("process", &two).failure(), "a splittable function takes one row and one restriction");
    assert_eq!(guest.call("timers", &[]).failure(), "the function has no operation `timers`");
}

#[test]
fn a_bounded_function_keeps_its_restriction_in_a_drain() {
    let kept = residual(&start("truncate", "abc", 0)).unwrap();
    assert_eq!(call("process", "abc", &kept.restriction, 9).values::<&str>("out:"), ["a", "b", "c"]);
}

#[derive(Default)]
struct Poll;

#[do_fn]
impl DoFn for Poll {
    fn initial_restriction(&self, _: f64, time: Timestamp) -> OffsetRange {
        (time.seconds()..).into()
    }

    fn restriction_size(&self, size: f64, _: &OffsetRange) -> f64 {
        size
    }

    fn truncate(&self, _: f64, range: OffsetRange, #[side_input(singleton)] last: i64) -> Option<OffsetRange> {
        Some(range.first(last as u64))
    }

    #[unbounded]
    fn process(&mut self, _: f64, tracker: &mut Tracker<OffsetRange>, out: &mut Output<i64>) {
        tracker.claim_next().into_iter().for_each(|number| out.emit(number));
        tracker.defer_remainder(Duration::from_secs(1));
    }
}

#[test]
fn the_hooks_can_size_and_truncate_and_take_parameters() {
    assert_eq!(abilities::<Poll>().1, json!(["timestamps", "side-inputs", "splittable", "unbounded"]));
    let test = Test::of::<Poll>().side_input("last", [2_i64]).timestamps([7, 0].map(Timestamp::from_seconds));
    let started = test.process([1.0, f64::NAN]).unwrap();
    assert_eq!((started.output::<i64>(), started.deferred(), started.watermark()), (vec![7], 1, None));
    let error = &started.errors()[0];
    assert_eq!((error.index, error.message.as_str()), (1, "a restriction cannot have the size NaN"));

    let drained = started.then().drain().unwrap();
    assert_eq!((drained.output::<i64>(), drained.deferred()), (vec![8, 9], 0));
}
