//! The `split` and `truncate` operations, and what a restriction adds to `process`.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Restriction, Tracker, WatermarkEstimator};
use crate::abi::Part;
use crate::function::{Bundle, Sink};
use crate::{Bytes, Error, Output, Result, Row, Timestamp, accumulator, ensure};

const RESTRICTION: &str = "the restriction";

/// What the ABI calls a restriction: the author's, and the watermark that it has reached.
#[derive(Serialize, Deserialize)]
pub struct Progress<R> {
    pub watermark: Option<Timestamp>,
    pub restriction: R,
}

/// A row of `split`'s output.
#[derive(Row)]
pub struct SizedPart {
    pub restriction: Bytes,
    pub size: f64,
}

/// The value of the `residual` part.
#[derive(Row)]
pub struct Residual {
    pub restriction: Bytes,
    pub delay: Option<i64>,
    pub watermark: Option<Timestamp>,
}

impl<R: Restriction> Progress<R> {
    /// That of the request's one row, or none if it has no row.
    fn of(bundle: &Bundle<'_>) -> Result<Option<Self>> {
        let rows = bundle.row_count();
        if rows == 0 {
            return Ok(None);
        }
        let restrictions: Vec<&[u8]> = bundle.request.require("restrictions")?.values()?;
        ensure!(rows == 1 && restrictions.len() == 1, "a splittable function takes one row and one restriction");
        accumulator::decode(RESTRICTION, restrictions[0]).map(Some)
    }

    fn residual(&self, delay: Option<Duration>) -> Result<Part> {
        let restriction = accumulator::to_bytes(RESTRICTION, self)?;
        let delay = delay.map(|delay| delay.as_nanos().div_ceil(1000).try_into().unwrap_or(i64::MAX));
        Ok(Part::column("residual", &[Residual { restriction, delay, watermark: self.watermark }]))
    }
}

pub fn fingerprint<R: Restriction>() -> Result<String> {
    accumulator::fingerprint::<Progress<R>>(RESTRICTION)
}

/// `parts_of` gives a row's first restrictions, each with its size.
pub fn split<R: Restriction>(
    bundle: &mut Bundle<'_>,
    mut parts_of: impl FnMut(usize) -> Result<Vec<(R, f64)>>,
) -> Result<()> {
    let encode = |(restriction, size): (R, f64)| {
        ensure!(size.is_finite() && size >= 0.0, "a restriction cannot have the size {size}");
        let restriction = accumulator::to_bytes(RESTRICTION, &Progress { watermark: None, restriction })?;
        Ok(SizedPart { restriction, size })
    };
    let mut out = Output::<SizedPart>::new(bundle);
    bundle.each_index(|row| {
        let parts: Vec<_> = parts_of(row)?.into_iter().map(encode).collect::<Result<_>>()?;
        parts.into_iter().for_each(|part| out.for_row(row).emit(part));
        Ok(())
    });
    out.reply("", bundle);
    Ok(())
}

/// `shorten` gives what is still to be done of the one row's restriction.
pub fn truncate<R: Restriction>(
    bundle: &mut Bundle<'_>,
    mut shorten: impl FnMut(R, usize) -> Result<Option<R>>,
) -> Result<()> {
    let (mut progress, mut kept) = (Progress::<R>::of(bundle)?, None);
    bundle.each_index(|row| {
        let Some(Progress { watermark, restriction }) = progress.take() else { return Ok(()) };
        let left = shorten(restriction, row)?.filter(|left| !left.is_done());
        kept = left.map(|restriction| Progress { watermark, restriction });
        Ok(())
    });
    bundle.reply.extend(kept.map(|kept| kept.residual(None)).transpose()?);
    Ok(())
}

/// The restriction of one `process` call: first in its tracker, and then, unless the row fails, as what is left.
#[doc(hidden)]
pub struct Resumed<R, W> {
    tracker: Option<Tracker<R, W>>,
    left: Option<(Progress<R>, Option<Duration>)>,
}

#[derive(Deserialize)]
struct Budget {
    claims: u64,
}

impl<R: Restriction, W: WatermarkEstimator> Resumed<R, W> {
    pub fn new(bundle: &Bundle<'_>) -> Result<Self> {
        let track = |progress| -> Result<_> {
            let Budget { claims } = bundle.request.require("config")?.parse()?;
            Ok(Tracker::new(progress, claims))
        };
        Ok(Self { tracker: Progress::of(bundle)?.map(track).transpose()?, left: None })
    }

    pub fn take_tracker(&mut self) -> Result<Tracker<R, W>> {
        self.tracker.take().ok_or_else(|| Error::new("the row has no restriction"))
    }

    #[track_caller]
    pub fn check_done(&mut self, tracker: Tracker<R, W>) -> Result<()> {
        self.left = tracker.check_done()?;
        Ok(())
    }

    /// Must follow the outputs' replies, which the estimator may read.
    pub fn reply(self, bundle: &mut Bundle<'_>) -> Result<()> {
        let Some((mut progress, delay)) = self.left else { return Ok(()) };
        progress.watermark = progress.watermark.max(W::estimate(&bundle.reply)?);
        bundle.reply.push(progress.residual(delay)?);
        Ok(())
    }
}
