//! How values cross the boundary.

use std::collections::BTreeMap;

use cofferdam_sdk::{Bytes, Date, Decimal, Error, Result, Row, Timestamp, Value};

#[derive(Row)]
pub struct AllTypes<'a> {
    flag: Option<bool>,
    small: Option<i32>,
    large: Option<i64>,
    single: Option<f32>,
    double: Option<f64>,
    text: Option<&'a str>,
    blob: Option<Bytes>,
    moment: Option<Timestamp>,
    day: Option<Date>,
    price: Option<Decimal<2>>,
    items: Option<Vec<Option<String>>>,
    lookup: Option<BTreeMap<&'a str, Option<i64>>>,
    nested: Option<Nested>,
    anything: Value,
}

#[derive(Row)]
pub struct Nested {
    id: Option<i64>,
    tags: Option<Vec<Option<i64>>>,
}

/// Gives back a row of every type.
#[cofferdam_sdk::map]
pub fn echo_types(row: AllTypes<'_>) -> AllTypes<'_> {
    row
}

/// Adds `doubled` to a row with any fields. Rust's types are fixed when it compiles, so the result is an open row.
#[cofferdam_sdk::map]
pub fn pass_through(mut row: Value) -> Result<Value> {
    let doubled = row.get("id").and_then(Value::as_i64).and_then(|id| id.checked_mul(2));
    row.set("doubled", doubled.ok_or_else(|| Error::new("the row has no id that can be doubled"))?)?;
    Ok(row)
}
