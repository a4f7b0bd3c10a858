//! How far a change stream has come.

use std::fmt;
use std::str::FromStr;

use cofferdam_data::base::{Error, Result};
use serde::{Deserialize, Serialize};

/// A place in PostgreSQL's write-ahead log.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Lsn(pub u64);

impl FromStr for Lsn {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let half = |digits| u32::from_str_radix(digits, 16).ok().map(u64::from);
        let place = text.split_once('/').and_then(|(high, low)| Some(half(high)? << 32 | half(low)?));
        place.map(Self).ok_or_else(|| Error::failed("PostgreSQL gave no place in its log"))
    }
}

impl fmt::Display for Lsn {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:X}/{:X}", self.0 >> 32, self.0 as u32)
    }
}

/// Transactions come whole and in the order of their commits, and each comes the same way every time.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Position {
    /// The transactions that commit before this have been given.
    pub lsn: Lsn,
    /// How many of the changes have been given of the one that commits just there.
    pub changes: u64,
    /// It is kept until the log has passed all that it saw.
    pub snapshot: Option<Seen>,
}

/// The transactions whose changes are in a snapshot's rows. The log gives only the low 32 bits of their ids.
#[derive(Clone, Serialize, Deserialize)]
pub struct Seen {
    /// The first that had not finished, with all later ones.
    horizon: u32,
    /// The earlier ones that had not finished either.
    running: Vec<u32>,
    /// None of them commits after this.
    pub until: Lsn,
}

impl Seen {
    /// `text` is PostgreSQL's `xmin:xmax:running`.
    pub fn parse(text: &str, until: Lsn) -> Result<Self> {
        let ids = text.split([':', ',']).filter(|id| !id.is_empty()).map(|id| id.parse::<u64>().map(|id| id as u32));
        match ids.collect::<Result<Vec<_>, _>>().as_deref() {
            Ok([_, horizon, running @ ..]) => Ok(Self { horizon: *horizon, running: running.to_vec(), until }),
            _ => Err(Error::failed("PostgreSQL did not say what its snapshot sees")),
        }
    }

    pub fn has(&self, transaction: u32, commit: Lsn) -> bool {
        // The ids go round in a circle.
        let is_earlier = transaction.wrapping_sub(self.horizon).cast_signed() < 0;
        commit < self.until && is_earlier && !self.running.contains(&transaction)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_snapshot_sees_across_the_wrap_of_the_ids() {
        let seen = Seen::parse("4294967290:4294967299:4294967290,4294967297", Lsn(100)).unwrap();
        let has = |transaction| seen.has(transaction, Lsn(99));
        assert_eq!([u32::MAX - 6, u32::MAX - 5, u32::MAX, 1, 2, 3].map(has), [true, false, true, false, true, false]);
        assert!(!seen.has(2, Lsn(100)));
    }
}
