//! Reads CBOR in place. The bytes are ones that the host wrote or has checked, so no fault in them is explained.

use arrow_array::{Array, LargeBinaryArray};

const UNSIGNED: u8 = 0;
const NEGATIVE: u8 = 1;
const BYTES: u8 = 2;
const TEXT: u8 = 3;
const LIST: u8 = 4;
const MAP: u8 = 5;
const TAG: u8 = 6;
const FALSE: u8 = 0xf4;
const TRUE: u8 = 0xf5;
pub const NULL: u8 = 0xf6;
const UNDEFINED: u8 = 0xf7;
const FLOAT64: u8 = 0xfb;

/// The start of an encoded value.
#[derive(Clone, Copy)]
pub enum Item<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(&'a [u8]),
    Map(Entries<'a>),
    Other,
}

impl<'a> Item<'a> {
    #[inline]
    pub fn at(values: &'a LargeBinaryArray, row: usize) -> Self {
        if values.is_null(row) { Self::Null } else { Self::of(values.value(row)) }
    }

    #[inline]
    pub fn of(encoded: &'a [u8]) -> Self {
        let Some((first, number, rest)) = head(encoded) else { return Self::Other };
        match (first >> 5, first) {
            (UNSIGNED, _) => i64::try_from(number).map_or(Self::Other, Self::Int),
            (NEGATIVE, _) => i64::try_from(number).map_or(Self::Other, |magnitude| Self::Int(!magnitude)),
            (TEXT, _) => rest.get(..number as usize).map_or(Self::Other, Self::Text),
            (MAP, _) => Self::Map(Entries { left: number as usize, rest }),
            (_, FALSE | TRUE) => Self::Bool(first == TRUE),
            (_, NULL | UNDEFINED) => Self::Null,
            (_, FLOAT64) => Self::Float(f64::from_bits(number)),
            _ => Self::Other,
        }
    }
}

/// The entries of a map: each key if it is text, and each value, still encoded.
#[derive(Clone, Copy)]
pub struct Entries<'a> {
    pub left: usize,
    rest: &'a [u8],
}

impl<'a> Entries<'a> {
    #[inline]
    pub fn next_entry(&mut self) -> Option<(Option<&'a [u8]>, &'a [u8])> {
        self.left = self.left.checked_sub(1)?;
        let (first, length, rest) = head(self.rest)?;
        let (key, rest) = if first >> 5 == TEXT {
            rest.split_at_checked(length as usize).map(|(key, rest)| (Some(key), rest))?
        } else {
            (None, split_value(self.rest)?.1)
        };
        let (value, rest) = split_value(rest)?;
        self.rest = rest;
        Some((key, value))
    }
}

/// The first byte, the number that goes with it, and what follows them.
#[inline]
fn head(encoded: &[u8]) -> Option<(u8, u64, &[u8])> {
    let (&first, rest) = encoded.split_first()?;
    let (number, rest) = match first & 0x1f {
        small @ ..24 => (small.into(), rest),
        24 => rest.split_first().map(|(&byte, rest)| (byte.into(), rest))?,
        25 => rest.split_first_chunk().map(|(&bytes, rest)| (u16::from_be_bytes(bytes).into(), rest))?,
        26 => rest.split_first_chunk().map(|(&bytes, rest)| (u32::from_be_bytes(bytes).into(), rest))?,
        27 => rest.split_first_chunk().map(|(&bytes, rest)| (u64::from_be_bytes(bytes), rest))?,
        _ => return None,
    };
    Some((first, number, rest))
}

/// The first value, and what follows it.
#[inline]
fn split_value(encoded: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut rest = encoded;
    let mut items_left = 1u64;
    while items_left > 0 {
        let (first, number, after) = head(rest)?;
        rest = after;
        items_left -= 1;
        match first >> 5 {
            BYTES | TEXT => rest = rest.get(number as usize..)?,
            LIST => items_left = items_left.checked_add(number)?,
            MAP => items_left = items_left.checked_add(number.checked_mul(2)?)?,
            TAG => items_left += 1,
            _ => {}
        }
    }
    Some(encoded.split_at(encoded.len() - rest.len()))
}
