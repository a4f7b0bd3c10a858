//! Splittable DoFns, which work on a row in parts.

mod offset_range;
mod operations;
mod tracker;
mod watermark;

pub use self::offset_range::OffsetRange;
#[cfg(not(target_arch = "wasm32"))]
pub(crate) use self::operations::{Residual, SizedPart};
pub use self::operations::{Resumed, fingerprint, split, truncate};
pub use self::tracker::Tracker;
pub use self::watermark::{ManualWatermark, MonotonicWatermark, NoWatermark, WallTimeWatermark, WatermarkEstimator};
use crate::{Result, Stored};

/// The work that is left of one row, or of a part of it. It shrinks as a [`Tracker`] grants claims.
///
/// [`OffsetRange`] serves wherever the steps can be numbered. Another kind needs only this trait and serde.
pub trait Restriction: Stored {
    /// Names one step of the work.
    type Position;

    /// Takes `position`, and any that were passed over to reach it, out of what is left.
    ///
    /// Gives false if it lies past the end, which finishes the restriction. An error, such as for a position that was
    /// already taken, fails the row.
    fn claim(&mut self, position: Self::Position) -> Result<bool>;

    /// Whether nothing is left.
    fn is_done(&self) -> bool;

    /// How much work is left, compared with the function's other restrictions.
    fn size(&self) -> f64 {
        1.0
    }
}
