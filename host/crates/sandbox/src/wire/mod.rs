//! The bytes that cross the boundary. All that a guest returns passes the checks here before anything else sees it.

mod declared;
mod decode;
mod encode;
mod learned;
mod reply;

pub use declared::Declared;
pub(crate) use decode::BYTES_PER_VALUE;
// The fuzz targets use these.
#[doc(hidden)]
pub use encode::Outgoing;
pub(crate) use learned::request_parts;
#[doc(hidden)]
pub use reply::Reply;
pub(crate) use reply::malformed;
