//! Sends one call. Redirects are followed here, and not by the library, so that each is checked before it is requested, and
//! so that no header of the transform's leaves the origin that it is for.

use std::error::Error as StdError;
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use cofferdam_data::base::{Error, Result, text, url::masked};
use reqwest::header::{CONTENT_TYPE, HeaderMap, LOCATION, RETRY_AFTER};
use reqwest::{Method, Response, StatusCode, redirect};
use url::{Host, Url};

use crate::addresses::ForbiddenAddress;
use crate::credentials::Credentials;
use crate::grant::Grant;
use crate::headers::IDEMPOTENCY_KEY;

const USER_AGENT: &str = concat!("cofferdam/", env!("CARGO_PKG_VERSION"));
const MOST_REDIRECTS: usize = 5;
const LONGEST_CONNECT: Duration = Duration::from_secs(10);

pub struct Client {
    pub method: Method,
    pub headers: HeaderMap,
    pub timeout: Duration,
    pub credentials: Credentials,
    /// Set on a server.
    pub grant: Option<Grant>,
    /// Reading the system's certificates takes time, so a pipeline that is only checked has none.
    pub pool: OnceLock<reqwest::Client>,
}

/// A body, with its `Content-Type`.
pub type Content = (Bytes, &'static str);

/// Why a call has no response.
pub enum Problem {
    /// The service could not be connected to.
    Unreachable(String),
    /// The service cannot be trusted, or must not be called.
    Fatal(Error),
    /// The request may have been sent.
    Broken(String),
    /// The service answered with a redirect that is not followed.
    Redirect(StatusCode, String),
}

impl Client {
    /// The connections for calls that start at the origin of `first`.
    pub fn pool(&self, first: &Url) -> Result<&reqwest::Client> {
        if let Some(pool) = self.pool.get() {
            return Ok(pool);
        }
        // Connecting must give up before the call does, or a host that is gone would look like a slow reply.
        let mut builder = reqwest::Client::builder()
            .user_agent(USER_AGENT)
            .redirect(redirect::Policy::none())
            .connect_timeout(LONGEST_CONNECT.min(self.timeout.mul_f64(0.9)));
        if self.grant.is_some() || is_loopback(first) {
            builder = builder.no_proxy();
        }
        if let Some(grant) = &self.grant {
            builder = builder.dns_resolver(grant.addresses.clone()).tls_certs_merge(grant.authorities.clone());
        }
        let pool = builder.build();
        let pool = pool.map_err(|error| Error::failed(format!("cannot make an HTTP client: {}", cause_of(error))))?;
        Ok(self.pool.get_or_init(|| pool))
    }

    /// Gives the first response that is no redirect, whatever its status, and whether its request had the credentials.
    pub async fn send(&self, first: Url, mut content: Option<Content>, key: u128) -> Result<(Response, bool), Problem> {
        let pool = self.pool(&first).map_err(Problem::Fatal)?;
        let mut url = first;
        let mut method = self.method.clone();
        let mut is_at_home = true;
        let mut redirects = 0;
        loop {
            let mut request = pool.request(method.clone(), url.clone());
            request = request.header(IDEMPOTENCY_KEY, uuid::Uuid::from_u128(key).to_string());
            if let Some((body, content_type)) = &content {
                request = request.header(CONTENT_TYPE, *content_type).body(body.clone());
            }
            if is_at_home {
                request = request.headers(self.headers.clone());
            }
            let response = request.send().await.map_err(|error| diagnose(error, &url, is_at_home))?;
            let status = response.status();
            let location = response.headers().get(LOCATION).and_then(|location| location.to_str().ok());
            let Some(location) = location.filter(|_| matches!(status.as_u16(), 301..=303 | 307 | 308)) else {
                return Ok((response, is_at_home));
            };
            let next = url.join(location).map_err(|_| Problem::Redirect(status, "what is not a URL".into()))?;
            if let Some(objection) = self.objection(status, &method, &url, &next, redirects) {
                return Err(Problem::Redirect(status, format!("{}, {objection}", masked(next.as_str()))));
            }
            if status == StatusCode::SEE_OTHER {
                method = Method::GET;
                content = None;
            }
            is_at_home &= next.origin() == url.origin() && self.grant.as_ref().is_none_or(|grant| grant.allows(&next));
            url = next;
            redirects += 1;
        }
    }

    fn objection(&self, status: StatusCode, method: &Method, from: &Url, to: &Url, earlier: usize) -> Option<String> {
        let objection = if earlier == MOST_REDIRECTS {
            &format!("after {MOST_REDIRECTS} other redirects")
        } else if to.scheme() != "https" && (to.scheme(), from.scheme()) != ("http", "http") {
            "which is not HTTPS"
        } else if self.grant.as_ref().is_some_and(|grant| !grant.allows_redirect(to)) {
            "which the connection does not allow"
        } else if !to.username().is_empty() || to.password().is_some() {
            "which has credentials of its own"
        } else if to.origin() != from.origin() && self.credentials.are_in(to.as_str()) {
            "which would take a credential to another origin"
        } else if !method.is_safe() && matches!(status.as_u16(), 301 | 302) {
            // Browsers turn it into a GET, which would look like a success and write nothing.
            &format!("which a {method} does not follow")
        } else {
            return None;
        };
        Some(objection.to_owned())
    }
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        name => name == Some(Host::Domain("localhost")),
    }
}

