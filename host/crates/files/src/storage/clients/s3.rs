//! S3's client: where its settings come from, and how it follows a bucket to its region.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use cofferdam_data::base::{Result, sync};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key, AwsCredential};
use object_store::{ClientConfigKey, CredentialProvider, ObjectStore};

use super::profile::Profile;
use super::transport::{self, Transport};
use super::{Client, Settings, Setup, is_foreign, no_credentials, retries, unusable, variable};

const PROFILE: [&str; 2] = ["profile", "aws_profile"];
/// The keys that say who calls, apart from `skip_signature`.
const CREDENTIALS: [Key; 9] = [
    Key::AccessKeyId,
    Key::SecretAccessKey,
    Key::Token,
    Key::WebIdentityTokenFile,
    Key::RoleArn,
    Key::ContainerCredentialsRelativeUri,
    Key::ContainerCredentialsFullUri,
    Key::ContainerAuthorizationTokenFile,
    Key::MetadataEndpoint,
];
const ADDRESS: [Key; 4] = [Key::Endpoint, Key::S3Endpoint, Key::VirtualHostedStyleRequest, Key::S3Express];

impl Settings<Key> {
    fn endpoint(&self) -> Option<&str> {
        self.get(Key::S3Endpoint).or(self.get(Key::Endpoint))
    }

    /// Whether it has the credentials that go before a profile's.
    fn has_own_identity(&self) -> bool {
        self.has(Key::AccessKeyId)
            || self.has(Key::SecretAccessKey)
            || self.has(Key::WebIdentityTokenFile) && self.has(Key::RoleArn)
            || self.is_on(Key::SkipSignature)
    }

    fn has_container_role(&self) -> bool {
        self.has(Key::ContainerCredentialsRelativeUri)
            || self.has(Key::ContainerCredentialsFullUri) && self.has(Key::ContainerAuthorizationTokenFile)
    }

    fn has_credentials(&self) -> bool {
        self.has_own_identity() || self.has_container_role() || self.has(Key::MetadataEndpoint)
    }
}

pub fn connect(setup: Setup<'_>) -> Result<Arc<dyn Client>> {
    let transport = Transport::default();
    let mut builder = AmazonS3Builder::new()
        .with_client_options(transport::default_options())
        .with_http_connector(transport.clone())
        .with_retry(retries());
    let mut settings = Settings::of_options(setup, if setup.is_connection { &[] } else { &PROFILE })?;
    if !settings.has_credentials() && CREDENTIALS.iter().any(|key| settings.has(*key)) {
        return Err(unusable(setup, "its options have only a part of a set of credentials")
            .help("give the rest there too: they are not mixed with the environment's"));
    }
    if !setup.is_connection
        && let Some(credentials) = add_environment(setup, &mut settings)?
    {
        builder = builder.with_credentials(credentials);
    }
    let endpoint = settings.endpoint().unwrap_or_default().to_owned();
    for (key, value) in settings.0 {
        builder = builder.with_config(key, value);
    }
    if endpoint.starts_with("http://") {
        builder = builder.with_config(Key::Client(ClientConfigKey::AllowHttp), "true");
    }
    builder = builder.with_bucket_name(setup.name);
    let store = Arc::new(builder.clone().build().map_err(|error| unusable(setup, error))?);
    let credentials = store.credentials().clone();
    Ok(Arc::new(S3 { builder, transport, endpoint, credentials, current: Mutex::new((None, store)) }))
}

