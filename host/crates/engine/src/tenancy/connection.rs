//! A connection is an operator's grant to a tenant: an outside system, its credentials, and what may be used there.

use std::collections::BTreeMap;
use std::path::Path;

use cofferdam_data::base::{Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Access;
use crate::functions::read_file;

const MOST_CERTIFICATE_BYTES: usize = 4 << 20;

/// An outside system that the operator has granted to a tenant.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "NewConnection")]
pub struct Connection {
    #[serde(default)]
    #[schemars(skip)]
    pub name: String,
    #[serde(rename = "type")]
    pub system: System,
    /// What may be used: topics, URLs of prefixes, or tables. A topic or a table may end in `*`.
    pub allow: Vec<String>,
    #[serde(default)]
    pub read_only: bool,
    /// Addresses and credentials. No route gives them, but an error may show an address.
    #[serde(default)]
    pub settings: BTreeMap<String, String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum System {
    Kafka,
    S3,
    BigQuery,
    Components,
    Iceberg,
    Http,
    Postgres,
    MySql,
}

/// Whether `name` is the one in `pattern`, or starts as one that ends in `*`.
pub fn covers(pattern: &str, name: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == name, |start| name.starts_with(start))
}

/// Whether the path of a parsed URL is under `folder`. Parsing has resolved each `..`, and what a web server might decode into
/// another is refused.
pub fn is_in_web_folder(folder: &str, path: &str) -> bool {
    let folder = folder.trim_end_matches('/');
    let Some(rest) = path.strip_prefix(folder).map(str::to_ascii_lowercase) else { return false };
    let may_climb = !folder.is_empty() && ["%2f", "%5c", "%25", ";"].iter().any(|mark| rest.contains(mark));
    (rest.is_empty() || rest.starts_with('/')) && !may_climb
}

impl Connection {
    pub fn allows(&self, system: System, name: &str, access: Access) -> bool {
        let is_covered = |allowed: &String| match system {
            // A prefix is a folder, so that `logs` does not open `logs-of-another`.
            System::S3 => name.strip_prefix(allowed.trim_end_matches('/')).is_some_and(|rest| {
                rest.starts_with('/') && !rest.split(['/', '\\']).any(|part| matches!(part, "." | ".."))
            }),
            System::Kafka | System::BigQuery | System::Iceberg | System::Postgres | System::MySql => {
                covers(allowed, name)
            }
            // Only a parsed URL can be judged, which their connectors do.
            System::Components | System::Http => false,
        };
        self.system == system && (access == Access::Read || !self.read_only) && self.allow.iter().any(is_covered)
    }

    /// The certificates in the PEM file that `ca.location` names, as `parse` reads them.
    pub fn certificates<T>(&self, parse: impl Fn(&[u8]) -> Option<Vec<T>>) -> Result<Vec<T>> {
        let Some(file) = self.settings.get("ca.location").map(Path::new) else { return Ok(Vec::new()) };
        // A worker runs in another folder than the server.
        if !file.is_absolute() {
            return Err(Error::invalid("`ca.location` must be an absolute path"));
        }
        let certificates = parse(&read_file(file, MOST_CERTIFICATE_BYTES)?).filter(|found| !found.is_empty());
        certificates.ok_or_else(|| Error::invalid("`ca.location` must name a PEM file of certificates"))
    }

    /// The settings that must not show in a log or an error.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        let is_secret = |name: &str| {
            ["password", "secret", "key", "token", "jaas", "credentials", "user.info"]
                .iter()
                .any(|word| name.contains(word))
        };
        self.settings.iter().filter(move |(name, _)| is_secret(name)).map(|(_, value)| value.as_str())
    }
}
