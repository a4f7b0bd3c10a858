//! Connectors: the transforms that read and write files.

mod chunks;
mod csv;
mod json;
mod paths;
mod reader;
pub mod schema;
mod sink;
mod text;

pub use paths::resolved;

use crate::transforms::Bind;

pub const ALL: &[(&str, Bind)] = &[
    ("ReadFromCsv", csv::read::bind),
    ("ReadFromJson", json::bind_read),
    ("ReadFromText", text::bind_read),
    ("WriteToCsv", csv::write::bind),
    ("WriteToJson", json::bind_write),
    ("WriteToText", text::bind_write),
];