/// Fills in what the options leave open. Returns the credentials, unless `object_store` finds them by the settings.
fn add_environment(setup: Setup<'_>, options: &mut Settings<Key>) -> Result<Option<Credentials>> {
    let is_profile = |key: &str| PROFILE.contains(&key);
    let named = setup.options.iter().find(|(key, _)| key.spelling().is_some_and(is_profile)).map(|(_, name)| name);
    if named.is_some() && options.has_credentials() {
        return Err(unusable(setup, "its options have both a `profile` and other credentials"));
    }
    let has_credentials = named.is_some() || options.has_credentials();
    let mut environment = Settings::<Key>::of_environment("AWS_");
    environment.0.extend(variable("AWS_EC2_METADATA_SERVICE_ENDPOINT").map(|url| (Key::MetadataEndpoint, url)));
    if has_credentials {
        environment.0.retain(|(key, _)| !CREDENTIALS.contains(key) && *key != Key::SkipSignature);
    }
    let mut profile = None;
    if !options.has_credentials() && !environment.has_own_identity() {
        profile = Profile::load(named.cloned().or_else(|| variable("AWS_PROFILE")))
            .map_err(|cause| unusable(setup, cause))?;
    }
    if let Some(profile) = &profile {
        let region = profile.get("region").map(|region| (Key::DefaultRegion, region.to_owned()));
        environment.0.extend(region);
        if let Some(url) = profile.get("endpoint_url").filter(|_| named.is_some() || environment.endpoint().is_none()) {
            environment.0.retain(|(key, _)| !ADDRESS.contains(key));
            environment.0.push((Key::Endpoint, url.to_owned()));
        }
        // Going on would send to Amazon what may be meant for another server.
        if profile.get("services").is_some() && environment.endpoint().or(options.endpoint()).is_none() {
            return Err(unusable(setup, "the AWS profile has `services`, whose endpoints are not read")
                .help("give S3's address in AWS_ENDPOINT_URL_S3, or in the storage option `endpoint`"));
        }
    }
    if let Some(endpoint) = options.endpoint() {
        if is_foreign(endpoint, environment.endpoint(), ".amazonaws.com") {
            if !has_credentials {
                return Err(unusable(
                    setup,
                    "its options have an `endpoint` but no credentials, and the environment's are not sent there",
                )
                .help("add `access_key_id` and `secret_access_key`, a `profile`, or `skip_signature: true`"));
            }
            environment.0.retain(|(key, _)| matches!(key, Key::Region | Key::DefaultRegion | Key::Client(_)));
        }
        environment.0.retain(|(key, _)| !ADDRESS.contains(key));
    }
    let may_ask_machine =
        !variable("AWS_EC2_METADATA_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true"));
    options.0.splice(..0, environment.0);
    Ok(match profile.and_then(Profile::credentials) {
        Some(credentials) => Some(credentials),
        None if named.is_some() => return Err(unusable(setup, "its `profile` has no credentials")),
        None if may_ask_machine || options.has_own_identity() || options.has_container_role() => None,
        None => Some(Arc::new(NoCredentials)),
    })
}

type Credentials = object_store::aws::AwsCredentialProvider;

/// It fails only at a request, so that a pipeline can be checked without credentials.
#[derive(Debug)]
struct NoCredentials;

#[async_trait]
impl CredentialProvider for NoCredentials {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let cause = "the options, the environment and ~/.aws have none, and AWS_EC2_METADATA_DISABLED is set";
        Err(no_credentials("S3", cause, false))
    }
}

struct S3 {
    builder: AmazonS3Builder,
    transport: Transport,
    endpoint: String,
    credentials: Credentials,
    /// The store, and the region that it was made for if that is not the configured one.
    current: Mutex<(Option<String>, Arc<dyn ObjectStore>)>,
}

impl Client for S3 {
    fn store(&self) -> object_store::Result<Arc<dyn ObjectStore>> {
        let mut current = sync::lock(&self.current);
        if let Some(region) = self.transport.region().filter(|region| current.0.as_ref() != Some(region)) {
            let store = self.builder.clone().with_region(&region).build()?;
            *current = (Some(region), Arc::new(store));
        }
        Ok(current.1.clone())
    }

    fn endpoint(&self) -> String {
        self.endpoint.clone()
    }

    fn aws_credentials(&self) -> Option<Credentials> {
        Some(self.credentials.clone())
    }
}
