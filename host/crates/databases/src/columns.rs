//! A database's columns, in the terms that both databases share.

use cofferdam_data::base::{Error, Result};
use cofferdam_data::row::{Decimal, Field, Type};

/// The digits of a second's fraction that a timestamp has.
pub const MICROSECOND_DIGITS: u8 = 6;

#[derive(Clone)]
pub struct Column {
    pub name: String,
    pub kind: Kind,
}

/// What a column holds. It has the limits past which a database would round or cut a value, where it would not refuse it.
#[derive(Clone, PartialEq)]
pub enum Kind {
    Bool,
    /// With the type that holds all its values.
    Integer(Type),
    /// MySQL's `DOUBLE(10, 2)` has `fraction_digits`.
    Float {
        is_single: bool,
        fraction_digits: Option<u8>,
    },
    /// With no scale, each value has its own.
    Decimal {
        scale: Option<i32>,
    },
    Text {
        most_characters: Option<usize>,
    },
    /// A shorter value would be padded to `length`.
    Bytes {
        length: Option<usize>,
    },
    Timestamp {
        fraction_digits: u8,
    },
    Date,
    Json,
    Array(Box<Kind>),
    /// Any other type, such as a UUID or a time of day. Its values are strings, in the database's own spelling.
    Other {
        fraction_digits: Option<u8>,
    },
}

impl Kind {
    pub const FLOAT32: Kind = Kind::Float { is_single: true, fraction_digits: None };
    pub const FLOAT64: Kind = Kind::Float { is_single: false, fraction_digits: None };
    pub const OTHER: Kind = Kind::Other { fraction_digits: None };

    /// The kind that holds every value of `ty`.
    pub fn of(ty: &Type) -> Self {
        match ty {
            Type::Bool => Self::Bool,
            Type::Int32 | Type::Int64 => Self::Integer(ty.clone()),
            Type::Float32 => Self::FLOAT32,
            Type::Float64 => Self::FLOAT64,
            Type::String => Self::Text { most_characters: None },
            Type::Bytes => Self::Bytes { length: None },
            Type::Timestamp => Self::Timestamp { fraction_digits: MICROSECOND_DIGITS },
            Type::Date => Self::Date,
            Type::Decimal { scale } => Self::Decimal { scale: Some((*scale).into()) },
            Type::List(_) | Type::Map(..) | Type::Struct(_) => Self::Json,
            Type::Any => Self::OTHER,
        }
    }

    /// The type that it is read as.
    pub fn ty(&self) -> Type {
        match self {
            Self::Bool => Type::Bool,
            Self::Integer(ty) => ty.clone(),
            Self::Float { is_single: true, .. } => Type::Float32,
            Self::Float { .. } => Type::Float64,
            Self::Decimal { scale: Some(scale) } if *scale <= Decimal::MAX_DIGITS.into() => {
                Type::Decimal { scale: (*scale).max(0) as u8 }
            }
            Self::Decimal { .. } => Type::Any,
            Self::Text { .. } | Self::Json | Self::Other { .. } => Type::String,
            Self::Bytes { .. } => Type::Bytes,
            Self::Timestamp { .. } => Type::Timestamp,
            Self::Date => Type::Date,
            Self::Array(element) => Type::list(element.ty()),
        }
    }

    pub fn is_number(&self) -> bool {
        matches!(self, Self::Bool | Self::Integer(_) | Self::Float { .. } | Self::Decimal { .. })
    }
}

impl Column {
    pub fn field(&self) -> Field {
        Field::new(&self.name, self.kind.ty())
    }
}

/// The position of the column called `name`, or else of the only one that differs from that in case.
pub fn position(columns: &[Column], name: &str) -> Option<usize> {
    let mut similar = (0..columns.len()).filter(|&index| columns[index].name.eq_ignore_ascii_case(name));
    let exact = columns.iter().position(|column| column.name == name);
    exact.or_else(|| similar.next().filter(|_| similar.next().is_none()))
}

/// As [`position`], for a column that `owner` must have.
pub fn require(columns: &[Column], name: &str, owner: &str) -> Result<usize> {
    position(columns, name).ok_or_else(|| {
        Error::invalid(format!("{owner} has no column `{name}`"))
            .suggest(name, columns.iter().map(|column| &column.name))
    })
}
