//! The encoding of `any`, as `docs/abi.md` gives it.

use std::convert::Infallible;

use minicbor::data::{Int, Tag, Type};
use minicbor::decode::Error as DecodeError;
use minicbor::encode::Error as EncodeError;
use minicbor::{Decoder, Encoder};

use super::time::{self, SECOND};
use super::{Decimal, Value};

const TEXT_TIME: u64 = 0;
const EPOCH_TIME: u64 = 1;
const BIGNUM: u64 = 2;
const NEGATIVE_BIGNUM: u64 = 3;
const DECIMAL: u64 = 4;
const DATE: u64 = 100;
const EXTENDED_TIME: u64 = 1001;

pub fn encode(value: &Value, out: &mut Vec<u8>) {
    // Writing to a vector cannot fail.
    let _ = write(value, &mut Encoder::new(out));
}

fn write(value: &Value, out: &mut Encoder<&mut Vec<u8>>) -> Result<(), EncodeError<Infallible>> {
    match value {
        Value::Null => out.null()?.ok(),
        Value::Bool(flag) => out.bool(*flag)?.ok(),
        Value::Int(number) => out.i64(*number)?.ok(),
        Value::Float(number) => out.f64(*number)?.ok(),
        Value::String(text) => out.str(text)?.ok(),
        Value::Bytes(bytes) => out.bytes(bytes)?.ok(),
        Value::Date(days) => out.tag(Tag::new(DATE))?.i32(*days)?.ok(),
        Value::Timestamp(micros) => {
            out.tag(Tag::new(EXTENDED_TIME))?.map(2)?;
            out.i8(1)?.i64(micros.div_euclid(SECOND))?.i8(-6)?.i64(micros.rem_euclid(SECOND))?.ok()
        }
        Value::Decimal(Decimal { units, scale }) => {
            out.tag(Tag::new(DECIMAL))?.array(2)?.i16(-i16::from(*scale))?;
            match Int::try_from(*units) {
                Ok(small) => out.int(small)?.ok(),
                Err(_) if *units < 0 => out.tag(Tag::new(NEGATIVE_BIGNUM))?.bytes(&(!units).to_be_bytes())?.ok(),
                Err(_) => out.tag(Tag::new(BIGNUM))?.bytes(&units.to_be_bytes())?.ok(),
            }
        }
        Value::List(items) => {
            out.array(items.len() as u64)?;
            for item in items {
                write(item, out)?;
            }
            Ok(())
        }
        Value::Map(entries) => {
            out.map(entries.len() as u64)?;
            for (key, value) in entries {
                write(key, out)?;
                write(value, out)?;
            }
            Ok(())
        }
    }
}

#[inline]
pub fn is_text(encoded: &[u8]) -> bool {
    matches!(encoded.first(), Some(0x60..=0x7b))
}

/// Decodes a value that the host wrote or has checked.
pub fn decode(bytes: &[u8]) -> Value {
    // The host wraps checked values in dead letters and lists, so its own may be deeper than a guest's.
    let mut reader = Reader { input: Decoder::new(bytes), items_left: usize::MAX };
    reader.value(16 * Value::MAX_DEPTH).unwrap_or_default()
}

/// Checks untrusted bytes, and tells whether their value is other than null. It takes one from `items_left` for each
/// value inside, and stops at zero.
pub fn check(bytes: &[u8], items_left: &mut usize) -> Result<bool, String> {
    let mut reader = Reader { input: Decoder::new(bytes), items_left: *items_left };
    let is_present = reader.check(Value::MAX_DEPTH);
    *items_left = reader.items_left;
    match is_present {
        Ok(_) if reader.input.position() < bytes.len() => Err("there are bytes after the value".into()),
        Ok(is_present) => Ok(is_present),
        Err(error) => Err(error.to_string().replacen("decode error: ", "", 1)),
    }
}

struct Reader<'a> {
    input: Decoder<'a>,
    items_left: usize,
}

fn refuse(reason: &str) -> DecodeError {
    DecodeError::message(reason)
}

fn deeper(depth_left: usize) -> Result<usize, DecodeError> {
    depth_left.checked_sub(1).ok_or_else(|| refuse("it nests more than 64 deep"))
}

