//! What a server's connection of the type `components` lets a tenant fetch.
//!
//! A pipeline may name what is in `allow`, and the connection's credentials are sent there. A server may send a request on
//! to those places and to the ones in `redirects`. No pipeline can name the latter, so they never see the credentials,
//! unless the registry says that one is its token service.

use cofferdam_data::base::{Error, Result, url};
use cofferdam_engine::tenancy::{Access, Connection, System, is_in_web_folder};
use reqwest::{Certificate, Url};

use crate::address::{self, Address};

const SETTINGS: [&str; 5] = ["username", "password", "token", "ca.location", "redirects"];

/// A folder of a web server, or the repositories under a name in a registry.
pub struct Prefix {
    url: Url,
    is_registry: bool,
}

impl Prefix {
    pub fn parse(text: &str) -> Option<Self> {
        if text.contains(['*', '?', '#', '@']) {
            return None;
        }
        let Some(rest) = text.strip_prefix("oci://") else {
            let Ok(Address::Web(url)) = Address::parse(text) else { return None };
            return Some(Self { url, is_registry: false });
        };
        let (registry, name) = rest.split_once('/').unwrap_or((rest, ""));
        let name = name.trim_end_matches('/');
        if !name.is_empty() && !address::is_repository(name) {
            return None;
        }
        Some(Self { url: address::api_of(registry)?.join(name).ok()?, is_registry: true })
    }

    fn covers(&self, url: &Url) -> bool {
        url.host() == self.url.host()
            && url.port_or_known_default() == self.url.port_or_known_default()
            && is_in_web_folder(self.url.path(), url.path())
    }
}

/// Whether a pipeline may name `url`. An object needs a connection to its bucket, as it would for a reader.
pub fn allows(connection: &Connection, url: &str) -> bool {
    let (target, is_registry) = match Address::parse(url) {
        Ok(Address::Object { .. }) => return connection.allows(System::S3, url, Access::Read),
        Ok(Address::Web(url)) => (Some(url), false),
        Ok(Address::Artifact(artifact)) => (artifact.api.join(&artifact.repository).ok(), true),
        Err(_) => return false,
    };
    // Only the operator gives credentials.
    let Some(target) = target.filter(|url| url.username().is_empty() && url.password().is_none()) else { return false };
    let mut prefixes = connection.allow.iter().filter_map(|prefix| Prefix::parse(prefix));
    connection.system == System::Components
        && prefixes.any(|prefix| prefix.is_registry == is_registry && prefix.covers(&target))
}

/// What a client needs of a connection, besides its credentials.
pub struct Grant {
    reachable: Vec<Prefix>,
    pub authorities: Vec<Certificate>,
}

impl Grant {
    pub fn of(connection: &Connection) -> Result<Self> {
        let mut reachable: Vec<_> = connection.allow.iter().filter_map(|prefix| Prefix::parse(prefix)).collect();
        let redirects = connection.settings.get("redirects").map_or("", String::as_str);
        for text in redirects.split([',', ' ']).filter(|text| !text.is_empty()) {
            let Some(prefix) = Prefix::parse(text) else {
                let text = url::masked(text);
                return Err(Error::invalid(format!("`redirects` has `{text}`, which is not `https://host/prefix`")));
            };
            reachable.push(prefix);
        }
        let authorities = connection.certificates(|pem| Certificate::from_pem_bundle(pem).ok())?;
        Ok(Self { reachable, authorities })
    }

    /// Whether a server may send a request on to `url`.
    pub fn allows_step(&self, url: &Url) -> bool {
        self.reachable.iter().any(|prefix| prefix.covers(url))
    }
}

pub fn check_connection(connection: &Connection) -> Result<()> {
    if let Some(name) = connection.settings.keys().find(|name| !SETTINGS.contains(&name.as_str())) {
        return Err(Error::invalid(format!("`{name}` is not one of {}", SETTINGS.join(", "))));
    }
    let has = |name: &str| connection.settings.contains_key(name);
    if has("username") != has("password") || has("token") && has("username") {
        return Err(Error::invalid("credentials are a `username` with a `password`, or a `token`"));
    }
    Grant::of(connection).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn connection() -> Connection {
        Connection {
            name: "store".into(),
            system: System::Components,
            allow: vec!["https://files.example/acme".into(), "oci://registry.example/acme/".into()],
            read_only: false,
            settings: [("redirects".into(), "https://cdn.example, https://auth.example/token".into())].into(),
        }
    }

    #[test]
    fn a_pipeline_names_only_what_is_under_a_prefix() {
        for url in [
            "https://files.example/acme/f.wasm?sig=%2F",
            "https://FILES.example:443/acme/a/../f.wasm",
            "oci://registry.example/acme:1",
            "oci://registry.example/acme/a/b",
        ] {
            assert!(allows(&connection(), url), "{url}");
        }
        for url in [
            "https://files.example/acme-2/f.wasm",
            "https://files.example/acme/../other/f.wasm",
            "https://files.example/acme/%2e%2E/other/f.wasm",
            "https://files.example/acme/..%2Fother/f.wasm",
            "https://files.example/acme/..;/other/f.wasm",
            "https://files.example/acme\\..\\other/f.wasm",
            "https://files.example:8443/acme/f.wasm",
            "https://files.example.other.example/acme/f.wasm",
            "https://files.example@other.example/acme/f.wasm",
            "https://me:secret@files.example/acme/f.wasm",
            "https://cdn.example/f.wasm",
            "https://registry.example/v2/acme/tags/list",
            "oci://registry.example/acme-2/f",
            "oci://files.example/acme/f",
            "s3://files.example/acme/f.wasm",
        ] {
            assert!(!allows(&connection(), url), "{url}");
        }
    }

    #[test]
    fn a_request_is_sent_on_only_within_the_grant() {
        let grant = Grant::of(&connection()).unwrap();
        for (url, is_allowed) in [
            ("https://cdn.example/a%2Fb?sig=1", true),
            ("https://auth.example/token", true),
            ("https://registry.example/v2/acme/f/blobs/1", true),
            ("https://registry.example/v2/other/blobs/1", false),
            ("https://auth.example/admin", false),
            ("https://files.example/other/f.wasm", false),
            ("https://192.0.2.1/", false),
        ] {
            assert_eq!(grant.allows_step(&url.parse().unwrap()), is_allowed, "{url}");
        }
    }
}
