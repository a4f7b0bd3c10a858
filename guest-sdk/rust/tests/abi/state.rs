//! The five kinds of state.

use cofferdam_sdk::testing::Test;
use cofferdam_sdk::{
    BagState, CombineFn, CombiningState, DoFn, MapState, Output, Result, SetState, Timestamp, ValueState, Window,
    combine_fn, do_fn, ensure,
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Guest, abilities, binding};

/// The first so many letters of its inputs.
#[derive(Deserialize)]
struct Prefix {
    length: usize,
}

#[combine_fn]
impl CombineFn for Prefix {
    type Input<'a> = &'a str;
    type Accumulator = String;
    type Output = String;

    fn setup(args: Self) -> Result<Self> {
        Ok(args)
    }

    fn create(&self) -> String {
        String::new()
    }

    fn add_input(&self, text: &mut String, word: &str) -> Result<()> {
        ensure!(word.is_ascii(), "{word} is not ASCII");
        self.merge(text, word.to_owned())
    }

    fn merge(&self, text: &mut String, other: String) -> Result<()> {
        text.push_str(&other);
        Ok(())
    }

    fn compact(&self, text: &mut String) {
        text.truncate(self.length);
    }

    fn extract(&self, text: String) -> Result<String> {
        Ok(text)
    }
}

struct Remember {
    letters: usize,
}

#[do_fn]
impl DoFn for Remember {
    fn setup() -> Result<Self> {
        Ok(Self { letters: 4 })
    }

    /// Shows the state before each word. `-word` removes that word, and `clear` everything.
    #[expect(clippy::too_many_arguments)]
    fn process(
        &mut self,
        word: &str,
        last: &mut ValueState<String>,
        all: &mut BagState<String>,
        distinct: &mut SetState<String>,
        counts: &mut MapState<String, u32>,
        #[combine_with(Prefix { length: self.letters })] start: &mut CombiningState<Prefix>,
        out: &mut Output<String>,
    ) -> Result<()> {
        let lists = (Vec::from_iter(all.iter()), Vec::from_iter(distinct.iter()), Vec::from_iter(counts.iter()));
        out.emit(format!("{:?} {lists:?} {}", last.get(), start.get()?).replace('"', ""));
        assert_eq!([all.is_empty(), start.is_empty()], [last.is_empty(); 2]);
        assert_eq!(distinct.contains(word), counts.get(word).is_some());
        if let Some(word) = word.strip_prefix('-') {
            distinct.remove(word);
            counts.remove(word);
        } else if word.starts_with("clear") {
            last.clear();
            all.clear();
            distinct.clear();
            counts.clear();
            start.clear();
            ensure!(word == "clear", "{word} is not a command");
        } else {
            last.set(word.to_owned());
            all.push(word.to_owned());
            distinct.insert(word);
            counts.insert(word, counts.get(word).unwrap_or(0) + 1);
            start.add(word)?;
        }
        Ok(())
    }
}

const NOTHING: &str = "None ([], [], []) ";
const ONLY_A: &str = "Some(a) ([a], [a], [(a, 1)]) a";

fn last_shown(words: &[&str]) -> String {
    let words = words.iter().copied().chain(["show"]);
    Test::of::<Remember>().process(words).unwrap().output().pop().unwrap()
}

#[test]
fn each_kind_keeps_what_it_should() {
    assert_eq!(last_shown(&[]), NOTHING);
    assert_eq!(last_shown(&["to", "be", "to"]), "Some(to) ([to, be, to], [be, to], [(be, 1), (to, 2)]) tobe");
    assert_eq!(last_shown(&["to", "be", "-to"]), "Some(be) ([to, be], [be], [(be, 1)]) tobe");
    assert_eq!(last_shown(&["to", "clear"]), NOTHING);
}

#[test]
fn a_failed_rows_changes_are_taken_back_within_the_call() {
    assert_eq!(last_shown(&["a", "é"]), ONLY_A);
    assert_eq!(last_shown(&["é", "a", "clear!"]), ONLY_A);
}

#[test]
fn state_belongs_to_a_key_and_a_window_and_ends_with_the_window() {
    let window = |end| Window { start: Timestamp::from_seconds(0), end: Timestamp::from_seconds(end) };
    let first = Test::of::<Remember>().keys(["x", "y", "x"]).windows([10, 10, 20].map(window)).process(["a"; 3]);
    let first = first.unwrap();
    assert_eq!(first.output::<&str>(), [NOTHING; 3]);

    let expired = first.then().advance_watermark(Timestamp::from_seconds(10)).unwrap();
    let second = expired.then().keys(["x", "x"]).windows([10, 20].map(window)).process(["b"; 2]).unwrap();
    assert_eq!(second.output::<&str>(), [NOTHING, ONLY_A]);
}

#[test]
fn the_binding_lists_each_cell_with_a_fingerprint_of_its_kind_and_type() {
    assert_eq!(abilities::<Remember>(), (json!(["state"]), json!(["state"])));
    let cells = binding::<Remember>()["state"].as_array().unwrap().clone();
    assert_eq!(Vec::from_iter(cells.iter().map(|cell| &cell["name"])), ["last", "all", "distinct", "counts", "start"]);
    let kinds = cells.iter().map(|cell| cell["fingerprint"].as_str().unwrap().split_once(':').unwrap().0);
    assert_eq!(Vec::from_iter(kinds), ["value", "bag", "set", "map", "combining"]);
    assert_ne!(binding::<Pile>()["state"][0]["fingerprint"], cells[1]["fingerprint"]);
}

/// Declares a DoFn that has a bag of `$type`.
macro_rules! with_bag {
    ($name:ident, $type:ty, |$count:ident, $bag:ident| $body:expr) => {
        #[derive(Default)]
        struct $name;

        #[do_fn]
        impl DoFn for $name {
            fn process(&mut self, $count: i64, $bag: &mut BagState<$type>, out: &mut Output<Vec<i64>>) {
                out.emit($body);
            }
        }
    };
}

with_bag!(Pile, i64, |count, pile| {
    (0..count).for_each(|number| pile.push(number));
    pile.iter().collect()
});

#[test]
fn a_bag_is_read_in_order_across_pages() {
    for count in [0, 32, 33, 20_000] {
        assert_eq!(Test::of::<Pile>().process([count]).unwrap().output::<Vec<i64>>(), [Vec::from_iter(0..count)]);
    }
}

#[derive(Serialize, Deserialize)]
struct Sparse {
    #[serde(skip_serializing_if = "Option::is_none")]
    number: Option<i64>,
}

with_bag!(Unreadable, Sparse, |_count, sparse| {
    sparse.push(Sparse { number: None });
    sparse.iter().filter_map(|value| value.number).collect()
});

with_bag!(Untyped, serde_json::Value, |_count, _documents| Vec::new());

#[test]
#[should_panic(expected = "cannot decode the state `sparse`: UnexpectedEnd")]
fn a_value_that_cannot_be_read_back_names_its_state() {
    let _ = Test::of::<Unreadable>().process([1_i64]);
}

#[test]
fn a_type_that_could_never_be_read_back_stops_the_job() {
    let failure = Guest::new::<Untyped>().configure("bind", json!({})).failure();
    assert!(failure.as_str().unwrap().starts_with("the state `documents` cannot be decoded without"), "{failure}");
}
