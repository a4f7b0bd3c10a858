//! A client of Iceberg's REST catalog API. It calls only the address that it was given, and follows no redirect.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use cofferdam_data::base::{Error, Result, text};
use cofferdam_engine::context::JobContext;
use cofferdam_files::network;
use iceberg::spec::{MAIN_BRANCH, TableMetadata};
use iceberg::{TableRequirement, TableUpdate};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method, Request, StatusCode, Url, redirect};
use serde_json::{Value as Json, json};

use super::auth::Auth;
use super::{Catalog, Outcome, Table};
use crate::files::TableFiles;
use crate::grant::{self, Reach};
use crate::properties::{HEADER, Properties};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const SILENCE: Duration = Duration::from_secs(120);
const MOST_REPLY_BYTES: usize = 256 << 20;
/// Iceberg's own status for a token that has expired.
const AUTHENTICATION_TIMEOUT: u16 = 419;

pub struct Http {
    pub client: Client,
    pub job: Arc<JobContext>,
}

pub struct Reply {
    pub status: StatusCode,
    /// A reply that is not JSON is its text.
    pub body: Json,
}

impl fmt::Display for Reply {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let body = &self.body;
        let places = [&body["error"]["message"], &body["error_description"], &body["error"], &body["message"], body];
        write!(formatter, "it answered {}", self.status)?;
        match places.into_iter().find_map(Json::as_str).map(str::trim).filter(|message| !message.is_empty()) {
            Some(message) => write!(formatter, ": {}", text::printable(message)),
            None => Ok(()),
        }
    }
}

impl Http {
    /// The inner error is the cause of a failure that may pass.
    pub fn exchange(&self, request: Request) -> Result<Result<Reply, String>> {
        let origin = request.url().origin().ascii_serialization();
        let exchange = async {
            let mut response = self.client.execute(request).await?;
            let mut bytes = Vec::new();
            while bytes.len() <= MOST_REPLY_BYTES
                && let Some(chunk) = response.chunk().await?
            {
                bytes.extend_from_slice(&chunk);
            }
            Ok::<_, reqwest::Error>((response.status(), bytes))
        };
        let (status, bytes) = match network::wait(exchange, || self.job.check_running())? {
            Ok(reply) => reply,
            Err(error) => return Ok(Err(format!("{origin}: {}", text::root_cause(&error.without_url())))),
        };
        if bytes.len() > MOST_REPLY_BYTES {
            return Err(Error::failed(format!("{origin} sent a reply of more than 256 MiB")));
        }
        // It is masked before it is cut, so that no part of a secret is left.
        let as_text = |_| Json::from(text::shorten(&self.job.secrets.mask(&String::from_utf8_lossy(&bytes)), 300));
        let reply = Reply { status, body: serde_json::from_slice(&bytes).unwrap_or_else(as_text) };
        let may_pass = matches!(status.as_u16(), 408 | 429 | 500 | 502..=504);
        Ok(if may_pass { Err(format!("{origin}: {reply}")) } else { Ok(reply) })
    }
}

pub struct RestCatalog {
    files: Arc<TableFiles>,
    http: Http,
    uri: Url,
    headers: HeaderMap,
    auth: Auth,
    config: OnceLock<Config>,
}

/// What the catalog says of itself.
struct Config {
    /// The URL under which the warehouse's namespaces are.
    base: Url,
    namespace_separator: String,
    /// Its properties of storage, for all tables.
    storage: Properties,
}

/// The URL in a property.
pub fn address(properties: &Properties, name: &str) -> Result<Url> {
    let url = properties.require(name)?.parse::<Url>().ok();
    url.filter(|url| matches!(url.scheme(), "http" | "https") && url.username().is_empty() && url.password().is_none())
        .ok_or_else(|| Error::invalid(format!("`{name}` must be an http:// or https:// URL, with no user in it")))
}

fn headers(properties: &Properties) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    for (key, value) in &properties.0 {
        let Some(name) = key.strip_prefix(HEADER) else { continue };
        let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value.trim())) else {
            return Err(Error::invalid(format!("`{key}` has a character that no header may have")));
        };
        headers.insert(name, value);
    }
    Ok(headers)
}

/// Checks a connection's properties, and sends nothing.
pub fn check(properties: &Properties) -> Result<()> {
    headers(properties)?;
    Auth::new(properties, &address(properties, "uri")?, true).map(drop)
}

