//! Signs in to an OCI registry, and reads or writes a manifest and its blobs.
//!
//! `oci-client` is not used for this. It follows any redirect, even from HTTPS to HTTP, and reads a manifest of any size.

use std::time::Duration;

use cofferdam_data::base::{Error, Result, text};
use cofferdam_engine::tenancy::Connection;
use http_auth::{ChallengeParser, ChallengeRef};
use oci_client::manifest::OCI_IMAGE_MEDIA_TYPE;
use reqwest::header::{LOCATION, WWW_AUTHENTICATE};
use reqwest::{Method, Response, StatusCode, Url};
use serde::Deserialize;

use crate::address::{Artifact, is_loopback};
use crate::credentials::Credentials;
use crate::web::{self, Upload, Web};
use crate::{layout, sha256};

/// The size of manifest that registries are asked to take. It bounds a token's reply too.
const MOST_JSON_BYTES: usize = 4 << 20;
/// A registry says nothing while it takes a file.
const SILENCE_IN_UPLOAD: Duration = Duration::from_secs(600);

#[derive(Clone, Copy)]
pub enum Action {
    Pull,
    Push,
}

/// The requests for one artifact.
pub struct Session<'a> {
    artifact: &'a Artifact,
    connection: Option<&'a Connection>,
    action: Action,
    web: Web,
    /// The root of the API, with the scheme that the registry speaks.
    api: Url,
    /// What the registry itself is sent, once it has asked.
    credentials: Option<Credentials>,
    /// What is known of why the registry might refuse.
    hint: Option<String>,
}

impl<'a> Session<'a> {
    pub async fn open(artifact: &'a Artifact, connection: Option<&'a Connection>, action: Action) -> Result<Self> {
        let mut api = artifact.api.clone();
        let silence = match action {
            Action::Pull => web::SILENCE,
            Action::Push => SILENCE_IN_UPLOAD,
        };
        let web = Web::with_silence(&api, connection, silence)?;
        // As for Docker, a registry on this machine needs no TLS.
        if is_loopback(&api) {
            let plain = Url::parse(&format!("http://{}/v2/", artifact.registry)).map_err(Error::internal)?;
            if web.answers_plainly(&plain).await {
                api = plain;
            }
        }
        Ok(Self { artifact, connection, action, web, api, credentials: None, hint: None })
    }

    /// The registry's host and port.
    fn host(&self) -> &str {
        self.api.authority()
    }

    pub async fn manifest(&mut self) -> Result<Vec<u8>> {
        let reference = match &self.artifact.digest {
            Some(digest) => format!("sha256:{digest}"),
            None => self.artifact.tag_or_latest().to_owned(),
        };
        let response = self.get(&format!("manifests/{reference}"), &layout::MANIFEST_TYPES.join(", ")).await?;
        web::read(response, MOST_JSON_BYTES).await?.ok_or_else(|| web::too_large("its manifest", MOST_JSON_BYTES))
    }

    pub async fn blob(&mut self, sha256: &str) -> Result<Response> {
        self.get(&format!("blobs/sha256:{sha256}"), "*/*").await
    }

    /// Gets credentials ahead of a push, if the registry wants any.
    pub async fn sign_in(&mut self) -> Result<()> {
        let response = self.web.get(&self.api, "*/*", None).await?;
        self.meet_challenge(&response).await
    }

    /// Every registry takes a blob in one piece, and not every one in chunks.
    pub async fn put_blob(&mut self, blob: &[u8]) -> Result<()> {
        let start = Upload { method: Method::POST, content_type: "application/octet-stream", body: &[] };
        let started = self.upload(&self.url_of("blobs/uploads/")?, &start).await?;
        let location = started.headers().get(LOCATION).and_then(|location| location.to_str().ok());
        let url = location.and_then(|location| started.url().join(location).ok());
        let mut url = url.ok_or_else(|| Error::failed("the registry names no place to upload to"))?;
        self.web.check_step(started.url(), &url, "the registry asks for the upload at")?;
        url.query_pairs_mut().append_pair("digest", &format!("sha256:{}", sha256(blob)));
        self.upload(&url, &Upload { method: Method::PUT, body: blob, ..start }).await.map(drop)
    }

    pub async fn put_manifest(&mut self, manifest: &[u8]) -> Result<()> {
        let url = self.url_of(&format!("manifests/{}", self.artifact.tag_or_latest()))?;
        let upload = Upload { method: Method::PUT, content_type: OCI_IMAGE_MEDIA_TYPE, body: manifest };
        self.upload(&url, &upload).await.map(drop)
    }

    /// The error for a registry that answers 401 or 403.
    fn refusal(&self, status: StatusCode) -> Error {
        let mut error = Error::invalid(format!("the registry refused access, with {status}"));
        if let Some(hint) = &self.hint {
            error = error.note("note", hint);
        }
        match self.connection {
            Some(_) => error.help("check the name, or ask the server's operator about the connection's credentials"),
            None => error.help(format!("check the name, or sign in with `docker login {}`", self.artifact.registry)),
        }
    }

    fn url_of(&self, path: &str) -> Result<Url> {
        self.api.join(&format!("{}/{path}", self.artifact.repository)).map_err(Error::internal)
    }

