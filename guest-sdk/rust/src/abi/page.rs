//! The `paged` part, and the `page` request that follows from it.

use serde::{Deserialize, Serialize};

use super::{Part, Parts};
use crate::host::imports;
use crate::{Error, Owned, Result, Row, ensure};

/// A list that the host has held back: a row of the `paged` part.
#[derive(Clone, Copy, Debug, Row)]
pub struct PagedList {
    pub row: i32,
    pub field: i32,
    pub length: i64,
}

/// The `config` of a `page` request.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PageAddress {
    pub row: i32,
    pub field: i32,
    pub offset: u64,
}

impl PagedList {
    /// At least one element, from `offset` on.
    pub(crate) fn page<T: Owned>(self, offset: u64) -> Result<Vec<T>> {
        let config = Part::json("config", &PageAddress { row: self.row, field: self.field, offset });
        let reply = imports::request("page", vec![config]).map_err(Error::new)?;
        let elements = Parts(&reply).require("values")?.values()?;
        ensure!(!elements.is_empty(), "the host sent an empty page");
        Ok(elements)
    }
}
