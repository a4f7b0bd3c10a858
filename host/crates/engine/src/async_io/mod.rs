//! A step that calls an outside service for each row, while the rounds go on. It is what Flink calls asynchronous I/O.
//!
//! A connector writes a [`Service`], which turns rows into requests and makes one attempt at a call. The rest is here.
//! Each thread's copy of the `step` holds its rows in `chunk`s until they have their replies. Like rows in
//! [quarantine](crate::quarantine), they hold the watermark meanwhile, and are part of each checkpoint. One `scheduler`
//! for all the copies forms the calls, asks the `cache`, keeps to the concurrency and the rate, and retries. Its `judge`
//! tells a row that fails from an outage.
//!
//! A call that has effects needs a key that a restart repeats, and that two equal rows do not share. `idempotency` says how.

mod cache;
mod chunk;
mod idempotency;
mod judge;
mod mailbox;
mod options;
mod scheduler;
mod step;

use std::sync::Arc;
use std::time::Duration;

use cofferdam_data::base::{Error, Result};
use cofferdam_data::failure::Failure;
use cofferdam_data::row::{Batch, Value};

pub use self::idempotency::digest;
pub use self::options::{Batching, Caching, KEYS, Options};
pub use self::scheduler::Done;
pub use self::step::add_step;

/// An outside system, as the step sees it.
pub trait Service: Send + Sync + 'static {
    /// Gives one entry for each row. The same rows must give the same requests in every run.
    fn prepare(&self, rows: &Batch) -> Result<Vec<Prepared>>;

    /// Starts one attempt at `call`, without blocking. The attempt must have a timeout of its own.
    fn start(&self, call: Call, done: Done) -> Result<()>;

    /// Makes the step's output from rows and their replies.
    fn output(&self, rows: &Batch, replies: Vec<Value>) -> Result<Batch>;
}

/// What a row needs.
pub enum Prepared {
    Request(Request),
    /// The row's reply is known with no call.
    Reply(Value),
    Failed(Failure),
}

/// What one row asks of the service. Equal requests share an entry in the cache.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Request {
    /// Only requests with the same target share a call.
    pub target: String,
    pub payload: Vec<u8>,
    /// The key of its call, where the row itself has one.
    pub idempotency_key: Option<u128>,
}

impl Request {
    fn bytes(&self) -> usize {
        self.target.len() + self.payload.len()
    }
}

/// One or more requests that are sent together.
#[derive(Clone)]
pub struct Call {
    pub requests: Arc<[Request]>,
    /// The same in each attempt.
    pub idempotency_key: u128,
}

/// How an attempt has ended.
pub enum Outcome {
    /// One for each request, in order.
    Replies(Vec<Result<Value, Failure>>),
    /// The service objects to something in the call. A call of several requests is halved until one fails alone.
    Refused(Failure),
    /// Another attempt may do better. `after` is the wait that the service has asked for.
    Retry { fault: Fault, failure: Failure, after: Option<Duration> },
    /// No call can succeed, so the job ends.
    Fatal(Error),
}

/// Why an attempt is worth repeating.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// The request was never sent, so it cannot be the cause.
    Unreachable,
    /// The service asks for fewer calls.
    Throttled,
    /// The service says that it is down.
    Unavailable,
    /// The service had an error, which the request may have caused.
    Failed,
    /// No whole reply came, so the call may have had its effects.
    Unanswered,
}
