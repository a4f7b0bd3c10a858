//! Serde for the SDK's types: as people write them in arguments, and compact and lossless in accumulators.

use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value as Json;

use super::{Bytes, Date, Decimal, ParseError, Timestamp, Value, decimal};

/// Implements serde as the type's text in a readable format, and as a named number in any other.
macro_rules! text_or_number {
    ([$($generics:tt)*] $type:ty, $name:expr, $to_number:path, $from_number:expr) => {
        impl<$($generics)*> Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                if serializer.is_human_readable() {
                    return serializer.collect_str(self);
                }
                serializer.serialize_newtype_struct($name, &$to_number(*self))
            }
        }

        impl<'de, $($generics)*> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                if deserializer.is_human_readable() {
                    return parse(deserializer);
                }
                let number = deserializer.deserialize_newtype_struct($name, Newtype(PhantomData))?;
                Option::from($from_number(number)).ok_or_else(|| D::Error::custom("number out of range"))
            }
        }
    };
}

text_or_number!([] Timestamp, "Timestamp", Timestamp::micros, Timestamp::from_micros);
text_or_number!([] Date, "Date", Date::days, Date::from_days);
text_or_number!([const SCALE: u8] Decimal<SCALE>, Self::SERDE_NAME, Decimal::units, Self::checked_from_units);

impl<const SCALE: u8> Decimal<SCALE> {
    /// The scale in digits, so that an accumulator's fingerprint changes with it.
    const SERDE_NAME: &'static str = match str::from_utf8(&[b'D', b'0' + SCALE / 10, b'0' + SCALE % 10]) {
        Ok(name) => name,
        Err(_) => unreachable!(),
    };
}

fn parse<'de, T: FromStr<Err = ParseError>, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
    match Json::deserialize(deserializer)? {
        Json::String(text) => text.parse(),
        other => other.to_string().parse(),
    }
    .map_err(D::Error::custom)
}

struct Newtype<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for Newtype<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number")
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, deserializer: D) -> Result<T, D::Error> {
        T::deserialize(deserializer)
    }
}

/// A [`Value`] with its variant spelled out, for formats that do not describe themselves.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Value")]
enum Tagged {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    String(String),
    Bytes(Bytes),
    Timestamp(Timestamp),
    Date(Date),
    Decimal { units: i128, scale: u8 },
    List(Vec<Value>),
    Map(Vec<(Value, Value)>),
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if !serializer.is_human_readable() {
            return Tagged::serialize(self, serializer);
        }
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(value) => value.serialize(serializer),
            Self::Int(value) => value.serialize(serializer),
            Self::Float(value) => value.serialize(serializer),
            Self::String(text) => text.serialize(serializer),
            Self::Bytes(bytes) => serializer.serialize_bytes(bytes),
            Self::Timestamp(timestamp) => timestamp.serialize(serializer),
            Self::Date(date) => date.serialize(serializer),
            Self::Decimal { units, scale } => decimal::to_text(*units, *scale).serialize(serializer),
            Self::List(elements) => elements.serialize(serializer),
            Self::Map(entries) => serializer.collect_map(entries.iter().map(|(key, value)| (key, value))),
        }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            return Json::deserialize(deserializer).map(from_json);
        }
        Tagged::deserialize(deserializer)
    }
}

fn from_json(json: Json) -> Value {
    match json {
        Json::Null => Value::Null,
        Json::Bool(value) => value.into(),
        Json::Number(number) => match (number.as_i64(), number.as_u64()) {
            (Some(integer), _) => integer.into(),
            (None, Some(large)) => Value::Decimal { units: large.into(), scale: 0 },
            (None, None) => number.as_f64().into(),
        },
        Json::String(text) => text.into(),
        Json::Array(elements) => Value::List(elements.into_iter().map(from_json).collect()),
        Json::Object(fields) => fields.into_iter().map(|(name, value)| (name, from_json(value))).collect(),
    }
}
