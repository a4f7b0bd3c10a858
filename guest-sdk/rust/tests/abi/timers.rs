//! Timers: the `timers` operation, and how a test fires them.

use std::time::Duration;

use cofferdam_sdk::__private::Part;
use cofferdam_sdk::testing::{Outcome, Test};
use cofferdam_sdk::{
    DoFn, EventTimer, Firing, Key, Output, ProcessingTimer, Result, Row, Timestamp, Window, bail, do_fn, ensure,
};
use serde_json::json;

use crate::{Guest, abilities, binding};

const TEN_SECONDS: Duration = Duration::from_secs(10);

fn at(seconds: i64) -> Timestamp {
    Timestamp::from_seconds(seconds)
}

#[derive(Default)]
struct Alarms;

#[do_fn]
impl DoFn for Alarms {
    fn process(&mut self, order: &str, event: &mut EventTimer, clock: &mut ProcessingTimer) -> Result<()> {
        let (verb, tag) = order.split_once(' ').unwrap_or((order, ""));
        let mut event = event.tagged(tag);
        match verb {
            "after" => event.set_after(TEN_SECONDS)?,
            "expiry" => event.set_at_expiry(),
            "held" => event.with_output_time(at(3)).set(at(20)),
            "clear" => event.clear(),
            "clock" => clock.tagged(tag).set_after(TEN_SECONDS),
            _ => {
                event.set(at(1));
                bail!("{verb} is not an order");
            }
        }
        Ok(())
    }

    #[on_timer(clock)]
    fn on_clock(&mut self, firing: Firing<'_>, out: &mut Output<String>) {
        out.emit(format!("clock {} {:?}", firing.tag, firing.time.map(Timestamp::seconds)));
    }

    #[on_timer(event)]
    fn on_event(&mut self, firing: Firing<'_>, event: &mut EventTimer, out: &mut Output<String>) -> Result<()> {
        out.emit(format!("event {} {:?}", firing.tag, firing.time.map(Timestamp::seconds)));
        if firing.tag.starts_with("again") {
            event.tagged(firing.tag).set_after(TEN_SECONDS)?;
        }
        ensure!(!firing.tag.ends_with('!'), "too loud");
        Ok(())
    }
}

/// Row `n` has the time `n` seconds, and the clock says 100.
fn ordered(orders: &[&str], window_end: Option<i64>) -> Test {
    let windows = window_end.map(|end| vec![Window { start: at(0), end: at(end) }; orders.len()]).unwrap_or_default();
    let test = Test::of::<Alarms>().clock(at(100)).timestamps((0..9).map(at)).windows(windows);
    test.process(orders.iter().copied()).unwrap().then()
}

fn fired(outcome: &Outcome) -> Vec<(&str, Option<i64>)> {
    outcome.output().into_iter().zip(outcome.timestamps("").iter().map(|time| time.map(Timestamp::seconds))).collect()
}

#[test]
fn each_tag_fires_once_at_its_latest_setting() {
    let test = ordered(&["after a", "after b", "after c", "after a", "clear c", "held d"], None);
    let early = test.advance_watermark(at(11)).unwrap();
    assert_eq!(fired(&early), [("event b Some(11)", Some(11))]);
    let rest = early.then().advance_watermark(Timestamp::MAX).unwrap();
    assert_eq!(fired(&rest), [("event a Some(13)", Some(13)), ("event d Some(20)", Some(3))]);
}

#[test]
fn a_processing_timer_goes_by_the_clock_or_fires_as_its_window_expires() {
    let early = ordered(&["clock a"], None).advance_clock(Duration::from_secs(9)).unwrap();
    assert_eq!(fired(&early), []);
    let expected = [("clock a Some(110)", Some(0))];
    assert_eq!(fired(&early.then().advance_clock(Duration::from_secs(1)).unwrap()), expected);
    assert_eq!(fired(&ordered(&["clock a"], Some(5)).advance_watermark(at(5)).unwrap()), expected);
}

#[test]
fn no_timer_fires_after_its_window_expires() {
    assert_eq!(fired(&ordered(&["expiry a"], None).drain().unwrap()), [("event a None", None)]);
    let looped = ordered(&["after again"], Some(25)).advance_watermark(at(99)).unwrap();
    let expected = [("event again Some(10)", 10), ("event again Some(20)", 20), ("event again Some(25)", 24)];
    assert_eq!(fired(&looped), expected.map(|(text, time)| (text, Some(time))));
}

#[test]
fn a_timer_that_loops_for_ever_ends_the_test() {
    let error = ordered(&["after again"], None).drain().unwrap_err();
    assert_eq!(error.message(), "the function is still at work after 100000 calls");
}

#[test]
fn what_a_failed_row_or_timer_set_does_not_fire() {
    let outcome = ordered(&["shout a", "after again!"], None).drain().unwrap();
    assert_eq!(fired(&outcome), []);
    let errors = outcome.errors().iter().map(|error| (error.index, error.timer, error.message.as_str()));
    assert_eq!(Vec::from_iter(errors), [(1, Some("event"), "too loud")]);
}

#[test]
fn the_operation_names_families_by_their_place_in_the_binding() {
    #[derive(Row)]
    struct Sent {
        family: i32,
        tag: &'static str,
        time: Option<Timestamp>,
    }

    let families = json!([{"name": "event", "domain": "event"}, {"name": "clock", "domain": "processing"}]);
    assert_eq!(binding::<Alarms>()["timers"], families);
    assert_eq!(abilities::<Alarms>().1, json!(["timestamps", "state"]));

    let timers = [Sent { family: 1, tag: "a", time: Some(at(7)) }, Sent { family: 0, tag: "b", time: None }];
    let reply = Guest::set_up::<Alarms>(json!({})).call("timers", &[Part::column("timers", &timers)]);
    assert_eq!(reply.values::<&str>("out:"), ["clock a Some(7)", "event b None"]);
    assert_eq!(reply.values::<i32>("parents:"), [0, 1]);
}

#[derive(Default)]
struct Report;

#[do_fn]
impl DoFn for Report {
    fn process(&mut self, _: bool, end: &mut EventTimer) {
        end.set(at(4));
    }

    #[on_timer(end)]
    fn report(
        &mut self,
        Key(key): Key<&str>,
        window: Window,
        time: Timestamp,
        #[side_input(singleton)] unit: &str,
        out: &mut Output<String>,
    ) {
        out.emit(format!("{key}: {} of {} {unit}", time.seconds(), window.end.seconds()));
    }
}

#[test]
fn a_timer_knows_its_key_window_time_and_side_inputs() {
    let windows = [5, 6].map(|end| Window { start: at(0), end: at(end) });
    let test = Test::of::<Report>().side_input("unit", ["s"]).keys(["a", "b"]).windows(windows);
    let outcome = test.process([true; 2]).unwrap().then().advance_watermark(at(4)).unwrap();
    assert_eq!(outcome.output::<&str>(), ["a: 4 of 5 s", "b: 4 of 6 s"]);
}

#[derive(Default)]
struct Confused;

#[do_fn]
impl DoFn for Confused {
    fn process(&mut self, _: bool, _key: Key<i64>, _end: &mut EventTimer, _out: &mut Output<bool>) {}

    #[on_timer(end)]
    fn on_end(&mut self, _key: Key<f64>) {}
}

#[test]
fn methods_must_agree_on_the_keys_type() {
    let failure = Guest::new::<Confused>().configure("bind", json!({})).failure();
    assert_eq!(failure, "`confused` must take its `Key` as the same type in every method");
}
