//! The transforms that read and write files: CSV, JSON, text, Parquet and Avro, on a disk or in a bucket.
//!
//! [`storage`] finds and opens files. What all readers share is in [`read`], and what all writers share in [`write`](mod@write). Each
//! format adds only its own parsing and encoding. The feature `buckets` adds the clients of S3 and Google Cloud Storage.

#![allow(missing_docs)]

pub mod avro;
mod csv;
mod json;
mod match_all;
pub mod network;
mod parallel;
pub mod parquet;
pub mod read;
pub mod storage;
mod text;
pub mod write;

pub use json::values::split as split_json_values;
pub use write::leftovers::Leftovers;
pub use write::{Staging, schema_setting};

use cofferdam_data::base::Result;
use cofferdam_engine::registry::Registry;
use cofferdam_engine::tenancy::{Connection, System};

pub fn register(registry: &mut Registry) {
    registry.add(match_all::MATCH_ALL);
    registry.add(avro::READ_FROM_AVRO);
    registry.add(csv::read::READ_FROM_CSV);
    registry.add(json::read::READ_FROM_JSON);
    registry.add(parquet::READ_FROM_PARQUET);
    registry.add(text::READ_FROM_TEXT);
    registry.add(avro::WRITE_TO_AVRO);
    registry.add(csv::write::WRITE_TO_CSV);
    registry.add(json::WRITE_TO_JSON);
    registry.add(parquet::WRITE_TO_PARQUET);
    registry.add(text::WRITE_TO_TEXT);
    registry.add_system(System::S3, check_connection);
}

fn check_connection(connection: &Connection) -> Result<()> {
    storage::Bucket::of_connection("s3", "bucket", connection).map(drop)
}

/// The local files that a reader's `path` would find.
pub fn local_files(folder: &std::path::Path, path: &str) -> Result<Vec<std::path::PathBuf>> {
    let root = storage::Root { path: folder.to_owned(), is_fence: false, is_watched: false };
    Ok(storage::list(&storage::Location::Local(root, path.to_owned()))?
        .into_iter()
        .map(|file| file.name.into())
        .collect())
}
