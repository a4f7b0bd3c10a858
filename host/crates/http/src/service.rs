//! A web service as the engine's asynchronous step sees it: the request of each row, and what a response means for it.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef};
use cofferdam_data::base::{Error, Result, text, units};
use cofferdam_data::failure::{Failure, FailureKind};
use cofferdam_data::row::key::Keys;
use cofferdam_data::row::{Batch, Selector, Value};
use cofferdam_engine::async_io::{self, Call, Done, Fault, Outcome, Prepared, Request, Service};
use cofferdam_files::network;
use reqwest::{Response, StatusCode};
use tokio::time::{Instant, timeout_at};
use url::Url;

use crate::body::Body;
use crate::client::{self, Client, Problem};
use crate::reply::Replies;
use crate::template::Template;

/// A response that nobody needs is read up to this size, which lets its connection serve another call.
const MOST_UNUSED_BYTES: usize = 64 << 10;
const EXCERPT_LETTERS: usize = 500;

pub struct WebService {
    pub template: Template,
    pub url_fields: Vec<Selector>,
    pub body: Option<Body>,
    /// None for a sink.
    pub replies: Option<Replies>,
    pub own_key: Option<OwnKey>,
    pub client: Client,
}

/// The fields that the pipeline has named in `idempotency_key`.
pub struct OwnKey {
    /// Sets the keys apart from those that another transform makes of the same fields.
    pub transform: String,
    pub fields: Vec<Selector>,
}

fn columns(fields: &[Selector], rows: &Batch) -> Result<Vec<ArrayRef>> {
    fields.iter().map(|field| field.get(rows)).collect()
}

impl OwnKey {
    fn of_rows(&self, rows: &Batch) -> Result<Vec<Result<u128, String>>> {
        let columns = columns(&self.fields, rows)?;
        let keys = Keys::of(&columns, rows.rows);
        let keys = keys.iter().enumerate().map(|(row, key)| {
            if columns.iter().any(|column| column.is_null(row)) {
                return Err("a field of `idempotency_key` is null".to_owned());
            }
            Ok(async_io::digest([self.transform.as_bytes(), key]))
        });
        Ok(keys.collect())
    }
}

pub struct Shared(pub Arc<WebService>);

impl Service for Shared {
    fn prepare(&self, rows: &Batch) -> Result<Vec<Prepared>> {
        let service = &self.0;
        let url_columns = columns(&service.url_fields, rows)?;
        let mut payloads = service.body.as_ref().map(|body| body.payloads(rows)).transpose()?.into_iter().flatten();
        let mut keys = service.own_key.as_ref().map(|key| key.of_rows(rows)).transpose()?.into_iter().flatten();
        let requests = (0..rows.rows).map(|row| {
            let payload = payloads.next().transpose();
            let key = keys.next().transpose();
            let target = service.template.render(&url_columns, row)?;
            service.check_granted(&target)?;
            Ok(Request { target, payload: payload?.unwrap_or_default(), idempotency_key: key? })
        });
        let prepared = requests.map(|request: Result<Request, String>| match request {
            Ok(request) => Prepared::Request(request),
            Err(reason) => Prepared::Failed(Failure::invalid(reason)),
        });
        Ok(prepared.collect())
    }

    fn start(&self, call: Call, done: Done) -> Result<()> {
        let url = Url::parse(&call.requests[0].target).map_err(Error::internal)?;
        // Making the client must not count toward the first call's time.
        self.0.client.pool(&url)?;
        let service = self.0.clone();
        network::runtime()?.spawn(async move { done.send(service.attempt(url, &call).await) });
        Ok(())
    }

    fn output(&self, rows: &Batch, values: Vec<Value>) -> Result<Batch> {
        match &self.0.replies {
            Some(replies) => replies.add_to(rows, values),
            None => Ok(rows.clone()),
        }
    }
}

impl WebService {
    fn check_granted(&self, url: &str) -> Result<(), String> {
        match &self.client.grant {
            Some(grant) if !Url::parse(url).is_ok_and(|url| grant.allows(&url)) => {
                Err("the connection does not allow this row's URL".into())
            }
            _ => Ok(()),
        }
    }

