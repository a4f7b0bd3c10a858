//! The settings that all transforms which call a service share.

use std::time::Duration;

use cofferdam_data::base::Result;

use crate::graph::{Node, Settings};
use crate::operator::Collection;

/// A transform whose replies can be kept also lists `cache`.
pub const KEYS: &[&str] = &["concurrency", "rate", "batch", "retries", "max_outage"];

const MOST_CONCURRENCY: u64 = 1000;
const MOST_BATCH_ROWS: u64 = 100_000;
const LONGEST_INTERVAL: Duration = Duration::from_secs(24 * 3600);
/// A stream has no end to keep anybody waiting for, so by default it waits out any outage.
const BOUNDED_MAX_OUTAGE: Duration = Duration::from_secs(15 * 60);
/// Longer than a service takes to restart, and short enough that one bad last row does not keep a job for long.
const LAST_CALLS_WAIT: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Options {
    pub concurrency: usize,
    /// The time from the start of one attempt to that of the next.
    pub interval: Option<Duration>,
    pub batch: Option<Batching>,
    pub cache: Option<Caching>,
    /// How often a call that fails alone is repeated. The default depends on how it fails.
    pub retries: Option<u64>,
    pub max_outage: Option<Duration>,
    /// For how long the input's [last calls](super::scheduler) may fail before that counts as their own fault.
    pub last_calls_wait: Duration,
    /// Whether a call changes something, so that the service must be able to tell a repeated call from a new one.
    pub has_effects: bool,
    /// Whether each [`Request`](super::Request) has its own idempotency key.
    pub has_own_keys: bool,
}

#[derive(Clone, Copy)]
pub struct Batching {
    pub rows: usize,
    pub bytes: usize,
    /// How long a row waits for others to fill its call.
    pub wait: Duration,
}

#[derive(Clone, Copy)]
pub struct Caching {
    pub ttl: Duration,
    pub bytes: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            concurrency: 16,
            interval: None,
            batch: None,
            cache: None,
            retries: None,
            max_outage: None,
            last_calls_wait: LAST_CALLS_WAIT,
            has_effects: false,
            has_own_keys: false,
        }
    }
}

impl Options {
    /// These options, with the changes that a transform's settings make.
    pub fn read(self, settings: Settings<'_>, input: &Collection) -> Result<Self> {
        let max_outage = settings.read("max_outage", Node::duration)?;
        Ok(Self {
            concurrency: settings
                .read("concurrency", |node| count_up_to(node, MOST_CONCURRENCY))?
                .unwrap_or(self.concurrency),
            interval: settings.read("rate", read_interval)?.or(self.interval),
            batch: settings.read("batch", Batching::read)?.or(self.batch),
            cache: settings.read("cache", Caching::read)?.unwrap_or(self.cache),
            retries: settings.read("retries", Node::count)?.or(self.retries),
            max_outage: max_outage.or((!input.is_stream).then_some(BOUNDED_MAX_OUTAGE)),
            last_calls_wait: max_outage.unwrap_or(self.last_calls_wait),
            ..self
        })
    }

    /// Whether the step must make up its calls' idempotency keys, and keep them through a restart.
    pub(super) fn makes_up_keys(&self) -> bool {
        self.has_effects && !self.has_own_keys
    }

    pub(super) fn batching(&self) -> Batching {
        self.batch.unwrap_or(Batching { wait: Duration::ZERO, ..Batching::of(1) })
    }
}

impl Batching {
    pub fn of(rows: usize) -> Self {
        Self { rows, bytes: 1 << 20, wait: Duration::from_millis(100) }
    }

    fn read(node: &Node) -> Result<Self> {
        let mapping = node.as_mapping("rows");
        let settings = mapping.settings("`batch`", &["rows", "bytes", "wait"])?;
        let default = Self::of(count_up_to(settings.require("rows")?, MOST_BATCH_ROWS)?);
        Ok(Self {
            bytes: settings.read("bytes", Node::size)?.map_or(default.bytes, |bytes| bytes as usize),
            wait: settings.read("wait", Node::duration)?.unwrap_or(default.wait),
            ..default
        })
    }
}

impl Caching {
    pub fn of(ttl: Duration) -> Self {
        Self { ttl, bytes: 64 << 20 }
    }

    fn read(node: &Node) -> Result<Option<Self>> {
        if matches!(node.boolean(), Ok(false)) {
            return Ok(None);
        }
        let mapping = node.as_mapping("ttl");
        let settings = mapping.settings("`cache`", &["ttl", "size"])?;
        let default = Self::of(settings.require("ttl")?.duration()?);
        let bytes = settings.read("size", Node::size)?.map_or(default.bytes, |bytes| bytes as usize);
        Ok(Some(Self { bytes, ..default }))
    }
}

fn count_up_to(node: &Node, most: u64) -> Result<usize> {
    match node.positive_count()? {
        count if count <= most => Ok(count as usize),
        _ => Err(node.expected(&format!("at most {most}"))),
    }
}

/// Reads calls in a second, such as `50`, or in another time, such as `600/m` or `100/10s`.
fn read_interval(node: &Node) -> Result<Duration> {
    let text = node.text()?;
    let (calls, period) = text.split_once('/').unwrap_or((text, "s"));
    let period = period.trim();
    let period = if period.starts_with(char::is_alphabetic) { format!("1{period}") } else { period.to_owned() };
    let period = cofferdam_data::base::units::parse_duration(&period).ok();
    let calls = calls.trim().parse::<f64>().ok();
    let interval =
        period.zip(calls).and_then(|(period, calls)| Duration::try_from_secs_f64(period.as_secs_f64() / calls).ok());
    interval
        .filter(|interval| !interval.is_zero() && *interval <= LONGEST_INTERVAL)
        .ok_or_else(|| node.expected("a rate of at least one call a day, such as `50` for each second, or `600/m`"))
}