/// What goes wrong at another origin is the fault of the row that was sent there, and no outage of the service.
fn diagnose(error: reqwest::Error, url: &Url, is_at_home: bool) -> Problem {
    let origin = url.origin().ascii_serialization();
    if !is_at_home {
        return Problem::Broken(format!("after a redirect to {origin}, {}", cause_of(error)));
    }
    if !error.is_connect() {
        return Problem::Broken(cause_of(error));
    }
    if let Some(forbidden) = find::<ForbiddenAddress>(&error) {
        let help = "the server's operator can list it in the connection's `addresses`";
        return Problem::Fatal(Error::failed(forbidden.to_string()).help(help));
    }
    match find::<rustls::Error>(&error) {
        Some(cause @ rustls::Error::InvalidCertificate(_)) => Problem::Fatal(
            Error::failed(format!("cannot trust {origin}: {cause}"))
                .help("name a private CA's certificate in SSL_CERT_FILE, or on a server in `ca.location`"),
        ),
        Some(cause @ rustls::Error::InvalidMessage(_)) => {
            Problem::Fatal(Error::failed(format!("{origin} does not speak TLS: {cause}")))
        }
        _ => Problem::Unreachable(cause_of(error)),
    }
}

/// The cause of this type. An `io::Error` does not give what it wraps as its source.
fn find<'a, T: StdError + 'static>(error: &'a (dyn StdError + 'static)) -> Option<&'a T> {
    let wrapped = error.downcast_ref::<std::io::Error>().and_then(std::io::Error::get_ref);
    let inner = wrapped.map(|wrapped| wrapped as &(dyn StdError + 'static)).or(error.source());
    error.downcast_ref().or_else(|| find(inner?))
}

/// The library's own message has the whole URL, which may hold a credential.
pub fn cause_of(error: reqwest::Error) -> String {
    text::root_cause(&error.without_url())
}

/// The body, or none as soon as it is known to have more than `most_bytes`.
pub async fn read(mut response: Response, most_bytes: usize) -> Result<Option<Vec<u8>>, Problem> {
    if response.content_length().is_some_and(|length| length > most_bytes as u64) {
        return Ok(None);
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| Problem::Broken(cause_of(error)))? {
        if body.len() + chunk.len() > most_bytes {
            return Ok(None);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Some(body))
}

/// `Retry-After` has seconds or a date.
pub fn retry_after(response: &Response) -> Option<Duration> {
    let text = response.headers().get(RETRY_AFTER)?.to_str().ok()?.trim();
    match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok(),
    }
}
