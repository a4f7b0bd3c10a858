//! Columns of type `any`, a column at a time.
//!
//! Each value of such a column is CBOR, and may be of any kind. In practice the values of a batch are mostly of one kind,
//! or are maps with the same keys. This module goes between such a column and a typed one, and builds no
//! [`Value`](super::Value) on the way. Where the values differ, it gives `None`, and the caller takes the general path.

mod builder;
mod item;
mod maps;
mod narrow;
mod widen;

pub use maps::{look_up, split};
pub use narrow::{learn, narrow, narrow_to};
pub use widen::{WholeFloats, refines, widen};

#[cfg(test)]
mod tests {
    use arrow_array::ArrayRef;
    use arrow_array::cast::AsArray;

    use super::*;
    use crate::row::{Type, Value, column, json};

    fn any(texts: &[&str]) -> ArrayRef {
        column::from_values(&Type::Any, texts.iter().map(|text| json::parse(text, &Type::Any).unwrap())).unwrap()
    }

    fn values(column: &ArrayRef) -> Vec<Value> {
        column::values(column).collect()
    }

    #[test]
    fn a_learned_column_has_the_same_values_and_widens_back() {
        for (texts, learned) in [
            (&["1", "null", "-9223372036854775808", "70000"][..], "int64"),
            (&["1", "9223372036854775808"], "any"),
            (&["1", "1.5"], "any"),
            (&["null", "1.5"], "float64"),
            (&["true", "false"], "bool"),
            (&[r#""é""#, r#""""#], "string"),
            (&["null"], "any"),
            (&[r#"{"a":1,"b":{"c":[1]}}"#, r#"{"a":null,"b":{"c":2}}"#], "{a: int64, b: {c: any}}"),
            (&[r#"{"a":1,"b":2}"#, r#"{"b":2,"a":1}"#], "any"),
            (&[r#"{"a":1}"#, "null"], "any"),
            (&[r#"{"a":1,"b":2,"c":3,"d":4,"e":5,"f":6}"#, "1", "2", "3", "4"], "any"),
            (&[r#"{"a":{"b":{"c":0}}}"#], "{a: {b: {c: int64}}}"),
            (&["{}"], "any"),
        ] {
            let original = any(texts);
            let (ty, typed) = learn(&original, &Type::Any).unwrap();
            assert_eq!(ty.to_string(), learned);
            assert_eq!(values(&typed), values(&original));
            assert_eq!(values(&widen(&typed, &Type::Any, WholeFloats::Stay).unwrap()), values(&original));
        }
    }

    #[test]
    fn a_field_is_found_behind_values_of_any_kind() {
        let rows = any(&[r#"{"x":[1,{"n":0},"t"],"y":1e40,"n":7}"#, r#"{"x":1}"#, "3", "null", r#"{"n":null}"#]);
        let found = look_up(rows.as_binary(), "n").unwrap();
        assert_eq!(values(&found)[0], Value::Int(7));
        assert_eq!(found.null_count(), 4);
    }

    #[test]
    fn only_safe_integers_are_taken_from_floats() {
        let floats = [3.0, -0.0, 0.5, 2f64.powi(53)].map(Value::Float);
        let column = column::from_values(&Type::Float64, floats.clone()).unwrap();
        let widened = values(&widen(&column, &Type::Any, WholeFloats::BecomeIntegers).unwrap());
        assert_eq!(widened[0], Value::Int(3));
        assert_eq!(widened[1..], floats[1..]);
    }
}