    /// A registry may have an upload sent to another server, which gets no credentials.
    fn credentials_for(&self, url: &Url) -> Option<&Credentials> {
        self.credentials.as_ref().filter(|_| url.origin() == self.api.origin())
    }

    async fn upload(&mut self, url: &Url, upload: &Upload<'_>) -> Result<Response> {
        let mut response = self.web.upload(url, upload, self.credentials_for(url)).await?;
        if response.status() == StatusCode::UNAUTHORIZED {
            self.meet_challenge(&response).await?;
            response = self.web.upload(url, upload, self.credentials_for(url)).await?;
        }
        match response.status() {
            status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => Err(self.refusal(status)),
            status if status.is_success() => Ok(response),
            status => {
                let reply = web::read(response, MOST_JSON_BYTES).await?.unwrap_or_default();
                let reason = text::shorten(String::from_utf8_lossy(&reply).trim(), 500).to_string();
                Err(Error::failed(format!("the registry answered {}: {reason}", status.as_u16())))
            }
        }
    }

    async fn get(&mut self, path: &str, accept: &str) -> Result<Response> {
        let url = self.url_of(path)?;
        let mut response = self.web.get(&url, accept, self.credentials.as_ref()).await?;
        if response.status() == StatusCode::UNAUTHORIZED {
            self.meet_challenge(&response).await?;
            response = self.web.get(&url, accept, self.credentials.as_ref()).await?;
        }
        match response.status() {
            status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => Err(self.refusal(status)),
            StatusCode::NOT_FOUND => Err(Error::invalid("the registry does not have it")),
            _ => web::successful(response),
        }
    }

    /// Sets the credentials that `response` asks for. A server that the registry has redirected to is given none.
    async fn meet_challenge(&mut self, response: &Response) -> Result<()> {
        let headers = response.headers().get_all(WWW_AUTHENTICATE).iter().filter_map(|header| header.to_str().ok());
        let challenges: Vec<_> =
            headers.flat_map(|header| ChallengeParser::new(header).map_while(Result::ok)).collect();
        if challenges.is_empty() || response.url().origin() != self.api.origin() {
            return Ok(());
        }
        let own = self.own_credentials().await?;
        let bearer = challenges.iter().find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"));
        self.credentials = match bearer {
            Some(challenge) if !matches!(own, Some(Credentials::Bearer(_))) => Some(self.token(challenge, own).await?),
            _ => own,
        };
        Ok(())
    }

    /// Credentials that cannot be had are no error yet, since a public artifact needs none.
    async fn own_credentials(&mut self) -> Result<Option<Credentials>> {
        let host = self.host().to_owned();
        let found = match self.connection {
            Some(connection) => Ok(Credentials::of_connection(connection)),
            None => tokio::task::spawn_blocking(move || Credentials::of_user(&host)).await.map_err(Error::internal)?,
        };
        self.hint = match &found {
            Ok(Some(_)) => None,
            Ok(None) => Some(format!("there are no credentials for {}", self.artifact.registry)),
            Err(error) => Some(error.message().to_owned()),
        };
        Ok(found.unwrap_or_default())
    }

    /// Asks the token service that `challenge` names for a token that opens this repository alone.
    async fn token(&self, challenge: &ChallengeRef<'_>, own: Option<Credentials>) -> Result<Credentials> {
        let parameter = |name: &str| {
            let found = challenge.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
            found.map(|(_, value)| value.to_unescaped())
        };
        let realm = parameter("realm").and_then(|realm| Url::parse(&realm).ok());
        let mut realm = realm.ok_or_else(|| Error::failed("the registry names no token service"))?;
        if realm.origin() != self.api.origin() {
            self.web.check_step(&self.api, &realm, "the registry's token service is")?;
        }
        let actions = match self.action {
            Action::Pull => "pull",
            Action::Push => "pull,push",
        };
        let mut query = vec![("scope", format!("repository:{}:{actions}", self.artifact.repository))];
        query.extend(parameter("service").map(|service| ("service", service)));
        realm.query_pairs_mut().extend_pairs(query);
        let response = match &own {
            Some(Credentials::Identity(token)) => {
                let form = [("grant_type", "refresh_token"), ("client_id", "cofferdam"), ("refresh_token", token)];
                realm.query_pairs_mut().extend_pairs(form);
                self.web.post_query(realm).await?
            }
            _ => self.web.get(&realm, "application/json", own.as_ref()).await?,
        };
        if let status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) = response.status() {
            return Err(self.refusal(status));
        }
        let reply = web::read(web::successful(response)?, MOST_JSON_BYTES).await?;
        let token = reply.and_then(|reply| parse_token(&reply));
        token.map(Credentials::Bearer).ok_or_else(|| Error::failed("the registry's token service gave no token"))
    }
}

fn parse_token(reply: &[u8]) -> Option<String> {
    #[derive(Deserialize)]
    struct Reply {
        token: Option<String>,
        access_token: Option<String>,
    }
    let Reply { token, access_token } = serde_json::from_slice(reply).ok()?;
    let fits_header = |token: &String| !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
    token.into_iter().chain(access_token).find(fits_header)
}
