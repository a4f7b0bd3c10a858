//! `add`, `merge` and `extract`.

use cofferdam_sdk::__private::Part;
use cofferdam_sdk::testing::Test;
use cofferdam_sdk::{Bytes, CombineFn, Error, Inputs, Result, debug, ensure};
use serde_json::json;

use crate::Guest;

#[derive(Default)]
struct Initials;

#[cofferdam_sdk::combine_fn]
impl CombineFn for Initials {
    type Input<'a> = &'a str;
    type Accumulator = Vec<char>;
    type Output = String;

    fn create(&self) -> Vec<char> {
        debug!("create");
        Vec::new()
    }

    fn add_input(&self, letters: &mut Vec<char>, name: &str) -> Result<()> {
        debug!("add_input");
        letters.push(name.chars().next().ok_or_else(|| Error::new("empty name"))?);
        Ok(())
    }

    fn merge(&self, letters: &mut Vec<char>, other: Vec<char>) -> Result<()> {
        debug!("merge");
        letters.extend(other);
        ensure!(letters.len() <= 3, "too many");
        Ok(())
    }

    fn compact(&self, letters: &mut Vec<char>) {
        debug!("compact");
        letters.sort_unstable();
        letters.dedup();
    }

    fn extract(&self, letters: Vec<char>) -> Result<String> {
        debug!("extract");
        if letters.is_empty() { Err(Error::new("nobody").with_class("Empty")) } else { Ok(String::from_iter(letters)) }
    }

    fn teardown(&mut self) -> Result<()> {
        debug!("teardown");
        Ok(())
    }
}

fn encoded(letters: &str) -> Bytes {
    [&[letters.len() as u8], letters.as_bytes()].concat()
}

fn call(operation: &str, request: Part) -> crate::Reply {
    Guest::set_up::<Initials>(json!({})).call(operation, &[request])
}

#[test]
fn add_counts_values_across_groups_and_goes_on_after_an_error() {
    let reply = call("add", Part::column("groups", &[vec!["bo", "al", "bea"], vec![], vec!["", "cy", ""]]));
    assert_eq!(reply.values::<Bytes>("accumulators"), ["ab", "", "c"].map(encoded));
    assert_eq!(reply.errors(), [(3, "empty name"), (5, "empty name")]);
}

#[test]
fn a_group_that_fails_to_merge_keeps_its_slot() {
    let groups = [vec![encoded("ab"), encoded("cd")], vec![encoded("b"), encoded("ab")], vec![vec![0, 0]]];
    let reply = call("merge", Part::column("groups", &groups));
    assert_eq!(reply.values::<Bytes>("accumulators"), [vec![], encoded("ab"), vec![]]);
    assert_eq!(reply.errors(), [(0, "too many"), (2, "cannot decode an accumulator: 1 bytes are left over")]);
}

#[test]
fn a_group_that_fails_to_extract_has_no_result() {
    let reply = call("extract", Part::column("accumulators", &["", "ab"].map(encoded)));
    assert_eq!(reply.values::<&str>("out:"), ["ab"]);
    assert_eq!(reply.errors(), [(0, "nobody")]);
}

#[test]
fn the_binding_has_a_fingerprint() {
    let binding = Guest::new::<Initials>().configure("bind", json!({})).json("binding");
    assert_eq!(binding["input"], json!({"type": "string"}));
    assert!(binding["fingerprint"].as_str().unwrap().starts_with("bincode2:"));
}

#[test]
fn a_test_runs_every_hook() {
    let outcome = Test::of::<Initials>().combine(["émile", "al"]).unwrap();
    let log: Vec<_> = outcome.logs().iter().map(|(_, line)| line.as_str()).collect();
    assert_eq!(log.join(" "), "create add_input compact create add_input compact merge compact extract teardown");
    assert_eq!(outcome.output::<&str>(), ["aé"]);
    assert_eq!(Test::of::<Initials>().combine([""]).unwrap_err().class(), Some("Empty"));
}

#[test]
fn add_inputs_can_reject_single_values() {
    #[derive(Default)]
    struct Sum;

    #[cofferdam_sdk::combine_fn]
    impl CombineFn for Sum {
        type Input<'a> = i64;
        type Accumulator = i64;
        type Output = i64;

        fn create(&self) -> i64 {
            0
        }

        fn add_input(&self, _: &mut i64, _: i64) -> Result<()> {
            unreachable!("`add_inputs` is overridden");
        }

        fn add_inputs(&self, sum: &mut i64, inputs: &mut Inputs<'_, i64>) {
            while let Some(number) = inputs.next() {
                *sum += number;
                if number < 0 {
                    inputs.reject(Error::new("negative"));
                    inputs.reject(Error::new("said twice"));
                }
            }
        }

        fn merge(&self, sum: &mut i64, other: i64) -> Result<()> {
            *sum += other;
            Ok(())
        }

        fn extract(&self, sum: i64) -> Result<i64> {
            Ok(sum)
        }
    }

    let outcome = Test::of::<Sum>().combine([1_i64, -10, 2, -20]).unwrap();
    assert_eq!(outcome.output::<i64>(), [3]);
    let errors: Vec<_> = outcome.errors().iter().map(|error| (error.index, error.message.as_str())).collect();
    assert_eq!(errors, [(1, "negative"), (3, "negative")]);
}
