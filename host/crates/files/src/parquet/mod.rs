//! `ReadFromParquet` and `WriteToParquet`. Threads read and write row groups in parallel.

mod read;
mod remote;
mod sizes;
mod statistics;
mod types;
mod write;

pub use read::{Footer, READ_FROM_PARQUET};
pub use write::WRITE_TO_PARQUET;
