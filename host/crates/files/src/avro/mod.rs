//! `ReadFromAvro` and `WriteToAvro`: object container files.

mod blocks;
mod datum;
mod encode;
mod extent;
mod pieces;
mod read;
mod rows;
mod schema;
mod write;

pub use blocks::read_long;
pub use datum::Datums;
pub use encode::write_long;
pub use read::READ_FROM_AVRO;
pub use schema::with_references;
pub use write::WRITE_TO_AVRO;
