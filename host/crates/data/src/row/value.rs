//! A [`Value`] holds one value of any type, outside a column.
//!
//! It is the general and slow path. Settings, `any` values and whatever has no columnar code of its own go through it.

use std::cmp::Ordering;
use std::fmt;

use super::{Decimal, json, key};
use crate::base::text;

/// One value of any type. A struct is a map with string keys.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Decimal(Decimal),
    String(String),
    Bytes(Vec<u8>),
    Timestamp(i64),
    Date(i32),
    List(Vec<Value>),
    Map(Vec<(Value, Value)>),
}

impl Value {
    pub const MAX_DEPTH: usize = 64;

    pub fn record<'a>(fields: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
        Value::Map(fields.into_iter().map(|(name, value)| (name.into(), value)).collect())
    }

    /// An integer, as a decimal when it is too large for int64.
    #[inline]
    pub fn integer(number: i128) -> Option<Value> {
        i64::try_from(number).map(Value::Int).ok().or_else(|| Decimal::new(number, 0).map(Value::Decimal))
    }

    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self, Value::Null)
    }

    #[inline]
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Value::String(text) => Some(text),
            _ => None,
        }
    }

    /// The float that reads back as the number.
    pub fn as_exact_float(&self) -> Option<f64> {
        let float = self.as_float()?;
        let Some(exact) = self.as_decimal().filter(|_| !matches!(self, Value::Float(_))) else { return Some(float) };
        let spellings = [Decimal::from_float(float), Value::Float(float).as_decimal()];
        spellings.into_iter().flatten().any(|spelling| spelling.compare(exact).is_eq()).then_some(float)
    }

    /// The float32 that is the number, or that is spelled as it is, as 0.1 is. Returns its value, and that of its spelling.
    pub fn narrowed(wide: f64) -> Option<(f64, f64)> {
        let stored = f64::from(wide as f32);
        let spelled = ryu::Buffer::new().format(wide as f32).parse().ok()?;
        (stored == wide || spelled == wide || wide.is_nan()).then_some((stored, spelled))
    }

    /// The nearest float to any number.
    #[inline]
    pub fn as_float(&self) -> Option<f64> {
        match self {
            Value::Int(number) => Some(*number as f64),
            Value::Float(number) => Some(*number),
            Value::Decimal(number) => Some(number.to_float()),
            _ => None,
        }
    }

    #[inline]
    pub fn as_decimal(&self) -> Option<Decimal> {
        match self {
            Value::Int(number) => Decimal::new((*number).into(), 0),
            // A large whole float is not the number that its shortest spelling suggests.
            Value::Float(number) if number.fract() == 0.0 => Decimal::new(*number as i128, 0),
            Value::Float(number) => Decimal::from_float(*number),
            Value::Decimal(number) => Some(*number),
            _ => None,
        }
    }

    /// Moves a field out of a map. A missing one is null.
    pub fn take_field(&mut self, name: &str) -> Value {
        let Value::Map(entries) = self else { return Value::Null };
        let entry = entries.iter_mut().find(|(key, _)| key.as_str() == Some(name));
        entry.map(|(_, value)| std::mem::take(value)).unwrap_or_default()
    }

    /// The value as a row: a map stays, and anything else becomes `{element: value}`.
    pub fn into_row(self) -> Value {
        match self {
            Value::Map(_) => self,
            scalar => Value::record([("element", scalar)]),
        }
    }

    /// The value with its maps' null entries left out, at any depth.
    pub fn without_null_fields(self) -> Value {
        match self {
            Value::List(items) => Value::List(items.into_iter().map(Value::without_null_fields).collect()),
            Value::Map(entries) => {
                let present = entries.into_iter().filter(|(_, value)| !value.is_null());
                Value::Map(present.map(|(key, value)| (key, value.without_null_fields())).collect())
            }
            scalar => scalar,
        }
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Value::Null => "null",
            Value::Bool(_) => "bool",
            Value::Int(_) | Value::Float(_) | Value::Decimal(_) => "number",
            Value::String(_) => "string",
            Value::Bytes(_) => "bytes",
            Value::Timestamp(_) => "timestamp",
            Value::Date(_) => "date",
            Value::List(_) => "list",
            Value::Map(_) => "map",
        }
    }

    /// A total order. Numbers compare by value, with NaN last; maps whatever their order; values of different kinds by the kind's name.
    pub fn compare(&self, other: &Value) -> Ordering {
        use Value::*;
        match (self, other) {
            (Bool(a), Bool(b)) => a.cmp(b),
            (Int(a), Int(b)) | (Timestamp(a), Timestamp(b)) => a.cmp(b),
            (String(a), String(b)) => a.cmp(b),
            (Bytes(a), Bytes(b)) => a.cmp(b),
            (Date(a), Date(b)) => a.cmp(b),
            (List(a), List(b)) => compare_in_turn(a, b, Value::compare),
            (Map(a), Map(b)) => {
                let [mut a, mut b] = [a, b].map(|entries| entries.iter().collect::<Vec<_>>());
                for entries in [&mut a, &mut b] {
                    entries.sort_by_cached_key(|(name, _)| key::encoded(name));
                }
                compare_in_turn(&a, &b, |a, b| a.0.compare(&b.0).then_with(|| a.1.compare(&b.1)))
            }
            _ => match (self.as_float(), other.as_float()) {
                (Some(a), Some(b)) => Self::compare_floats(a, b).then_with(|| self.compare_exactly(other)),
                _ => self.kind().cmp(other.kind()),
            },
        }
    }

    #[inline]
    pub fn compare_floats(a: f64, b: f64) -> Ordering {
        a.partial_cmp(&b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()))
    }

    /// Orders numbers that round to the same float.
    fn compare_exactly(&self, other: &Value) -> Ordering {
        self.as_decimal().zip(other.as_decimal()).map_or(Ordering::Equal, |(a, b)| a.compare(b))
    }
}

fn compare_in_turn<T>(a: &[T], b: &[T], compare: impl Fn(&T, &T) -> Ordering) -> Ordering {
    a.iter().zip(b).map(|(a, b)| compare(a, b)).find(|order| order.is_ne()).unwrap_or_else(|| a.len().cmp(&b.len()))
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Value::String(text.to_owned())
    }
}

/// JSON, cut to a length that suits a message.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&text::shorten(&json::to_string(self), 500))
    }
}
