//! Where files are: on this machine, in a bucket, or on a standard stream.

mod age;
mod bucket;
#[cfg_attr(not(feature = "buckets"), path = "no_clients.rs")]
mod clients;
mod compression;
mod faults;
mod input;
mod listing;
mod location;
pub mod partitions;
pub mod table_formats;
mod version;

pub use age::has_file_from;
pub use bucket::{Bucket, REQUESTS_AT_ONCE, Upload};
pub use cofferdam_engine::paths::resolved;
pub use compression::Compression;
pub use input::{InputFile, Place, Reader, peek};
pub use listing::{WILDCARDS, inputs, is_pipe, list, matcher, try_list};
pub use location::{Location, Root, Storage, options_of};
pub use version::{Digest, Inode, Stamp, fingerprints};
