//! The JSON that the API takes and gives, as Rust types.
//!
//! The OpenAPI document is generated from these, so their names and doc comments are read by the API's users. A type
//! that is marked `inline` has no name of its own there. Many are also read straight from the database's rows, and some
//! are stored as JSON, so a field that is added to a reply needs a default.

mod access;
mod accounts;
mod assets;
mod events;
mod jobs;
mod schedules;
mod webhooks;

use std::marker::PhantomData;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

pub use self::access::{Actor, AuditEntry, DeletedTenant, Role, TokenKind};
pub use self::accounts::{
    Connection, DayUsage, FunctionUsage, NewTenant, NewToken, QuotaChanges, Tenant, Token, Usage, UsageTotals,
};
pub use self::assets::{
    Call, CallFailure, CallLogLine, CallResult, Component, File, Function, NewSecret, Secret, Signature,
};
pub use self::events::{EventSource, Posted};
pub use self::jobs::{
    Changes, Check, DeadLetter, Freed, Job, JobState, JobSummary, LogLine, NewJob, Output, Sample, Submission,
    Transform, TransformInput, Waiting, WaitingReason,
};
pub use self::schedules::{Missed, NewRun, Overlap, Policy, Run, RunState, Schedule, ScheduleSettings, ScheduledJob};
pub use self::webhooks::{Delivery, NewWebhook, Payload, Webhook, WebhookEvent};
use cofferdam_data::base::text;

/// The name of a tenant, a connection or a function.
pub const NAME_PATTERN: &str = "^[a-z0-9][a-z0-9_-]{0,63}$";
/// The most characters in a token's label, a job's name or an idempotency key.
pub const LABEL_LENGTH: usize = 200;

#[derive(Serialize, JsonSchema)]
pub struct Health {
    pub status: &'static str,
    pub version: &'static str,
}

#[derive(Serialize, JsonSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// The `cursor` of the next page. Logs and dead letters always have one, since more may come.
    pub next: Option<String>,
}

impl<T> Page<T> {
    /// The caller fetches one item more than `limit`, which shows whether a further page exists.
    pub fn of(mut items: Vec<T>, limit: i64, cursor_of: impl FnOnce(&T) -> String) -> Self {
        let has_more = items.len() > limit as usize;
        items.truncate(limit as usize);
        let next = if has_more { items.last().map(cursor_of) } else { None };
        Self { items, next }
    }

    pub fn only(items: Vec<T>) -> Self {
        Self { items, next: None }
    }
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Error")]
pub struct Refusal {
    pub error: Fault,
}

/// Why a request was refused, or a job failed.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Fault {
    pub code: String,
    /// For a token that is refused: `no_token`, `unknown_token`, `revoked_token`, `expired_token`, `wrong_kind` or
    /// `wrong_role`. For a pipeline whose reader finds no file: `no_input`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    pub reason: Option<Box<str>>,
    pub message: String,
    pub transform: Option<Box<str>>,
    /// For `file_in_use`: the job that must end first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    pub job: Option<Box<str>>,
    /// The whole text for a person, with the pipeline's line and the advice.
    pub detail: String,
}

impl Fault {
    pub const NO_INPUT: &str = "no_input";
    pub const SERVER_MEMORY: &str = "server_memory";
    pub const CHECKPOINT_MISMATCH: &str = "checkpoint_misfit";

    pub fn new(code: &str, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { code: code.into(), reason: None, detail: message.clone(), message, transform: None, job: None }
    }

    /// A list of jobs holds a fault for each, so its size is bounded.
    pub fn of(code: &str, error: &cofferdam_data::base::Error) -> Self {
        Self {
            transform: error.transform().map(|name| text::shorten(name, 1 << 10).into()),
            detail: text::shorten(&error.to_string(), 16 << 10).into_owned(),
            ..Self::new(code, text::shorten(error.message(), 4 << 10))
        }
    }
}

/// One output of a function or a transform.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct OutputSchema {
    /// Empty for the main one.
    pub name: String,
    pub schema: String,
}

/// The JSON text of a `T`. It is passed on without being parsed, so that the numbers in its rows keep every digit.
#[derive(Serialize)]
#[serde(transparent, bound = "")]
pub struct Raw<T> {
    json: Box<RawValue>,
    #[serde(skip)]
    shape: PhantomData<T>,
}

impl<T> Raw<T> {
    /// Fails unless `json` is JSON. That it is a `T` is the caller's promise.
    pub fn from_text(json: String) -> serde_json::Result<Self> {
        Ok(Self { json: RawValue::from_string(json)?, shape: PhantomData })
    }

    pub fn new(json: Box<RawValue>) -> Self {
        Self { json, shape: PhantomData }
    }
}

impl<T: JsonSchema> JsonSchema for Raw<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> std::borrow::Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        generator.subschema_for::<T>()
    }
}
