//! Write functions for Cofferdam pipelines as ordinary Rust.
//!
//! ```
//! use cofferdam_sdk::{Result, Row};
//!
//! #[derive(Row)]
//! struct Order<'a> {
//!     item: &'a str,
//!     quantity: &'a str,
//! }
//!
//! #[derive(Row)]
//! struct Counted<'a> {
//!     item: &'a str,
//!     quantity: i64,
//! }
//!
//! /// Reads an order's quantity as a number.
//! #[cofferdam_sdk::map]
//! fn parse_order(order: Order<'_>) -> Result<Counted<'_>> {
//!     Ok(Counted { item: order.item, quantity: order.quantity.parse()? })
//! }
//!
//! cofferdam_sdk::export!(parse_order);
//! # fn main() {
//!
//! // It is still a plain function.
//! let error = parse_order(Order { item: "tea", quantity: "two" }).err().unwrap();
//! assert_eq!(error.class(), Some("ParseIntError"));
//! # }
//! ```
//!
//! # The life of a function
//!
//! [`export!`] lists the functions of a crate, which `cofferdam build` turns into a WebAssembly component. Before a
//! job starts, the host asks each function which columns it reads and writes. The answer comes from its signature:
//! any [`Data`] type will do, usually a struct that derives [`Row`].
//!
//! Rows then arrive in bundles, as columns. A `&str` field points into its column and results go straight into the
//! reply, so a row needs no allocation. An [`Error`] or a panic sends that one row to the dead-letter output.
//!
//! | To | Write |
//! |---|---|
//! | turn a row into one row, or into any number | [`#[map]`](map), [`#[flat_map]`](flat_map) |
//! | keep or route a row | [`#[filter]`](filter), [`#[partition]`](partition) |
//! | load something first, work across a bundle, or have several outputs | a [`DoFn`] |
//! | aggregate a group | a [`CombineFn`] |
//!
//! A function has no operating system under it. The host offers [logging](info!), [counters](count), a
//! [clock](now), [`random`] numbers and granted [`files`]. All of them work natively too, where [`testing`] runs a
//! function through its whole lifecycle.

#![warn(missing_docs, clippy::undocumented_unsafe_blocks)]
#![deny(unsafe_code)]

// Lets the derive's paths resolve inside this crate.
extern crate self as cofferdam_sdk;

#[doc(hidden)]
mod abi;
mod accumulator;
mod column;
mod error;
mod function;
mod host;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;
mod types;

pub use cofferdam_sdk_macros::{Row, combine_fn, do_fn, filter, flat_map, map, partition};
pub use column::{Data, FromColumn};
pub use error::{Error, Result};
pub use function::{
    CombineFn, DoFn, Emit, FinishOutput, Function, Inputs, NoArgs, Origin, Output, Param, Partition, Partitions,
    Timestamped, Window,
};
pub use host::{Level, count, files, log, now, random};
pub use types::{Bytes, Date, Decimal, ParseError, Timestamp, Value};

/// What the macros expand to. It may change in any release.
#[doc(hidden)]
pub mod __private {
    #[cfg(target_arch = "wasm32")]
    pub use crate::abi::wasm;
    pub use crate::abi::{Component, Config, Dispatcher, Export, Instance, Kind, Part, Signature};
    pub use crate::column::{Buffers, Type, Writer};
    pub use crate::error::returned;
    pub use crate::function::{Results, start_combine_fn, start_do_fn, start_plain_fn};
}
