//! How a handler fails. A [`Problem`] becomes the reply, so it holds only what the caller may know. A failure of the server
//! itself is logged where it becomes a problem, and the caller learns only that there was one.

use axum::http::StatusCode;
use cofferdam_data::base::text;

use super::model::Fault;

pub type Answer<T> = Result<T, Problem>;

/// Why a request was refused.
pub struct Problem {
    pub status: StatusCode,
    pub fault: Box<Fault>,
    /// The seconds after which it is worth another try.
    pub retry_after: Option<u64>,
}

impl Problem {
    pub fn new(status: StatusCode, code: &str, message: impl Into<String>) -> Self {
        Self::of(status, Fault::new(code, message))
    }

    pub fn of(status: StatusCode, fault: Fault) -> Self {
        Self { status, fault: fault.into(), retry_after: None }
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "bad_request", message)
    }

    /// What belongs to another tenant is not there either.
    pub fn not_found(what: &str, name: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, "not_found", format!("there is no {what} `{}`", text::shorten(name, 200)))
    }

    pub fn conflict(message: impl Into<String>) -> Self {
        Self::new(StatusCode::CONFLICT, "conflict", message)
    }

    /// The tenant has as many of `things` as it may. Waiting would not help, so this is no 429.
    pub fn full(things: &str, message: impl Into<String>) -> Self {
        Self::new(StatusCode::CONFLICT, things, message)
    }

    /// The code is the quota's own name.
    pub fn too_many(quota: &str, message: impl Into<String>, retry_after: u64) -> Self {
        Self { retry_after: Some(retry_after), ..Self::new(StatusCode::TOO_MANY_REQUESTS, quota, message) }
    }

    pub fn too_large(quota: &str, message: impl Into<String>) -> Self {
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, quota, message)
    }

    /// The cause may name the server's files, so only the operator sees it.
    pub fn internal(cause: impl std::fmt::Display) -> Self {
        tracing::error!("{}", text::printable(&cause.to_string()));
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "internal", "the server has failed; its log says how")
    }
}

impl From<rusqlite::Error> for Problem {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_extended_error_code() {
            Some(rusqlite::ffi::SQLITE_CONSTRAINT_FOREIGNKEY) => {
                Self::conflict("what it belongs to has just been deleted")
            }
            _ => Self::internal(error),
        }
    }
}

impl From<std::io::Error> for Problem {
    fn from(error: std::io::Error) -> Self {
        Self::internal(error)
    }
}

impl From<serde_json::Error> for Problem {
    fn from(error: serde_json::Error) -> Self {
        Self::internal(error)
    }
}
