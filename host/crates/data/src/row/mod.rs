//! Rows as plain data: their types, single values, Arrow columns and batches.
//!
//! Columns are the fast path. [`Value`] is the general one: whatever has no columnar code of its own goes
//! through it, one value at a time.

pub mod any;
mod batch;
pub mod cbor;
pub mod column;
mod convert;
pub mod dates;
mod decimal;
pub mod foreign;
mod infer;
pub mod json;
pub mod key;
mod nulls;
mod origin;
mod schema;
mod stamps;
mod types;
mod unit;
mod value;

pub use batch::{Batch, PerRow};
pub use convert::{ConversionErrors, check_fit, convert_column, convert_column_in};
pub use decimal::Decimal;
pub use infer::Inference;
pub use nulls::Nulls;
pub use origin::{Origin, Origins, ReadAs};
pub use schema::{Extension, Schema, Selector};
pub use types::{Field, Type};
pub use unit::{CALENDAR, DateLikeness, TimeUnit};
pub use value::Value;

pub use crate::base::time;
