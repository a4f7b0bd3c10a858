//! The HTTP under web servers and registries. Redirects are followed here, and not by the library, so that each is
//! checked before it is requested, and so that credentials stay with the server that they are for.

use std::time::Duration;

use cofferdam_data::base::{Error, Result, text, units, url};
use cofferdam_engine::tenancy::Connection;
use reqwest::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE, LOCATION};
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode, Url, redirect};

use crate::address::is_loopback;
use crate::credentials::Credentials;
use crate::grant::Grant;

const USER_AGENT: &str = concat!("cofferdam/", env!("CARGO_PKG_VERSION"));
pub const SILENCE: Duration = Duration::from_secs(30);
const MOST_REDIRECTS: usize = 10;
/// The waits before a request is sent again to a server that says it is busy.
const RETRY_WAITS: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(2)];

pub struct Web {
    client: Client,
    /// On a server, where requests may be sent on to.
    grant: Option<Grant>,
}

/// A request that has a body.
pub struct Upload<'a> {
    pub method: Method,
    pub content_type: &'static str,
    pub body: &'a [u8],
}

impl Web {
    /// A client for requests that start at the server of `first`.
    pub fn new(first: &Url, connection: Option<&Connection>) -> Result<Self> {
        Self::with_silence(first, connection, SILENCE)
    }

    /// As [`new`](Self::new), for a server that may say nothing for so long.
    pub fn with_silence(first: &Url, connection: Option<&Connection>, silence: Duration) -> Result<Self> {
        let grant = connection.map(Grant::of).transpose()?;
        let mut builder = Client::builder()
            .user_agent(USER_AGENT)
            .redirect(redirect::Policy::none())
            .connect_timeout(SILENCE)
            .read_timeout(silence);
        // Through a proxy, plain HTTP would leave this machine.
        if is_loopback(first) {
            builder = builder.no_proxy();
        }
        if let Some(grant) = &grant {
            builder = builder.tls_certs_merge(grant.authorities.clone());
        }
        Ok(Self { client: builder.build().map_err(explain)?, grant })
    }

    /// Gives the first reply that is no redirect, whatever its status.
    pub async fn get(&self, first: &Url, accept: &str, credentials: Option<&Credentials>) -> Result<Response> {
        self.follow(first, credentials, |url| self.client.get(url).header(ACCEPT, accept)).await
    }

    /// As [`get`](Self::get). Each redirect gets the same request, since a GET in its place would upload nothing.
    pub async fn upload(
        &self,
        first: &Url,
        upload: &Upload<'_>,
        credentials: Option<&Credentials>,
    ) -> Result<Response> {
        let Upload { method, content_type, body } = upload;
        let request = |url| {
            let request = self.client.request(method.clone(), url).header(CONTENT_TYPE, *content_type);
            request.header(CONTENT_LENGTH, body.len()).body(body.to_vec())
        };
        self.follow(first, credentials, request).await
    }

    async fn follow(
        &self,
        first: &Url,
        credentials: Option<&Credentials>,
        request_to: impl Fn(Url) -> RequestBuilder,
    ) -> Result<Response> {
        let mut url = first.clone();
        for _ in 0..=MOST_REDIRECTS {
            let credentials = credentials.filter(|_| url.origin() == first.origin());
            let response = send(|| Credentials::add(credentials, request_to(url.clone()))).await?;
            let Some(location) = response.headers().get(LOCATION).filter(|_| response.status().is_redirection()) else {
                return Ok(response);
            };
            let next = location.to_str().ok().and_then(|location| url.join(location).ok());
            let next = next.ok_or_else(|| Error::failed("the server redirects to something that is not a URL"))?;
            self.check_step(&url, &next, "the server redirects to")?;
            url = next;
        }
        Err(Error::failed(format!("the server redirects more than {MOST_REDIRECTS} times")))
    }

