//! The host's imports.

use super::Level;
use crate::abi::Part;
use crate::abi::wasm::bindings::cofferdam::function::host;
pub use crate::abi::wasm::bindings::cofferdam::function::host::{count, file_size, now, random, read_file};
pub use crate::abi::wasm::bindings::cofferdam::function::state;
use crate::abi::wasm::{from_wit, into_wit};

pub fn log(level: Level, text: &str) {
    let level = match level {
        Level::Debug => host::Level::Debug,
        Level::Info => host::Level::Info,
        Level::Warn => host::Level::Warn,
        Level::Error => host::Level::Error,
    };
    host::log(level, text);
}

pub fn request(operation: &str, parts: Vec<Part>) -> Result<Vec<Part>, String> {
    host::request(operation, &into_wit(parts)).map(from_wit)
}
