//! Tenants, their tokens, their connections and their usage.

use cofferdam_engine::tenancy::System;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{LABEL_LENGTH, NAME_PATTERN, Role, TokenKind};
use crate::quota::Quota;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewTenant {
    #[schemars(regex(pattern = NAME_PATTERN))]
    pub name: String,
    #[serde(default)]
    pub quota: QuotaChanges,
}

// Some of a quota's keys. `Quota::changed` checks them, once they are merged with the rest.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline)]
pub struct QuotaChanges(#[schemars(with = "Quota")] pub Map<String, Value>);

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Tenant {
    pub name: String,
    pub quota: Quota,
    #[schemars(extend("format" = "date-time"))]
    pub created: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    #[schemars(regex(pattern = NAME_PATTERN))]
    pub tenant: Option<String>,
    /// In place of `tenant`.
    #[serde(default)]
    pub admin: bool,
    #[serde(default)]
    #[schemars(length(max = LABEL_LENGTH))]
    pub label: String,
    /// An admin's is `read` or `write`.
    #[serde(default)]
    pub role: Role,
    /// A duration such as `90d`, or a time such as `2030-01-31T12:00:00Z`. The default is never.
    pub expires: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Token {
    pub id: String,
    pub kind: TokenKind,
    /// Null for an admin's.
    pub tenant: Option<String>,
    pub role: Role,
    pub label: String,
    #[schemars(extend("format" = "date-time"))]
    pub created: String,
    #[schemars(extend("format" = "date-time"))]
    pub expires: Option<String>,
    #[schemars(extend("format" = "date-time"))]
    pub revoked: Option<String>,
    /// Only when it is made.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    pub token: Option<String>,
}

/// A connection without its settings.
#[derive(Serialize, JsonSchema)]
pub struct Connection {
    pub name: String,
    /// `kafka`, `s3`, `bigquery`, `postgres`, `mysql`, `iceberg`, `http` or `components`. Later releases may have more.
    #[serde(rename = "type")]
    #[schemars(with = "String")]
    pub system: System,
    /// Topics or tables, which may end in `*`, or URLs of prefixes.
    pub allow: Vec<String>,
    pub read_only: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Usage {
    #[serde(flatten)]
    pub totals: UsageTotals,
    pub tenant: String,
    pub quota: Quota,
    /// The last 92 that had any use, the newest first.
    pub days: Vec<DayUsage>,
    /// The calls of the last 92 days, with the most called function first.
    pub functions: Vec<FunctionUsage>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct UsageTotals {
    pub running_jobs: u64,
    pub queued_jobs: u64,
    pub cpu_seconds_today: f64,
    pub cpu_seconds: f64,
    /// What its jobs' sources have read.
    pub rows: u64,
    pub calls: u64,
    pub bytes_stored: u64,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct DayUsage {
    #[schemars(extend("format" = "date"))]
    pub day: String,
    pub cpu_seconds: f64,
    pub rows: u64,
    pub calls: u64,
}

/// The calls of all versions of one function.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct FunctionUsage {
    pub name: String,
    pub calls: u64,
    /// The rows that they were given.
    pub rows: u64,
    /// Those that failed, with all of a call that ended in an error.
    pub failures: u64,
    /// It is a part of the tenant's CPU time.
    pub cpu_seconds: f64,
}