    /// Sends the query of `url` as a form. No redirect is followed.
    pub async fn post_query(&self, mut url: Url) -> Result<Response> {
        let form = url.query().unwrap_or_default().to_owned();
        url.set_query(None);
        let request = || self.client.post(url.clone()).header(CONTENT_TYPE, "application/x-www-form-urlencoded");
        send(|| request().body(form.clone())).await
    }

    /// Whether the server of an `http://` URL speaks that. One that wants TLS hangs up, or says that the request is bad.
    pub async fn answers_plainly(&self, url: &Url) -> bool {
        self.client.get(url.clone()).send().await.is_ok_and(|response| response.status() != StatusCode::BAD_REQUEST)
    }

    /// Fails unless a request may go to `to`, on the word of the server at `from`. `what` starts the message.
    pub fn check_step(&self, from: &Url, to: &Url, what: &str) -> Result<()> {
        let refusal = |cause: &str| Error::invalid(format!("{what} {}, {cause}", url::masked(to.as_str())));
        if !is_secure_step(from, to) {
            return Err(refusal("which is not HTTPS"));
        }
        if self.grant.as_ref().is_some_and(|grant| !grant.allows_step(to)) {
            return Err(refusal("which the connection does not allow")
                .help("the server's operator can add it to the connection's `redirects`"));
        }
        Ok(())
    }
}

fn is_secure_step(from: &Url, to: &Url) -> bool {
    to.scheme() == "https" || to.scheme() == "http" && from.scheme() == "http" && is_loopback(to)
}

async fn send(request: impl Fn() -> RequestBuilder) -> Result<Response> {
    let mut waits = RETRY_WAITS.into_iter();
    loop {
        let response = request().send().await.map_err(explain)?;
        let is_busy = matches!(response.status().as_u16(), 429 | 500 | 502..=504);
        match waits.next() {
            Some(wait) if is_busy => tokio::time::sleep(wait).await,
            _ => return Ok(response),
        }
    }
}

/// The error has only the status, since a server's text may repeat a credential.
pub fn successful(response: Response) -> Result<Response> {
    match response.status() {
        StatusCode::OK => Ok(response),
        status => Err(Error::failed(format!("the server answered {status}"))),
    }
}

/// The body, or none as soon as it is known to have more than `most_bytes`.
pub async fn read(mut response: Response, most_bytes: usize) -> Result<Option<Vec<u8>>> {
    if response.content_length().is_some_and(|length| length > most_bytes as u64) {
        return Ok(None);
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(explain)? {
        if body.len() + chunk.len() > most_bytes {
            return Ok(None);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Some(body))
}

pub fn too_large(what: &str, most_bytes: usize) -> Error {
    Error::invalid(format!("{what} is larger than {}", units::format_size(most_bytes as u64)))
}

/// The library's own message has the whole URL, which may be signed.
pub fn explain(error: reqwest::Error) -> Error {
    if error.is_timeout() {
        return Error::failed("the server has stopped answering");
    }
    let cause = text::root_cause(&error.without_url());
    let error = Error::failed(cause.split(" (os error").next().unwrap_or_default());
    if cause.contains("UnknownIssuer") {
        return error.help("name a private CA's certificate in SSL_CERT_FILE, or on a server in `ca.location`");
    }
    error
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_never_gives_up_tls_or_takes_plain_http_off_the_machine() {
        for (from, to, is_secure) in [
            ("https://a.example", "https://b.example", true),
            ("http://localhost", "https://b.example", true),
            ("http://localhost:1", "http://127.0.0.1:2", true),
            ("https://a.example", "http://a.example", false),
            ("https://localhost", "http://localhost", false),
            ("http://localhost", "http://b.example", false),
            ("https://a.example", "file:///f.wasm", false),
        ] {
            assert_eq!(is_secure_step(&from.parse().unwrap(), &to.parse().unwrap()), is_secure, "{from} to {to}");
        }
    }
}
