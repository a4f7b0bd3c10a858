//! Calls that block, with Google's credentials, and are tried again when that may help.

mod channel;
pub mod messages;
mod refusal;
mod rest;
mod storage;

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use google_cloud_auth::credentials::service_account::{self, AccessSpecifier};
use google_cloud_auth::credentials::{Builder, CacheableResource, Credentials};
use http::HeaderMap;

pub use self::refusal::{Refusal, Reply};
pub use self::storage::Appends;
use cofferdam_data::base::{Error, Result, text};
use cofferdam_engine::context::JobContext;
use cofferdam_engine::monitor::Monitor;
use cofferdam_engine::outage::{Outage, Patience};
use cofferdam_engine::transforms::Binder;
use cofferdam_files::network;

const SCOPES: [&str; 1] = ["https://www.googleapis.com/auth/cloud-platform"];
const TIMEOUT: Duration = Duration::from_secs(120);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Without `max_retries`, a bounded job sends a request again for as long as Google's own clients do.
const RETRY_PERIOD: Duration = Duration::from_secs(600);
const AGENT: &str = concat!("cofferdam/", env!("CARGO_PKG_VERSION"));

pub enum Identity {
    Nobody,
    /// Application Default Credentials.
    Default,
    /// A service account's key.
    Key(serde_json::Value),
}

/// An emulator may have only one of the two addresses.
pub struct Service {
    rest: Option<String>,
    storage: Option<String>,
    pub identity: Identity,
}

impl Service {
    pub fn new(rest: Option<String>, storage: Option<String>, identity: Identity) -> Self {
        Self { rest, storage, identity }
    }
}

/// Nothing is looked up or connected before the first call.
pub struct Client {
    service: Service,
    http: reqwest::Client,
    channel: OnceLock<Result<tonic::transport::Channel, String>>,
    credentials: OnceLock<Result<Option<Credentials>, String>>,
    pub max_retries: Option<u64>,
    pub outage: Outage,
    pub monitor: Arc<Monitor>,
    pub job: Arc<JobContext>,
}

impl Client {
    pub fn new(service: Service, max_retries: Option<u64>, binder: &Binder<'_>) -> Result<Self> {
        // An upload's 308 is no redirect.
        let http = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        let http = http.user_agent(AGENT).connect_timeout(CONNECT_TIMEOUT).build();
        let http = http.map_err(|error| Error::failed(format!("cannot set up TLS: {}", text::root_cause(&error))))?;
        let outage = Outage::new("BigQuery".into(), &binder.monitor, binder.job);
        let monitor = binder.monitor.clone();
        Ok(Self {
            service,
            http,
            channel: OnceLock::default(),
            credentials: OnceLock::default(),
            max_retries,
            outage,
            monitor,
            job: binder.job.clone(),
        })
    }

    /// Whether it waits for BigQuery without end.
    pub fn is_patient(&self) -> bool {
        self.outage.patience() == Patience::Endless
    }

    /// BigQuery itself takes no call without credentials.
    pub fn is_emulated(&self) -> bool {
        matches!(self.service.identity, Identity::Nobody)
    }

    /// Gives a refusal only if it is for good.
    pub fn retry<T>(&self, mut attempt: impl FnMut() -> Result<Reply<T>>) -> Result<Reply<T>> {
        let started = Instant::now();
        let mut tries = 0;
        self.outage.retry(|| {
            let reply = attempt()?;
            // That wait has a limit of its own.
            tries += u64::from(!reply.as_ref().is_err_and(Refusal::is_too_soon));
            let may_retry = self.max_retries.map_or(started.elapsed() < RETRY_PERIOD, |most| tries <= most);
            match reply {
                Err(refusal) if !refusal.may_pass() => Ok(Ok(Err(refusal))),
                Err(refusal) if may_retry || self.is_patient() => Ok(Err(refusal.to_string())),
                Err(refusal) => Err(Error::failed(format!(
                    "gave up on BigQuery after {}: {refusal}",
                    text::count(tries, "attempt")
                ))),
                Ok(value) => Ok(Ok(Ok(value))),
            }
        })
    }

    pub fn wait<T>(&self, call: impl Future<Output = Reply<T>>) -> Result<Reply<T>> {
        let in_time = async { tokio::time::timeout(TIMEOUT, call).await };
        let reply = network::wait(in_time, || self.outage.check_patience())?;
        Ok(reply.unwrap_or_else(|_| Err(Refusal::unreachable("it does not answer"))))
    }

    /// The headers that say who calls.
    fn identify(&self) -> Result<Reply<HeaderMap>> {
        let _inside = network::runtime()?.enter();
        let unknown = |cause: &str| {
            Error::failed(format!("cannot get credentials for BigQuery: {cause}")).help(match self.service.identity {
                Identity::Default => {
                    "set GOOGLE_APPLICATION_CREDENTIALS, or run `gcloud auth application-default login`"
                }
                _ => "ask the server's operator to fix the connection",
            })
        };
        let credentials = self.credentials.get_or_init(|| self.service.identity.credentials());
        let Some(credentials) = credentials.as_ref().map_err(|cause| unknown(cause))? else {
            return Ok(Ok(HeaderMap::new()));
        };
        Ok(match self.wait(async { Ok(credentials.headers(http::Extensions::new()).await) })? {
            Ok(Ok(CacheableResource::New { data, .. })) => Ok(data),
            Ok(Ok(CacheableResource::NotModified)) => return Err(Error::internal("credentials gave no headers")),
            Ok(Err(error)) if error.is_transient() => {
                Err(Refusal::unreachable(format!("no credentials could be had: {}", text::root_cause(&error))))
            }
            Ok(Err(error)) => return Err(unknown(&text::root_cause(&error))),
            Err(refusal) => Err(refusal),
        })
    }
}

impl Identity {
    fn credentials(&self) -> Result<Option<Credentials>, String> {
        let built = match self {
            Self::Nobody => return Ok(None),
            Self::Default => Builder::default().with_scopes(SCOPES).build(),
            Self::Key(key) => service_account::Builder::new(key.clone())
                .with_access_specifier(AccessSpecifier::from_scopes(SCOPES))
                .build(),
        };
        // A parser's message may quote the key.
        built
            .map(Some)
            .map_err(|error| if error.is_parsing() { "they are malformed".into() } else { error.to_string() })
    }
}

fn address<'a>(url: &'a Option<String>, variable: &str) -> Result<&'a str> {
    url.as_deref().ok_or_else(|| {
        Error::invalid(format!("this needs {variable} too")).help("with an emulator set, nothing is sent to Google")
    })
}
