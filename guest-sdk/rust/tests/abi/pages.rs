//! Lists that come in pages.

use cofferdam_sdk::__private::{PagedList, Part};
use cofferdam_sdk::testing::Test;
use cofferdam_sdk::{Paged, Row, flat_map, map};
use serde_json::json;

use crate::{Guest, abilities, binding};

#[derive(Default, Row)]
struct Group<'a> {
    key: &'a str,
    #[row(rename = "values")]
    words: Paged<'a, String>,
    numbers: Option<Paged<'a, i64>>,
}

#[map]
fn twice(group: Group<'_>) -> String {
    let both: String = group.words.iter().chain(&group.words).collect();
    format!("{} {} {both}", group.key, group.words.len())
}

#[flat_map]
fn numbers(group: Group<'_>) -> impl Iterator<Item = i64> {
    group.numbers.into_iter().flatten()
}

#[test]
fn pages_are_offered_but_not_required() {
    assert_eq!(binding::<twice>()["paged"], json!(["values", "numbers"]));
    assert_eq!(abilities::<twice>(), (json!(["pages"]), json!([])));
}

#[test]
fn a_list_reads_the_same_whole_or_in_pages() {
    let whole = |key| Group { key, words: ["a", "b", "c"].map(String::from).to_vec().into(), numbers: None };
    let rows = [whole("first"), Group { key: "paged", ..Group::default() }, Group::default(), whole("last")];
    let outcome = Test::of::<twice>().pages(1, "values", [vec!["a", "b"], vec!["c"]]).process(rows).unwrap();
    assert_eq!(outcome.output::<&str>(), ["first 3 abcabc", "paged 3 abcabc", " 0 ", "last 3 abcabc"]);
}

#[test]
fn a_long_list_keeps_its_order() {
    let group = |numbers: Vec<i64>| Group { numbers: Some(numbers.into()), ..Group::default() };
    let test = Test::of::<numbers>().pages(2, "numbers", [vec![3000_i64], vec![3001]]);
    let outcome = test.process([group(vec![0]), group((1..3000).collect()), group(Vec::new())]).unwrap();
    assert_eq!(outcome.output::<i64>(), Vec::from_iter(0..3002));
}

/// Names a list of which the host then has no page.
fn unserved() -> [Part; 2] {
    let list = PagedList { row: 0, field: 1, length: 1 << 40 };
    [Part::column("rows", &[Group::default()]), Part::column("paged", &[list])]
}

#[test]
fn the_length_needs_no_page() {
    #[map]
    fn length(group: Group<'_>) -> i64 {
        group.words.len() as i64
    }

    assert_eq!(Guest::set_up::<length>(json!({})).call("process", &unserved()).values::<i64>("out:"), [1 << 40]);
}

#[test]
#[should_panic(expected = "cannot read a paged list: the host has no such page")]
fn a_missing_page_does_not_pass_for_the_end() {
    Guest::set_up::<twice>(json!({})).call("process", &unserved());
}
