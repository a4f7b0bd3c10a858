//! Reads JSON toward a known type, from the numbers' own digits, so that no large integer or decimal is rounded.
//!
//! `NaN`, `Infinity` and `-Infinity` are read as Python writes them. Of a repeated key the last value stands, whatever
//! the type.

use indexmap::IndexMap;
use jiter::{Jiter, JiterError, Peek};

use crate::base::text;
use crate::row::{Field, TimeUnit, Type, Value, key};

/// The most values and keys in one text. Each takes many times its spelling's bytes in memory.
const MAX_VALUES: usize = 8_000_000;

/// Where the type that is read toward came from.
#[derive(Clone, Copy, PartialEq)]
pub enum Typing {
    /// The user asked for it: other fields are skipped, and strings are parsed.
    Declared,
    /// It is a guess from a sample, so whatever departs from it is refused and nothing is lost.
    Inferred,
}

/// A string's content, or a number or a bool as it is written.
#[derive(Clone, Copy)]
pub enum Scalar<'a> {
    Text(&'a str),
    Literal(&'a str),
}

/// A value, or why the JSON does not fit the type.
type Fitted = Result<Value, String>;

/// May give the value of the row's field at this position, in place of the usual reading.
type Override<'a> = &'a mut dyn FnMut(usize, Scalar<'_>) -> Option<Fitted>;

pub enum ParseError {
    /// It is not JSON, or passes a limit. No type would help.
    Malformed(String),
    Conversion(String),
}

impl From<ParseError> for String {
    fn from(error: ParseError) -> Self {
        let (ParseError::Malformed(reason) | ParseError::Conversion(reason)) = error;
        reason
    }
}

pub fn parse(text: &str, ty: &Type) -> Result<Value, String> {
    parse_in(text, ty, TimeUnit::default())
}

/// As [`parse`], where the numbers that become times are in `unit`.
pub fn parse_in(text: &str, ty: &Type, unit: TimeUnit) -> Result<Value, String> {
    Ok(Parser::new(text, Typing::Declared, unit).parse(ty, &mut |_, _| None)?)
}

/// What ends the reading of a text. A conversion error does not, since a later member of the same name may replace it.
pub(super) enum Stop {
    Syntax(JiterError),
    TooDeep,
    TooManyValues,
}

impl From<JiterError> for Stop {
    fn from(error: JiterError) -> Self {
        Self::Syntax(error)
    }
}

pub struct Parser<'a> {
    text: &'a str,
    pub(super) tokens: Jiter<'a>,
    pub(super) typing: Typing,
    unit: TimeUnit,
    pub(super) depth: usize,
    /// How many values and keys it has made.
    pub values: usize,
}

impl<'a> Parser<'a> {
    #[inline]
    pub fn new(text: &'a str, typing: Typing, unit: TimeUnit) -> Self {
        let tokens = Jiter::new(text.as_bytes()).with_allow_inf_nan();
        Self { text, tokens, typing, unit, depth: 0, values: 0 }
    }

    /// Reads the whole text.
    pub fn parse(&mut self, ty: &Type, overriding: Override<'_>) -> Result<Value, ParseError> {
        let reason = match self.whole(ty, overriding) {
            Ok(fitted) => return fitted.map_err(ParseError::Conversion),
            Err(Stop::TooDeep) => format!("it nests more than {} deep", Value::MAX_DEPTH),
            Err(Stop::TooManyValues) => format!("it has more than {} values", text::thousands(MAX_VALUES as u64)),
            Err(Stop::Syntax(error)) => {
                let place = error.get_position(&self.tokens);
                let line = if place.line > 1 { format!("line {} ", place.line) } else { String::new() };
                format!("invalid JSON: {} at {line}column {}", error.error_type, place.column)
            }
        };
        Err(ParseError::Malformed(reason))
    }

    fn whole(&mut self, ty: &Type, overriding: Override<'_>) -> Result<Fitted, Stop> {
        let fitted = match (self.tokens.peek()?, ty) {
            (Peek::Object, Type::Struct(fields)) => self.record(fields, overriding)?,
            (next, _) => self.value(next, ty)?,
        };
        self.tokens.finish()?;
        Ok(fitted)
    }

    #[inline]
    pub(super) fn count(&mut self, values: usize) -> Result<(), Stop> {
        self.values += values;
        if self.values > MAX_VALUES { Err(Stop::TooManyValues) } else { Ok(()) }
    }

    pub(super) fn value(&mut self, next: Peek, ty: &Type) -> Result<Fitted, Stop> {
        if !matches!(next, Peek::Array | Peek::Object) {
            return self.scalar(next, ty, |_| None);
        }
        if self.depth == Value::MAX_DEPTH {
            return Err(Stop::TooDeep);
        }
        self.depth += 1;
        let fitted = match (next, ty) {
            (Peek::Array, Type::List(element)) => self.list(element)?,
            (Peek::Array, _) => self.list(&Type::Any)?.and_then(|list| list.convert(ty)),
            (_, Type::Struct(fields)) => self.record(fields, &mut |_, _| None)?,
            (_, Type::Map(key, value)) => self.map(if **key == Type::Any { &Type::String } else { key }, value)?,
            _ => self.map(&Type::String, &Type::Any)?.and_then(|map| map.convert(ty)),
        };
        self.depth -= 1;
        Ok(fitted)
    }

    pub(super) fn scalar(
        &mut self,
        next: Peek,
        ty: &Type,
        overriding: impl FnOnce(Scalar<'_>) -> Option<Fitted>,
    ) -> Result<Fitted, Stop> {
        let scalar = match next {
            Peek::Null => {
                self.tokens.known_null()?;
                return Ok(Ok(Value::Null));
            }
            Peek::String => Scalar::Text(self.tokens.known_str()?),
            _ => Scalar::Literal(self.literal(next)?),
        };
        Ok(overriding(scalar).unwrap_or_else(|| fit(scalar, ty, self.typing, self.unit)))
    }

    /// A number or a bool as it is written.
    #[inline]
    pub(super) fn literal(&mut self, next: Peek) -> Result<&'a str, JiterError> {
        let start = self.tokens.current_index();
        self.tokens.known_skip(next)?;
        Ok(&self.text[start..self.tokens.current_index()])
    }

    fn list(&mut self, element: &Type) -> Result<Fitted, Stop> {
        let mut items = Vec::new();
        let mut misfit = None;
        let mut item = self.tokens.known_array()?;
        while let Some(next) = item {
            self.count(1)?;
            match self.value(next, element)? {
                Ok(value) => items.push(value),
                Err(reason) => misfit = misfit.or(Some(reason)),
            }
            item = self.tokens.array_step()?;
        }
        items.shrink_to_fit();
        Ok(misfit.map_or(Ok(Value::List(items)), Err))
    }

    fn map(&mut self, key_type: &Type, value_type: &Type) -> Result<Fitted, Stop> {
        let mut members = Vec::new();
        let mut name = self.tokens.known_object()?;
        while let Some(text) = name {
            let key = Value::parse_in(text, key_type, self.unit);
            self.count(2)?;
            let next = self.tokens.peek()?;
            let value = self.value(next, value_type)?;
            members.push(match key {
                Ok(key) => (key, value),
                Err(reason) => (Value::Null, Err(reason)),
            });
            name = self.tokens.next_key()?;
        }
        let entries = last_of_each_key(members).into_iter().map(|(key, value)| Ok((key, value?)));
        Ok(entries.collect::<Result<Vec<_>, String>>().map(|mut entries| {
            entries.shrink_to_fit();
            Value::Map(entries)
        }))
    }

    fn record(&mut self, fields: &[Field], overriding: Override<'_>) -> Result<Fitted, Stop> {
        self.count(2 * fields.len())?;
        let mut values: Vec<Fitted> = vec![Ok(Value::Null); fields.len()];
        let mut new_field = None;
        // Members mostly come in the order of the fields.
        let mut expected = 0;
        let mut member = self.tokens.known_object()?;
        while let Some(name) = member {
            let position = match fields.get(expected) {
                Some(field) if field.name == name => Some(expected),
                _ => fields.iter().position(|field| field.name == name),
            };
            let unknown = (position.is_none() && self.typing == Typing::Inferred).then(|| name.to_owned());
            let next = self.tokens.peek()?;
            if let Some(position) = position {
                values[position] = match next {
                    Peek::Array | Peek::Object => self.value(next, &fields[position].ty)?,
                    _ => self.scalar(next, &fields[position].ty, |scalar| overriding(position, scalar))?,
                };
                expected = position + 1;
            } else {
                self.tokens.known_skip(next)?;
                new_field = new_field.or(unknown.filter(|_| next != Peek::Null));
            }
            member = self.tokens.next_key()?;
        }
        if let Some(name) = new_field {
            return Ok(Err(format!("field `{name}` is new")));
        }
        let mut entries = Vec::with_capacity(fields.len());
        for (Field { name, .. }, value) in fields.iter().zip(values) {
            match value {
                Ok(value) => entries.push((name.as_str().into(), value)),
                Err(reason) => return Ok(Err(format!("field `{name}`: {reason}"))),
            }
        }
        Ok(Ok(Value::Map(entries)))
    }
}

fn fit(scalar: Scalar<'_>, ty: &Type, typing: Typing, unit: TimeUnit) -> Fitted {
    match (scalar, ty) {
        (Scalar::Text(text), Type::Any | Type::String) => Ok(text.into()),
        (Scalar::Text(text), _) if typing == Typing::Inferred => {
            Err(format!("{} does not fit {ty}", Value::from(text)))
        }
        (Scalar::Text(text), _) => Value::parse_in(text, ty, unit),
        (Scalar::Literal(word @ ("true" | "false")), _) => Value::Bool(word == "true").convert(ty),
        (Scalar::Literal(number), Type::Any) if number.contains(['.', 'e', 'E', 'N', 'I']) => {
            Value::parse(number, &Type::Float64)
        }
        (Scalar::Literal(number), Type::Any) => {
            number.parse().ok().and_then(Value::integer).ok_or_else(|| "an integer has more than 38 digits".to_owned())
        }
        (Scalar::Literal(number), Type::String | Type::Bytes) => {
            Err(format!("{} does not fit {ty}", text::shorten(number, 100)))
        }
        (Scalar::Literal(number), _) => Value::parse_in(number, ty, unit).map_err(|reason| reason.replace('"', "")),
    }
}

/// Each key once, in its first place and with its last value.
fn last_of_each_key(members: Vec<(Value, Fitted)>) -> Vec<(Value, Fitted)> {
    const FEW: usize = 32;
    let is_repeat = |position: usize| members[..position].iter().any(|(key, _)| *key == members[position].0);
    if members.len() <= FEW && !(1..members.len()).any(is_repeat) {
        return members;
    }
    let by_key: IndexMap<_, _> = members.into_iter().map(|member| (key::encoded(&member.0), member)).collect();
    by_key.into_values().collect()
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

    #[test]
    fn the_last_of_a_repeated_key_stands_among_many() {
        let others: String = (0..100).map(|number| format!(r#""k{number}":0,"#)).collect();
        let mut map = parse(&format!(r#"{{"a":1,{others}"a":2}}"#), &Type::Any).unwrap();
        assert!(matches!(&map, Value::Map(entries) if entries.len() == 101));
        assert_eq!(map.take_field("a"), Value::Int(2));
    }
}
