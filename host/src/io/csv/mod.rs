//! `ReadFromCsv` and `WriteToCsv`: RFC 4180, with a header.
//!
//! An empty cell is null, and `""` is the empty string.

mod cells;
pub mod read;
pub mod records;
pub mod write;

use crate::base::Result;
use crate::graph::Settings;

const MAX_COLUMNS: usize = 16_384;

/// `sep` is pandas' name for it, which Beam passes through.
fn delimiter(settings: Settings<'_>) -> Result<u8> {
    let Some(node) = settings.get("delimiter").or(settings.get("sep")) else { return Ok(b',') };
    match node.text()?.as_bytes() {
        b"\\t" => Ok(b'\t'),
        [byte] if !matches!(byte, b'"' | b'\n' | b'\r') => Ok(*byte),
        _ => Err(node.expected("one ASCII character that is not a quote or a line's end")),
    }
}
