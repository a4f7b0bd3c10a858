//! The tracer's answer to each thing that a type can ask for.

use serde::Deserializer;
use serde::de::value::Error;
use serde::de::{Error as _, Visitor};

use super::Tracer;
use super::access::{Items, Variant};

type Names = &'static [&'static str];

macro_rules! samples {
    ($($method:ident: $what:literal => $visit:ident($($sample:expr)?),)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            self.note($what);
            visitor.$visit($($sample)?)
        }
    )*};
}

impl<'de> Deserializer<'de> for &mut Tracer {
    type Error = Error;

    samples! {
        deserialize_bool: "bool" => visit_bool(true),
        deserialize_i8: "i8" => visit_i8(1),
        deserialize_i16: "i16" => visit_i16(1),
        deserialize_i32: "i32" => visit_i32(1),
        deserialize_i64: "i64" => visit_i64(1),
        deserialize_i128: "i128" => visit_i128(1),
        deserialize_u8: "u8" => visit_u8(1),
        deserialize_u16: "u16" => visit_u16(1),
        deserialize_u32: "u32" => visit_u32(1),
        deserialize_u64: "u64" => visit_u64(1),
        deserialize_u128: "u128" => visit_u128(1),
        deserialize_f32: "f32" => visit_f32(1.0),
        deserialize_f64: "f64" => visit_f64(1.0),
        deserialize_char: "char" => visit_char('1'),
        deserialize_str: "string" => visit_str(""),
        deserialize_string: "string" => visit_str(""),
        deserialize_bytes: "bytes" => visit_bytes(&[]),
        deserialize_byte_buf: "bytes" => visit_bytes(&[]),
        deserialize_unit: "unit" => visit_unit(),
    }

    serde::forward_to_deserialize_any!(identifier ignored_any);

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        self.needs_self_description = true;
        Err(Error::custom("no fixed shape"))
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_unit(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.container::<V, _>("option", |tracer| {
            if tracer.recurring { visitor.visit_none() } else { tracer.at("some", |tracer| visitor.visit_some(tracer)) }
        })
    }

    // A newtype's name is all that sets it apart from what it wraps, so unlike a struct's it counts.
    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &str, visitor: V) -> Result<V::Value, Error> {
        self.container::<V, _>("newtype", |tracer| tracer.at(name, |tracer| visitor.visit_newtype_struct(tracer)))
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.container::<V, _>("sequence", |tracer| visitor.visit_seq(Items::sample(tracer)))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.container::<V, _>("map", |tracer| visitor.visit_map(Items::sample(tracer)))
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Error> {
        self.container::<V, _>(&format!("tuple of {len}"), |tracer| visitor.visit_seq(Items::exactly(len, tracer)))
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(self, _: &str, len: usize, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_tuple(len, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(self, _: &str, fields: Names, visitor: V) -> Result<V::Value, Error> {
        let what = format!("struct of {}", fields.join(", "));
        self.container::<V, _>(&what, |tracer| visitor.visit_seq(Items::exactly(fields.len(), tracer)))
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, variants: Names, visitor: V) -> Result<V::Value, Error> {
        if variants.is_empty() {
            return Err(Error::custom("no variants"));
        }
        self.container::<V, _>("enum", |tracer| {
            let index = tracer.choose(variants);
            tracer.at(variants[index], |tracer| visitor.visit_enum(Variant { index, tracer }))
        })
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}
