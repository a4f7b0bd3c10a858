//! A [`Value`] as the CBOR that an `any` column holds.

use std::convert::Infallible;

use minicbor::data::{Tag, Type};
use minicbor::{Decoder, Encoder, decode, encode};

use super::timestamp::MICROS_PER_SECOND;
use super::{Date, Timestamp, Value};

pub const NULL: &[u8] = &[0xf6];

const POSITIVE_BIGNUM: Tag = Tag::new(2);
const NEGATIVE_BIGNUM: Tag = Tag::new(3);
const DECIMAL: Tag = Tag::new(4);
const DATE: Tag = Tag::new(100);
const TIMESTAMP: Tag = Tag::new(1001);

const SECONDS_KEY: i8 = 1;
const MICROS_KEY: i8 = -6;

pub fn append(value: &Value, bytes: &mut Vec<u8>) {
    write(value, &mut Encoder::new(bytes)).expect("writing to a Vec cannot fail");
}

pub fn parse(bytes: &[u8]) -> Result<Value, decode::Error> {
    read(&mut Decoder::new(bytes))
}

fn write(value: &Value, encoder: &mut Encoder<&mut Vec<u8>>) -> Result<(), encode::Error<Infallible>> {
    match value {
        Value::Null => encoder.null()?.ok(),
        Value::Bool(value) => encoder.bool(*value)?.ok(),
        Value::Int(value) => encoder.i64(*value)?.ok(),
        Value::Float(value) => encoder.f64(*value)?.ok(),
        Value::String(text) => encoder.str(text)?.ok(),
        Value::Bytes(bytes) => encoder.bytes(bytes)?.ok(),
        Value::Timestamp(timestamp) => {
            encoder.tag(TIMESTAMP)?.map(2)?;
            encoder.i8(SECONDS_KEY)?.i64(timestamp.seconds())?.i8(MICROS_KEY)?.u32(timestamp.subsec_micros())?.ok()
        }
        Value::Date(date) => encoder.tag(DATE)?.i32(date.days())?.ok(),
        Value::Decimal { units, scale } => encoder.tag(DECIMAL)?.array(2)?.i16(-i16::from(*scale))?.i128(*units)?.ok(),
        Value::List(elements) => {
            encoder.array(elements.len() as u64)?;
            elements.iter().try_for_each(|element| write(element, encoder))
        }
        Value::Map(entries) => {
            encoder.map(entries.len() as u64)?;
            entries.iter().flat_map(|(key, value)| [key, value]).try_for_each(|item| write(item, encoder))
        }
    }
}

fn read(decoder: &mut Decoder<'_>) -> Result<Value, decode::Error> {
    Ok(match decoder.datatype()? {
        Type::Null => decoder.null().map(|()| Value::Null)?,
        Type::Bool => Value::Bool(decoder.bool()?),
        Type::F16 | Type::F32 | Type::F64 => Value::Float(decoder.f64()?),
        Type::String => decoder.str()?.into(),
        Type::Bytes => decoder.bytes()?.into(),
        Type::Array => Value::List((0..definite(decoder.array()?)?).map(|_| read(decoder)).collect::<Result<_, _>>()?),
        Type::Map => (0..definite(decoder.map()?)?)
            .map(|_| Ok((read(decoder)?, read(decoder)?)))
            .collect::<Result<_, decode::Error>>()?,
        Type::Tag if !matches!(decoder.probe().tag()?, POSITIVE_BIGNUM | NEGATIVE_BIGNUM) => read_tagged(decoder)?,
        _ => {
            let units = decoder.i128()?;
            i64::try_from(units).map_or(Value::Decimal { units, scale: 0 }, Value::Int)
        }
    })
}

fn read_tagged(decoder: &mut Decoder<'_>) -> Result<Value, decode::Error> {
    match decoder.tag()? {
        DATE => Ok(Date::from_days(decoder.i32()?).into()),
        DECIMAL => {
            decoder.array()?;
            let scale = u8::try_from(-i64::from(decoder.i32()?)).map_err(decode::Error::message)?;
            Ok(Value::Decimal { units: decoder.i128()?, scale })
        }
        TIMESTAMP => {
            let mut micros = 0;
            for _ in 0..definite(decoder.map()?)? {
                match decoder.i8()? {
                    SECONDS_KEY => micros += i128::from(decoder.i64()?) * i128::from(MICROS_PER_SECOND),
                    MICROS_KEY => micros += i128::from(decoder.u32()?),
                    _ => decoder.skip()?,
                }
            }
            Ok(Timestamp::from_micros(micros.try_into().map_err(decode::Error::message)?).into())
        }
        unknown => Err(decode::Error::tag_mismatch(unknown)),
    }
}

fn definite(length: Option<u64>) -> Result<u64, decode::Error> {
    length.ok_or_else(|| decode::Error::message("indefinite length"))
}
