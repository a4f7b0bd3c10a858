//! Waiting for a system that cannot be reached, and saying so.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use cofferdam_data::base::units::format_duration;
use cofferdam_data::base::{Error, Result, sync};
use cofferdam_data::log::LogLevel;

use crate::context::JobContext;
use crate::monitor::Monitor;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// A long outage is logged this often.
const REMINDER: Duration = Duration::from_secs(60);

/// A pause that is about twice as long for each of the `earlier` ones, up to a limit.
pub fn backoff(earlier: u64) -> Duration {
    LONGEST_PAUSE.min(FIRST_PAUSE * (1 << earlier.min(16))).mul_f64(rand::random_range(0.5..1.0))
}

/// For how long [`Outage::retry_while_patient`] waits. A transform starts with little, since a wrong address is more likely
/// than an outage, and gains more once it has work to lose.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Patience {
    #[default]
    None,
    /// Enough for a request that was only unlucky.
    Brief,
    /// While a stream is being checked, which may be a restart in an outage.
    Start,
    Bounded,
    Endless,
}

impl Patience {
    fn length(self) -> Duration {
        match self {
            Self::None => Duration::ZERO,
            Self::Brief => Duration::from_millis(500),
            Self::Start => Duration::from_secs(60),
            Self::Bounded => Duration::from_secs(600),
            Self::Endless => Duration::MAX,
        }
    }
}

pub struct Outage {
    system: String,
    monitor: Arc<Monitor>,
    job: Arc<JobContext>,
    /// When it began, and when it was last logged.
    times: Mutex<Option<(Instant, Instant)>>,
    patience: Mutex<Patience>,
}

impl Outage {
    pub fn new(system: String, monitor: &Arc<Monitor>, job: &Arc<JobContext>) -> Self {
        Self { system, monitor: monitor.clone(), job: job.clone(), times: Mutex::default(), patience: Mutex::default() }
    }

    pub fn patience(&self) -> Patience {
        *sync::lock(&self.patience)
    }

    /// Patience only grows.
    pub fn be_patient(&self, patience: Patience) {
        let mut own = sync::lock(&self.patience);
        *own = patience.max(*own);
    }

    pub fn is_on(&self) -> bool {
        sync::lock(&self.times).is_some()
    }

    pub fn report(&self, cause: &str) {
        let mut times = sync::lock(&self.times);
        let now = Instant::now();
        if times.is_none_or(|(_, logged)| now - logged >= REMINDER) {
            *times = Some((times.map_or(now, |(began, _)| began), now));
            self.monitor.log(LogLevel::Warn, &format!("cannot reach {}, and will keep trying: {cause}", self.system));
            self.monitor.metrics().outage = Some(self.monitor.mask(cause));
        }
    }

    pub fn end(&self) {
        if let Some((began, _)) = sync::lock(&self.times).take() {
            let length = format_duration(Duration::from_secs(began.elapsed().as_secs() + 1));
            self.monitor.log(LogLevel::Info, &format!("reached {} again, after {length}", self.system));
            self.monitor.metrics().outage = None;
        }
    }

    /// Ends one that has turned out to be none.
    pub fn dismiss(&self) {
        *sync::lock(&self.times) = None;
        self.monitor.metrics().outage = None;
    }

    /// Fails if the job should wait no longer. One that is told to stop in an outage cannot wait for its end.
    pub fn check_patience(&self) -> Result<()> {
        self.job.check_running()?;
        if self.job.cancellation.is_stopping() && self.is_on() {
            Err(Error::failed(format!("the job was stopped while it could not reach {}", self.system))
                .help("with `--checkpoint-dir`, nothing is lost: the next run goes on from the last checkpoint"))
        } else {
            Ok(())
        }
    }

    /// Tries until it works, with ever longer pauses. The inner error is the cause of a failure that may pass.
    pub fn retry<T>(&self, mut attempt: impl FnMut() -> Result<Result<T, String>>) -> Result<T> {
        let mut failures = 0;
        loop {
            match attempt()? {
                Ok(value) => {
                    self.end();
                    return Ok(value);
                }
                Err(cause) => self.report(&cause),
            }
            self.pause(failures)?;
            failures += 1;
        }
    }

    /// As [`retry`](Self::retry), but it fails once the attempts have outlasted its [`Patience`].
    pub fn retry_while_patient<T>(&self, mut attempt: impl FnMut() -> Result<Result<T, String>>) -> Result<T> {
        let mut first_failure = None;
        self.retry(|| match attempt()? {
            Err(cause) if first_failure.get_or_insert_with(Instant::now).elapsed() >= self.patience().length() => {
                Err(Error::failed(format!("cannot reach {}: {cause}", self.system)))
            }
            result => Ok(result),
        })
    }

    pub fn pause(&self, earlier: u64) -> Result<()> {
        self.wait(backoff(earlier))
    }

    pub fn wait(&self, length: Duration) -> Result<()> {
        let until = Instant::now() + length;
        while Instant::now() < until {
            self.check_patience()?;
            std::thread::sleep(FIRST_PAUSE / 4);
        }
        Ok(())
    }
}
