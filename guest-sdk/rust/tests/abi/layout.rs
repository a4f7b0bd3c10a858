//! Each type's exact buffers, in both directions.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::fmt::Debug;

use cofferdam_sdk::__private::Part;
use cofferdam_sdk::{Date, Decimal, FromColumn, Row, Timestamp};

use crate::int32s;

const NO_NULLS: Vec<u8> = Vec::new();

#[track_caller]
pub fn check<T: FromColumn<'static> + PartialEq + Debug>(values: &[T], buffers: &[Vec<u8>]) {
    let part = Box::leak(Box::new(Part { label: "rows".into(), rows: values.len() as u32, buffers: buffers.to_vec() }));
    assert_eq!(Part::column("rows", values), *part);
    assert_eq!(part.values::<T>().unwrap(), values);
}

#[test]
fn bits_are_packed_from_the_lowest() {
    let bits = [true, false, true, true, false, false, false, false, true];
    check(&bits, &[NO_NULLS, vec![0b1101, 0b1]]);
    check(&[Some(true), None, Some(false)], &[vec![0b101], vec![0b001]]);
}

#[test]
fn numbers_are_little_endian() {
    check(&[1_i32, -2], &[NO_NULLS, vec![1, 0, 0, 0, 0xfe, 0xff, 0xff, 0xff]]);
    check(&[0x0102_i64], &[NO_NULLS, vec![2, 1, 0, 0, 0, 0, 0, 0]]);
    check(&[1.0_f32], &[NO_NULLS, vec![0, 0, 0x80, 0x3f]]);
    check(&[-2.0_f64], &[NO_NULLS, vec![0, 0, 0, 0, 0, 0, 0, 0xc0]]);
    check(&[Timestamp::from_seconds(1)], &[NO_NULLS, vec![0x40, 0x42, 0x0f, 0, 0, 0, 0, 0]]);
    check(&[None, Some(Date::from_days(-1))], &[vec![0b10], int32s(&[0, -1])]);
    check(&[Some(Decimal::<2>::from_units(-2)), None], &[vec![0b01], int32s(&[-2, -1, -1, -1, 0, 0, 0, 0])]);
}

#[test]
fn validity_is_empty_without_a_null() {
    check(&[Some(7_i32)], &[NO_NULLS, int32s(&[7])]);
}

#[test]
fn strings_and_bytes_are_offsets_and_data() {
    let buffers = [vec![0b1011], int32s(&[0, 5, 5, 5, 6]), "caféx".into()];
    let texts = [Some("café"), Some(""), None, Some("x")];
    check(&texts, &buffers);
    check(&texts.map(|text| text.map(String::from)), &buffers);
    check(&texts.map(|text| text.map(Cow::from)), &buffers);
    check(&texts.map(|text| text.map(str::as_bytes)), &buffers);
    check(&texts.map(|text| text.map(Vec::<u8>::from)), &buffers);
}

#[test]
fn values_of_every_short_length_are_copied_whole() {
    let values: Vec<Vec<u8>> = (0..40).map(|length| (1..=length).collect()).collect();
    let offsets: Vec<i32> = (0..=40).map(|count| (0..count).sum()).collect();
    check(&values, &[NO_NULLS, int32s(&offsets), values.concat()]);
}

#[test]
fn an_empty_column_still_has_its_first_offset() {
    check::<Vec<&str>>(&[], &[NO_NULLS, int32s(&[0]), NO_NULLS, int32s(&[0]), vec![]]);
}

#[test]
fn a_list_is_offsets_and_its_elements() {
    let lists = [Some(vec![Some(1_i32), None]), None, Some(vec![]), Some(vec![Some(3)])];
    check(&lists, &[vec![0b1101], int32s(&[0, 2, 2, 2, 3]), vec![0b101], int32s(&[1, 0, 3])]);
}

#[test]
fn a_map_is_offsets_keys_and_values() {
    let buffers = [vec![0b01], int32s(&[0, 1, 1]), NO_NULLS, int32s(&[0, 2]), "é".into(), vec![0], int32s(&[0])];
    check(&[Some(BTreeMap::from([("é", None::<i32>)])), None], &buffers);
    check(&[Some(HashMap::from([("é", None::<i32>)])), None], &buffers);
}

#[derive(Debug, PartialEq, Row)]
struct Inner<'a> {
    name: &'a str,
    rank: Option<i32>,
}

#[derive(Debug, PartialEq, Row)]
pub struct Outer<'a> {
    inner: Option<Inner<'a>>,
    kind: &'static str,
}

#[test]
fn a_null_struct_has_a_slot_in_each_field() {
    let rows = [Outer { inner: None, kind: "a" }, Outer { inner: Some(Inner { name: "n", rank: Some(4) }), kind: "b" }];
    let buffers = [
        vec![NO_NULLS, vec![0b10]],
        vec![NO_NULLS, int32s(&[0, 0, 1]), "n".into()],
        vec![vec![0b10], int32s(&[0, 4])],
        vec![NO_NULLS, int32s(&[0, 1, 2]), "ab".into()],
    ];
    check(&rows, &buffers.concat());
}

#[test]
fn a_struct_may_have_no_fields() {
    #[derive(Debug, PartialEq, Row)]
    struct Empty {}

    check(&[Empty {}, Empty {}], &[NO_NULLS]);
}

#[test]
fn a_malformed_column_is_refused() {
    let message = |buffers| Part { label: "rows".into(), rows: 2, buffers }.values::<i32>().unwrap_err().to_string();
    assert_eq!(message(vec![NO_NULLS]), "cannot read the part `rows`: a column has too few buffers");
    assert_eq!(
        message(vec![NO_NULLS, vec![0; 7]]),
        "cannot read the part `rows`: a buffer of 7 bytes does not hold 2 items of 4 bytes"
    );
}
