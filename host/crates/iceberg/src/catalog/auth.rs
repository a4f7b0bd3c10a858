//! How requests to a REST catalog say who is calling: by a bearer token, by OAuth2's client credentials, or by AWS's
//! Signature Version 4.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use cofferdam_data::base::{Error, Result, sync, text};
use cofferdam_files::storage::Bucket;
use reqwest::header::{AUTHORIZATION, HeaderValue};
use reqwest::{Body, Request, Url};

use super::rest::{Http, address};
use crate::files;
use crate::grant;
use crate::properties::{Properties, StorageOptions};

/// A token whose server gives it no life span is used for this long.
const USUAL_LIFE_SECONDS: u64 = 3600;

pub enum Auth {
    None,
    Token(String),
    Client(ClientCredentials),
    /// The bucket is never called. It only finds AWS credentials, by the same rules as for S3.
    SigV4 {
        signer: Bucket,
        service: String,
        region: String,
    },
}

pub struct ClientCredentials {
    url: Url,
    form: Vec<(&'static str, String)>,
    /// The token, and when to get another.
    token: Mutex<Option<(String, Instant)>>,
}

impl Auth {
    /// `uri` is the catalog's. A connection's credentials never come from the environment.
    pub fn new(properties: &Properties, uri: &Url, is_connection: bool) -> Result<Self> {
        let is_signed = properties.get("rest.sigv4-enabled").is_some_and(|flag| flag.eq_ignore_ascii_case("true"));
        match properties.get("rest.auth.type") {
            Some("sigv4") => Self::signing(properties, uri, is_connection),
            None if is_signed => Self::signing(properties, uri, is_connection),
            Some("none") => Ok(Self::None),
            None | Some("oauth2") => match (properties.get("credential"), properties.get("token")) {
                (Some(credential), _) => ClientCredentials::new(credential, properties, uri).map(Self::Client),
                (None, Some(token)) => Ok(Self::Token(token.to_owned())),
                (None, None) => Ok(Self::None),
            },
            Some(other) => {
                Err(Error::invalid(format!("`rest.auth.type` is `none`, `oauth2` or `sigv4`, but not `{other}`")))
            }
        }
    }

    fn signing(properties: &Properties, uri: &Url, is_connection: bool) -> Result<Self> {
        let region = ["rest.signing-region", "client.region", "s3.region"].iter().find_map(|name| properties.get(name));
        let region = region.map_or_else(|| properties.require("rest.signing-region"), Ok)?.to_owned();
        let own = properties
            .0
            .iter()
            .filter_map(|(name, value)| Some((format!("s3.{}", name.strip_prefix("rest.")?), value.clone())));
        let mut options: StorageOptions = Properties(own.collect()).credentials("s3");
        if options.is_empty() {
            options = properties.credentials("s3");
        }
        let needs_keys =
            || Error::invalid("SigV4 needs `rest.access-key-id` and `rest.secret-access-key` for this catalog");
        if is_connection && options.is_empty() {
            return Err(needs_keys());
        }
        options.insert("endpoint".into(), uri.origin().ascii_serialization());
        options.insert("region".into(), region.clone());
        let signer = if is_connection {
            Bucket::of_connection("s3", "catalog", &grant::storage_connection(Vec::new(), options))
        } else {
            Bucket::connect("s3", "catalog", &files::as_settings(options))
        };
        let signer = signer.map_err(|error| needs_keys().note("cause", error.message()))?;
        let service = properties.get("rest.signing-name").unwrap_or("execute-api").to_owned();
        Ok(Self::SigV4 { signer, service, region })
    }

    /// The inner error is the cause of a failure that may pass.
    pub fn apply(&self, mut request: Request, http: &Http) -> Result<Result<Request, String>> {
        let token = match self {
            Self::None => return Ok(Ok(request)),
            Self::Token(token) => token.clone(),
            Self::Client(client) => match client.token(http)? {
                Ok(token) => token,
                Err(cause) => return Ok(Err(cause)),
            },
            Self::SigV4 { signer, service, region } => {
                let signed = signer.sign(&mut request, service, region);
                return Ok(signed.map(|()| request).map_err(|error| text::io_cause(&error)));
            }
        };
        let header = HeaderValue::try_from(format!("Bearer {}", token.trim()));
        let header =
            header.map_err(|_| Error::invalid("the catalog's token has a character that no header may have"))?;
        request.headers_mut().insert(AUTHORIZATION, header);
        Ok(Ok(request))
    }

    /// Drops a token that the catalog has refused. Returns whether another can be had.
    pub fn renew(&self) -> bool {
        let Self::Client(client) = self else { return false };
        *sync::lock(&client.token) = None;
        true
    }
}

impl ClientCredentials {
    fn new(credential: &str, properties: &Properties, uri: &Url) -> Result<Self> {
        let mut url = uri.clone();
        url.set_path(&format!("{}/v1/oauth/tokens", uri.path().trim_end_matches('/')));
        if properties.get("oauth2-server-uri").is_some() {
            url = address(properties, "oauth2-server-uri")?;
        }
        let (id, secret) = credential.split_once(':').map_or((None, credential), |(id, secret)| (Some(id), secret));
        let form = [
            ("grant_type", Some("client_credentials")),
            ("client_id", id),
            ("client_secret", Some(secret)),
            ("scope", properties.get("scope").or(Some("catalog"))),
            ("audience", properties.get("audience")),
            ("resource", properties.get("resource")),
        ];
        let form = form.into_iter().filter_map(|(name, value)| Some((name, value?.trim().to_owned()))).collect();
        Ok(Self { url, form, token: Mutex::default() })
    }

    fn token(&self, http: &Http) -> Result<Result<String, String>> {
        let mut held = sync::lock(&self.token);
        if let Some((token, _)) = held.as_ref().filter(|(_, renewal)| Instant::now() < *renewal) {
            return Ok(Ok(token.clone()));
        }
        let request = http.client.post(self.url.clone()).form(&self.form).build().map_err(Error::internal)?;
        // A refusal may repeat the secret as the form spells it.
        let form = String::from_utf8_lossy(request.body().and_then(Body::as_bytes).unwrap_or_default());
        if let Some(secret) = form.split('&').find_map(|pair| pair.strip_prefix("client_secret=")) {
            http.job.secrets.hide(secret);
        }
        let reply = match http.exchange(request)? {
            Ok(reply) => reply,
            Err(cause) => return Ok(Err(cause)),
        };
        let Some(token) = reply.body["access_token"].as_str().filter(|_| reply.status.is_success()) else {
            return Err(Error::failed(format!("cannot sign in to the Iceberg catalog: {reply}")));
        };
        http.job.secrets.hide(token);
        let seconds = reply.body["expires_in"].as_u64().unwrap_or(USUAL_LIFE_SECONDS).min(24 * USUAL_LIFE_SECONDS);
        *held = Some((token.to_owned(), Instant::now() + Duration::from_secs(seconds).mul_f64(0.8)));
        Ok(Ok(token.to_owned()))
    }
}
