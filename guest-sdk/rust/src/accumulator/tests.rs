#![expect(dead_code, reason = "only the shapes of these types matter")]

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::Deserialize;

use super::*;
use crate::{Date, Decimal, Timestamp, Value};

#[derive(Deserialize)]
struct Mean {
    sum: f64,
    count: u64,
}

#[derive(Deserialize)]
enum Tree<T> {
    Branch(Box<Tree<T>>, Box<Tree<T>>),
    Leaf { value: T },
}

fn of<T: DeserializeOwned>() -> String {
    fingerprint::<T>("it").unwrap()
}

#[test]
fn a_fingerprint_is_fixed_for_good() {
    let lines = shape::trace::<Mean>().unwrap();
    assert_eq!(Vec::from_iter(lines), ["/0: f64", "/1: u64", ": struct of sum, count"]);
    assert_eq!(of::<Mean>(), "bincode2:156229338f2b692b");
    assert_eq!(of::<crate::Value>(), "bincode2:f292e6fbfbdca77a");
}

#[test]
fn each_shape_has_its_own_fingerprint() {
    #[derive(Deserialize)]
    struct Renamed {
        total: f64,
        count: u64,
    }
    let fingerprints = [
        of::<Mean>(),
        of::<Renamed>(),
        of::<(f64, u64)>(),
        of::<Option<Mean>>(),
        of::<Vec<Vec<i32>>>(),
        of::<Vec<Vec<i64>>>(),
        of::<BTreeMap<String, i32>>(),
        of::<BTreeMap<String, i64>>(),
        of::<Result<i32, Result<i32, i32>>>(),
        of::<Result<i32, Result<i32, i64>>>(),
        of::<Tree<i32>>(),
        of::<Tree<i64>>(),
        of::<(Tree<i32>, i32)>(),
        of::<(Tree<i32>, i64)>(),
        of::<(Value, i32)>(),
        of::<(Value, i64)>(),
        of::<Decimal<2>>(),
        of::<Decimal<3>>(),
        of::<Timestamp>(),
        of::<i64>(),
    ];
    assert_eq!(BTreeSet::from_iter(&fingerprints).len(), fingerprints.len(), "{fingerprints:#?}");
}

#[test]
fn types_that_encode_alike_share_a_fingerprint() {
    assert_eq!(of::<HashMap<String, Box<Mean>>>(), of::<BTreeMap<String, Mean>>());
}

#[test]
fn a_type_that_could_never_be_decoded_is_refused() {
    let error = fingerprint::<Vec<serde_json::Value>>("the accumulator").unwrap_err();
    assert!(error.message().starts_with("the accumulator cannot be decoded without field names"), "{error}");
}

#[test]
fn the_sdks_types_survive_encoding() {
    let (timestamp, date, decimal) = (Timestamp::from_micros(-1), Date::from_days(7), Decimal::<2>::from_units(-199));
    let value = Value::from_iter([("é", Value::List(vec![timestamp.into(), decimal.into(), vec![1_u8].into()]))]);
    let accumulator = (timestamp, date, decimal, value);
    let bytes = to_bytes("it", &accumulator).unwrap();
    assert_eq!(decode::<(Timestamp, Date, Decimal<2>, Value)>("it", &bytes).unwrap(), accumulator);
}

#[test]
fn corrupt_bytes_are_refused() {
    let huge_length = [252, 0xff, 0xff, 0xff, 0x7f];
    assert_eq!(decode::<String>("it", &huge_length).unwrap_err().message(), "cannot decode it: LimitExceeded");
    assert_eq!(decode::<u8>("it", &[1, 2, 3]).unwrap_err().message(), "cannot decode it: 2 bytes are left over");
}
