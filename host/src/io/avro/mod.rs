//! `ReadFromAvro` and `WriteToAvro`: object container files.

mod blocks;
mod read;
mod write;

pub use read::bind_read;
pub use write::bind_write;
