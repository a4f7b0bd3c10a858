//! A request, for handlers that block.
//!
//! A body is read only when its handler asks for it, so that the handler can refuse first. To ask, the handler needs a
//! [`JsonBody`] or a [`FileBody`], which it gets by naming one in its signature. That also puts the body in the OpenAPI
//! document, so no handler can read a body that the document does not describe.

use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::marker::PhantomData;
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use axum::body::BodyDataStream;
use axum::http::HeaderMap;
use cofferdam_data::base::text;
use cofferdam_data::base::units::format_size;
use futures_util::StreamExt;
use schemars::{JsonSchema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::parameters::{LIMIT, WholeNumber};
use super::{CLIENT_TIMEOUT, openapi};
use crate::App;
use crate::access::Attempt;
use crate::problem::{Answer, Problem};
use crate::store::Tenant;
use crate::throttle::Permit;

const JSON_BYTES: u64 = 4 << 20;

pub struct Request {
    pub app: Arc<App>,
    /// It has the caller's token.
    pub(super) attempt: Attempt,
    /// Those of the path, and of the query.
    pub(super) parameters: HashMap<String, String>,
    pub(super) headers: HeaderMap,
    pub(super) body: BodyDataStream,
    /// It lives while the client waits for the reply.
    pub(super) client: Weak<()>,
}

/// The right to read a request's body as a `T`, with [`Request::json`].
pub struct JsonBody<T>(PhantomData<T>);

/// The right to save a request's body to disk, with [`Request::upload`].
pub struct FileBody(());

/// The right to read a request's body as rows of JSON, with [`Request::rows`].
pub struct RowsBody(());

pub(super) trait RequestBody {
    fn unread() -> Self;

    /// The `content` of the body in the OpenAPI document.
    fn describe(schemas: &mut SchemaGenerator) -> Value;
}

impl<T: JsonSchema> RequestBody for JsonBody<T> {
    fn unread() -> Self {
        Self(PhantomData)
    }

    fn describe(schemas: &mut SchemaGenerator) -> Value {
        openapi::json_content(schemas.subschema_for::<T>())
    }
}

impl RequestBody for FileBody {
    fn unread() -> Self {
        Self(())
    }

    fn describe(_: &mut SchemaGenerator) -> Value {
        openapi::binary_content()
    }
}

impl RequestBody for RowsBody {
    fn unread() -> Self {
        Self(())
    }

    fn describe(_: &mut SchemaGenerator) -> Value {
        let row = json!({"type": "object"});
        let mut content =
            openapi::json_content(json!({"oneOf": [row, {"type": "array", "items": row, "minItems": 1}]}));
        content["application/x-ndjson"] = json!({"schema": {"type": "string"}});
        content
    }
}

/// A request's body, on the disk.
pub struct Upload {
    pub path: PathBuf,
    pub bytes: u64,
    pub sha256: String,
    _folder: tempfile::TempDir,
    _permit: Permit,
}

impl Request {
    /// None for an admin.
    pub fn caller(&self) -> Option<&Tenant> {
        self.attempt.token.as_ref()?.tenant.as_ref()
    }

    pub fn token_id(&self) -> &str {
        self.attempt.token.as_ref().map_or("", |token| &token.id)
    }

    /// Adds to the `details` of the change's entry in the audit log. It must be no secret.
    pub fn note(&mut self, key: &str, value: impl Serialize) {
        self.attempt.details.insert(key.to_owned(), serde_json::json!(value));
    }

    /// Lets a tenant read an admin's entry in the audit log. That is implied if the route's path names the tenant.
    pub fn concerns(&mut self, tenant: &Tenant) {
        self.attempt.tenant = Some((tenant.id, tenant.name.clone()));
    }

    /// For a route that only tenants reach.
    pub fn tenant(&self) -> Answer<Tenant> {
        self.caller().cloned().ok_or_else(|| Problem::internal("a tenant's route was reached with no tenant"))
    }

    /// A parameter that was not given is empty.
    pub fn text(&self, parameter: &str) -> &str {
        self.parameters.get(parameter).map_or("", String::as_str)
    }

    /// A parameter that narrows what a request deletes. An empty one, as from a variable that was not set, is refused.
    pub fn filter(&self, parameter: &str) -> Answer<Option<&str>> {
        match self.parameters.get(parameter).map(String::as_str) {
            Some("") => Err(Problem::bad_request(format!("`{parameter}` is empty; leave it out to mean all"))),
            value => Ok(value),
        }
    }

    pub fn number(&self, parameter: &WholeNumber) -> Answer<i64> {
        let WholeNumber { name, least, most, default } = *parameter;
        let Some(text) = self.parameters.get(name) else { return Ok(default) };
        match text.parse() {
            Ok(number) if (least..=most).contains(&number) => Ok(number),
            _ => Err(Problem::bad_request(format!("`{name}` must be a whole number from {least} to {most}"))),
        }
    }

    /// How many items a page is to have.
    pub fn limit(&self) -> Answer<i64> {
        self.number(&LIMIT)
    }

    /// The number below which a page starts, in a list that goes from the highest number down.
    pub fn numbered_cursor(&self) -> Answer<i64> {
        match self.text("cursor") {
            "" => Ok(i64::MAX),
            cursor => {
                cursor.parse().map_err(|_| Problem::bad_request("`cursor` must be the `next` of an earlier page"))
            }
        }
    }

    pub fn is_abandoned(&self) -> bool {
        self.client.strong_count() == 0
    }

    pub fn header(&self, name: &str) -> Option<&[u8]> {
        self.headers.get(name).map(|value| value.as_bytes())
    }

    /// A parameter that is `true`, `false` or not given.
    pub fn flag(&self, parameter: &str) -> Answer<bool> {
        match self.text(parameter) {
            "true" => Ok(true),
            "false" | "" => Ok(false),
            _ => Err(Problem::bad_request(format!("`{parameter}` must be `true` or `false`"))),
        }
    }

    pub fn rows(&mut self, _: RowsBody) -> Answer<Vec<u8>> {
        self.json_text()
    }

    fn json_text(&mut self) -> Answer<Vec<u8>> {
        let admit = |length| {
            if length > JSON_BYTES {
                return Err(Problem::too_large("too_large", "a JSON body may be at most 4 MiB"));
            }
            Ok(())
        };
        let mut bytes = Vec::new();
        self.read_body(admit, |chunk| Ok(bytes.write_all(chunk)?))?;
        Ok(bytes)
    }

    /// An empty body is an empty object.
    pub fn json<T: DeserializeOwned>(&mut self, _: JsonBody<T>) -> Answer<T> {
        let bytes = self.json_text()?;
        let malformed = |cause: &str| Problem::bad_request(format!("in the body, {}", text::shorten(cause, 500)));
        let json = if bytes.is_empty() { b"{}" } else { bytes.trim_ascii_start() };
        if !json.starts_with(b"{") {
            return Err(malformed("expected a JSON object"));
        }
        serde_json::from_slice(json).map_err(|error| malformed(&error.to_string()))
    }

    /// The upload is refused as soon as it passes the tenant's quota for one upload or for storage. `replaced` is the
    /// storage that it will free.
    pub fn upload(&mut self, _: FileBody, replaced: u64) -> Answer<Upload> {
        let tenant = self.tenant()?;
        let quota = &tenant.quota;
        let app = self.app.clone();
        let stored = app.store.database().stored_bytes(tenant.id)?;
        let room = (quota.storage_bytes + replaced).saturating_sub(stored);
        let mut permit = app.throttle.upload_permit(tenant.id);
        let admit = |length| {
            if length > room.min(quota.upload_bytes) {
                if room < quota.upload_bytes {
                    app.store.database().check_storage(&tenant, u64::MAX)?;
                }
                let message = format!("the quota for one upload is {}", format_size(quota.upload_bytes));
                return Err(Problem::too_large("upload_bytes", message));
            }
            if !permit.raise_to(length, quota.storage_bytes) {
                let message = "with the other uploads under way, this would pass the storage quota";
                return Err(Problem::too_large("storage_bytes", message));
            }
            Ok(())
        };
        let folder = app.store.scratch(tenant.id)?;
        let path = folder.path().join("upload");
        let mut file = File::create(&path)?;
        let mut hasher = Sha256::new();
        let bytes = self.read_body(admit, |chunk| {
            hasher.update(chunk);
            Ok(file.write_all(chunk)?)
        })?;
        file.sync_data()?;
        Ok(Upload { path, bytes, sha256: format!("{:x}", hasher.finalize()), _folder: folder, _permit: permit })
    }

    /// `admit` is asked about each length that the body promises or reaches.
    fn read_body(
        &mut self,
        mut admit: impl FnMut(u64) -> Answer<()>,
        mut take: impl FnMut(&[u8]) -> Answer<()>,
    ) -> Answer<u64> {
        let promised =
            self.header("content-length").and_then(|length| str::from_utf8(length).ok()?.parse::<u64>().ok());
        admit(promised.unwrap_or(0))?;
        let runtime = tokio::runtime::Handle::current();
        let mut bytes = 0;
        loop {
            match runtime.block_on(async { tokio::time::timeout(CLIENT_TIMEOUT, self.body.next()).await }) {
                Ok(None) => return Ok(bytes),
                Ok(Some(Ok(chunk))) => {
                    bytes += chunk.len() as u64;
                    admit(bytes)?;
                    take(&chunk)?;
                }
                Ok(Some(Err(_))) | Err(_) => return Err(Problem::bad_request("the body was cut short")),
            }
        }
    }
}
