//! What a server's connection of the type `http` lets a tenant call. Every request is checked against it: the pipeline's URL,
//! each row's, and each that a redirect names.

use cofferdam_data::base::{Error, Result};
use cofferdam_engine::tenancy::{Connection, System, is_in_web_folder};
use reqwest::header::HeaderMap;
use reqwest::{Certificate, Method};
use url::Url;

use crate::addresses::Addresses;
use crate::headers;

const SETTINGS: [&str; 6] = ["token", "username", "password", "addresses", "redirects", "ca.location"];
const HEADER: &str = "header.";

pub struct Grant {
    prefixes: Vec<Url>,
    /// Where else a redirect may lead. No credential goes there.
    redirects: Vec<Url>,
    pub headers: HeaderMap,
    pub addresses: Addresses,
    pub authorities: Vec<Certificate>,
}

fn parse_prefix(text: &str) -> Option<Url> {
    let url = Url::parse(text).ok()?;
    (matches!(url.scheme(), "http" | "https") && !text.contains(['*', '?', '#', '@', '{'])).then_some(url)
}

fn parse_prefixes<'a>(setting: &str, texts: impl Iterator<Item = &'a str>) -> Result<Vec<Url>> {
    let refusal = |text| {
        let text = cofferdam_data::base::url::masked(text);
        Error::invalid(format!("`{setting}` has `{text}`, which is not `https://host/prefix`"))
    };
    texts.map(|text| parse_prefix(text).ok_or_else(|| refusal(text))).collect()
}

fn covers(prefix: &Url, url: &Url) -> bool {
    prefix.origin() == url.origin() && is_in_web_folder(prefix.path(), url.path())
}

/// Whether a pipeline may name `url`.
pub fn allows(connection: &Connection, method: &Method, url: &Url) -> bool {
    connection.system == System::Http
        && (method.is_safe() || !connection.read_only)
        && connection.allow.iter().filter_map(|prefix| parse_prefix(prefix)).any(|prefix| covers(&prefix, url))
}

impl Grant {
    pub fn of(connection: &Connection) -> Result<Self> {
        let setting = |name: &str| connection.settings.get(name).map(String::as_str);
        let authorization = headers::authorization(setting("token"), setting("username"), setting("password"))?;
        let mut headers = HeaderMap::new();
        let named = connection.settings.iter().filter_map(|(name, value)| Some((name.strip_prefix(HEADER)?, value)));
        for (name, value) in named.chain(authorization.iter().map(|value| ("Authorization", value))) {
            let (parsed, value) = headers::parse(name, value)?;
            if headers.insert(parsed, value).is_some() {
                return Err(Error::invalid(format!("the header `{name}` is set twice")));
            }
        }
        let redirects = setting("redirects").unwrap_or_default().split([',', ' ']).filter(|text| !text.is_empty());
        let authorities = connection.certificates(|pem| Certificate::from_pem_bundle(pem).ok())?;
        Ok(Self {
            prefixes: parse_prefixes("allow", connection.allow.iter().map(String::as_str))?,
            redirects: parse_prefixes("redirects", redirects)?,
            headers,
            addresses: Addresses::parse(setting("addresses").unwrap_or_default())?,
            authorities,
        })
    }

    pub fn allows(&self, url: &Url) -> bool {
        self.prefixes.iter().any(|prefix| covers(prefix, url))
    }

    pub fn allows_redirect(&self, url: &Url) -> bool {
        self.allows(url) || self.redirects.iter().any(|prefix| covers(prefix, url))
    }
}

pub fn check_connection(connection: &Connection) -> Result<()> {
    let is_known = |name: &str| SETTINGS.contains(&name) || name.starts_with(HEADER);
    if let Some(name) = connection.settings.keys().find(|name| !is_known(name)) {
        return Err(Error::invalid(format!("`{name}` is not one of {}, {HEADER}NAME", SETTINGS.join(", "))));
    }
    Grant::of(connection).map(drop)
}
