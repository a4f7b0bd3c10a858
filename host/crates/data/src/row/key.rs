//! The canonical encoding of keys, and the hash that spreads them.
//!
//! Two keys are equal when their encodings are: 1 equals 1.0, -0 is 0, NaNs are equal, a map's order does not
//! count, and an `any` equals its typed value. Stored state depends on this encoding and on [`KeyGroup`], so
//! neither may change.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;

use super::{Decimal, Value, column};

#[repr(u8)]
enum Tag {
    Null = 0,
    Bool = 1,
    Integer = 2,
    Float = 3,
    Decimal = 4,
    String = 5,
    Bytes = 6,
    Timestamp = 7,
    Date = 8,
    List = 9,
    Map = 10,
}

/// The unit in which keys are dealt to threads: XXH3-64 of the encoded key, modulo [`KeyGroup::COUNT`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KeyGroup(pub u8);

impl KeyGroup {
    pub const COUNT: usize = 128;

    #[inline]
    pub fn of(key: &[u8]) -> Self {
        Self((hash(key) % Self::COUNT as u64) as u8)
    }

    #[inline]
    pub fn numbered(number: usize) -> Self {
        Self((number % Self::COUNT) as u8)
    }

    #[inline]
    pub fn index(self) -> usize {
        self.0.into()
    }
}

#[inline]
pub fn hash(key: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(key)
}

/// The encoded key of each row.
pub struct Keys {
    bytes: Vec<u8>,
    offsets: Vec<usize>,
}

impl Keys {
    pub fn of(columns: &[ArrayRef], rows: usize) -> Self {
        type Encode<'a> = Box<dyn Fn(usize, &mut Vec<u8>) + 'a>;
        let encoders = columns.iter().map(|column| -> Encode<'_> {
            match column.data_type() {
                DataType::Utf8 if column.null_count() == 0 => {
                    let texts = column.as_string::<i32>();
                    Box::new(|row, out| sized(Tag::String, texts.value(row).as_bytes(), out))
                }
                DataType::Int32 | DataType::Int64
                    if column.null_count() == 0
                        && let Some(numbers) = column::integers(column) =>
                {
                    Box::new(move |row, out| fixed(Tag::Integer, numbers[row].to_le_bytes(), out))
                }
                _ => Box::new(|row, out| encode(&column::value_at(column, row), out)),
            }
        });
        let encoders: Vec<_> = encoders.collect();
        let mut keys = Self { bytes: Vec::with_capacity(rows * 16), offsets: Vec::with_capacity(rows + 1) };
        keys.offsets.push(0);
        for row in 0..rows {
            for encode in &encoders {
                encode(row, &mut keys.bytes);
            }
            keys.offsets.push(keys.bytes.len());
        }
        keys
    }

    #[inline]
    pub fn get(&self, row: usize) -> &[u8] {
        &self.bytes[self.offsets[row]..self.offsets[row + 1]]
    }

    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.offsets.windows(2).map(|bounds| &self.bytes[bounds[0]..bounds[1]])
    }
}

pub fn encoded(value: &Value) -> Vec<u8> {
    let mut key = Vec::new();
    encode(value, &mut key);
    key
}

fn encode(value: &Value, out: &mut Vec<u8>) {
    match value {
        Value::Null => fixed(Tag::Null, [], out),
        Value::Bool(flag) => fixed(Tag::Bool, [u8::from(*flag)], out),
        Value::Int(number) => fixed(Tag::Integer, number.to_le_bytes(), out),
        Value::Float(number) => match value.as_decimal().filter(|_| number.fract() == 0.0) {
            Some(whole) => encode_decimal(whole, out),
            None => fixed(Tag::Float, if number.is_nan() { [0xff; 8] } else { number.to_le_bytes() }, out),
        },
        Value::Decimal(number) => encode_decimal(number.trimmed(), out),
        Value::String(text) => sized(Tag::String, text.as_bytes(), out),
        Value::Bytes(bytes) => sized(Tag::Bytes, bytes, out),
        Value::Timestamp(micros) => fixed(Tag::Timestamp, micros.to_le_bytes(), out),
        Value::Date(days) => fixed(Tag::Date, days.to_le_bytes(), out),
        Value::List(items) => {
            fixed(Tag::List, (items.len() as u32).to_le_bytes(), out);
            for item in items {
                encode(item, out);
            }
        }
        Value::Map(entries) => {
            let mut entries: Vec<_> = entries.iter().map(|(key, value)| [encoded(key), encoded(value)]).collect();
            entries.sort_unstable();
            fixed(Tag::Map, (entries.len() as u32).to_le_bytes(), out);
            out.extend(entries.into_iter().flatten().flatten());
        }
    }
}

fn encode_decimal(number: Decimal, out: &mut Vec<u8>) {
    // A float keeps any 15 digits.
    let is_float =
        || number.units.unsigned_abs() < 10u128.pow(15) || Decimal::from_float(number.to_float()) == Some(number);
    match i64::try_from(number.units) {
        Ok(whole) if number.scale == 0 => fixed(Tag::Integer, whole.to_le_bytes(), out),
        _ if number.scale > 0 && is_float() => {
            fixed(Tag::Float, number.to_float().to_le_bytes(), out);
        }
        _ => {
            fixed(Tag::Decimal, number.units.to_le_bytes(), out);
            out.push(number.scale);
        }
    }
}

fn fixed<const N: usize>(tag: Tag, bytes: [u8; N], out: &mut Vec<u8>) {
    out.push(tag as u8);
    out.extend_from_slice(&bytes);
}

fn sized(tag: Tag, bytes: &[u8], out: &mut Vec<u8>) {
    fixed(tag, (bytes.len() as u32).to_le_bytes(), out);
    out.extend_from_slice(bytes);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::row::Type;

    #[test]
    fn equal_values_have_one_encoding() {
        let decimal = |text| Value::Decimal(Decimal::parse(text).unwrap());
        let a = ("a", Value::Int(1));
        let b = ("b", Value::Null);
        for (left, right) in [
            (Value::Int(1), Value::Float(1.0)),
            (Value::Int(1), decimal("1.00")),
            (Value::Float(0.1), decimal("0.10")),
            (Value::Float(-0.0), Value::Int(0)),
            (Value::Float(f64::NAN), Value::Float(-f64::NAN)),
            (Value::record([a.clone(), b.clone()]), Value::record([b, a])),
        ] {
            assert_eq!(encoded(&left), encoded(&right), "{left} and {right}");
        }
        assert_ne!(encoded(&Value::Int((1 << 53) + 1)), encoded(&Value::Float((1u64 << 53) as f64)));
        assert_ne!(encoded(&Value::Int(1)), encoded(&Value::from("1")));
    }

    #[test]
    fn an_any_key_is_its_typed_value() {
        for (ty, value) in [(Type::String, Value::from("é")), (Type::Int64, Value::Int(-7))] {
            let keys = |ty| Keys::of(&[column::from_values(ty, [value.clone()]).unwrap()], 1).bytes;
            assert_eq!(keys(&ty), keys(&Type::Any));
        }
    }

    #[test]
    fn the_encoding_is_fixed() {
        assert_eq!(encoded(&"k".into()), [5, 1, 0, 0, 0, b'k']);
        assert_eq!(encoded(&Value::Int(2)), [2, 2, 0, 0, 0, 0, 0, 0, 0]);
        // XXH3-64 of no bytes is 0x2d06800538d394c2.
        assert_eq!(KeyGroup::of(&[]), KeyGroup(0x42));
    }
}