fn joined<'a>(base: &Url, segments: impl IntoIterator<Item = &'a str>) -> Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}

/// The members of an object that are text.
fn properties_in(object: &Json) -> impl Iterator<Item = (String, String)> {
    object.as_object().into_iter().flatten().filter_map(|(name, value)| Some((name.clone(), value.as_str()?.into())))
}

impl RestCatalog {
    pub fn new(files: Arc<TableFiles>) -> Result<Self> {
        let properties = &files.grant.properties;
        let uri = address(properties, "uri")?;
        let auth = Auth::new(properties, &uri, matches!(files.grant.reach, Reach::Granted { .. }))?;
        let client = Client::builder()
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(SILENCE)
            .user_agent(concat!("cofferdam/", env!("CARGO_PKG_VERSION")))
            .build()
            .map_err(|error| Error::failed(format!("cannot make an HTTP client: {}", text::root_cause(&error))))?;
        let http = Http { client, job: files.job.clone() };
        Ok(Self { headers: headers(properties)?, files, http, uri, auth, config: OnceLock::new() })
    }

    /// The inner error is the cause of a failure that may pass. The catalog may have acted all the same.
    fn send(&self, url: &Url, body: Option<&Json>) -> Result<Result<Reply, String>> {
        let mut has_renewed = false;
        loop {
            let request = match body {
                Some(body) => self.http.client.request(Method::POST, url.clone()).json(body),
                None => self.http.client.request(Method::GET, url.clone()),
            };
            let request = request.headers(self.headers.clone()).build().map_err(Error::internal)?;
            let reply = match self.auth.apply(request, &self.http)? {
                Ok(request) => self.http.exchange(request)?,
                Err(cause) => Err(cause),
            };
            let is_refused =
                reply.as_ref().is_ok_and(|reply| matches!(reply.status.as_u16(), 401 | AUTHENTICATION_TIMEOUT));
            if !is_refused || has_renewed || !self.auth.renew() {
                return Ok(reply);
            }
            has_renewed = true;
        }
    }

    /// For a request that may safely be sent twice.
    fn call(&self, url: &Url, body: Option<&Json>) -> Result<Reply> {
        self.files.outage.retry_while_patient(|| self.send(url, body))
    }

    fn refusal(&self, verb: &str, reply: &Reply) -> Error {
        Error::failed(format!("the Iceberg catalog would not {verb} {}: {reply}", self.files.grant.name))
    }

    fn config(&self) -> Result<&Config> {
        if let Some(config) = self.config.get() {
            return Ok(config);
        }
        let own = &self.files.grant.properties;
        let mut url = joined(&self.uri, ["v1", "config"]);
        if let Some(warehouse) = own.get("warehouse") {
            url.query_pairs_mut().append_pair("warehouse", warehouse);
        }
        let reply = self.call(&url, None)?;
        if !reply.status.is_success() || !reply.body.is_object() {
            return Err(Error::failed(format!("cannot get the configuration of the catalog at {}: {reply}", self.uri)));
        }
        let defaults = properties_in(&reply.body["defaults"]);
        let storage = Properties(defaults.chain(properties_in(&reply.body["overrides"])).collect());
        let prefix = reply.body["overrides"]["prefix"].as_str().or(own.get("prefix")).or(storage.get("prefix"));
        // A prefix is already encoded, and may have several segments.
        let mut base = self.uri.clone();
        base.set_path(&format!("{}/v1/{}", self.uri.path().trim_end_matches('/'), prefix.unwrap_or_default()));
        let separator = percent_encoding::percent_decode_str(storage.get("namespace-separator").unwrap_or("%1F"));
        let namespace_separator = separator.decode_utf8_lossy().into_owned();
        Ok(self.config.get_or_init(|| Config { base, namespace_separator, storage }))
    }

    fn tables_url(&self) -> Result<Url> {
        let config = self.config()?;
        let namespace = self.files.grant.name.namespace.join(&config.namespace_separator);
        Ok(joined(&config.base, ["namespaces", &namespace, "tables"]))
    }

    fn table_url(&self) -> Result<Url> {
        Ok(joined(&self.tables_url()?, [self.files.grant.name.table.as_str()]))
    }