impl Reader<'_> {
    fn count_item(&mut self) -> Result<(), DecodeError> {
        self.items_left = self.items_left.checked_sub(1).ok_or_else(|| refuse("too many values"))?;
        Ok(())
    }

    /// Accepts just what [`Self::value`] does, but builds no string, list or map. Tells whether the value is not null.
    fn check(&mut self, depth_left: usize) -> Result<bool, DecodeError> {
        let Ok(kind @ (Type::String | Type::Array | Type::Map)) = self.input.datatype() else {
            return Ok(!self.value(depth_left)?.is_null());
        };
        self.count_item()?;
        let items = match kind {
            Type::Array => self.input.array()?.unwrap_or(0),
            Type::Map => self.input.map()?.unwrap_or(0).saturating_mul(2),
            _ => return self.input.str().map(|_| true),
        };
        let depth = deeper(depth_left)?;
        for _ in 0..items {
            self.check(depth)?;
        }
        Ok(true)
    }

    fn value(&mut self, depth_left: usize) -> Result<Value, DecodeError> {
        self.count_item()?;
        Ok(match self.input.datatype()? {
            Type::Null | Type::Undefined => {
                self.input.skip()?;
                Value::Null
            }
            Type::Bool => Value::Bool(self.input.bool()?),
            Type::F16 | Type::F32 | Type::F64 => Value::Float(self.input.f64()?),
            Type::String => self.input.str()?.into(),
            Type::Bytes => Value::Bytes(self.input.bytes()?.to_vec()),
            Type::Array => {
                let length = self.input.array()?.unwrap_or(0);
                let depth = deeper(depth_left)?;
                Value::List((0..length).map(|_| self.value(depth)).collect::<Result<_, _>>()?)
            }
            Type::Map => {
                let length = self.input.map()?.unwrap_or(0);
                let depth = deeper(depth_left)?;
                let entries = (0..length).map(|_| Ok((self.value(depth)?, self.value(depth)?)));
                Value::Map(entries.collect::<Result<_, DecodeError>>()?)
            }
            Type::Tag if !matches!(self.input.probe().tag()?.as_u64(), BIGNUM | NEGATIVE_BIGNUM) => self.tagged()?,
            Type::ArrayIndef | Type::MapIndef | Type::StringIndef | Type::BytesIndef => {
                return Err(refuse("lengths must be definite"));
            }
            _ => Value::integer(self.integer()?).ok_or_else(|| refuse("an integer has more than 38 digits"))?,
        })
    }

    fn integer(&mut self) -> Result<i128, DecodeError> {
        if self.input.datatype()? != Type::Tag {
            return Ok(self.input.int()?.into());
        }
        let tag = self.input.tag()?.as_u64();
        let magnitude =
            self.input.bytes()?.iter().try_fold(0i128, |sum, &byte| Some(sum.checked_mul(256)? | i128::from(byte)));
        match (tag, magnitude) {
            (BIGNUM, Some(magnitude)) => Ok(magnitude),
            (NEGATIVE_BIGNUM, Some(magnitude)) => Ok(!magnitude),
            _ => Err(refuse("expected an integer of at most 38 digits")),
        }
    }

    fn tagged(&mut self) -> Result<Value, DecodeError> {
        let value = match self.input.tag()?.as_u64() {
            DATE => Some(Value::Date(self.input.i32()?)),
            TEXT_TIME => time::parse_timestamp(self.input.str()?).map(Value::Timestamp),
            EPOCH_TIME => match self.input.datatype()? {
                Type::F16 | Type::F32 | Type::F64 => Value::Float(self.input.f64()?),
                _ => Value::Int(self.input.i64()?),
            }
            .convert(&super::Type::Timestamp)
            .ok(),
            EXTENDED_TIME => {
                let mut micros = Some(0i128);
                for _ in 0..self.input.map()?.unwrap_or(u64::MAX) {
                    let key = self.input.i8()?;
                    let amount = i128::from(self.input.i64()?);
                    let unit = [(1, SECOND), (-3, 1000), (-6, 1)].into_iter().find(|(known, _)| *known == key);
                    micros = micros.zip(unit).and_then(|(sum, (_, unit))| sum.checked_add(amount * i128::from(unit)));
                }
                micros.and_then(|micros| micros.try_into().ok()).map(Value::Timestamp)
            }
            DECIMAL if self.input.array()? == Some(2) => {
                let exponent = self.input.i64()?;
                Decimal::with_exponent(self.integer()?, exponent).map(Value::Decimal)
            }
            tag => return Err(refuse(&format!("tag {tag} is not supported"))),
        };
        value.ok_or_else(|| refuse("a timestamp or decimal is out of range"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_round_trips() {
        let value = Value::List(vec![
            Value::Null,
            Value::Int(i64::MIN),
            Value::Float(-0.5),
            Value::Timestamp(i64::MIN),
            Value::Timestamp(-1),
            Value::Date(-3),
            Value::Decimal(Decimal::new(-(10i128.pow(37)), 9).unwrap()),
            Value::Decimal(Decimal::new(125, 2).unwrap()),
            Value::record([("é", Value::Bytes(vec![0, 255]))]),
        ]);
        let mut bytes = Vec::new();
        encode(&value, &mut bytes);
        assert_eq!(check(&bytes, &mut 100), Ok(true));
        assert_eq!(decode(&bytes), value);
    }

    #[test]
    fn refuses_depth_and_size() {
        assert_eq!(check(&[0x81; 100], &mut 1000), Err("it nests more than 64 deep".into()));
        assert_eq!(check(&[0x83, 1, 2, 3], &mut 3), Err("too many values".into()));
    }
}
