//! How long a transform waits for a catalog or a bucket that cannot be reached.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use cofferdam_data::base::{Error, Result};
use cofferdam_engine::context::JobContext;
use cofferdam_engine::monitor::Monitor;
use cofferdam_engine::outage::Outage;

/// A wrong address should be reported at once.
const PAUSES_BEFORE_START: u64 = 3;
/// These take about a minute.
const PAUSES_OF_BOUNDED_JOB: u64 = 14;
const ENDLESS: u64 = u64::MAX;

pub struct Patience {
    pub job: Arc<JobContext>,
    pub monitor: Arc<Monitor>,
    catalog: Outage,
    pauses: AtomicU64,
}

impl Patience {
    pub fn new(monitor: &Arc<Monitor>, job: &Arc<JobContext>) -> Self {
        Self {
            job: job.clone(),
            monitor: monitor.clone(),
            catalog: Outage::new("the Iceberg catalog".into(), monitor, job),
            pauses: PAUSES_BEFORE_START.into(),
        }
    }

    /// From now on there is work to lose.
    pub fn extend(&self, is_stream: bool) {
        self.pauses.store(if is_stream { ENDLESS } else { PAUSES_OF_BOUNDED_JOB }, Relaxed);
    }

    /// What a bucket's client waits with, in a stream.
    pub fn outage_of(&self, bucket: String) -> Option<Arc<Outage>> {
        (self.pauses.load(Relaxed) == ENDLESS).then(|| Arc::new(Outage::new(bucket, &self.monitor, &self.job)))
    }

    /// Asks the catalog until it answers. The inner error is the cause of a failure that may pass.
    pub fn retry<T>(&self, mut attempt: impl FnMut() -> Result<Result<T, String>>) -> Result<T> {
        let most = self.pauses.load(Relaxed);
        if most == ENDLESS {
            return self.catalog.retry(attempt);
        }
        let mut pauses = 0;
        loop {
            match attempt()? {
                Ok(value) => return Ok(value),
                Err(cause) if pauses == most => {
                    return Err(Error::failed(format!("cannot reach the Iceberg catalog: {cause}")));
                }
                Err(_) => self.pause(pauses)?,
            }
            pauses += 1;
        }
    }

    /// Waits longer for each of the `earlier` pauses.
    pub fn pause(&self, earlier: u64) -> Result<()> {
        self.catalog.pause(earlier)
    }
}