    async fn attempt(&self, url: Url, call: &Call) -> Outcome {
        let retry =
            |fault, kind, message: &str| Outcome::Retry { fault, failure: self.failure(kind, message), after: None };
        let deadline = Instant::now() + self.client.timeout;
        match self.exchange(url, call, deadline).await {
            Some(Ok(outcome)) => outcome,
            Some(Err(Problem::Fatal(error))) => Outcome::Fatal(error),
            Some(Err(Problem::Unreachable(cause))) => retry(Fault::Unreachable, FailureKind::Error, &cause),
            Some(Err(Problem::Broken(cause))) => {
                retry(Fault::Unanswered, FailureKind::Error, &format!("the call broke off: {cause}"))
            }
            Some(Err(Problem::Redirect(status, target))) => {
                let failure = self.refusal(status, &format!(", and redirects to {target}"));
                Outcome::Replies(vec![Err(failure); call.requests.len()])
            }
            None => {
                let message = format!("no reply came within {}", units::format_duration(self.client.timeout));
                retry(Fault::Unanswered, FailureKind::Timeout, &message)
            }
        }
    }

    /// None if the deadline has passed.
    async fn exchange(&self, url: Url, call: &Call, deadline: Instant) -> Option<Result<Outcome, Problem>> {
        let rows = call.requests.len();
        let content = self.body.as_ref().map(|body| (body.join(&call.requests).into(), body.content_type()));
        let (response, is_at_home) =
            match timeout_at(deadline, self.client.send(url, content, call.idempotency_key)).await.ok()? {
                Ok(sent) => sent,
                Err(problem) => return Some(Err(problem)),
            };
        let status = response.status();
        if let Some(replies) = self.replies.as_ref().filter(|_| status.is_success()) {
            let body = timeout_at(deadline, client::read(response, replies.most_bytes)).await.ok()?;
            return Some(
                body.map(|body| Outcome::Replies(replies.parse(body.as_deref(), rows, &self.client.credentials))),
            );
        }
        let after = client::retry_after(&response);
        let excerpt = self.excerpt(response, deadline).await;
        if status.is_success() || self.replies.as_ref().is_some_and(|replies| replies.null_on.contains(&status)) {
            return Some(Ok(Outcome::Replies(vec![Ok(Value::Null); rows])));
        }
        let failure = self.refusal(status, &excerpt);
        Some(Ok(match status.as_u16() {
            // All rows have the same credentials, so none of them is at fault.
            401 | 407 if is_at_home => Outcome::Fatal(
                Error::failed(format!("the credentials are refused: {}", failure.message))
                    .help("renew them; if this status only means that a row has no reply, list it in `null_on`"),
            ),
            429 => Outcome::Retry { fault: Fault::Throttled, failure, after },
            502..=504 | 520..=530 => Outcome::Retry { fault: Fault::Unavailable, failure, after },
            // A conflict that asks for a retry is an earlier attempt with the same key, which the service is still at.
            409 if after.is_some() => Outcome::Retry { fault: Fault::Unanswered, failure, after },
            408 | 425 | 500 | 506.. => Outcome::Retry { fault: Fault::Failed, failure, after },
            400 | 409 | 413 | 422 => Outcome::Refused(failure),
            _ => Outcome::Replies(vec![Err(failure); rows]),
        }))
    }

    /// The start of a body, for a message. It is masked before it is cut, or a part of a credential could remain.
    async fn excerpt(&self, response: Response, deadline: Instant) -> String {
        let Ok(Ok(Some(body))) = timeout_at(deadline, client::read(response, MOST_UNUSED_BYTES)).await else {
            return String::new();
        };
        let body = self.client.credentials.mask_message(&String::from_utf8_lossy(&body));
        let words = Vec::from_iter(body.split_whitespace()).join(" ");
        if words.is_empty() { words } else { format!(": {}", text::shorten(&words, EXCERPT_LETTERS)) }
    }

    fn refusal(&self, status: StatusCode, more: &str) -> Failure {
        let answer = format!("{} {}", status.as_str(), status.canonical_reason().unwrap_or_default());
        let message = format!("the service answered {}{more}", answer.trim_end());
        Failure { class: Some(status.as_str().to_owned()), ..self.failure(FailureKind::Rejected, &message) }
    }

    fn failure(&self, kind: FailureKind, message: &str) -> Failure {
        Failure::new(kind, self.client.credentials.mask_message(message))
    }
}
