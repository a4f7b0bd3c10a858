//! A catalog's properties, by the names that Iceberg's own libraries give them.

use std::collections::BTreeMap;

use cofferdam_data::base::{Error, Result};
use cofferdam_engine::context::Secrets;

const CATALOG: [&str; 18] = [
    "type",
    "catalog-impl",
    "uri",
    "warehouse",
    "prefix",
    "token",
    "credential",
    "oauth2-server-uri",
    "scope",
    "audience",
    "resource",
    "rest.auth.type",
    "rest.sigv4-enabled",
    "rest.signing-name",
    "rest.signing-region",
    "rest.access-key-id",
    "rest.secret-access-key",
    "rest.session-token",
];

/// These choose among Java's classes and caches, or have one right value here.
const WITHOUT_EFFECT: [&str; 4] =
    ["io-impl", "cache-enabled", "s3.path-style-access", "rest-metrics-reporting-enabled"];

/// Each property of storage, with the storage option that it stands for.
const ADDRESS: [(&str, &str); 3] = [("s3.endpoint", "endpoint"), ("client.region", "region"), ("s3.region", "region")];
const S3_CREDENTIALS: [(&str, &str); 3] = [
    ("s3.access-key-id", "access_key_id"),
    ("s3.secret-access-key", "secret_access_key"),
    ("s3.session-token", "token"),
];
const GCS_CREDENTIALS: [(&str, &str); 1] = [("gcs.oauth2.token", "bearer_token")];

/// Hadoop's names for some of those.
const HADOOP: [(&str, &str); 6] = [
    ("fs.s3a.endpoint", "s3.endpoint"),
    ("fs.s3a.endpoint.region", "s3.region"),
    ("fs.s3a.access.key", "s3.access-key-id"),
    ("fs.s3a.secret.key", "s3.secret-access-key"),
    ("fs.s3a.session.token", "s3.session-token"),
    ("fs.s3a.path.style.access", "s3.path-style-access"),
];

pub const HEADER: &str = "header.";

/// Settings of a bucket's client, by the keys of `storage_options`.
pub type StorageOptions = BTreeMap<String, String>;

#[derive(Clone, Default, PartialEq, serde::Deserialize)]
pub struct Properties(pub BTreeMap<String, String>);

#[derive(Clone, Copy, PartialEq)]
pub enum CatalogType {
    Rest,
    Hadoop,
}

impl Properties {
    /// Adds a property that a user gave, unless it is unknown.
    pub fn set(&mut self, name: &str, value: String) -> Result<()> {
        let storage = ADDRESS.iter().chain(&S3_CREDENTIALS).chain(&GCS_CREDENTIALS).map(|(name, _)| *name);
        let known: Vec<&str> = CATALOG.into_iter().chain(WITHOUT_EFFECT).chain(storage).collect();
        if !known.contains(&name) && !name.starts_with(HEADER) {
            return Err(Error::invalid(format!("unknown catalog property `{name}`")).suggest(name, known));
        }
        self.0.insert(name.to_owned(), value);
        Ok(())
    }

    /// As [`set`](Self::set), for one of Hadoop's.
    pub fn set_from_hadoop(&mut self, name: &str, value: String) -> Result<()> {
        match HADOOP.iter().find(|(known, _)| *known == name) {
            Some((_, own)) => self.set(own, value),
            None if name.ends_with(".impl") => Ok(()),
            None => Err(Error::invalid(format!("Hadoop's property `{name}` is not supported"))
                .help("`storage_options` has the settings of a bucket's client")),
        }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn require(&self, name: &str) -> Result<&str> {
        self.get(name).ok_or_else(|| Error::invalid(format!("the catalog needs the property `{name}`")))
    }

    pub fn catalog_type(&self) -> Result<CatalogType> {
        match self.get("catalog-impl").or(self.get("type")) {
            Some("rest" | "org.apache.iceberg.rest.RESTCatalog") => Ok(CatalogType::Rest),
            Some("hadoop" | "org.apache.iceberg.hadoop.HadoopCatalog") => Ok(CatalogType::Hadoop),
            Some(other) => Err(Error::invalid(format!("a catalog's type is `rest` or `hadoop`, but not `{other}`"))
                .help("Glue, BigLake, Nessie and Hive each have a REST endpoint too")),
            None => Err(Error::invalid("the catalog needs the property `type`, which is `rest` or `hadoop`")),
        }
    }

    pub fn hide_secrets(&self, secrets: &Secrets) {
        for (name, value) in &self.0 {
            let is_secret = match name.strip_prefix(HEADER) {
                Some(header) => Secrets::is_name_of_one(header),
                None => ["token", "credential", "secret-access-key"].iter().any(|end| name.ends_with(end)),
            };
            if is_secret {
                secrets.hide(value);
                // That is a token without `Bearer`, or a client's secret without its id.
                secrets.hide(value.split_once([' ', ':']).map_or(value, |(_, secret)| secret));
            }
        }
    }

    /// Where the buckets of `scheme` are.
    pub fn address(&self, scheme: &str) -> StorageOptions {
        self.options(if scheme == "gs" { &[] } else { &ADDRESS })
    }

    /// Who calls the buckets of `scheme`.
    pub fn credentials(&self, scheme: &str) -> StorageOptions {
        self.options(if scheme == "gs" { &GCS_CREDENTIALS } else { &S3_CREDENTIALS })
    }

    /// When those credentials expire, in milliseconds since 1970.
    pub fn expiry(&self, scheme: &str) -> Option<i64> {
        let name = if scheme == "gs" { "gcs.oauth2.token-expires-at" } else { "s3.session-token-expires-at-ms" };
        self.get(name)?.parse().ok()
    }

    fn options(&self, names: &[(&str, &str)]) -> StorageOptions {
        names.iter().filter_map(|(name, option)| Some(((*option).to_owned(), self.get(name)?.to_owned()))).collect()
    }
}
