//! Reads JSON toward a known type, from the numbers' own digits, so that no large integer or decimal is rounded.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::row::{Field, Type, Value};

/// Where the type that is read toward came from.
#[derive(Clone, Copy, PartialEq)]
pub enum Typing {
    /// The user asked for it: other fields are skipped, and strings are parsed.
    Declared,
    /// It is a guess from a sample, so whatever departs from it is refused and nothing is lost.
    Inferred,
}

pub fn parse(text: &str, ty: &Type) -> Result<Value, String> {
    parse_with(text, ty, Typing::Declared)
}

pub fn parse_with(text: &str, ty: &Type, typing: Typing) -> Result<Value, String> {
    let text = text.trim_ascii();
    // An object or an array is checked as it is taken apart.
    let text = if text.starts_with(['{', '[']) { text } else { split::<&RawValue>(text)?.get() };
    read(text, ty, typing, Value::MAX_DEPTH)
}

fn split<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T, String> {
    serde_json::from_str(text)
        .map_err(|error| format!("invalid JSON: {error}").replace("at line 1 column", "at column"))
}

fn read(text: &str, ty: &Type, typing: Typing, depth_left: usize) -> Result<Value, String> {
    let inner = |raw: &RawValue, ty: &Type| match depth_left {
        0 => Err(format!("it nests more than {} deep", Value::MAX_DEPTH)),
        _ => read(raw.get(), ty, typing, depth_left - 1),
    };
    match (text.as_bytes().first(), ty) {
        (Some(b'n'), _) => Ok(Value::Null),
        (Some(b't' | b'f'), _) => Value::Bool(text == "true").convert(ty),
        (Some(b'"'), Type::Any | Type::String) => split(text).map(Value::String),
        (Some(b'"'), _) if typing == Typing::Inferred => {
            Err(format!("{} does not fit {ty}", Value::String(split(text)?)))
        }
        (Some(b'"'), _) => Value::parse(&split::<Text>(text)?.0, ty),
        (Some(b'['), Type::List(_) | Type::Any) => {
            let element = if let Type::List(element) = ty { element } else { ty };
            let items = split::<Vec<&RawValue>>(text)?.into_iter().map(|item| inner(item, element));
            items.collect::<Result<_, _>>().map(Value::List)
        }
        (Some(b'{'), Type::Struct(fields)) => read_struct(split(text)?, fields, typing, inner),
        (Some(b'{'), Type::Map(..) | Type::Any) => {
            let (key_type, value_type) = match ty {
                Type::Map(key, value) if **key != Type::Any => (&**key, &**value),
                Type::Map(_, value) => (&Type::String, &**value),
                _ => (&Type::String, ty),
            };
            let members = split::<Members>(text)?.0.into_iter();
            let entries = members.map(|(key, value)| Ok((Value::parse(&key.0, key_type)?, inner(value, value_type)?)));
            entries.collect::<Result<_, String>>().map(Value::Map)
        }
        (Some(b'[' | b'{'), _) => read(text, &Type::Any, typing, depth_left)?.convert(ty),
        (_, Type::Any) if text.contains(['.', 'e', 'E']) => Value::parse(text, &Type::Float64),
        (_, Type::Any) => {
            text.parse().ok().and_then(Value::integer).ok_or_else(|| "an integer has more than 38 digits".to_owned())
        }
        (_, Type::String | Type::Bytes) => Err(format!("{} does not fit {ty}", crate::base::text::shorten(text, 100))),
        _ => Value::parse(text, ty).map_err(|reason| reason.replace('"', "")),
    }
}

fn read_struct(
    members: Members<'_>,
    fields: &[Field],
    typing: Typing,
    read: impl Fn(&RawValue, &Type) -> Result<Value, String>,
) -> Result<Value, String> {
    let mut values = vec![Value::Null; fields.len()];
    for (position, (Text(name), raw)) in members.0.into_iter().enumerate() {
        let in_place = fields.get(position).is_some_and(|field| field.name == name).then_some(position);
        match in_place.or_else(|| fields.iter().position(|field| field.name == name)) {
            Some(index) => {
                values[index] = read(raw, &fields[index].ty).map_err(|reason| format!("field `{name}`: {reason}"))?;
            }
            None if typing == Typing::Declared || raw.get() == "null" => {}
            None => return Err(format!("field `{name}` is new")),
        }
    }
    Ok(Value::record(fields.iter().map(|field| field.name.as_str()).zip(values)))
}

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// An object's members, in order, with their values unread.
#[derive(Default)]
struct Members<'a>(Vec<(Text<'a>, &'a RawValue)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members::default())
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut object: A) -> Result<Self, A::Error> {
        while let Some(member) = object.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::row::json::to_string;

    #[test]
    fn keeps_every_digit() {
        let text = r#"{"id":123456789012345678901234567890,"ratio":0.1,"tags":["é",null,true]}"#;
        assert_eq!(to_string(&parse(text, &Type::Any).unwrap()), text);
        let price = parse("12345678901234567890.25", &Type::Decimal { scale: 2 }).unwrap();
        assert_eq!(to_string(&price), "12345678901234567890.25");
    }

    #[test]
    fn refuses_deep_nesting() {
        let text = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
        assert_eq!(parse(&text, &Type::Any), Err("it nests more than 64 deep".into()));
    }
}
