//! What each of PostgreSQL's types holds.

use cofferdam_data::row::Type as Ours;
use tokio_postgres::types::{Kind as Shape, Type};

use crate::columns::{Kind, MICROSECOND_DIGITS};

pub const NO_MODIFIER: i32 = -1;
/// The modifiers of lengths and scales are this much greater than what they stand for.
const HEADER: i32 = 4;

/// `modifier` is what follows a type's name in parentheses, as the catalog encodes that.
pub fn kind_of(ty: &Type, modifier: i32) -> Kind {
    let digits = if modifier == NO_MODIFIER { MICROSECOND_DIGITS } else { (modifier as u8).min(MICROSECOND_DIGITS) };
    let size = (modifier >= HEADER).then(|| modifier - HEADER);
    match *ty {
        Type::BOOL => Kind::Bool,
        Type::INT2 | Type::INT4 => Kind::Integer(Ours::Int32),
        Type::INT8 | Type::OID => Kind::Integer(Ours::Int64),
        Type::FLOAT4 => Kind::FLOAT32,
        Type::FLOAT8 => Kind::FLOAT64,
        // The scale is a signed number in the lowest 11 bits.
        Type::NUMERIC => Kind::Decimal { scale: size.map(|size| size << 21 >> 21) },
        Type::TEXT | Type::VARCHAR | Type::BPCHAR => Kind::Text { most_characters: size.map(|size| size as usize) },
        Type::NAME => Kind::Text { most_characters: Some(63) },
        Type::CHAR => Kind::Text { most_characters: Some(1) },
        Type::BYTEA => Kind::Bytes { length: None },
        Type::TIMESTAMP | Type::TIMESTAMPTZ => Kind::Timestamp { fraction_digits: digits },
        Type::DATE => Kind::Date,
        Type::JSON | Type::JSONB => Kind::Json,
        Type::TIME | Type::TIMETZ | Type::INTERVAL => Kind::Other { fraction_digits: Some(digits) },
        Type::MONEY => Kind::Other { fraction_digits: Some(2) },
        // These are not spelled as other arrays are.
        Type::BOX_ARRAY | Type::INT2_VECTOR | Type::OID_VECTOR => Kind::OTHER,
        _ => match ty.kind() {
            Shape::Array(element) => Kind::Array(Box::new(kind_of(element, modifier))),
            Shape::Domain(base) => kind_of(base, modifier),
            _ => Kind::OTHER,
        },
    }
}
