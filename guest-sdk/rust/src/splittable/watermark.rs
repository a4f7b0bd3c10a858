//! The ways for a splittable DoFn to say how far its output has got in event time.

use crate::abi::Part;
use crate::{Result, Timestamp, now};

/// The second type parameter of a [`Tracker`](crate::Tracker). Whatever it estimates, a watermark never goes back.
pub trait WatermarkEstimator {
    /// The estimate at the end of a call that gives this reply.
    #[doc(hidden)]
    fn estimate(_reply: &[Part]) -> Result<Option<Timestamp>> {
        Ok(None)
    }
}

/// Promises nothing, so the watermark waits until the restriction is finished.
pub enum NoWatermark {}

/// The watermark is what the function gives to [`set_watermark`](crate::Tracker::set_watermark).
pub enum ManualWatermark {}

/// The watermark is the latest time of any [`Timestamped`](crate::Timestamped) output, for outputs in time order.
pub enum MonotonicWatermark {}

/// The watermark is [`now`], for outputs that are stamped with the time at which they are made.
pub enum WallTimeWatermark {}

impl WatermarkEstimator for NoWatermark {}

impl WatermarkEstimator for ManualWatermark {}

impl WatermarkEstimator for MonotonicWatermark {
    fn estimate(reply: &[Part]) -> Result<Option<Timestamp>> {
        let mut columns = reply.iter().filter(|part| part.label.starts_with("timestamps:"));
        columns.try_fold(None, |latest, column| Ok(column.iter::<Timestamp>()?.max().max(latest)))
    }
}

impl WatermarkEstimator for WallTimeWatermark {
    fn estimate(_: &[Part]) -> Result<Option<Timestamp>> {
        Ok(Some(now()))
    }
}
