use std::ops::{Range, RangeFrom};

use serde::{Deserialize, Serialize};

use super::Restriction;
use crate::{Result, ensure};

/// The [`Restriction`] of the positions from `start` up to, but without, `end`. Make one from `0..10`, or from `0..`.
///
/// Positions are claimed in rising order, and may be skipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OffsetRange {
    /// The first position that is left.
    pub start: i64,
    /// The first position after the range, or [`OPEN_END`](Self::OPEN_END).
    pub end: i64,
}

impl OffsetRange {
    /// The end of a range that has none. To finish such a range all the same, try to claim this position.
    pub const OPEN_END: i64 = i64::MAX;

    /// The first `count` positions, or all of them if there are fewer.
    #[must_use]
    pub fn first(self, count: u64) -> Self {
        Self { end: self.end.min(self.start.saturating_add_unsigned(count)), ..self }
    }

    /// Cuts it into ranges of `length` positions, of which the last may be shorter. An open range stays whole.
    ///
    /// # Panics
    ///
    /// If `length` is 0.
    #[track_caller]
    pub fn chunks(mut self, length: u64) -> impl Iterator<Item = Self> {
        assert!(length > 0, "a chunk must have at least one position");
        std::iter::from_fn(move || {
            let chunk = if self.end == Self::OPEN_END { self } else { self.first(length) };
            self.start = chunk.end;
            (!chunk.is_done()).then_some(chunk)
        })
    }
}

impl Restriction for OffsetRange {
    type Position = i64;

    #[inline]
    #[track_caller]
    fn claim(&mut self, position: i64) -> Result<bool> {
        if position >= self.end {
            self.start = self.end;
            return Ok(false);
        }
        ensure!(position >= self.start, "cannot claim {position}, since what is left starts at {}", self.start);
        self.start = position + 1;
        Ok(true)
    }

    fn is_done(&self) -> bool {
        self.start >= self.end
    }

    /// The number of positions. That of an open range is unknown, and counts as 1.
    fn size(&self) -> f64 {
        match self.end {
            Self::OPEN_END => 1.0,
            end => end.max(self.start).abs_diff(self.start) as f64,
        }
    }
}

impl From<Range<i64>> for OffsetRange {
    fn from(Range { start, end }: Range<i64>) -> Self {
        Self { start, end }
    }
}

impl From<RangeFrom<i64>> for OffsetRange {
    fn from(RangeFrom { start }: RangeFrom<i64>) -> Self {
        Self { start, end: Self::OPEN_END }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chunks(range: impl Into<OffsetRange>, length: u64) -> Vec<(i64, i64)> {
        range.into().chunks(length).map(|chunk| (chunk.start, chunk.end)).collect()
    }

    #[test]
    fn chunks_cover_the_range_exactly() {
        assert_eq!(chunks(-2..5, 3), [(-2, 1), (1, 4), (4, 5)]);
        assert_eq!(chunks(0..4, 2), [(0, 2), (2, 4)]);
        assert_eq!(chunks(i64::MIN..9, u64::MAX), [(i64::MIN, 9)]);
        assert_eq!(chunks(7.., 2), [(7, OffsetRange::OPEN_END)]);
        assert_eq!(chunks(OffsetRange { start: 5, end: 2 }, 2), []);
    }

    #[test]
    fn a_size_is_never_negative_and_cannot_overflow() {
        let ranges = [(2, 7), (7, 2), (i64::MIN, 0), (0, OffsetRange::OPEN_END)];
        assert_eq!(ranges.map(|(start, end)| OffsetRange { start, end }.size()), [5.0, 0.0, 2_f64.powi(63), 1.0]);
    }
}
