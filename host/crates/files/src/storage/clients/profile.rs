//! A profile in `~/.aws`. `reqsign` reads it and gets its credentials: keys, a role, single sign-on or a process.

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use aws_lc_rs::{digest, hmac};
use bytes::Bytes;
use cofferdam_data::base::text;
use object_store::CredentialProvider;
use object_store::aws::{AwsCredential, AwsCredentialProvider};
use reqsign_aws_core::{
    AssumeRoleWithWebIdentityCredentialProvider, Credential, DefaultCredentialProvider, ProcessCredentialProvider,
    SharedConfig,
};
use reqsign_core::crypto::CryptoProvider;
use reqsign_core::{
    CommandExecute, CommandOutput, Context, Error, FileRead, HttpSend, OsEnv, ProvideCredentialDyn, Result,
    SigningCredential,
};
use tokio::sync::Mutex;

use super::no_credentials;
use crate::network;

/// A session token that states no expiry is read again this often, since a tool may be renewing it in the file.
const REREAD: Duration = Duration::from_secs(60);
const TIMEOUT: Duration = Duration::from_secs(30);
const SOURCES: [&str; 5] = ["aws_access_key_id", "role_arn", "sso_session", "sso_start_url", "credential_process"];

pub struct Profile {
    context: Context,
    settings: reqsign_aws_core::Profile,
}

impl Profile {
    /// The profile of that name, which must exist, or else the default one if there is one.
    pub fn load(name: Option<String>) -> std::result::Result<Option<Self>, String> {
        let context = Context::new()
            .with_env(OsEnv)
            .with_file_read(Machine)
            .with_http_send(Machine)
            .with_command_execute(Machine)
            .with_crypto(Machine);
        let config = SharedConfig::new().with_profile(name.as_deref().unwrap_or("default"));
        let settings = network::wait(config.load(&context), || Ok(())).map_err(|error| error.message().to_owned())?;
        let settings = settings.map_err(|error| error.to_string())?;
        let exists =
            SOURCES.iter().chain(&["region", "endpoint_url", "services"]).any(|key| settings.get(key).is_some());
        match name {
            Some(name) if !exists => Err(format!("the AWS profile `{name}` is missing or empty")),
            _ => Ok(exists.then_some(Self { context, settings })),
        }
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.settings.get(key)
    }

    /// Only the source that the profile names is asked, so that its failure never falls back on the machine's role.
    pub fn credentials(self) -> Option<AwsCredentialProvider> {
        let name = self.settings.name().to_owned();
        let source: Box<dyn ProvideCredentialDyn<Credential = Credential>> =
            match *SOURCES.iter().find(|key| self.get(key).is_some())? {
                "credential_process" => Box::new(ProcessCredentialProvider::new().with_profile(&name)),
                "role_arn" if let Some(token_file) = self.get("web_identity_token_file") => {
                    let mut source = AssumeRoleWithWebIdentityCredentialProvider::with_config(
                        self.get("role_arn")?.into(),
                        token_file.into(),
                    );
                    if let Some(session) = self.get("role_session_name") {
                        source = source.with_role_session_name(session.to_owned());
                    }
                    Box::new(source)
                }
                _ => {
                    let chain = DefaultCredentialProvider::builder().with_profile(&name);
                    Box::new(chain.no_env().no_web_identity().no_process().no_ecs().no_imds().build())
                }
            };
        Some(Arc::new(Credentials { name, context: self.context, source, last: Mutex::default() }))
    }
}

#[derive(Debug)]
struct Credentials {
    name: String,
    context: Context,
    source: Box<dyn ProvideCredentialDyn<Credential = Credential>>,
    last: Mutex<Option<(Credential, Instant)>>,
}

#[async_trait]
impl CredentialProvider for Credentials {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let failure =
            |cause: &str, may_pass| no_credentials("S3", format!("the profile `{}`: {cause}", self.name), may_pass);
        let is_fresh = |(credential, since): &&(Credential, Instant)| {
            let may_be_renewed = credential.session_token.is_some() && credential.expires_in.is_none();
            credential.is_valid() && !(may_be_renewed && since.elapsed() > REREAD)
        };
        let mut last = self.last.lock().await;
        let credential = match last.as_ref().filter(is_fresh) {
            Some((credential, _)) => credential.clone(),
            None => {
                let found = self.source.provide_credential_dyn(&self.context).await;
                let found = found.map_err(|error| failure(error.to_string().trim(), error.is_retryable()))?;
                let found = found.ok_or_else(|| failure("its settings are incomplete", false))?;
                last.insert((found, Instant::now())).0.clone()
            }
        };
        Ok(Arc::new(AwsCredential {
            key_id: credential.access_key_id,
            secret_key: credential.secret_access_key,
            token: credential.session_token,
        }))
    }
}

/// What `reqsign` leaves to its caller.
#[derive(Debug)]
struct Machine;

impl FileRead for Machine {
    async fn file_read(&self, path: &str) -> Result<Vec<u8>> {
        std::fs::read(path).map_err(|error| Error::config_invalid(format!("cannot read {path}")).with_source(error))
    }
}

impl HttpSend for Machine {
    async fn http_send(&self, request: http::Request<Bytes>) -> Result<http::Response<Bytes>> {
        let exchange = async {
            // These requests hold tokens, which a redirect would take elsewhere.
            let client =
                reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).timeout(TIMEOUT).build()?;
            let reply = client.execute(request.try_into()?).await?;
            let mut response = http::Response::new(Bytes::new());
            *response.status_mut() = reply.status();
            *response.headers_mut() = reply.headers().clone();
            *response.body_mut() = reply.bytes().await?;
            Ok(response)
        };
        // The URL may hold a token.
        let failure = |error: reqwest::Error| Error::unexpected(text::root_cause(&error.without_url()));
        exchange.await.map_err(|error| failure(error).set_retryable(true))
    }
}

impl CommandExecute for Machine {
    async fn command_execute(&self, program: &str, arguments: &[&str]) -> Result<CommandOutput> {
        let mut command = std::process::Command::new(program);
        command.args(arguments);
        let output =
            tokio::task::spawn_blocking(move || command.output()).await.unwrap_or_else(|error| Err(error.into()));
        let output = output
            .map_err(|error| Error::config_invalid(format!("cannot run {program}: {}", text::io_cause(&error))))?;
        Ok(CommandOutput { status: output.status.code().unwrap_or(-1), stdout: output.stdout, stderr: output.stderr })
    }
}

impl CryptoProvider for Machine {
    fn sha1(&self, input: &[u8]) -> Result<[u8; 20]> {
        sized(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, input))
    }

    fn sha256(&self, input: &[u8]) -> Result<[u8; 32]> {
        sized(digest::digest(&digest::SHA256, input))
    }

    fn hmac_sha1(&self, key: &[u8], input: &[u8]) -> Result<[u8; 20]> {
        sized(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, key), input))
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> Result<[u8; 32]> {
        sized(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), input))
    }
}

fn sized<const N: usize>(hash: impl AsRef<[u8]>) -> Result<[u8; N]> {
    hash.as_ref().try_into().map_err(|_| Error::unexpected("a hash has the wrong length"))
}