    fn create_namespace(&self) -> Result<()> {
        let levels = &self.files.grant.name.namespace;
        let url = joined(&self.config()?.base, ["namespaces"]);
        for depth in 1..=levels.len() {
            let reply = self.call(&url, Some(&json!({"namespace": levels[..depth], "properties": {}})))?;
            if !reply.status.is_success() && reply.status != StatusCode::CONFLICT {
                return Err(self.refusal("create the namespace of", &reply));
            }
        }
        Ok(())
    }

    /// What a table's reply says of the storage at `location`. The credentials with the longest prefix go first.
    fn vended(&self, reply: &Json, location: &str) -> Result<Properties> {
        let mut vended = self.config()?.storage.clone();
        vended.0.extend(properties_in(&reply["config"]));
        let folder = format!("{}/", grant::normal_form(location));
        let prefix_of = |credentials: &Json| grant::normal_form(credentials["prefix"].as_str().unwrap_or_default());
        let offered = reply["storage-credentials"].as_array().into_iter().flatten();
        let best = offered.filter(|each| folder.starts_with(&prefix_of(each))).max_by_key(|each| prefix_of(each).len());
        vended.0.extend(best.into_iter().flat_map(|credentials| properties_in(&credentials["config"])));
        Ok(vended)
    }
}

impl Catalog for RestCatalog {
    fn files(&self) -> &Arc<TableFiles> {
        &self.files
    }

    fn load(&self) -> Result<Option<Table>> {
        let mut reply = self.call(&self.table_url()?, None)?;
        if reply.status == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        if !reply.status.is_success() || !reply.body["metadata"].is_object() {
            return Err(self.refusal("load", &reply));
        }
        let path = reply.body["metadata-location"].as_str().unwrap_or_default().to_owned();
        let table = Table::new(reply.body["metadata"].take(), path, &self.files)?;
        let location = table.metadata.location();
        // Whoever can commit to a table can set its location, and might name one that holds other tables.
        let is_at_home =
            grant::is_inside(&table.metadata_path, &[format!("{}/metadata", grant::normal_form(location))]);
        if !is_at_home && matches!(self.files.grant.reach, Reach::Granted { .. }) {
            let name = &self.files.grant.name;
            return Err(Error::invalid(format!("{name} claims the folder {location}, but its metadata is not there")));
        }
        self.files.enter(location, self.vended(&reply.body, location)?)?;
        Ok(Some(table))
    }

    fn create(&self, planned: &TableMetadata) -> Result<()> {
        let mut properties: HashMap<String, String> = planned.properties().clone();
        properties.insert("format-version".into(), (planned.format_version() as u8).to_string());
        let request = json!({
            "name": self.files.grant.name.table,
            "schema": **planned.current_schema(),
            "partition-spec": **planned.default_partition_spec(),
            "properties": properties,
        });
        let url = self.tables_url()?;
        let mut namespace = url.clone();
        if let Ok(mut path) = namespace.path_segments_mut() {
            path.pop();
        }
        if self.call(&namespace, None)?.status == StatusCode::NOT_FOUND {
            self.create_namespace()?;
        }
        let reply = self.call(&url, Some(&request))?;
        if reply.status.is_success() || reply.status == StatusCode::CONFLICT {
            Ok(())
        } else {
            Err(self.refusal("create", &reply))
        }
    }

    fn commit(&self, base: &Table, updates: Vec<TableUpdate>) -> Result<Outcome> {
        let name = &self.files.grant.name;
        let snapshot_id = base.metadata.current_snapshot_id();
        let request = json!({
            "identifier": {"namespace": name.namespace, "name": name.table},
            "requirements": [
                TableRequirement::UuidMatch { uuid: base.metadata.uuid() },
                TableRequirement::RefSnapshotIdMatch { r#ref: MAIN_BRANCH.into(), snapshot_id },
            ],
            "updates": updates,
        });
        match self.send(&self.table_url()?, Some(&request))? {
            Ok(reply) if reply.status.is_success() => Ok(Outcome::Committed),
            Ok(reply) if reply.status == StatusCode::CONFLICT => Ok(Outcome::Conflict(reply.to_string())),
            Ok(reply) => Err(self.refusal("commit to", &reply)),
            Err(cause) => Ok(Outcome::Unknown(cause)),
        }
    }
}
