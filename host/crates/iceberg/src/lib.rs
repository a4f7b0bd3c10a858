//! Apache Iceberg tables, in a REST catalog or in a folder.
//!
//! Apache's `iceberg` crate reads and writes a table's metadata and manifests, plans a scan, and computes partitions. Its
//! I/O goes through [`files`], which stands on the storage of `cofferdam-files`. Data files are read and written with the
//! same Parquet code as any others, so rows never change their version of Arrow.

#![allow(missing_docs)]

mod avro_names;
mod catalog;
mod files;
mod grant;
mod library;
mod name;
mod picks;
mod properties;
mod read;
mod renewal;
mod types;
mod write;

/// Adds `ReadFromIceberg` and `WriteToIceberg`.
pub fn register(registry: &mut cofferdam_engine::registry::Registry) {
    registry.add(read::READ_FROM_ICEBERG);
    registry.add(write::WRITE_TO_ICEBERG);
    registry.add_system(cofferdam_engine::tenancy::System::Iceberg, grant::check_connection);
}
