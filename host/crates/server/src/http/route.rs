//! One route. Its handler's signature says what body it takes and what it replies, and the route keeps both for the
//! OpenAPI document.
//!
//! Unless it says otherwise, a `GET` needs the role `read`, and any other method needs `write` and is audited as a change.

use axum::http::Method;
use axum::response::Response;
use schemars::SchemaGenerator;
use serde_json::Value;

use super::parameters::IDEMPOTENCY_KEY;
use super::reply::Reply;
use super::request::{Request, RequestBody};
use crate::model::Role;
use crate::problem::Answer;

/// Who may call a route.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Open,
    /// With a token of either kind.
    Any,
    Admin,
    Tenant,
}

type Handler = Box<dyn Fn(&mut Request) -> Answer<Response> + Send + Sync>;
type Describe = fn(&mut SchemaGenerator) -> Value;

pub struct Route {
    /// The method and the path, such as `GET /v1/jobs/{job}`.
    pub line: &'static str,
    pub access: Access,
    /// The least that its caller must have.
    pub role: Role,
    /// Whether a request that succeeds goes into the audit log. One that is refused always does.
    pub is_change: bool,
    pub handler: Handler,
    pub summary: &'static str,
    /// The names of the [parameters](super::parameters) that are not in the path.
    pub parameters: &'static [&'static str],
    /// Whether it counts against the quotas on calls, in place of those on requests.
    pub is_call: bool,
    pub describe_body: Option<Describe>,
    pub describe_reply: Describe,
}

impl Route {
    pub fn new<R: Reply>(
        line: &'static str,
        access: Access,
        handler: impl Fn(&mut Request) -> Answer<R> + Send + Sync + 'static,
        summary: &'static str,
    ) -> Self {
        let is_change = !line.starts_with("GET ");
        Self {
            line,
            access,
            role: if is_change { Role::Write } else { Role::Read },
            is_change,
            handler: Box::new(move |request| handler(request)?.respond()),
            summary,
            parameters: &[],
            is_call: false,
            describe_body: None,
            describe_reply: R::describe,
        }
    }

    pub fn with_body<B: RequestBody, R: Reply>(
        line: &'static str,
        access: Access,
        handler: impl Fn(&mut Request, B) -> Answer<R> + Send + Sync + 'static,
        summary: &'static str,
    ) -> Self {
        let route = Self::new(line, access, move |request| handler(request, B::unread()), summary);
        Self { describe_body: Some(B::describe), ..route }
    }

    pub fn takes(self, parameters: &'static [&'static str]) -> Self {
        Self { parameters, ..self }
    }

    /// For a route that carries data, such as a call of a function. The role `call` is enough, and it is no change.
    pub fn for_callers(self) -> Self {
        Self { role: Role::Call, is_change: false, ..self }
    }

    pub fn changes_nothing(self) -> Self {
        Self { is_change: false, ..self }
    }

    pub fn metered_as_call(self) -> Self {
        Self { is_call: true, ..self }
    }

    /// Whether it takes a parameter of this name in its path or its query.
    pub fn has_in_url(&self, name: &str) -> bool {
        let is_in_query = name != IDEMPOTENCY_KEY && self.parameters.contains(&name);
        is_in_query || self.path().contains(&format!("{{{name}}}"))
    }

    pub fn method(&self) -> Method {
        self.line.split(' ').next().and_then(|method| method.parse().ok()).unwrap_or_default()
    }

    pub fn path(&self) -> &'static str {
        self.line.rsplit(' ').next().unwrap_or_default()
    }
}
