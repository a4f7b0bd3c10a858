use std::marker::PhantomData;
use std::time::Duration;

use super::operations::Progress;
use super::{ManualWatermark, NoWatermark, OffsetRange, Restriction};
use crate::{Error, Result, Timestamp, bail};

/// Grants a [splittable](crate#splittable-dofns) DoFn its work, step by step.
///
/// `process` claims each position before it emits anything for it, and returns as soon as a claim is refused. The host
/// then calls it again with what is left. `W` is a [`WatermarkEstimator`](crate::WatermarkEstimator).
pub struct Tracker<R, W = NoWatermark> {
    progress: Progress<R>,
    claims_left: u64,
    /// Why no more claims are granted. The first reason stands.
    stop: Option<Stop>,
    estimator: PhantomData<W>,
}

enum Stop {
    OutOfClaims,
    Deferred(Duration),
    PastTheEnd,
    BadClaim(Error),
}

impl<R: Restriction, W> Tracker<R, W> {
    /// What is left: all that has not been claimed or passed over.
    pub fn restriction(&self) -> &R {
        &self.progress.restriction
    }

    /// Asks to work on `position`. It is refused past the restriction's end, and once this call has done its share.
    #[inline]
    #[must_use = "`process` must return if the claim is refused"]
    #[track_caller]
    pub fn try_claim(&mut self, position: R::Position) -> bool {
        if self.stop.is_some() || self.claims_left == 0 {
            self.stop.get_or_insert(Stop::OutOfClaims);
            return false;
        }
        self.claims_left -= 1;
        match self.progress.restriction.claim(position) {
            Ok(true) => return true,
            Ok(false) => self.stop = Some(Stop::PastTheEnd),
            Err(error) => self.stop = Some(Stop::BadClaim(error)),
        }
        false
    }

    /// Leaves the rest for a call that comes at least `delay` from now. `process` should then return.
    ///
    /// It does nothing once a claim has been refused.
    pub fn defer_remainder(&mut self, delay: Duration) {
        self.stop.get_or_insert(Stop::Deferred(delay));
    }

    pub(super) fn new(progress: Progress<R>, claims: u64) -> Self {
        Self { progress, claims_left: claims, stop: None, estimator: PhantomData }
    }

    /// What is left now that `process` has returned, if anything, and the delay that it asked for.
    #[track_caller]
    pub(super) fn check_done(self) -> Result<Option<(Progress<R>, Option<Duration>)>> {
        match self.stop {
            Some(Stop::BadClaim(error)) => Err(error),
            Some(Stop::PastTheEnd) => Ok(None),
            _ if self.progress.restriction.is_done() => Ok(None),
            Some(Stop::OutOfClaims) => Ok(Some((self.progress, None))),
            Some(Stop::Deferred(delay)) => Ok(Some((self.progress, Some(delay)))),
            None => bail!("`process` returned with work left, though no claim was refused and it did not defer"),
        }
    }
}

impl<W> Tracker<OffsetRange, W> {
    /// Claims the first position that is left, or gives none if that is refused.
    #[inline]
    #[track_caller]
    pub fn claim_next(&mut self) -> Option<i64> {
        let position = self.restriction().start;
        self.try_claim(position).then_some(position)
    }
}

impl<R> Tracker<R, ManualWatermark> {
    /// Promises that this restriction will give no more output before `time`. An earlier time than before is ignored.
    pub fn set_watermark(&mut self, time: Timestamp) {
        self.progress.watermark = self.progress.watermark.max(Some(time));
    }
}
