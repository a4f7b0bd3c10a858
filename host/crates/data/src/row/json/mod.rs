//! Values as JSON. What JSON lacks is a string: timestamps in RFC 3339, bytes in Base64, `NaN` and `Infinity`.

mod columns;
mod decode;
mod read;
mod write;

pub use decode::{FieldRules, NoRules, RowDecoder};
pub use read::{ParseError, Parser, Scalar, Typing, parse, parse_in};
pub use write::{ColumnWriter, to_string, write, write_string, write_text};
